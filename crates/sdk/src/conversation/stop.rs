//! The ways in which a run ends.

use ironhand_agent::PromptError;
use ironhand_events::StopReason;

use crate::Error;

pub(super) enum Stop {
    Idle,
    /// A hook kept the user's message back, for this reason.
    Blocked(String),
    /// An action needs the user's approval.
    Waiting,
    Finished(String),
    Stuck(String),
    Paused(StopReason),
    /// A team's budget is spent, as this says.
    OverBudget(String),
}

/// Why a step goes no further.
pub(super) enum Halt {
    Stop(Stop),
    Failed(Error),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<PromptError> for Halt {
    fn from(error: PromptError) -> Self {
        Error::config(error).into()
    }
}
