//! Whether to ask the model again.

use ironhand_events::{Origin, State, Stop};

use crate::prompts::Prompt;
use crate::stuck::{self, Verdict};
use crate::{PromptError, Prompts, StuckSettings, text_actions, uses_text_actions};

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

pub fn next(state: &State, prompts: &Prompts, stuck: &StuckSettings) -> Result<Next, PromptError> {
    let last = state.view.entries().last();
    let has_calls = last.and_then(|last| last.turn.exchange()).is_some_and(|last| !last.results.is_empty());
    let is_models_turn = last.is_some_and(|last| last.origin == Origin::Model);
    let (text_actions, code_actions) = (uses_text_actions(state), text_actions::uses_code(state));

    let (nudge, trouble) = match (&state.answer, state.last_stop) {
        (Some(answer), _)
            if is_models_turn
                && !has_calls
                && text_actions::has_stray_call(answer, &state.setup.tools, code_actions) =>
        {
            let trouble =
                if text_actions { "held malformed calls" } else { "wrote calls as text; try --actions text" };
            (Prompt::StrayCall { text_actions, code_actions }, trouble)
        }
        (Some(answer), _) => return Ok(Next::Finish(answer.clone())),
        _ if last.is_none() => return Ok(Next::Wait),
        _ if !is_models_turn => return Ok(Next::Ask),
        (_, Some(Stop::Refusal)) => {
            return Ok(Next::GiveUp(
                "The model declined to go on. Reword the task, or use another model.".into(),
            ));
        }
        _ if has_calls => return after_actions(state, prompts, stuck),
        (_, Some(Stop::OutputLimit)) => {
            (Prompt::CutReply {}, "were cut off at its output limit; raise llm.max_output_tokens")
        }
        _ => (Prompt::EmptyReply {}, "were empty"),
    };
    Ok(if state.nudges < MAX_NUDGES {
        Next::Nudge(prompts.render(nudge)?)
    } else {
        Next::GiveUp(format!("The model's last {} replies {trouble}.", MAX_NUDGES + 1))
    })
}

fn after_actions(state: &State, prompts: &Prompts, settings: &StuckSettings) -> Result<Next, PromptError> {
    Ok(match stuck::judge(&state.recent, settings) {
        Verdict::Fine => Next::Ask,
        Verdict::Warn(pattern) => Next::Nudge(prompts.render(Prompt::Stuck { pattern: &pattern })?),
        Verdict::Stop(pattern) => {
            Next::GiveUp(format!("The agent is stuck, and a warning did not help: {pattern}."))
        }
    })
}
