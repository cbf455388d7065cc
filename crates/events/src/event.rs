//! The log's records.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Action, ActionResult, Approval, BlobId, Checkpoint, Choice, Condensation, Content, Decision, Guards,
    ModelSpec, Reply, Rewound, SideCall, Spending, ToolSpec, Verification,
};

/// The version of the event format that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// An event's number within its conversation, counted from 1 and never reused.
pub type EventId = u64;

/// One immutable fact about a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// The version of the format that it was written in.
    #[serde(rename = "v")]
    pub version: u32,
    /// Its number.
    pub id: EventId,
    /// The event that it follows. Only the first has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<EventId>,
    /// When it was recorded.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What an event records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The conversation began, with this id. A delegate's names the conversation that it works for.
    Created {
        conversation: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        delegate_of: Option<String>,
    },
    /// The user gave it a title, in place of the start of its first message.
    Renamed { title: String },
    /// A delegate has stopped. `spent` is all that it has used so far, by model.
    DelegateSpent { conversation: String, spent: BTreeMap<String, Spending> },
    /// Actions run in this workspace from here on.
    WorkspaceOpened(WorkspaceInfo),
    /// Requests carry this prompt and these tools from here on.
    Setup(Setup),
    /// Requests go to this model from here on.
    ModelSelected { model: ModelSpec },
    /// The user said something. It waits in a queue until it is delivered.
    UserMessage {
        content: Vec<Content>,
        /// Its sender's name for it. Sending one with the same key again records nothing.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    },
    /// A queued message joined the model's view.
    MessageDelivered {
        message: EventId,
        /// What the model is told with it, by the skills that it triggered and by hooks.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        context: Vec<Content>,
    },
    /// A hook stopped a queued message, which the model never sees.
    MessageBlocked { message: EventId, reason: String },
    /// The agent told the model something itself, such as that its reply was empty.
    Nudge { text: String },
    /// A call to the model failed, and is tried again after a wait.
    Retry { attempt: u32, wait_ms: u64, error: String },
    /// The provider rejected earlier reasoning, so requests leave that out from here on.
    ReasoningDropped,
    /// Requests carry this text in place of the image, wherever it has appeared so far.
    ImageReplaced { image: BlobId, text: String },
    /// The user wants the view made smaller before the next step.
    CondensationRequested,
    /// The view was made smaller.
    Condensed(Condensation),
    /// The whole conversation may cost this many US dollars, or has no limit.
    Budget {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_cost: Option<f64>,
    },
    /// A model answered a question that is not a step.
    SideCall(SideCall),
    /// The model answered.
    Reply(Reply),
    /// The agent means to use a tool.
    ActionProposed(Action),
    /// An action is held until the user decides.
    ApprovalRequested(Approval),
    /// The question that the event `request` asked is settled.
    ApprovalDecided { request: EventId, decision: Decision },
    /// The action is about to run. Once this is recorded, it is never run again.
    ActionStarted { action: EventId },
    /// The action is over.
    ActionResult(ActionResult),
    /// A tool saved something that it needs after a restart. `null` forgets the key.
    ToolState { key: String, value: Value },
    /// The workspace's files were recorded.
    Checkpoint(Checkpoint),
    /// The conversation went back. Where files go back, that is complete once a checkpoint follows.
    Rewound(Rewound),
    /// The events until here are a copy of another conversation's, up to this step.
    Forked { from: String, step: u64 },
    /// The command that has to pass is about to run.
    VerificationStarted { command: String },
    /// It has run.
    Verification(Verification),
    /// This was one of several attempts, and they have been compared.
    Choice(Choice),
    /// Something that the user should know. The model does not see it.
    Notice { level: Level, text: String },
    /// The conversation's status changed.
    Status {
        status: Status,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<StopReason>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
}

/// Where actions run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkspaceInfo {
    /// The directory being worked on.
    pub directory: String,
    /// The directory that it is a copy of, and stands in for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<String>,
    /// Where commands see it, if that is another path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<String>,
    /// The files in it that hold a model key, and so are never recorded or copied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// The backend, such as `native`.
    pub backend: String,
    /// What keeps commands in, such as `bubblewrap`, if anything does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confinement: Option<String>,
    /// The image that commands run in, if they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The pod or the other machine that commands run on, if they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// Whether a command outlives Ironhand there, so that its result can be collected after a crash.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub lasting: bool,
    /// Whether the files are that machine's own, and have nothing to do with `directory`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub detached: bool,
    /// The settings that lead to the same place again, as `--set` takes them. An import drops them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<Vec<String>>")]
    pub directions: Vec<(String, String)>,
    /// Whether commands can reach the network.
    pub network: bool,
    /// If there are any, the network leads only to these hosts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    /// Whether commands can only read it, as in plan mode.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub read_only: bool,
}

impl WorkspaceInfo {
    /// The path that commands and the model know it by.
    pub fn root(&self) -> &str {
        self.seen_at.as_ref().unwrap_or(&self.directory)
    }

    /// The same files as a plain directory of this machine's. It keeps the restrictions, and names no other host.
    #[doc(hidden)]
    pub fn moved_to(&self, directory: String) -> Self {
        let Self { hidden, confinement, read_only, .. } = self.clone();
        let backend = if self.directions.is_empty() { self.backend.clone() } else { "native".into() };
        let network = self.network && self.allowed_hosts.is_empty();
        Self { directory, hidden, backend, confinement, network, read_only, ..Self::default() }
    }
}

/// The fixed head of every request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Setup {
    /// The rendered system prompt.
    pub system_prompt: Arc<str>,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// How to call tools in plain text. Only a model without tool calls is told.
    #[serde(default)]
    pub text_actions_prompt: Arc<str>,
    /// How to act by writing Python. Only a model that does is told.
    #[serde(default)]
    pub code_actions_prompt: Arc<str>,
    /// The tools and sets that the user chose, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_tools: Option<Vec<String>>,
    /// What held the agent back, so that resuming loosens nothing unnoticed.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub guards: Guards,
    /// The command that has to pass before the agent may finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
}

impl Setup {
    /// A setup from its parts.
    pub fn new(system_prompt: impl Into<Arc<str>>, tools: impl Into<Arc<[ToolSpec]>>) -> Self {
        Self { system_prompt: system_prompt.into(), tools: tools.into(), ..Self::default() }
    }
}

/// How much a notice matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// Good to know.
    Info,
    /// Something is weaker or less complete than the user would assume.
    Warning,
}

/// Where a conversation stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It has not been run since it began, or since a message followed its last answer.
    #[default]
    Idle,
    /// The agent is at work.
    Running,
    /// It stopped short, and can go on.
    Paused,
    /// An action needs the user's approval.
    WaitingForConfirmation,
    /// The agent gave its answer.
    Finished,
    /// The agent was getting nowhere.
    Stuck,
    /// Something failed. It can go on once the cause is fixed.
    Error,
}

impl Status {
    /// The status once the user has said something more.
    #[doc(hidden)]
    pub fn after_message(self) -> Self {
        if matches!(self, Self::Finished | Self::Stuck) { Self::Idle } else { self }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::WaitingForConfirmation => "waiting for confirmation",
            Self::Finished => "finished",
            Self::Stuck => "stuck",
            Self::Error => "error",
        })
    }
}

/// Why a conversation is paused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The user asked for a pause, or for a single step.
    Requested,
    /// The user cut a step short.
    Interrupted,
    /// The run used all the steps that it was allowed.
    StepLimit,
    /// The run used all the time that it was allowed.
    TimeLimit,
    /// One more call would cost more than the conversation may.
    CostLimit,
    /// The command that has to pass still fails.
    Unverified,
    /// It was put back to an earlier step.
    Rewound,
    /// The process that ran it died.
    Crashed,
}

/// A piece of something that is still under way. Deltas are broadcast and never stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delta {
    /// More of the model's words.
    Text { text: String },
    /// More of the model's reasoning.
    Reasoning { text: String },
    /// More of an action's output.
    Output { action: EventId, text: String },
}

/// Why a stored record is not an [`Event`] to this build.
#[derive(Debug, thiserror::Error)]
pub enum UnreadableEvent {
    #[error("it is in format {0}, from a newer Ironhand")]
    NewerFormat(u32),
    #[error("its kind `{0}` is unknown to this version")]
    UnknownKind(String),
    #[error("it is damaged ({0})")]
    Damaged(serde_json::Error),
}

impl Event {
    /// An event in the current format.
    pub fn new(id: EventId, parent: Option<EventId>, time: Timestamp, kind: EventKind) -> Self {
        Self { version: FORMAT_VERSION, id, parent, time, kind }
    }

    /// Reads one stored or exported record.
    pub fn decode(record: &[u8]) -> Result<Self, UnreadableEvent> {
        #[derive(Deserialize)]
        struct Envelope {
            v: u32,
            kind: String,
        }

        let error = match serde_json::from_slice::<Self>(record) {
            Ok(event) if event.version <= FORMAT_VERSION => return Ok(event),
            Ok(event) => return Err(UnreadableEvent::NewerFormat(event.version)),
            Err(error) => error,
        };
        Err(match serde_json::from_slice(record) {
            Ok(Envelope { v, .. }) if v > FORMAT_VERSION => UnreadableEvent::NewerFormat(v),
            Ok(Envelope { kind, .. })
                if error.to_string().starts_with(&format!("unknown variant `{kind}`")) =>
            {
                UnreadableEvent::UnknownKind(kind)
            }
            _ => UnreadableEvent::Damaged(error),
        })
    }
}
