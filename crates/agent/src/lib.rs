//! The agent's decisions. Each is a pure function of the log: no I/O, no clock, no provider.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod actions;
mod arguments;
mod prompts;
mod recovery;
#[cfg(test)]
mod tests;

use ironhand_events::{Request, State, Stop, Turn};

pub use self::actions::actions;
pub use self::prompts::{PromptError, Prompts, Surroundings};
pub use self::recovery::{recover, skip_open_actions};

/// Useless replies in a row that are answered with a nudge, before the agent gives up.
const MAX_NUDGES: u32 = 3;

/// What to do once every action has its result and every message has been delivered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    /// Nobody has asked for anything.
    Wait,
    Ask,
    /// Tell the model this, then ask.
    Nudge(String),
    Finish(String),
    GiveUp(String),
}

pub fn next(state: &State, prompts: &Prompts) -> Next {
    if let Some(answer) = &state.answer {
        return Next::Finish(answer.clone());
    }
    let exchange = match state.view.last().map(|turn| &**turn) {
        None => return Next::Wait,
        Some(Turn::User(_)) => return Next::Ask,
        Some(Turn::Model(exchange)) => exchange,
    };
    let (nudge, trouble) = match state.last_stop {
        Some(Stop::Refusal) => {
            return Next::GiveUp(
                "The model declined to go on. Reword the task, or use another model.".into(),
            );
        }
        _ if !exchange.results.is_empty() => return Next::Ask,
        Some(Stop::OutputLimit) => {
            (prompts.cut_reply(), "were cut off at its output limit; raise llm.max_output_tokens")
        }
        _ => (prompts.empty_reply(), "were empty"),
    };
    if state.nudges < MAX_NUDGES {
        Next::Nudge(nudge.into())
    } else {
        Next::GiveUp(format!("The model's last {} replies {trouble}.", MAX_NUDGES + 1))
    }
}

/// What to ask the model next.
pub fn request(state: &State) -> Request {
    Request::new(state.setup.system_prompt.clone(), state.setup.tools.clone(), state.view.clone())
}
