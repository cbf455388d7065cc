//! The handle that front ends hold, to a conversation in this process or on a server.

mod agent_files;
mod ask;
mod assembly;
pub(crate) mod attempts;
mod builder;
pub(crate) mod checkpoints;
mod delegate;
mod desk;
pub(crate) mod fork;
mod gate;
pub(crate) mod glance;
mod ground;
pub(crate) mod journal;
mod local;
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
pub(crate) mod subscription;
mod toolbox;
mod verify;

use ironhand_events::{Action, Approval, Decision, EventId, Spending, State, Status};

pub use self::attempts::{Attempt, Attempts, AttemptsReport};
pub use self::builder::Builder;
pub(crate) use self::builder::check_start;
pub use self::delegate::delegate_id;
pub use self::fork::Fork;
pub use self::local::Extent;
pub(crate) use self::local::Local;
pub use self::purse::Purse;
pub use self::replay::{Difference, Replay};
pub use self::report::Report;
pub use self::rewind::{Rewind, RewindReport};
pub use self::subscription::{Subscription, Update};
use crate::remote::Remote;
use crate::{Glance, ModelInfo, Result, SlashCommand, Survey};

/// An agent at work in one workspace.
///
/// Clones are handles to the same conversation, so one task can run it while another steers it. When the last
/// is dropped, the sandbox ends with everything in it. The log stays, and [`Builder::resume`] picks it up.
///
/// With [`Config::on_server`](crate::Config::on_server) it lives on a server, and outlasts its handles.
#[derive(Clone)]
pub struct Conversation(pub(crate) Handle);

#[derive(Clone)]
pub(crate) enum Handle {
    Local(Local),
    Remote(Remote),
}

/// Both kinds have a method for each of the handle's.
macro_rules! either {
    ($handle:ident . $($call:tt)*) => {
        match &$handle.0 {
            Handle::Local(it) => it.$($call)*,
            Handle::Remote(it) => it.$($call)*,
        }
    };
}

impl Conversation {
    /// Begins a new conversation, or resumes an old one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Its id.
    pub fn id(&self) -> &str {
        either!(self.id())
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        self.state().status
    }

    /// The tokens and money that it has used, in all its runs.
    pub fn spent(&self) -> Spending {
        self.state().totals.spent
    }

    /// How it stands now.
    pub fn glance(&self) -> Glance {
        Glance::of(&self.state())
    }

    /// The model that its next request goes to.
    pub fn model(&self) -> ModelInfo {
        either!(self.model())
    }

    /// Looks around its workspace, also during a run.
    pub async fn survey(&self) -> Result<Survey> {
        either!(self.survey().await)
    }

    /// The actions that have no result yet, with their ids.
    pub fn open_actions(&self) -> Vec<(EventId, Action)> {
        self.state().open_actions.iter().map(|(&id, open)| (id, open.action.clone())).collect()
    }

    /// The questions that wait for [`decide`](Self::decide), oldest first, with their ids. Delegates' are among them.
    pub fn pending_approvals(&self) -> Vec<(EventId, Approval)> {
        self.state().questions().map(|(id, approval)| (id, approval.clone())).collect()
    }

    /// Answers a question. A run that [waits](Builder::wait_for_approvals) goes on at once, and otherwise the next
    /// run does. An approval lasts only until the conversation is closed.
    pub async fn decide(&self, request: EventId, decision: Decision) -> Result<()> {
        either!(self.decide(request, decision).await)
    }

    /// Whether it is in plan mode, where the workspace is read-only.
    pub fn is_planning(&self) -> bool {
        self.state().workspace.as_ref().is_some_and(|workspace| workspace.read_only)
    }

    /// Enters or leaves plan mode, between runs. The sandbox is started again, which ends its processes.
    pub async fn set_planning(&self, is_planning: bool) -> Result<()> {
        either!(self.set_planning(is_planning).await)
    }

    /// The user's and the project's skills, as commands for [`send`](Self::send).
    pub fn slash_commands(&self) -> Vec<SlashCommand> {
        either!(self.slash_commands())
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
        either!(self.send(message.into(), images, None).await)
    }

    /// Asks the model about the work so far, also during a run. The agent hears neither the question nor the answer.
    pub async fn ask(&self, question: &str) -> Result<String> {
        either!(self.ask(question).await)
    }

    /// Gives it a title, in place of the start of its first message.
    pub async fn rename(&self, title: &str) -> Result<()> {
        either!(self.rename(title).await)
    }

    /// Changes the agent's model, from the next request on. `name` is a profile, or `provider/name`.
    pub async fn switch_model(&self, name: &str) -> Result<()> {
        match &self.0 {
            Handle::Local(local) => local.switch_model(name),
            Handle::Remote(remote) => remote.switch_model(name).await,
        }
    }

    /// Makes the model's view smaller: now, or during a run before the next step.
    pub async fn condense(&self) -> Result<()> {
        either!(self.condense().await)
    }

    /// Puts files and history back, between runs. The present state is recorded first, so this can be undone.
    ///
    /// When history goes back, the sandbox's processes are ended.
    pub async fn rewind(&self, rewind: Rewind) -> Result<RewindReport> {
        either!(self.rewind(rewind).await)
    }

    /// Runs until the agent answers, or is stopped. Dropping the future interrupts it.
    ///
    /// After a pause, an interruption or an error, calling this again goes on from there. On a server, it joins a
    /// run that is under way.
    pub async fn run(&self) -> Result<Report> {
        either!(self.run(Extent::Whole).await)
    }

    /// Takes one step: one reply from the model, and the actions in it.
    pub async fn step(&self) -> Result<Report> {
        either!(self.run(Extent::Step).await)
    }

    /// Ends the current run once its current step is complete.
    pub fn pause(&self) {
        either!(self.pause());
    }

    /// Ends the current run at once, cutting off the model or the running command.
    pub fn interrupt(&self) {
        either!(self.interrupt());
    }

    /// Follows the conversation from when this process opened it.
    pub fn subscribe(&self) -> Subscription {
        self.subscribe_after(either!(self.opened_at()))
    }

    /// Follows the conversation from just after an event. 0 gives its whole past.
    pub fn subscribe_after(&self, event: EventId) -> Subscription {
        either!(self.subscribe_after(event))
    }

    /// Interrupts any run, ends the sandbox and all subscriptions, and lets another process take over.
    ///
    /// On a server it ends only the subscriptions, and a run goes on.
    pub async fn close(&self) {
        either!(self.close().await);
    }

    /// Whether a server had a run of it queued or under way when it was opened.
    #[doc(hidden)]
    pub fn was_busy(&self) -> bool {
        matches!(&self.0, Handle::Remote(remote) if remote.was_busy())
    }

    /// Waits for a run that somebody else has begun on a server.
    #[doc(hidden)]
    pub async fn join_run(&self) -> Result<Report> {
        match &self.0 {
            Handle::Local(_) => Err(local::already_running()),
            Handle::Remote(remote) => remote.join_run().await,
        }
    }

    /// The writer waits for as long as this is held.
    #[doc(hidden)]
    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        either!(self.state())
    }
}

impl From<Local> for Conversation {
    fn from(local: Local) -> Self {
        Self(Handle::Local(local))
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
