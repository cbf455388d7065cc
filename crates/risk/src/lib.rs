//! How risky an action is, and the user's rules that allow or deny it. No I/O happens here.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

use std::path::Path;

use ironhand_events::Risk;
use serde_json::Value;

/// An action to judge.
pub struct Call<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// What the tool says of this call.
    pub is_read_only: bool,
    /// The workspace, as commands see it.
    pub root: &'a Path,
    /// Where the shell is.
    pub directory: &'a Path,
    pub is_sandboxed: bool,
}

/// `tool`, or `tool(pattern)`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule(String);

impl std::str::FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    /// A deny rule matches some part of it.
    Denied { rule: String },
    /// Allow rules cover every part of it that could do anything.
    Allowed,
    /// Of the parts that no rule allows.
    Judged {
        risk: Risk,
        /// In words for the user.
        reason: String,
        /// The allow rules that would cover those parts. Empty if that cannot be done safely.
        remember: Vec<String>,
    },
}

pub fn judge(_call: &Call<'_>, _rules: &Rules) -> Ruling {
    Ruling::Judged { risk: Risk::Unknown, reason: String::new(), remember: Vec::new() }
}
