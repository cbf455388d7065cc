//! What the agent does, and what comes of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Content, EventId, Risk, TestRun, text_of};

/// A tool call that the agent means to carry out. The id of the event that proposes it is its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Action {
    /// The step whose reply asked for it.
    pub step: u64,
    /// Its place among that reply's calls, counted from 0.
    pub index: usize,
    /// The tool's name.
    pub tool: String,
    /// The arguments, converted to the types that the tool's schema names.
    pub arguments: Value,
    /// The Python cell that made this call. The model sees only what the cell prints.
    #[serde(rename = "parent_action", default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<EventId>,
    /// How risky the model itself called it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Risk>,
    /// Why the call cannot run, if it cannot. This becomes its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
}

impl Action {
    /// A valid action.
    pub fn new(step: u64, index: usize, tool: impl Into<String>, arguments: Value) -> Self {
        Self { step, index, tool: tool.into(), arguments, parent: None, label: None, invalid: None }
    }
}

/// The one result that every action gets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ActionResult {
    /// The action that it closes.
    pub action: EventId,
    /// How it went.
    pub outcome: Outcome,
    /// What the model is told.
    pub content: Vec<Content>,
    /// Facts for people and programs. The model does not see them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Details>,
}

impl ActionResult {
    /// A result without details.
    pub fn new(action: EventId, outcome: Outcome, content: Vec<Content>) -> Self {
        Self { action, outcome, content, details: None }
    }

    /// The text that the model is told.
    pub fn text(&self) -> String {
        text_of(&self.content)
    }
}

/// How an action went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The tool did its job. A command's exit code may still be anything.
    Done,
    /// The call was invalid, or the tool could not do its job.
    Failed,
    /// It started and was cut off, so it may have done part of its work.
    Interrupted,
    /// It never started.
    Skipped,
}

/// The structured side of a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Details {
    /// A command ran. Without an exit code, `status` says what became of it.
    Command { exit_code: Option<i32>, status: String },
    /// A file changed. `diff` is in unified format, and is cut if very long.
    Edit { path: String, diff: String },
    /// Several files changed together. One that moved is listed under both of its names.
    Patch { files: Vec<FileChange> },
    /// Tests ran.
    Tests(TestRun),
    /// A delegate did the work, in a conversation of its own.
    Delegation { conversation: String },
    /// The agent ended its turn with this answer.
    Answer { text: String },
}

/// What a patch did to one file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileChange {
    /// From the workspace root, if it is inside.
    pub path: String,
    /// In unified format, and cut if very long.
    pub diff: String,
}

impl Details {
    /// The files that the action changed through a tool for editing.
    pub fn edited_paths(&self) -> Vec<&str> {
        match self {
            Self::Edit { path, .. } => vec![path],
            Self::Patch { files } => files.iter().map(|file| file.path.as_str()).collect(),
            _ => Vec::new(),
        }
    }
}
