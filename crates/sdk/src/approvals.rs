//! When the user is asked before an action runs.

use ironhand_events::Risk;
use ironhand_risk::Rule;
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

impl Policy {
    const ALL: [(Self, &str); 3] = [(Self::Never, "never"), (Self::Risky, "risky"), (Self::Always, "always")];

    /// The default.
    pub(crate) fn usual(is_sandboxed: bool) -> Self {
        if is_sandboxed { Self::Never } else { Self::Risky }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(_, own)| *own == name).map(|(policy, _)| policy)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The least risk that the user is asked about.
    pub(crate) fn asks_from(self) -> Option<Risk> {
        match self {
            Self::Never => None,
            Self::Risky => Some(Risk::Unknown),
            Self::Always => Some(Risk::Low),
        }
    }
}

/// Reads a rule, whose tool may have the name that another agent has for it. `place` is for the error.
pub(crate) fn parse_rule(place: &str, text: &str) -> Result<Rule, String> {
    let text = text.trim();
    let (tool, rest) = text.split_at(text.find('(').unwrap_or(text.len()));
    let rule = format!("{}{rest}", ironhand_agent::our_name(tool.trim())).parse();
    rule.map_err(|why| format!("{place} has the rule `{text}`: {why}"))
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
