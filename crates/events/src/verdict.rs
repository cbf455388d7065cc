//! How the agent's work was judged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{TestReport, is_default};

/// One run of the command that has to pass before the agent may finish.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verification {
    /// The command.
    pub command: String,
    /// A signal counts as 128 plus its number.
    pub exit_code: i32,
    /// Whether it was killed for taking too long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timed_out: bool,
    /// The two ends of what it printed.
    pub output: String,
    /// What the output says of tests, if a parser knew it. The exit code alone decides whether the check passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestReport>,
    /// The test files that differ from the start of the conversation, unless checkpoints cannot tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_tests: Option<Vec<ChangedTest>>,
}

impl Verification {
    /// Whether the command succeeded.
    pub fn passed(&self) -> bool {
        self.exit_code == 0 && !self.timed_out
    }
}

/// A test file that was there at the start, and is not as it was.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedTest {
    /// From the workspace root.
    pub path: String,
    /// Whether it is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
}

/// The outcome of several attempts at one task. Each of their logs has it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Choice {
    /// The conversations' ids.
    pub attempts: Vec<String>,
    /// The position of the winner among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub winner: Option<usize>,
    /// Why, in words.
    pub reason: String,
}
