//! Asking a person before an action runs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{EventId, FileChange};

/// A question for the user. The id of the event that asks it is its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// The action that is held.
    pub action: EventId,
    /// The delegate whose log has that action, if it is not this conversation's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegate: Option<String>,
    /// The action's tool.
    pub tool: String,
    /// Exactly what would be done.
    pub subject: Subject,
    /// How much harm that could do.
    pub risk: Risk,
    /// Why the user is asked, in words.
    pub reason: String,
    /// The allow rules that [`Decision::ApproveAlways`] adds. If there are none, it approves only once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remember: Vec<String>,
}

impl Approval {
    /// A question about one of the conversation's own actions.
    pub fn new(action: EventId, tool: &str, subject: Subject, risk: Risk, reason: String) -> Self {
        Self { action, delegate: None, tool: tool.into(), subject, risk, reason, remember: Vec::new() }
    }
}

/// What an approval is for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// Running a command in the workspace, or typing into one.
    Command { command: String },
    /// Running a Python cell.
    Code { code: String },
    /// Changing files. The diffs are whole.
    Edit { files: Vec<FileChange> },
    /// Running one command outside the sandbox, with all the user's rights.
    OutsideCommand { command: String, directory: String },
    /// Opening a path to the sandbox, for as long as this process has the conversation.
    Path { path: String, write: bool },
    /// Any other call.
    Call { arguments: Value },
}

/// How much harm an action could do. What cannot be judged counts for more than a known, moderate risk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Risk {
    /// It only reads.
    Low,
    /// It changes the workspace, which a rewind can undo.
    Medium,
    /// What it does cannot be told from its text.
    Unknown,
    /// It may destroy something for good, or reach beyond the workspace.
    High,
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::Unknown => "unknown",
            Self::High => "high",
        })
    }
}

/// The user's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "answer", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Run it.
    Approve,
    /// Run it, and ask no more about the like of it in this project.
    ApproveAlways,
    /// Do not run it. The model is told the reason.
    Reject {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// Nobody answered, and the action is over.
    Withdrawn,
}

/// What an action has to get past.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Guards {
    /// `risky` or `always`, if the user is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm: Option<String>,
    /// The deny rules that were given for this conversation, as opposed to standing in a file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
    /// The names of the secrets that commands have had, whose values may since be in any file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The SHA-256 of the project's hooks file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooks: Option<String>,
}
