//! How risky an action is, and the user's rules that allow or deny it. No I/O happens here.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod code;
mod glob;
mod part;
mod place;
mod rule;
mod shell;
mod tools;
mod web;

use std::cmp::Reverse;
use std::path::Path;

use ironhand_events::Risk;
use serde_json::Value;

use crate::part::{Part, Subject};
pub use crate::rule::Rule;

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

/// More rules than this are not something that a user can check at a prompt.
const MOST_REMEMBERED: usize = 12;

pub fn judge(call: &Call<'_>, rules: &Rules) -> Ruling {
    let parts = tools::parts(call);
    let denies =
        |rule: &&Rule| rule.is_all_of(call.tool) || parts.iter().any(|part| rule.denies(call.tool, part));
    if let Some(rule) = rules.deny.iter().find(denies) {
        return Ruling::Denied { rule: rule.to_string() };
    }

    // What cannot be read may be the very thing that is denied.
    let denies_commands = rules.deny.iter().any(|rule| rule.is_about_commands_of(call.tool));
    let is_allowed = |part: &Part| {
        !(denies_commands && matches!(part.subject, Subject::Unread(_)))
            && rules.allow.iter().any(|rule| rule.allows(call.tool, part))
    };
    let acts = parts.iter().any(|part| !part.is_inert);
    let mut open: Vec<_> = parts.iter().filter(|part| !(acts && part.is_inert || is_allowed(part))).collect();
    open.sort_by_key(|part| Reverse(part.risk));
    match open.first() {
        None => Ruling::Allowed,
        Some(worst) => Ruling::Judged {
            risk: worst.risk,
            reason: worst.reason.clone(),
            remember: remember(call.tool, &open).unwrap_or_default(),
        },
    }
}

fn remember(tool: &str, parts: &[&Part]) -> Option<Vec<String>> {
    let mut rules: Vec<Rule> = Vec::new();
    for part in parts {
        if matches!(part.subject, Subject::Unread(_)) {
            return None;
        }
        if !rules.iter().any(|rule| rule.allows(tool, part)) {
            let rule = Rule::covering(tool, part).filter(|_| rules.len() < MOST_REMEMBERED)?;
            rules.push(rule);
        }
    }
    Some(rules.iter().map(Rule::to_string).collect())
}
