//! A conversation: the one writer of its log, and the handle that front ends hold.

mod ask;
mod builder;
mod gate;
mod journal;
mod report;
mod runner;
mod subscription;
mod toolbox;

use std::sync::{Arc, Mutex};

use ironhand_events::{Action, Content, EventId, EventKind, Status};
use ironhand_tools::Masker;

pub use self::builder::Builder;
use self::journal::Journal;
pub use self::report::Report;
use self::runner::{Controls, Runner};
pub use self::subscription::{Subscription, Update};
use crate::{Error, ErrorKind, Result, lock};

/// An agent at work in one workspace.
///
/// Clones are handles to the same conversation, so one task can run it while another steers it. When the last
/// is dropped, the sandbox ends with everything in it. The log stays, and [`Builder::resume`] picks it up.
#[derive(Clone)]
pub struct Conversation {
    journal: Arc<Journal>,
    masker: Arc<Masker>,
    /// Locked for as long as a run lasts. `None` once closed.
    runner: Arc<tokio::sync::Mutex<Option<Runner>>>,
    /// Those of the current run.
    controls: Arc<Mutex<Controls>>,
    max_steps: u64,
    opened_at: EventId,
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

    /// The actions that have no result yet, with their ids.
    pub fn open_actions(&self) -> Vec<(EventId, Action)> {
        self.journal.state().open_actions.iter().map(|(&id, open)| (id, open.action.clone())).collect()
    }

    /// Says something to the agent, and returns once that is recorded.
    ///
    /// During a run, the agent hears it after the results of the current step.
    pub async fn send(&self, message: impl Into<String>) -> Result<EventId> {
        let mut text = message.into();
        if text.trim().is_empty() {
            return Err(Error::config("the message is empty"));
        }
        self.masker.mask_in_place(&mut text);
        let journal = self.journal.clone();
        let event = EventKind::UserMessage { content: vec![Content::text(text)] };
        // In a task of its own, so that dropping this future cannot leave the write half done.
        tokio::spawn(async move { journal.append([event]).await }).await.map_err(Error::internal)?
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
        lock(&self.controls).pause.cancel();
    }

    /// Ends the current run at once, cutting off the model or the running command.
    pub fn interrupt(&self) {
        lock(&self.controls).interrupt.cancel();
    }

    /// Follows the conversation from when this process opened it.
    pub fn subscribe(&self) -> Subscription {
        self.subscribe_after(self.opened_at)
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

    async fn drive(&self, single_step: bool) -> Result<Report> {
        let mut runner = match self.runner.clone().try_lock_owned() {
            Ok(runner) => runner,
            // That run is on its way out, perhaps because its future was dropped.
            Err(_) if lock(&self.controls).interrupt.is_cancelled() => self.runner.clone().lock_owned().await,
            Err(_) => return Err(Error::new(ErrorKind::Unavailable, "the conversation is already running")),
        };
        let controls = Controls { single_step, max_steps: self.max_steps, ..Controls::default() };
        *lock(&self.controls) = controls.clone();
        let _interrupt_if_dropped = controls.interrupt.clone().drop_guard();
        let run =
            tokio::spawn(async move { runner.as_mut().ok_or_else(journal::closed)?.run(controls).await });
        run.await.map_err(Error::internal)?
    }
}

impl std::fmt::Debug for Conversation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Conversation")
            .field("id", &self.id())
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}
