//! What `ironhand serve` and its clients say to each other. The comments become its OpenAPI document.
#![allow(missing_docs, reason = "the API's own document describes what needs it")]

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ironhand_events::{
    Approval, Decision, Delta, Event, EventId, RewindParts, Spending, Status, WorkspaceInfo,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ModelInfo, Report, Summary, Todo};

pub const PREFIX: &str = "/api/v1";
/// A request that carries the same one as an earlier request does nothing twice.
pub const RETRY_HEADER: &str = "Idempotency-Key";

/// The body of every error.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub error: Problem,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub code: Code,
    /// The cause and the fix, for people.
    pub message: String,
}

/// What kind of problem it is. More may be added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TooSlow,
    Conflict,
    TooLarge,
    TooMany,
    Model,
    Sandbox,
    Storage,
    ShuttingDown,
    #[serde(other)]
    Internal,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewConversation {
    /// Where it works: in a root, or relative to the first. It is made if it is missing. The default is the first root.
    pub directory: Option<PathBuf>,
    /// The address of a repository on a forge. It is cloned to a new folder in `directory`, at the branch `forge.base`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// Work in a new git worktree and branch, beside the repository.
    pub worktree: bool,
    pub title: Option<String>,
    /// The task. A run starts with it.
    pub message: Option<String>,
    /// Try `message` this many times at once, each in a conversation on a copy, and apply the best. The answer is the first.
    #[schemars(range(min = 1, max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u8>,
    /// Tell the model that a person is there to answer questions.
    pub attended: bool,
    /// By their keys in `config.toml`, such as `llm.model`. They cannot loosen the server's sandbox.
    pub settings: BTreeMap<String, Value>,
    /// Variables for commands, which are masked everywhere. Null takes the stored secret of that name.
    pub secrets: BTreeMap<String, Option<String>>,
    /// As under `mcpServers` in an `mcp.json`. Programs run in the sandbox.
    pub mcp_servers: BTreeMap<String, Value>,
    /// As in a `hooks.json`. They run in the sandbox.
    pub hooks: Option<Value>,
    /// Added to the system prompt.
    pub instructions: Option<String>,
}

/// Settings and secrets hold from the next run on, in a new sandbox. `confirm` and `plan` hold at once.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Amendment {
    pub title: Option<String>,
    pub attended: Option<bool>,
    /// Null takes one back.
    pub settings: BTreeMap<String, Value>,
    pub secrets: BTreeMap<String, Option<String>>,
    pub mcp_servers: BTreeMap<String, Value>,
}

/// A conversation in a list.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    #[serde(flatten)]
    pub summary: Summary,
    pub activity: Activity,
    /// On a team's server, the e-mail address of whoever has shared it with you.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Listings {
    /// The most recently changed first.
    pub items: Vec<Listing>,
    /// The `cursor` for the next page, if there is one.
    pub next: Option<String>,
}

/// A conversation as it stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    #[serde(flatten)]
    pub summary: Summary,
    pub activity: Activity,
    /// Whether it has a sandbox now. One that has none gets one when it needs it.
    pub is_awake: bool,
    pub workspace: Option<WorkspaceInfo>,
    pub model: ModelInfo,
    pub spent: Spending,
    /// About how many tokens its next request will have.
    pub context_tokens: u64,
    pub todo: Vec<Todo>,
    /// What waits for approval, oldest first.
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    /// The number of the event that asks it.
    pub id: EventId,
    #[serde(flatten)]
    pub approval: Approval,
}

/// What the server is doing with a conversation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Resting,
    /// A run waits for its turn.
    Queued,
    Running,
}

/// The present run, or else the last.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub activity: Activity,
    pub status: Status,
    pub last_event: EventId,
    /// How it ended, once it has. After a restart, `steps` and `spent` count only from there.
    pub report: Option<Report>,
    /// Why it failed, if it did.
    pub error: Option<Problem>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub text: String,
    /// PNG, JPEG, GIF or WebP, in Base64.
    #[serde(default)]
    pub images: Vec<String>,
    /// Start a run, unless one is under way.
    #[serde(default = "yes")]
    pub run: bool,
}

/// What was recorded.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub event: EventId,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    /// The question's `action`. If it is another, nothing is decided.
    pub action: EventId,
    #[serde(flatten)]
    pub decision: Decision,
    /// Go on with the run.
    #[serde(default = "yes")]
    pub run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelChoice {
    /// A profile, or `provider/name`.
    pub name: String,
}

/// A question for the model, or its answer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub text: String,
}

/// Give `step` or `undo`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RewindOrder {
    /// Go back to just after this step. 0 is the start.
    pub step: Option<u64>,
    /// Go back to just before the rewind with this number. 0 is the latest.
    pub undo: Option<u32>,
    /// The default is both.
    pub parts: Option<RewindParts>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForkOrder {
    /// The default is the latest.
    pub step: Option<u64>,
    /// Make the copy a git worktree on a new branch.
    pub worktree: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    /// Oldest first, from every branch.
    pub items: Vec<Arc<Event>>,
    /// The `after` for the next page, or the `before` when paging back. Null at the end.
    pub next: Option<EventId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// As `git apply` takes it. Paths start at the workspace's root.
    pub patch: String,
    /// The exact bytes, where they are not UTF-8.
    pub base64: Option<String>,
    /// What changed and is not in it.
    pub warnings: Vec<String>,
}

/// What the server sends on a conversation's socket.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Frame {
    Event {
        event: Arc<Event>,
    },
    Delta {
        delta: Delta,
    },
    /// It follows every event so far: first once the past is sent, and then at each change.
    Activity {
        activity: Activity,
    },
    /// A kind from a newer server.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

fn yes() -> bool {
    true
}
