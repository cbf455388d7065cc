//! Several attempts at one task. Each is a conversation like any other, and once all have stopped, the best is applied.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use ironhand_sdk::Error;
use ironhand_sdk::events::{BlobId, EventKind, Status, StopReason, text_of};
use ironhand_sdk::hosting::{self, Brief, State};
use ironhand_sdk::wire::{Activity, Code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::hosted::builder;
use super::roots::require_unmoved;
use super::{Hosted, Hub};
use crate::problem::{Problem, Result};

/// Each attempt has the same one.
const NOTE: &str = "contest";

/// It is stored, so it only gains fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Contest {
    pub attempts: Vec<String>,
    pub stage: Stage,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    #[default]
    Open,
    /// This one is to be applied. After a crash no other is.
    Won(String),
    /// With the problems of applying the winner.
    Over(Vec<String>),
}

/// What came of applying an attempt.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Delivery {
    /// The paths that are in the way, each with why. If there are any, nothing was applied.
    conflicts: Vec<String>,
    /// What else could not be applied.
    warnings: Vec<String>,
}

impl Hub {
    /// Like [`create`](Self::create), for `count` conversations. The first has `id`.
    pub(crate) async fn create_attempts(
        self: &Arc<Self>,
        id: Uuid,
        count: u8,
        directory: &Path,
        brief: &Brief,
    ) -> Result<(Vec<Arc<Hosted>>, bool)> {
        let derive = |number| {
            Uuid::try_parse(&BlobId::of(format!("{id} {number}").as_bytes()).as_str()[..32])
                .unwrap_or_default()
        };
        let ids: Vec<_> = [id].into_iter().chain((1..count).map(derive)).map(|id| id.to_string()).collect();
        let all: Vec<_> = ids.iter().map(|id| self.slot(id)).collect();
        let mut doors = Vec::new();
        for hosted in &all {
            doors.push(hosted.door.lock().await);
        }
        if all[0].is_stored().await? {
            return Ok((self.find_all(&ids).await?, false));
        }
        let config = self.config_for(&self.roots.workspace(directory)?, brief)?;
        let begin = async {
            for id in &ids {
                self.host.set_brief(id, brief).await?;
            }
            self.write_down(&ids, Stage::Open).await?;
            for (hosted, conversation) in
                all.iter().zip(hosting::start_attempts(builder(config, brief), ids.clone()).await?)
            {
                drop(hosted.hold(hosted.open(0, async { Ok(conversation) }).await?));
            }
            Ok(())
        };
        if let Err(problem) = begin.await {
            for hosted in &all {
                let _ = self.host.erase_note(&hosted.id, NOTE).await;
                hosted.erase_traces().await;
            }
            return Err(problem);
        }
        drop(doors);
        Ok((all, true))
    }

    /// Those that have not been deleted.
    pub(crate) async fn find_all(self: &Arc<Self>, ids: &[String]) -> Result<Vec<Arc<Hosted>>> {
        let found = join_all(ids.iter().map(|id| self.find(id))).await.into_iter();
        found.filter(|found| !found.as_ref().is_err_and(|problem| problem.is(Code::NotFound))).collect()
    }

    async fn settle(self: &Arc<Self>, ids: &[String]) -> Result<()> {
        let first = self.slot(ids.first().map_or("", String::as_str));
        let (_contest, all) = (first.contest.lock().await, self.find_all(ids).await?);
        let Some(Contest { mut stage, .. }) =
            join_all(all.iter().map(|it| it.contest())).await.into_iter().find_map(|it| it.ok()?)
        else {
            return Ok(());
        };
        let ids: Vec<_> = all.iter().map(|hosted| hosted.id.clone()).collect();
        if stage == Stage::Open {
            let Some(next) = self.compare(&all).await? else { return Ok(()) };
            stage = next;
            self.write_down(&ids, stage.clone()).await?;
        }
        let Stage::Won(winner) = stage else { return Ok(()) };
        let apply = async {
            let winner = self.find(&winner).await?;
            match winner.summary().await?.copy_of {
                Some(_) => winner.deliver().await.map(|it| [it.conflicts, it.warnings].concat()),
                None => Ok(Vec::new()),
            }
        };
        let problems = apply.await.unwrap_or_else(|problem: Problem| vec![problem.to_string()]);
        self.write_down(&ids, Stage::Over(problems)).await
    }

    /// `None` while one may yet go on.
    async fn compare(&self, all: &[Arc<Hosted>]) -> Result<Option<Stage>> {
        if self.stopping.is_cancelled() || all.iter().any(|hosted| hosted.activity() != Activity::Resting) {
            return Ok(None);
        }
        let (mut turns, mut awake) = (Vec::new(), Vec::new());
        for hosted in all {
            let (Ok(turn), true) = (hosted.take_turn(), hosted.look(has_had_its_go).await?) else {
                return Ok(None);
            };
            turns.push(turn);
        }
        for hosted in all {
            awake.push(hosted.wake().await?);
        }
        let conversations: Vec<_> = awake.iter().map(|awake| (**awake).clone()).collect();
        let choice = hosting::choose(&conversations, &all[0].task().await?).await?;
        Ok(Some(choice.winner.map_or(Stage::Over(Vec::new()), |index| Stage::Won(all[index].id.clone()))))
    }

    async fn write_down(&self, ids: &[String], stage: Stage) -> Result<()> {
        let contest = Contest { attempts: ids.into(), stage };
        for id in ids {
            self.host.set_note(id, NOTE, &contest).await?;
        }
        Ok(())
    }
}

impl Hosted {
    pub(crate) async fn contest(&self) -> Result<Option<Contest>> {
        Ok(self.hub.host.note(&self.id, NOTE).await?)
    }

    /// Applies this attempt as the user's own choice. None is chosen for them afterwards.
    pub(crate) async fn apply(self: &Arc<Self>) -> Result<Delivery> {
        let contest = self.contest().await?.unwrap_or_default();
        let first = self.hub.slot(contest.attempts.first().unwrap_or(&self.id));
        let _contest = first.contest.lock().await;
        let delivery = self.deliver().await?;
        if delivery.conflicts.is_empty() {
            let ids: Vec<_> =
                self.hub.find_all(&contest.attempts).await?.iter().map(|it| it.id.clone()).collect();
            self.hub.write_down(&ids, Stage::Over(delivery.warnings.clone())).await?;
        }
        Ok(delivery)
    }

    /// If it is an attempt and the last to stop, has them compared.
    pub(super) async fn settle_contest(&self) {
        if let Ok(Some(contest)) = self.contest().await {
            contest.settle(self.hub.clone()).await;
        }
    }

    async fn deliver(&self) -> Result<Delivery> {
        let (_turn, _door) = (self.take_turn()?, self.door.lock().await);
        let no_attempt =
            || Problem::new(Code::Conflict, "it works on the directory itself, so there is nothing to apply");
        let original = self.summary().await?.copy_of.ok_or_else(no_attempt)?;
        require_unmoved(&original)?;
        let config = self
            .hub
            .config_for(&original, &Brief { secrets: self.brief().await?.secrets, ..Brief::default() })?;
        self.close().await;
        let (conflicts, warnings) = self.hub.host.deliver(&config, &self.id).await?;
        self.hub.webhooks.notice(&self.id);
        Ok(Delivery { conflicts, warnings })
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
    pub(super) async fn settle(self, hub: Arc<Hub>) {
        if !matches!(self.stage, Stage::Over(_))
            && let Err(problem) = hub.settle(&self.attempts).await
        {
            tracing::error!(conversation = self.attempts.first(), error = %problem, "attempts could not be compared");
        }
    }
}

/// Compares the attempts that the last server left. Their runs must have been queued by now.
pub(super) async fn continue_all(hub: &Arc<Hub>) -> Result<(), Error> {
    for (_, contest) in hub.host.notes::<Contest>(NOTE).await? {
        hub.tasks.spawn(contest.settle(hub.clone()));
    }
    Ok(())
}

/// One that the user has stopped has dropped out, and one that they have only paused is waited for.
fn has_had_its_go(state: &State) -> bool {
    match state.status {
        Status::Finished | Status::Stuck | Status::Error => true,
        Status::Paused => !matches!(
            state.stop_reason,
            Some(StopReason::Requested | StopReason::Rewound | StopReason::Crashed)
        ),
        _ => false,
    }
}
