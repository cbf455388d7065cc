//! Comparing attempts, and applying one. Whoever does either holds the first attempt's `contest`.

use std::sync::Arc;
use std::time::Duration;

use ironhand_sdk::Error;
use ironhand_sdk::events::{EventKind, Status, StopReason, text_of};
use ironhand_sdk::hosting::{self, Brief};
use ironhand_sdk::wire::{Activity, Code};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Contest, NOTE, Stage};
use crate::hub::roots::require_unmoved;
use crate::hub::{Hosted, Hub};
use crate::problem::{Problem, Result};

/// Seeing that it is too early to compare takes less than this.
const PATIENCE: Duration = Duration::from_secs(1);

/// What came of applying an attempt.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Delivery {
    /// The paths that are in the way, each with why. If there are any, nothing was applied.
    conflicts: Vec<String>,
    /// What else could not be applied.
    warnings: Vec<String>,
}

impl Hub {
    async fn settle(self: &Arc<Self>, ids: &[String]) -> Result<()> {
        let first = self.slot(ids.first().map_or("", String::as_str));
        if first.claim().await?.is_some() {
            return Ok(());
        }
        let (_contest, all) = (first.contest.lock().await, self.find_all(ids).await?);
        let Some(any) = all.first() else { return Ok(()) };
        let mut stage = any.contest().await?.map_or(Stage::Over(Vec::new()), |contest| contest.stage);
        if stage == Stage::Open {
            let Some(next) = self.compare(&all).await? else { return Ok(()) };
            stage = next;
            self.advance(ids, stage.clone()).await?;
        }
        let Stage::Won(winner) = stage else { return Ok(()) };
        let winner = self.find(&winner).await?;
        let problems = match winner.summary().await?.copy_of {
            None => Vec::new(),
            Some(_) => match winner.deliver().await {
                Ok(delivery) => [delivery.conflicts, delivery.warnings].concat(),
                // It has been given more to do, and the end of that leads here again.
                Err(problem) if problem.is(Code::Conflict) => return Ok(()),
                Err(problem) => vec![problem.to_string()],
            },
        };
        self.advance(ids, Stage::Over(problems)).await
    }

    /// `None` while one may yet go on, or if the next server has to do it.
    async fn compare(&self, all: &[Arc<Hosted>]) -> Result<Option<Stage>> {
        if self.stopping.is_cancelled() || all.iter().any(|hosted| hosted.activity() != Activity::Resting) {
            return Ok(None);
        }
        let (mut turns, mut awake) = (Vec::new(), Vec::new());
        for hosted in all {
            let (Ok(turn), true) = (hosted.take_turn(), hosted.has_had_its_go().await?) else {
                return Ok(None);
            };
            turns.push(turn);
        }
        for hosted in all {
            awake.push(hosted.wake().await?);
        }
        let conversations: Vec<_> = awake.iter().map(|awake| (**awake).clone()).collect();
        Ok(match hosting::choose(&conversations, &all[0].task().await?).await?.winner {
            Some(index) => Some(Stage::Won(all[index].id.clone())),
            None => (!self.stopping.is_cancelled()).then_some(Stage::Over(Vec::new())),
        })
    }

    /// A deleted attempt gets no note.
    async fn advance(self: &Arc<Self>, ids: &[String], stage: Stage) -> Result<()> {
        let contest = Contest { attempts: ids.into(), stage };
        for hosted in self.find_all(ids).await? {
            hosted.require_home().await?;
            self.host.set_note(&hosted.id, NOTE, &contest).await?;
        }
        Ok(())
    }
}

impl Hosted {
    /// Applies this attempt as the user's own choice. None is chosen for them afterwards.
    pub(crate) async fn apply(&self) -> Result<Delivery> {
        let ids = self.contest().await?.unwrap_or_default().attempts;
        let first = self.hub.slot(ids.first().unwrap_or(&self.id));
        let busy = |_| {
            Problem::new(
                Code::Conflict,
                "the attempts are being compared, and the best is about to be applied",
            )
        };
        let _contest = tokio::time::timeout(PATIENCE, first.contest.lock()).await.map_err(busy)?;
        let delivery = self.deliver().await?;
        if delivery.conflicts.is_empty() {
            self.hub.advance(&ids, Stage::Over(delivery.warnings.clone())).await?;
        }
        Ok(delivery)
    }

    /// Whoever deletes an attempt may be discarding the task, so none is applied for them afterwards.
    pub(in crate::hub) async fn call_off_contest(&self) -> Result<()> {
        let Some(Contest { attempts, stage: Stage::Open | Stage::Won(_) }) = self.contest().await? else {
            return Ok(());
        };
        let first = self.hub.slot(attempts.first().unwrap_or(&self.id));
        let _contest = first.contest.lock().await;
        self.hub.advance(&attempts, Stage::Over(Vec::new())).await
    }

    /// If it is an attempt and the last to stop, has them compared.
    pub(in crate::hub) async fn settle_contest(&self) {
        if let Ok(Some(contest)) = self.contest().await {
            contest.settle(self.hub.clone()).await;
        }
    }

    async fn deliver(&self) -> Result<Delivery> {
        let (_turn, _door, summary) = (self.take_turn()?, self.door.lock().await, self.summary().await?);
        let obstacle = match summary.status {
            _ if summary.copy_of.is_none() => {
                Some("it works on the directory itself, so there is nothing to apply")
            }
            _ if summary.steps == 0 => Some("it has taken no step, so there is nothing to apply"),
            Status::WaitingForConfirmation => Some("it waits for an approval; answer that first"),
            _ => None,
        };
        obstacle.map_or(Ok(()), |why| Err(Problem::new(Code::Conflict, why)))?;
        require_unmoved(summary.project())?;
        let brief = Brief { secrets: self.brief().await?.secrets, ..Brief::default() };
        let config = self.owner().await?.config_for(summary.project(), &brief)?;
        self.close().await;
        let (conflicts, warnings) = self.hub.host.deliver(&config, &self.id).await?;
        self.hub.webhooks.notice(&self.id);
        Ok(Delivery { conflicts, warnings })
    }

    /// One that the user has stopped has dropped out, and one that they have only paused is waited for.
    async fn has_had_its_go(&self) -> Result<bool> {
        // A run that was stopped in the queue, or could not begin, has left no event.
        let is_given_up = (self.now.borrow().outcome.as_ref()).is_some_and(|outcome| {
            outcome.as_ref().map_or(true, |report| report.reason == Some(StopReason::Interrupted))
        });
        let has_stopped = self.look(|state| match state.status {
            Status::Finished | Status::Stuck | Status::Error => true,
            Status::Paused => !matches!(
                state.stop_reason,
                Some(StopReason::Requested | StopReason::Rewound | StopReason::Crashed)
            ),
            _ => false,
        });
        Ok(has_stopped.await? || is_given_up)
    }

    /// Its first message, which comes soon after its start.
    async fn task(&self) -> Result<String> {
        let (events, _) = self.hub.host.events(&self.id, 0, 100).await?;
        let task = events.into_iter().find_map(|event| match event.kind {
            EventKind::UserMessage { content, .. } => Some(text_of(&content)),
            _ => None,
        });
        Ok(task.unwrap_or_default())
    }
}

impl Contest {
    async fn settle(self, hub: Arc<Hub>) {
        if !matches!(self.stage, Stage::Over(_))
            && let Err(problem) = hub.settle(&self.attempts).await
        {
            tracing::error!(conversation = self.attempts.first(), error = %problem, "attempts could not be compared");
        }
    }
}

/// Compares the attempts that the last server left. Their runs must have been queued by now.
pub(in crate::hub) async fn continue_all(hub: &Arc<Hub>) -> Result<(), Error> {
    for (_, contest) in hub.host.notes::<Contest>(NOTE).await? {
        hub.tasks.spawn(contest.settle(hub.clone()));
    }
    Ok(())
}
