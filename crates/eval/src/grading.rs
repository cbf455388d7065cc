//! Decides whether an attempt has resolved its task. An error from here is the infrastructure's, never the agent's.

mod answer;
mod logs;
pub(crate) mod patch;
pub(crate) mod reward;
mod suite;

use std::time::Duration;

use ironhand_sdk::Result;

pub(crate) use self::answer::{Expected, LETTERS};
pub(crate) use self::logs::Parser;
pub(crate) use self::suite::Suite;
use crate::files::Files;
use crate::record::Outcome;
use crate::shell::{Shell, failure, quote};

/// A variable holds no more than 128 KiB.
const LONGEST_ANSWER: usize = 100_000;

#[derive(Debug, PartialEq)]
pub(crate) struct Grade {
    pub outcome: Outcome,
    /// Why, unless it is resolved.
    pub detail: Option<String>,
    pub reward: Option<f64>,
    /// What the tests printed.
    pub log: String,
}

impl Grade {
    pub(crate) fn new(outcome: Outcome, detail: impl Into<String>) -> Self {
        Self { outcome, detail: Some(detail.into()), reward: None, log: String::new() }
    }

    pub(crate) fn resolved() -> Self {
        Self { detail: None, ..Self::new(Outcome::Resolved, "") }
    }

    pub(crate) fn unresolved(detail: impl Into<String>) -> Self {
        Self::new(Outcome::Unresolved, detail)
    }

    fn with_log(self, log: String) -> Self {
        Self { log, ..self }
    }
}

/// Adds the hidden files to the workspace, and runs a script that finds the agent's last message in `$ANSWER`.
pub(crate) async fn check(
    shell: &Shell,
    files: &Files,
    script: &str,
    timeout: Duration,
    answer: &str,
) -> Result<Grade> {
    shell.put(files, ".").await?;
    let answer =
        answer[answer.ceil_char_boundary(answer.len().saturating_sub(LONGEST_ANSWER))..].replace('\0', "");
    let script = format!("ANSWER=$(cat) bash -ec {}", quote(script));
    let ran = shell.run(&script, answer.as_bytes(), timeout).await?;
    let grade = match ran.exit_code {
        0 if !ran.timed_out => Grade::resolved(),
        _ => Grade::unresolved(format!("the check {}", failure(&ran))),
    };
    Ok(grade.with_log(ran.stdout))
}
