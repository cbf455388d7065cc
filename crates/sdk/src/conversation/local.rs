//! A conversation in this process: the one writer of its log. [`Conversation`](super::Conversation) documents it.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use ironhand_agent::Prompts;
use ironhand_browser::{Picture, Window};
use ironhand_events::{BlobId, Content, Decision, EventId, EventKind, State};
use ironhand_llm::Model;
use ironhand_tools::{Masker, picture};
use ironhand_workspace::Workspace;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};

use super::ask::Asker;
use super::desk::Desk;
use super::journal::{self, Entry, Journal};
use super::purse::Purse;
use super::runner::{Controls, Runner};
use super::{Report, Rewind, RewindReport, Subscription, roster};
use crate::approvals::Policy;
use crate::config::Providers;
use crate::hosting::Workbench;
use crate::knowledge::Knowledge;
use crate::{Config, Error, ErrorKind, Result, SlashCommand, lock};

#[derive(Clone)]
pub(crate) struct Local {
    pub(super) journal: Arc<Journal>,
    /// Locked for as long as a run lasts. `None` once closed.
    pub(super) runner: Arc<tokio::sync::Mutex<Option<Runner>>>,
    pub(super) shared: Arc<Shared>,
}

/// What a handle needs while a run holds the runner.
pub(super) struct Shared {
    pub config: Config,
    pub providers: Providers,
    pub masker: Arc<Masker>,
    pub prompts: Arc<Prompts>,
    pub purse: Option<Arc<Purse>>,
    pub next_model: Arc<Mutex<Option<Model>>>,
    /// The name that the user last switched to.
    pub switched_to: Mutex<Option<String>>,
    /// Those of the current run.
    pub controls: Mutex<Controls>,
    pub opened_at: EventId,
    pub desk: Arc<Desk>,
    pub knowledge: Arc<Knowledge>,
    pub workspace: Weak<Workspace>,
    pub window: Window,
}

/// How far a run goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// Only the actions that are waiting. The model is not asked.
    Actions,
    /// One reply, with its actions.
    Step,
    /// Until the agent answers or is stopped.
    #[default]
    Whole,
}

impl Local {
    pub(crate) fn id(&self) -> &str {
        self.journal.id()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.journal.state()
    }

    pub(crate) fn opened_at(&self) -> EventId {
        self.shared.opened_at
    }

    pub(crate) fn workbench(&self) -> Result<Workbench> {
        Ok(Workbench::new(
            self.shared.workspace.upgrade().ok_or_else(journal::closed)?,
            self.shared.masker.clone(),
        ))
    }

    pub(crate) async fn browser_picture(&self) -> Option<Picture> {
        self.shared.window.picture(&self.shared.masker).await
    }

    pub(crate) async fn decide(&self, request: EventId, mut decision: Decision) -> Result<()> {
        if let Decision::Reject { reason: Some(reason) } = &mut decision {
            self.shared.masker.mask_in_place(reason);
        }
        let (desk, journal) = (self.shared.desk.clone(), self.journal.clone());
        tokio::spawn(async move { desk.decide(&journal, request, decision).await })
            .await
            .map_err(Error::internal)?
    }

    /// `None` is the default for its workspace.
    pub(crate) fn set_policy(&self, policy: Option<Policy>) {
        let is_sandboxed = self.state().workspace.as_ref().is_some_and(|it| it.confinement.is_some());
        *lock(&self.shared.desk.policy) = policy.unwrap_or(Policy::usual(is_sandboxed));
    }

    pub(crate) async fn set_planning(&self, is_planning: bool) -> Result<()> {
        let work = self
            .with_runner(Extent::Whole, async move |mut runner, _| runner.set_planning(is_planning).await);
        work.await.ok_or_else(already_running)?
    }

    pub(crate) fn slash_commands(&self) -> Vec<SlashCommand> {
        self.shared.knowledge.commands()
    }

    /// A message whose `key` has been seen is not recorded again, and gives the first one's number.
    pub(crate) async fn send(
        &self,
        mut text: String,
        images: Vec<Vec<u8>>,
        key: Option<String>,
    ) -> Result<EventId> {
        if text.trim().is_empty() && images.is_empty() {
            return Err(Error::config("the message is empty"));
        }
        self.shared.masker.mask_in_place(&mut text);
        let (mut content, mut blobs) =
            (Vec::from_iter((!text.trim().is_empty()).then(|| Content::text(text))), Vec::new());
        for bytes in images {
            let image = picture::fit(bytes)
                .map_err(|why| Error::config(format!("an image cannot be sent: {why}")))?;
            let blob = BlobId::of(&image.bytes);
            content.push(Content::Image { media_type: image.media_type.into(), blob: blob.clone() });
            blobs.push((blob, image.bytes));
        }
        let entry = Entry { events: vec![EventKind::UserMessage { content, key: key.clone() }], blobs };
        let journal = self.journal.clone();
        let append = tokio::spawn(async move {
            let earlier = |state: &State| state.totals.messages.get(key.as_ref()?).copied();
            let new = journal.append_if(entry, |state| earlier(state).is_none()).await?;
            Ok(new.or_else(|| earlier(&journal.state())).unwrap_or_default())
        });
        append.await.map_err(Error::internal)?
    }

    pub(crate) async fn ask(&self, question: &str) -> Result<String> {
        if question.trim().is_empty() {
            return Err(Error::config("the question is empty"));
        }
        let Shared { config, providers, prompts, purse, masker, switched_to, .. } = &*self.shared;
        let mut roster = roster::Roster::new(config, providers)?;
        if let Some(name) = lock(switched_to).as_deref() {
            roster.replace_agent(config.named_model("the switch", name, providers)?);
        }
        let asker = Asker::new(self.journal.clone(), prompts.clone(), roster, config, purse.clone());
        tokio::spawn(asker.answer_user(masker.mask(question).into())).await.map_err(Error::internal)?
    }

    pub(crate) async fn rename(&self, title: &str) -> Result<()> {
        self.record(journal::renamed(&self.shared.masker.mask(title))?).await.map(drop)
    }

    pub(crate) fn switch_model(&self, name: &str) -> Result<()> {
        let model = self.shared.config.named_model("the switch", name.trim(), &self.shared.providers)?;
        if self.journal.state().totals.max_cost.is_some() {
            roster::require_prices(&model)?;
        }
        *lock(&self.shared.next_model) = Some(model);
        *lock(&self.shared.switched_to) = Some(name.trim().into());
        Ok(())
    }

    pub(crate) async fn condense(&self) -> Result<()> {
        self.record(EventKind::CondensationRequested).await?;
        let work =
            self.with_runner(Extent::Whole, async |mut runner, controls| runner.condense(controls).await);
        work.await.unwrap_or(Ok(()))
    }

    pub(crate) async fn rewind(&self, rewind: Rewind) -> Result<RewindReport> {
        let work = self.with_runner(Extent::Whole, async move |mut runner, _| runner.rewind(rewind).await);
        work.await.ok_or_else(already_running)?
    }

    /// During a run that is left to the next step.
    pub(crate) async fn record_edits(&self) -> Result<()> {
        let work = self.with_runner(Extent::Whole, async |mut runner, _| match runner.has_unrecorded_step {
            true => Ok(()),
            false => runner.site.record_edits().await,
        });
        work.await.unwrap_or(Ok(()))
    }

    pub(crate) async fn run(&self, extent: Extent) -> Result<Report> {
        let run = self.with_runner(extent, async |mut runner, controls| runner.run(controls).await);
        run.await.ok_or_else(already_running)?
    }

    pub(crate) fn pause(&self) {
        lock(&self.shared.controls).pause.cancel();
    }

    pub(crate) fn interrupt(&self) {
        lock(&self.shared.controls).interrupt.cancel();
    }

    pub(crate) fn subscribe_after(&self, event: EventId) -> Subscription {
        Subscription::of_journal(&self.journal, event)
    }

    pub(crate) async fn close(&self) {
        self.interrupt();
        let (runner, journal) = (self.runner.clone(), self.journal.clone());
        let closing = tokio::spawn(async move {
            if let Some(runner) = runner.lock().await.take() {
                runner.close().await;
            }
            journal.close().await;
        });
        let _ = closing.await;
    }

    pub(super) async fn record(&self, event: EventKind) -> Result<EventId> {
        self.journal.append_surely(Entry::of([event])).await
    }

    /// Does `work` in a task of its own, which is interrupted if this future is dropped. `None` if a run is on.
    pub(super) async fn with_runner<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        extent: Extent,
        work: impl FnOnce(OwnedMappedMutexGuard<Option<Runner>, Runner>, Controls) -> F,
    ) -> Option<Result<T>> {
        let slot = match self.runner.clone().try_lock_owned() {
            Ok(slot) => slot,
            // That run is on its way out, perhaps because its future was dropped.
            Err(_) if lock(&self.shared.controls).interrupt.is_cancelled() => {
                self.runner.clone().lock_owned().await
            }
            Err(_) => return None,
        };
        let Ok(runner) = OwnedMutexGuard::try_map(slot, Option::as_mut) else {
            return Some(Err(journal::closed()));
        };
        let controls = Controls { extent, ..Controls::default() };
        *lock(&self.shared.controls) = controls.clone();
        let _interrupt_if_dropped = controls.interrupt.clone().drop_guard();
        Some(tokio::spawn(work(runner, controls)).await.map_err(Error::internal).flatten())
    }
}

pub(super) fn already_running() -> Error {
    Error::new(ErrorKind::Unavailable, "the conversation is already running")
}
