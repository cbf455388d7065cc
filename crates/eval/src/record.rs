//! What is known of one attempt at one task.

use std::fmt;

use ironhand_sdk::events::Spending;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Also that of its conversation.
    pub id: String,
    pub task: String,
    /// Of the task as it was then.
    pub digest: String,
    /// From 1.
    pub attempt: u32,
    pub outcome: Outcome,
    /// Why it is not resolved.
    pub detail: Option<String>,
    /// Why the agent ended without an answer. Its work is graded all the same.
    pub stopped_by: Option<String>,
    pub reward: Option<f64>,
    pub steps: u64,
    pub spent: Spending,
    /// The agent's time, without starting the sandbox and grading.
    pub agent_seconds: f64,
    pub seconds: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It is under way, or its process was killed.
    #[default]
    Started,
    /// It was cut off by a signal, a kill or the total budget.
    Abandoned,
    /// The sandbox, the model's provider or the task's own scripts failed.
    Error,
    Resolved,
    Unresolved,
    /// It left a prediction, which only another harness can grade.
    Ungraded,
}

impl Outcome {
    /// Whether a later run leaves it as it is.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Resolved | Self::Unresolved | Self::Ungraded)
    }

    pub(crate) fn is_graded(self) -> bool {
        matches!(self, Self::Resolved | Self::Unresolved)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Started => "started",
            Self::Abandoned => "abandoned",
            Self::Error => "error",
            Self::Resolved => "resolved",
            Self::Unresolved => "unresolved",
            Self::Ungraded => "ungraded",
        })
    }
}

impl Record {
    /// Where its files are, from the run's folder. It is safe as a path and as a link, whatever the task's id.
    pub(crate) fn folder(&self) -> String {
        let plain = |text: &str, most| -> String {
            text.chars()
                .take(most)
                .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
                .collect()
        };
        format!("attempts/{}.{}.{}", plain(&self.task, 80), self.attempt, plain(&self.id, 8))
    }
}
