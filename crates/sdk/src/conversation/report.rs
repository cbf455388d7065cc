//! How a run ended.

use std::fmt;

use ironhand_events::{Spending, Status, StopReason, Verification};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RewindReport;

/// How a run ended. It displays as the answer, or else as why there is none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// Finished, paused, stuck or waiting for confirmation; or idle if there was nothing to do.
    pub status: Status,
    /// Why it is paused.
    pub reason: Option<StopReason>,
    /// The agent's answer, if it finished.
    pub answer: Option<String>,
    /// Why it stopped short, in words.
    pub detail: Option<String>,
    /// The steps that this run took.
    pub steps: u64,
    /// The tokens and money that this run used.
    pub spent: Spending,
    /// This run's last run of the check, if there is one.
    pub verification: Option<Verification>,
    /// Set if the files were put back, because the run ended unverified.
    pub rolled_back: Option<RewindReport>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.answer.as_ref().or(self.detail.as_ref()) {
            Some(text) => f.write_str(text),
            None => self.status.fmt(f),
        }
    }
}
