//! When the user is asked before an action runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// When to ask before an action runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Policy {
    Never,
    Risky,
    Always,
}

/// Rules such as `terminal(git push *)`, which hold under every policy.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApprovalSettings {
    /// What runs without a question.
    pub allow: Vec<String>,
    /// What never runs. These beat the others.
    pub deny: Vec<String>,
}
