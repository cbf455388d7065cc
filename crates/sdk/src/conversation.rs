//! A conversation: the one writer of its log, and the handle that front ends hold.

mod agent_files;
mod ask;
mod assembly;
mod attempts;
mod builder;
pub(crate) mod checkpoints;
mod delegate;
mod desk;
pub(crate) mod fork;
mod gate;
pub(crate) mod glance;
mod ground;
pub(crate) mod journal;
mod outside;
mod prompt_files;
mod purse;
mod replay;
mod report;
pub(crate) mod rewind;
mod roster;
mod runner;
pub(crate) mod site;
mod stop;
mod subscription;
mod toolbox;
mod verify;

use std::sync::{Arc, Mutex, Weak};

use ironhand_events::{Action, Approval, BlobId, Content, Decision, EventId, EventKind, Spending, Status};
use ironhand_llm::Model;
use ironhand_tools::{Masker, picture};
use ironhand_workspace::Workspace;
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};

pub use self::attempts::{Attempt, Attempts, AttemptsReport};
pub use self::builder::Builder;
use self::desk::Desk;
pub use self::fork::Fork;
use self::journal::{Entry, Journal};
pub use self::replay::{Difference, Replay};
pub use self::report::Report;
pub use self::rewind::{Rewind, RewindReport};
use self::runner::{Controls, Runner};
pub use self::subscription::{Subscription, Update};
use crate::config::Providers;
use crate::knowledge::Knowledge;
use crate::{Config, Error, ErrorKind, Result, lock};

/// An agent at work in one workspace.
///
/// Clones are handles to the same conversation, so one task can run it while another steers it. When the last
/// is dropped, the sandbox ends with everything in it. The log stays, and [`Builder::resume`] picks it up.
#[derive(Clone)]
pub struct Conversation {
    journal: Arc<Journal>,
    /// Locked for as long as a run lasts. `None` once closed.
    runner: Arc<tokio::sync::Mutex<Option<Runner>>>,
    shared: Arc<Shared>,
}

/// What a handle needs while a run holds the runner.
struct Shared {
    config: Config,
    providers: Providers,
    masker: Arc<Masker>,
    next_model: Arc<Mutex<Option<Model>>>,
    /// Those of the current run.
    controls: Mutex<Controls>,
    opened_at: EventId,
    desk: Arc<Desk>,
    knowledge: Arc<Knowledge>,
    workspace: Weak<Workspace>,
}

impl Conversation {
    /// Begins a new conversation, or resumes an old one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Its id.
    pub fn id(&self) -> &str {
        self.journal.id()
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        self.journal.state().status
    }

    /// The tokens and money that it has used, in all its runs.
    pub fn spent(&self) -> Spending {
        self.journal.state().totals.spent
    }

    /// The actions that have no result yet, with their ids.
    pub fn open_actions(&self) -> Vec<(EventId, Action)> {
        self.journal.state().open_actions.iter().map(|(&id, open)| (id, open.action.clone())).collect()
    }

    /// The questions that wait for [`decide`](Self::decide), oldest first, with their ids. Delegates' are among them.
    pub fn pending_approvals(&self) -> Vec<(EventId, Approval)> {
        let state = self.journal.state();
        let open = state.approvals.iter().filter(|(_, (_, decision))| decision.is_none());
        open.map(|(&id, (approval, _))| (id, approval.clone())).collect()
    }

    /// Answers a question. A run that [waits](Builder::wait_for_approvals) goes on at once, and otherwise the next
    /// run does. An approval lasts only until the conversation is closed.
    pub async fn decide(&self, request: EventId, mut decision: Decision) -> Result<()> {
        if let Decision::Reject { reason: Some(reason) } = &mut decision {
            self.shared.masker.mask_in_place(reason);
        }
        let (desk, journal) = (self.shared.desk.clone(), self.journal.clone());
        tokio::spawn(async move { desk.decide(&journal, request, decision).await })
            .await
            .map_err(Error::internal)?
    }

    /// Whether it is in plan mode, where the workspace is read-only.
    pub fn is_planning(&self) -> bool {
        self.journal.state().workspace.as_ref().is_some_and(|workspace| workspace.read_only)
    }

    /// Enters or leaves plan mode, between runs. The sandbox is started again, which ends its processes.
    pub async fn set_planning(&self, is_planning: bool) -> Result<()> {
        let work = self.with_runner(false, async move |mut runner, _| runner.set_planning(is_planning).await);
        work.await.ok_or_else(already_running)?
    }

    /// The user's and the project's skills, as commands for [`send`](Self::send).
    pub fn slash_commands(&self) -> Vec<crate::SlashCommand> {
        self.shared.knowledge.commands()
    }

    /// Says something to the agent, and returns once that is recorded.
    ///
    /// During a run, the agent hears it after the results of the current step.
    pub async fn send(&self, message: impl Into<String>) -> Result<EventId> {
        self.send_with_images(message, Vec::new()).await
    }

    /// Like [`send`](Self::send), with PNG, JPEG, GIF or WebP images. Large ones are scaled down.
    pub async fn send_with_images(
        &self,
        message: impl Into<String>,
        images: Vec<Vec<u8>>,
    ) -> Result<EventId> {
        let mut text = message.into();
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
        self.journal.append_surely(Entry { events: vec![EventKind::UserMessage { content }], blobs }).await
    }

    /// Changes the agent's model, from the next request on. `name` is a profile, or `provider/name`.
    pub fn switch_model(&self, name: &str) -> Result<()> {
        let model = self.shared.config.named_model("the switch", name.trim(), &self.shared.providers)?;
        if self.journal.state().totals.max_cost.is_some() {
            roster::require_prices(&model)?;
        }
        *lock(&self.shared.next_model) = Some(model);
        Ok(())
    }

    /// Makes the model's view smaller: now, or during a run before the next step.
    pub async fn condense(&self) -> Result<()> {
        self.record(EventKind::CondensationRequested).await?;
        let work = self.with_runner(false, async |mut runner, controls| runner.condense(controls).await);
        work.await.unwrap_or(Ok(()))
    }

    /// Puts files and history back, between runs. The present state is recorded first, so this can be undone.
    ///
    /// When history goes back, the sandbox's processes are ended.
    pub async fn rewind(&self, rewind: Rewind) -> Result<RewindReport> {
        let work = self.with_runner(false, async move |mut runner, _| runner.rewind(rewind).await);
        work.await.ok_or_else(already_running)?
    }

    /// Runs until the agent answers, or is stopped. Dropping the future interrupts it.
    ///
    /// After a pause, an interruption or an error, calling this again goes on from there.
    pub async fn run(&self) -> Result<Report> {
        self.drive(false).await
    }

    /// Takes one step: one reply from the model, and the actions in it.
    pub async fn step(&self) -> Result<Report> {
        self.drive(true).await
    }

    /// Ends the current run once its current step is complete.
    pub fn pause(&self) {
        lock(&self.shared.controls).pause.cancel();
    }

    /// Ends the current run at once, cutting off the model or the running command.
    pub fn interrupt(&self) {
        lock(&self.shared.controls).interrupt.cancel();
    }

    /// Follows the conversation from when this process opened it.
    pub fn subscribe(&self) -> Subscription {
        self.subscribe_after(self.shared.opened_at)
    }

    /// Follows the conversation from just after an event. 0 gives its whole past.
    pub fn subscribe_after(&self, event: EventId) -> Subscription {
        Subscription::new(&self.journal, event)
    }

    /// Interrupts any run, ends the sandbox and all subscriptions, and lets another process take over.
    pub async fn close(&self) {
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

    async fn record(&self, event: EventKind) -> Result<EventId> {
        self.journal.append_surely(Entry::of([event])).await
    }

    async fn drive(&self, single_step: bool) -> Result<Report> {
        let run = self.with_runner(single_step, async |mut runner, controls| runner.run(controls).await);
        run.await.ok_or_else(already_running)?
    }

    /// Does `work` in a task of its own, which is interrupted if this future is dropped. `None` if a run is on.
    async fn with_runner<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        single_step: bool,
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
        let controls = Controls { single_step, ..Controls::default() };
        *lock(&self.shared.controls) = controls.clone();
        let _interrupt_if_dropped = controls.interrupt.clone().drop_guard();
        Some(tokio::spawn(work(runner, controls)).await.map_err(Error::internal).flatten())
    }
}

fn already_running() -> Error {
    Error::new(ErrorKind::Unavailable, "the conversation is already running")
}

impl std::fmt::Debug for Conversation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Conversation")
            .field("id", &self.id())
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}
