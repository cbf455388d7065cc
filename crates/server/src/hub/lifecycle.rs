//! Making, changing and erasing conversations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironhand_forge::Project;
use ironhand_sdk::events::{Decision, EventId, EventKind};
use ironhand_sdk::hosting::{self, Brief, Host};
use ironhand_sdk::wire::Code;
use ironhand_sdk::{Created, Fork, History, Rewind, RewindReport};
use serde_json::Value;
use uuid::Uuid;

use super::hosted::builder;
use super::{Halt, Hosted, Owner, roots};
use crate::problem::{Problem, Result};

/// The settings that need no new sandbox, or make their own.
const LIVE_SETTINGS: [&str; 2] = ["confirm", "plan"];

/// How many events after a question its answer is looked for.
const FURTHEST_ANSWER: usize = 200;

/// A conversation that a client wants.
pub(crate) struct Newcomer {
    pub id: Uuid,
    pub directory: PathBuf,
    pub worktree: bool,
    /// Makes an empty directory a git repository, unless it is in one.
    pub repository: bool,
    pub brief: Brief,
}

impl Owner {
    /// Also returns whether it is new. One with that id may be there already, if the request is a second try.
    pub(crate) async fn create(
        &self,
        Newcomer { id, directory, worktree, repository, brief }: Newcomer,
    ) -> Result<(Arc<Hosted>, bool)> {
        let hosted = self.hub.slot(&id.to_string());
        let door = hosted.door.lock().await;
        if hosted.is_stored().await? {
            return Ok((self.find_again(&hosted.id).await?, false));
        }
        hosted.require_home().await?;
        let directory = self.roots.workspace(&directory)?;
        if worktree {
            self.roots.require_repository_inside(&directory)?;
        }
        let (config, is_missing) = (self.config_for(&directory, &brief)?, !directory.exists());
        let is_made_repository = repository && roots::can_become_repository(&directory);
        std::fs::create_dir_all(&directory)
            .and_then(|()| if is_made_repository { roots::make_repository(&directory) } else { Ok(()) })
            .map_err(roots::cannot_make(&directory))?;
        let builder = hosting::with_id(builder(config, &brief), id);
        let builder = if worktree { builder.worktree() } else { builder };

        // First, so that no crash leaves a conversation without the limits that its client gave it.
        self.hub.host.set_brief(&hosted.id, &brief).await?;
        match hosted.open(self, 0, builder.start()).await {
            Ok(conversation) => drop(hosted.hold(conversation)),
            Err(problem) => {
                is_made_repository.then(|| std::fs::remove_dir_all(directory.join(".git")));
                is_missing.then(|| std::fs::remove_dir(&directory));
                hosted.erase_traces().await;
                return Err(problem);
            }
        }
        drop(door);
        Ok((hosted, true))
    }

    /// Clones a forge's repository for the conversation that will have this id, and returns its folder in `parent`.
    pub(crate) async fn clone_for(
        &self,
        id: Uuid,
        url: &str,
        parent: &Path,
        brief: &mut Brief,
    ) -> Result<PathBuf> {
        let (project, short) = (Project::at(&self.config()?, url)?, &id.to_string()[..8]);
        let directory = self.roots.workspace(&parent.join(format!("{}-{short}", project.address.name())))?;
        brief.settings.insert("forge.repository".into(), project.address.repository_url().into());
        let slot = self.hub.slot(&id.to_string());
        let _door = slot.door.lock().await;
        slot.require_home().await?;
        // At a second try it is there.
        if !directory.exists() {
            let config = self.config_for(self.roots.first(), brief)?;
            project.clone_to(&directory, config.forge().base.as_deref(), short).await?;
        }
        Ok(directory)
    }
}

impl Hosted {
    /// Records a message. One with a `key` that has been seen is not recorded again.
    pub(crate) async fn send(
        self: &Arc<Self>,
        text: String,
        images: Vec<Vec<u8>>,
        key: Option<String>,
    ) -> Result<EventId> {
        Ok(hosting::send(&*self.wake().await?, text, images, key).await?)
    }

    /// Giving the same answer again changes nothing, and is no error.
    pub(crate) async fn decide(
        self: &Arc<Self>,
        question: EventId,
        action: EventId,
        decision: Decision,
    ) -> Result<()> {
        let (events, _) = self.hub.host.events(&self.id, question.saturating_sub(1), FURTHEST_ANSWER).await?;
        if let Some(EventKind::ApprovalRequested(asked)) = events.first().map(|event| &event.kind)
            && asked.action != action
        {
            return Err(Problem::new(
                Code::Conflict,
                format!("question {question} is about action {}, not {action}", asked.action),
            ));
        }
        let same = EventKind::ApprovalDecided { request: question, decision: decision.clone() };
        if events.iter().any(|event| event.kind == same) {
            return Ok(());
        }
        Ok(self.wake().await?.decide(question, decision).await?)
    }

    pub(crate) async fn rename(&self, title: &str) -> Result<()> {
        let _door = self.door.lock().await;
        match self.conversation() {
            Some(conversation) => Ok(conversation.rename(title).await?),
            None => {
                self.hub.host.rename(&self.id, title).await?;
                self.hub.webhooks.notice(&self.id);
                Ok(())
            }
        }
    }

    /// Changes what the client has asked for, unless the outcome is not allowed.
    pub(crate) async fn amend(self: &Arc<Self>, change: impl FnOnce(&mut Brief)) -> Result<()> {
        let (_door, summary) = (self.door.lock().await, self.summary().await?);
        let (mut old, server) =
            (self.brief().await?, self.owner().await?.config_in(Some(summary.project()))?);
        Host::outlaw(&server, &mut old);
        let mut new = old.clone();
        change(&mut new);
        new.settings.retain(|_, value| !value.is_null());
        new.switched_to.take_if(|_| old.settings.get("llm.model") != new.settings.get("llm.model"));
        let config = self.hub.host.admit(server, &new)?;

        if let Some(conversation) = self.conversation() {
            let is_planning = new.settings.get("plan").and_then(Value::as_bool);
            if let Some(is_planning) = is_planning.filter(|&wanted| wanted != conversation.is_planning()) {
                let _turn = self.take_turn()?;
                conversation.set_planning(is_planning).await?;
            }
            if old.settings.get("confirm") != new.settings.get("confirm") {
                hosting::adopt_policy(&conversation, &config)?;
            }
        }
        self.hub.host.set_brief(&self.id, &new).await?;
        for brief in [&mut old, &mut new] {
            brief.settings.retain(|key, _| !LIVE_SETTINGS.contains(&key.as_str()));
        }
        if old != new {
            self.outdate();
        }
        Ok(())
    }

    pub(crate) async fn switch_model(self: &Arc<Self>, name: &str) -> Result<()> {
        let awake = self.wake().await?;
        let _door = self.door.lock().await;
        awake.switch_model(name).await?;
        let brief = Brief { switched_to: Some(name.trim().into()), ..self.brief().await? };
        Ok(self.hub.host.set_brief(&self.id, &brief).await?)
    }

    pub(crate) async fn condense(self: &Arc<Self>) -> Result<()> {
        // During a run it is only noted, for the next step.
        let _turn = self.take_turn().ok();
        Ok(self.wake().await?.condense().await?)
    }

    /// One that is running takes its own checkpoints, and one that is asleep is not woken for this.
    pub(crate) async fn record_edits(self: &Arc<Self>) -> Result<()> {
        let (Ok(_turn), Some(awake)) = (self.take_turn(), self.if_awake()) else { return Ok(()) };
        Ok(hosting::record_edits(&awake).await?)
    }

    /// A directory that has been deleted is made again.
    pub(crate) async fn rewind(self: &Arc<Self>, rewind: Rewind) -> Result<RewindReport> {
        let (_turn, summary) = (self.take_turn()?, self.summary().await?);
        if summary.directory.exists() {
            return Ok(self.wake().await?.rewind(rewind).await?);
        }
        let _door = self.door.lock().await;
        self.close().await;
        let report = History::open(&self.settings(&summary).await?.0).await?.rewind(&summary, rewind).await?;
        self.hub.webhooks.notice(&self.id);
        Ok(report)
    }

    /// Returns the fork, which has the same brief. One with that id may be there already.
    pub(crate) async fn fork(&self, id: Uuid, fork: Fork) -> Result<(Arc<Self>, Created)> {
        let (hub, copy) = (&self.hub, self.hub.slot(&id.to_string()));
        let _door = copy.door.lock().await;
        let mut warnings = Vec::new();
        if !copy.is_stored().await? {
            let summary = self.summary().await?;
            let (config, brief) = self.settings(&summary).await?;
            hub.host.set_brief(&copy.id, &brief).await?;
            match History::open(&config).await?.fork(&summary, fork.with_id(id)).await {
                Ok(created) => warnings = created.warnings,
                Err(error) => {
                    copy.erase_traces().await;
                    return Err(error.into());
                }
            }
        }
        Ok((self.owner().await?.find_again(&copy.id).await?, Created::new(copy.summary().await?, warnings)))
    }

    /// Interrupts any run first. The files that it worked on stay.
    pub(crate) async fn delete(&self) -> Result<()> {
        self.call_off_contest().await?;
        self.halt(Halt::Interrupt).await?;
        let (_turn, _door) = (self.turn.lock().await, self.door.lock().await);
        self.close().await;
        self.hub.webhooks.flush(&self.hub, &self.id).await;
        let outcome = self.hub.host.history().delete(&self.summary().await?).await;
        // What fails may come after the log is gone.
        if outcome.is_err() && self.is_stored().await? {
            return Ok(outcome?);
        }
        self.now.send_modify(|now| (now.exists, now.erasures, now.outcome) = (false, now.erasures + 1, None));
        tracing::info!(conversation = self.id, "deleted");
        Ok(outcome?)
    }

    pub(super) async fn is_stored(&self) -> Result<bool> {
        match self.summary().await {
            Err(problem) if problem.is(Code::NotFound) => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Removes what was written ahead for a conversation that did not come to be.
    pub(super) async fn erase_traces(&self) {
        if self.is_stored().await.is_ok_and(|is_stored| !is_stored) {
            let _ = self.hub.host.set_brief(&self.id, &Brief::default()).await;
            self.hub.webhooks.withdraw(&self.hub.host, &self.id).await;
        }
    }
}
