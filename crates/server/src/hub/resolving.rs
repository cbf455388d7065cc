//! Resolves what a forge's webhook asks for. Each delivery is a conversation like any other, whose end is then acted on.

use std::path::PathBuf;
use std::sync::Arc;

use ironhand_forge::Project;
use ironhand_forge::resolver::{Delivery, Job, Outcome, Prepared};
use ironhand_forge::webhook::Call;
use ironhand_sdk::events::{EventKind, Status, StopReason};
use ironhand_sdk::hosting::{Brief, Extent};
use ironhand_sdk::wire::{Activity, Code};
use ironhand_sdk::{Error, Report};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Hosted, Hub, Newcomer, Order};
use crate::problem::{Problem, Result};

/// It is there from before a delivery is answered until all is done.
const NOTE: &str = "resolving";
/// And this one from then on.
const DONE: &str = "resolved";
const FOLDER: &str = "resolving";

/// It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize)]
struct Errand {
    call: Call,
    /// With its working copy, once that is made.
    job: Option<(Job, PathBuf)>,
}

impl Hub {
    /// Returns whether it is new. `id` is the same for each try at one delivery, and becomes its conversation's.
    pub(crate) async fn take_call(self: &Arc<Self>, id: Uuid, call: Call) -> Result<bool> {
        let (slot, key) = (self.slot(&id.to_string()), id.to_string());
        let _door = slot.door.lock().await;
        if self.host.note::<Errand>(&key, NOTE).await?.is_some()
            || self.host.note::<bool>(&key, DONE).await?.is_some()
        {
            return Ok(false);
        }
        slot.require_home().await?;
        self.host.set_note(&key, NOTE, &Errand { call, job: None }).await?;
        self.tasks.spawn(self.clone().see_to(id));
        Ok(true)
    }

    /// A shutdown or a lost claim leaves the rest to the next server.
    async fn see_to(self: Arc<Self>, id: Uuid) {
        let (key, slot) = (id.to_string(), self.slot(&id.to_string()));
        let (Ok(_alone), Ok(None)) = (slot.errand.try_lock(), slot.claim().await) else { return };
        let Ok(Some(errand)) = self.host.note::<Errand>(&key, NOTE).await else { return };
        let Call { url, subject, .. } = errand.call.clone();
        let work = async {
            let project = Project::at(&self.operator().config()?, &url)?;
            if errand.job.is_none() && !project.can_write(&errand.call.sender).await? {
                return Ok("the sender has no write access".into());
            }
            let outcome = tokio::select! {
                outcome = Box::pin(self.resolve(id, &project, errand)) => outcome,
                () = slot.until_moved() => Err(Problem::moving()),
            };
            if outcome.is_err() && !self.stopping.is_cancelled() && !slot.has_lost_its_claim().await {
                let _ = project.apologise(subject).await;
            }
            outcome
        };
        let outcome = self.stopping.run_until_cancelled(work).await;
        let is_left = self.stopping.is_cancelled() || slot.has_lost_its_claim().await;
        match outcome.filter(|_| !is_left) {
            Some(Ok(outcome)) => {
                tracing::info!(conversation = key, url, %subject, outcome, "a delivery is dealt with")
            }
            Some(Err(problem)) => {
                tracing::error!(conversation = key, url, %subject, error = %problem, "a delivery failed")
            }
            None => return,
        }
        if self.host.set_note(&key, DONE, &true).await.is_ok() {
            let _ = self.host.erase_note(&key, NOTE).await;
        }
    }

    async fn resolve(
        self: &Arc<Self>,
        id: Uuid,
        project: &Project,
        Errand { call, job }: Errand,
    ) -> Result<String> {
        let mut has_waited = false;
        let name = format!("{} {}", project.address.repository_url(), call.subject.number());
        // A server that has stalled would keep a file's lock.
        let _turn = match &self.homes {
            Some(_) => {
                let free = self.turnstile.try_pass(&name, 1).await?;
                has_waited = free.is_none();
                (if has_waited { Some(self.turnstile.pass(&name, 1).await?) } else { free }, None)
            }
            None => (None, Some(project.take_turn(call.subject, || has_waited = true).await?)),
        };
        let config = self.operator().config()?;
        let (job, directory) = match job {
            Some(prepared) => prepared,
            None => {
                // A try that was cut off may have left its folder.
                let name = format!(
                    "{}-{}-{}",
                    project.address.name(),
                    call.subject.number(),
                    &Uuid::new_v4().to_string()[..8]
                );
                let directory = self.roots.workspace(&PathBuf::from(FOLDER).join(name))?;
                match project.prepare(call.subject, config.forge().base.as_deref(), &directory).await? {
                    Prepared::Job(job) => (job, directory),
                    // The call before it has answered.
                    Prepared::Needless(why, _) if has_waited => return Ok(why),
                    Prepared::Needless(why, _) => {
                        return Ok(project.decline(call.subject, &why).await.map(|()| why)?);
                    }
                }
            }
        };
        self.host
            .set_note(&id.to_string(), NOTE, &Errand { call, job: Some((job.clone(), directory.clone())) })
            .await?;

        let brief = Brief { settings: project.settings(&config), ..Brief::default() };
        let (hosted, _) = self
            .operator()
            .create(Newcomer { id, directory, worktree: false, repository: false, brief })
            .await?;
        if hosted.look(|state| state.status == Status::Idle && state.totals.last_step == 0).await? {
            job.check(&*hosted.wake().await?).await?;
            hosted.send(job.task.clone(), Vec::new(), Some(NOTE.into())).await?;
            hosted.request_run(Order::new(Extent::Whole)).await?;
        }
        let Some((report, _resting)) = hosted.until_over().await? else {
            return Ok("it was stopped on the server".into());
        };
        // The conversation's own settings know its secrets.
        let project = Project::at(
            &hosted.settings(&hosted.summary().await?).await?.0,
            &project.address.repository_url(),
        )?;
        Ok(match job.conclude(&project, &*hosted.wake().await?, &report, Delivery::Draft).await? {
            Outcome::Opened(pull) | Outcome::Answered(pull, _) => pull.url,
            Outcome::Failed(why) => why,
            Outcome::Patch(_) => String::new(),
        })
    }
}

impl Hosted {
    /// Waits through pauses and approvals, and then keeps further runs off. `None` if a person has stopped or deleted it.
    async fn until_over(&self) -> Result<Option<(Report, tokio::sync::MutexGuard<'_, ()>)>> {
        let (mut now, generation) = (self.now.subscribe(), self.generation());
        loop {
            let turn = self.turn.lock().await;
            let is_resting = now.borrow_and_update().activity == Activity::Resting;
            let run = match self.run().await {
                _ if self.generation() != generation => return Ok(None),
                Err(problem) if problem.is(Code::NotFound) => return Ok(None),
                run => run?,
            };
            match (run.report, run.error) {
                _ if !is_resting => {}
                (_, Some(problem)) => return Err(Problem(problem)),
                (Some(Report { reason: Some(StopReason::Interrupted), .. }), _) => return Ok(None),
                (
                    Some(Report {
                        reason: Some(StopReason::Requested | StopReason::Rewound | StopReason::Crashed),
                        ..
                    }),
                    _,
                ) => {}
                (Some(mut report), _)
                    if report.status == run.status && report.status != Status::WaitingForConfirmation =>
                {
                    if report.verification.is_none() {
                        report.verification = self.last_check(run.last_event).await?;
                    }
                    return Ok(Some((report, turn)));
                }
                _ => {}
            }
            drop(turn);
            now.changed().await.map_err(Problem::internal)?;
        }
    }

    /// The report of a run that ended before a restart lacks it.
    async fn last_check(&self, last_event: u64) -> Result<Option<ironhand_sdk::events::Verification>> {
        let (events, _) = self.hub.host.events(&self.id, last_event.saturating_sub(20), 20).await?;
        let since_reply =
            events.into_iter().rev().take_while(|event| !matches!(event.kind, EventKind::Reply(_)));
        Ok(since_reply.into_iter().find_map(|event| match event.kind {
            EventKind::Verification(check) => Some(check),
            _ => None,
        }))
    }
}

/// Takes up the deliveries that the last server left. Their runs must have been queued by now.
pub(super) async fn continue_all(hub: &Arc<Hub>) -> Result<(), Error> {
    for (id, errand) in hub.host.notes::<Errand>(NOTE).await? {
        // One in the roots of another server is that one's.
        let is_ours = errand.job.as_ref().is_none_or(|(_, directory)| hub.roots.holding(directory).is_some());
        if let (Ok(id), true) = (id.parse(), is_ours) {
            hub.tasks.spawn(hub.clone().see_to(id));
        }
    }
    Ok(())
}
