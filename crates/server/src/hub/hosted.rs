//! One conversation on the server. It is awake while it has a sandbox, and wakes when something needs that.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use ironhand_sdk::events::{EventId, ToolSpec};
use ironhand_sdk::hosting::{self, Brief, Editor, Host, Lease, Purse, State, Workbench};
use ironhand_sdk::wire::{self, Activity, Code, Snapshot};
use ironhand_sdk::{
    Builder, Config, Context, Conversation, Glance, ModelInfo, Report, Summary, Tool, ToolError, ToolOutput,
    async_trait,
};
use serde_json::Value;
use tokio::sync::watch;

use super::owner::Tenant;
use super::roots::require_unmoved;
use super::{Halt, Hub, Order, Owner, Stage};
use crate::problem::{Problem, Result};
use crate::{lock, telemetry};

pub(crate) struct Hosted {
    pub id: String,
    pub hub: Arc<Hub>,
    pub(super) now: watch::Sender<Now>,
    /// Held to make, open, close or erase the conversation, and to change its brief.
    pub(super) door: tokio::sync::Mutex<()>,
    /// Held for a run, and for what cannot go with one.
    pub(super) turn: tokio::sync::Mutex<()>,
    /// The run that is wanted and has not begun. It is held while that is written down.
    pub(super) order: tokio::sync::Mutex<Option<Order>>,
    /// Held by the first of several attempts while they are compared.
    pub(super) contest: tokio::sync::Mutex<()>,
    /// The first of several attempts knows the cost limit that those who are awake share.
    pub(super) purse: Mutex<Weak<Purse>>,
    /// Held while a delivery of a forge's or a chat's is seen to.
    pub(super) errand: tokio::sync::Mutex<()>,
    /// Where servers share a database, what makes this one its home.
    pub(super) claim: OnceLock<Arc<Lease>>,
    pub(super) taken_over: tokio::sync::OnceCell<()>,
    /// On a team, whose it is while it is awake.
    pub(super) tenant: Mutex<Option<Tenant>>,
    editor: tokio::sync::Mutex<Option<Arc<Editor>>>,
    usage: Mutex<Usage>,
    /// A sleeping conversation's state, with the event that it is true of.
    folded: Mutex<Option<(EventId, Arc<State>)>>,
}

#[derive(Default)]
pub(super) struct Now {
    pub conversation: Option<Conversation>,
    pub activity: Activity,
    /// How the present run has been told to end.
    pub halt: Option<Halt>,
    /// How many runs have ended in this process, and how the last did.
    pub runs: u64,
    pub outcome: Option<Result<Report>>,
    /// Whether it has been seen in the store, and not erased since.
    pub exists: bool,
    /// A client can make a conversation again under the same id.
    pub erasures: u64,
    /// Whether its claim is lost. If it comes back to this server, it does so as a new one.
    pub has_moved: bool,
}

struct Usage {
    users: usize,
    last: Instant,
    /// Whether its brief has changed in a way that needs a new sandbox.
    is_outdated: bool,
}

/// A conversation that stays awake for as long as this lives.
pub(crate) struct Awake {
    conversation: Conversation,
    hosted: Arc<Hosted>,
}

impl Hosted {
    pub(super) fn new(hub: &Arc<Hub>, id: &str) -> Arc<Self> {
        let (now, door, turn, order, contest, purse, errand, claim, taken_over, tenant, editor, folded) =
            Default::default();
        let usage = Usage { users: 0, last: Instant::now(), is_outdated: false }.into();
        Arc::new(Self {
            id: id.into(),
            hub: hub.clone(),
            now,
            door,
            turn,
            order,
            contest,
            purse,
            errand,
            claim,
            taken_over,
            tenant,
            editor,
            usage,
            folded,
        })
    }

    pub(crate) fn activity(&self) -> Activity {
        self.now.borrow().activity
    }

    pub(crate) fn is_awake(&self) -> bool {
        self.now.borrow().conversation.is_some()
    }

    /// It changes when the conversation is erased.
    pub(crate) fn generation(&self) -> u64 {
        self.now.borrow().erasures
    }

    pub(super) fn exists(&self) -> bool {
        self.now.borrow().exists
    }

    pub(crate) fn conversation(&self) -> Option<Conversation> {
        self.now.borrow().conversation.clone()
    }

    pub(crate) async fn summary(&self) -> Result<Summary> {
        Ok(self.hub.host.history().find(&self.id, ".").await?)
    }

    pub(crate) async fn brief(&self) -> Result<Brief> {
        Ok(self.hub.host.brief(&self.id).await?)
    }

    /// Looks at its state, and wakes nothing.
    pub(crate) async fn look<T>(&self, look: impl FnOnce(&State) -> T) -> Result<T> {
        if let Some(conversation) = self.conversation() {
            return Ok(look(&conversation.state()));
        }
        let last_event = self.summary().await?.last_event;
        let known = lock(&self.folded).clone().filter(|(event, _)| *event == last_event);
        let state = match known {
            Some((_, state)) => state,
            None => self.hub.host.state(&self.id).await?.into(),
        };
        *lock(&self.folded) = Some((last_event, state.clone()));
        Ok(look(&state))
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot> {
        let (activity, conversation, summary) = (self.activity(), self.conversation(), self.summary().await?);
        let (is_awake, model) = (conversation.is_some(), conversation.map(|awake| awake.model()));
        let describe = |state: &State| {
            let (glance, mut logged) = (Glance::of(state), ModelInfo::default());
            logged.name = state.model.as_ref().map(|model| model.name.clone()).unwrap_or_default();
            Snapshot {
                summary,
                activity,
                is_awake,
                workspace: state.workspace.clone(),
                model: model.unwrap_or(logged),
                spent: state.totals.spent,
                context_tokens: glance.context_tokens,
                todo: glance.todo,
                questions: state
                    .questions()
                    .map(|(id, it)| wire::Question { id, approval: it.clone() })
                    .collect(),
            }
        };
        self.look(describe).await
    }

    pub(crate) async fn wake(self: &Arc<Self>) -> Result<Awake> {
        self.wake_with(false).await
    }

    pub(crate) fn if_awake(self: &Arc<Self>) -> Option<Awake> {
        self.conversation().map(|conversation| self.hold(conversation))
    }

    /// An outdated sandbox is replaced if nobody is using it, or if `is_urgent`.
    pub(super) async fn wake_with(self: &Arc<Self>, is_urgent: bool) -> Result<Awake> {
        let _door = self.door.lock().await;
        if self.is_behind_policy().await? {
            self.outdate();
        }
        let is_due = {
            let usage = lock(&self.usage);
            usage.is_outdated && (is_urgent || usage.users == 0)
        };
        if is_due {
            self.close().await;
        }
        let conversation = match self.conversation() {
            Some(conversation) => conversation,
            None => Box::pin(self.reopen()).await?,
        };
        Ok(self.hold(conversation))
    }

    /// Its settings, without what the server has come to forbid.
    pub(crate) async fn settings(&self, summary: &Summary) -> Result<(Config, Brief)> {
        self.settings_of(&self.hub.owner_of(summary).await?, summary).await
    }

    async fn settings_of(&self, owner: &Owner, summary: &Summary) -> Result<(Config, Brief)> {
        [&summary.directory, summary.project()].into_iter().try_for_each(require_unmoved)?;
        let (config, mut brief) = (owner.config_in(Some(summary.project()))?, self.brief().await?);
        for key in Host::outlaw(&config, &mut brief) {
            tracing::warn!(conversation = self.id, key, "the server's own setting now replaces the client's");
        }
        let config = self.hub.host.admit(config, &brief)?;
        // Its work stays within reach after its forge's account has been removed.
        let equipped = ironhand_forge::equip(config.clone()).unwrap_or_else(|error| {
            tracing::warn!(conversation = self.id, %error, "going on without the forge's tools");
            config.with_tools(Vec::new())
        });
        Ok((equipped, brief))
    }

    /// The caller holds the door.
    pub(super) async fn open(
        self: &Arc<Self>,
        owner: &Owner,
        last_event: EventId,
        opening: impl Future<Output = ironhand_sdk::Result<Conversation>>,
    ) -> Result<Conversation> {
        if self.hub.stopping.is_cancelled() {
            return Err(Problem::shutting_down());
        }
        self.require_home().await?;
        self.hub.webhooks.enrol(&self.hub.host, &self.id, last_event).await?;
        let conversation = opening.await?;
        self.hub.tasks.spawn(telemetry::observe(self.hub.clone(), self.id.clone(), conversation.subscribe()));
        (lock(&self.usage).is_outdated, *lock(&self.folded)) = (false, None);
        lock(&self.tenant).clone_from(&owner.tenant);
        self.now.send_modify(|now| (now.conversation, now.exists) = (Some(conversation.clone()), true));
        tracing::info!(conversation = self.id, "opened");
        Ok(conversation)
    }

    pub(super) fn hold(self: &Arc<Self>, conversation: Conversation) -> Awake {
        lock(&self.usage).users += 1;
        Awake { conversation, hosted: self.clone() }
    }

    pub(super) fn touched(self: Arc<Self>) -> Arc<Self> {
        lock(&self.usage).last = Instant::now();
        self
    }

    pub(super) fn outdate(&self) {
        lock(&self.usage).is_outdated = true;
    }

    /// The caller holds the door.
    pub(super) async fn close(&self) {
        if let Some(conversation) = self.conversation() {
            conversation.close().await;
            self.editor.lock().await.take();
            lock(&self.tenant).take();
            self.now.send_modify(|now| now.conversation = None);
            tracing::info!(conversation = self.id, "closed");
        }
    }

    /// Ends its sandbox now, unless a run is under way.
    pub(crate) async fn sleep(&self) -> Result<()> {
        let (_turn, _door) = (self.take_turn()?, self.door.lock().await);
        self.close().await;
        Ok(())
    }

    pub(super) async fn sleep_if_idle(&self, idle_time: Duration) {
        let _door = self.door.lock().await;
        if self.is_idle(idle_time) {
            self.close().await;
        }
    }

    /// An approval would not outlast the sandbox, so one whose run is still queued keeps that.
    pub(super) fn is_idle(&self, idle_time: Duration) -> bool {
        let has_ruling =
            |awake: &Conversation| awake.state().approvals.values().any(|(_, ruling)| ruling.is_some());
        let is_needed = |awake: Conversation| self.activity() == Activity::Queued && has_ruling(&awake);
        self.is_unused_for(idle_time) && self.conversation().is_some_and(|awake| !is_needed(awake))
    }

    pub(super) fn is_forgettable(&self, idle_time: Duration) -> bool {
        self.is_unused_for(idle_time) && !self.is_awake() && lock(&self.purse).strong_count() == 0
    }

    pub(crate) fn take_turn(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        let busy = |_| Problem::new(Code::Conflict, "the conversation is running; pause it first");
        self.turn.try_lock().map_err(busy)
    }

    fn is_unused_for(&self, time: Duration) -> bool {
        let usage = lock(&self.usage);
        usage.users == 0 && usage.last.elapsed() >= time
    }

    async fn reopen(self: &Arc<Self>) -> Result<Conversation> {
        let summary = self.summary().await?;
        let owner = self.hub.owner_of(&summary).await?;
        let (config, brief) = self.settings_of(&owner, &summary).await?;
        let contest =
            self.contest().await?.filter(|contest| contest.stage == Stage::Open).unwrap_or_default();
        let purse = self.hub.purse(&contest.attempts, &config).await?;
        self.open(
            &owner,
            summary.last_event,
            hosting::with_purse(builder(config, &brief), purse).resume(&self.id),
        )
        .await
    }
}

pub(super) fn builder(config: Config, brief: &Brief) -> Builder {
    let builder = Conversation::builder().config(config);
    let builder = match brief {
        Brief { attended: true, .. } => builder.attended(),
        Brief { never_waits: true, .. } => builder,
        _ => builder.wait_for_approvals(),
    };
    brief.client_tools.iter().fold(builder, |builder, spec| builder.tool(ClientsTool(spec.clone())))
}

impl Awake {
    pub(crate) fn workbench(&self) -> Result<Workbench> {
        Ok(hosting::workbench(&self.conversation)?)
    }

    /// It is started if need be, and lasts as long as the sandbox.
    pub(crate) async fn editor(&self) -> Result<Arc<Editor>> {
        let mut slot = self.hosted.editor.lock().await;
        match slot.clone().filter(|editor| editor.is_running()) {
            Some(editor) => Ok(editor),
            None => Ok(slot.insert(self.workbench()?.start_editor().await?.into()).clone()),
        }
    }
}

impl Deref for Awake {
    type Target = Conversation;

    fn deref(&self) -> &Conversation {
        &self.conversation
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        let mut usage = lock(&self.hosted.usage);
        (usage.users, usage.last) = (usage.users - 1, Instant::now());
    }
}

struct ClientsTool(ToolSpec);

#[async_trait]
impl Tool for ClientsTool {
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    async fn call(&self, _: Value, _: Context) -> Result<ToolOutput, ToolError> {
        Ok("The call was passed on to the client, which carries it out.".into())
    }
}
