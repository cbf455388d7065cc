//! The agent's decisions. Each is a pure function of the log: no I/O, no clock, no provider.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod actions;
pub mod agent_types;
mod arguments;
pub mod condense;
pub mod frontmatter;
pub mod judge;
mod next;
mod prompts;
mod recovery;
mod stuck;
#[cfg(test)]
mod tests;
pub mod text_actions;

use std::sync::Arc;

use ironhand_events::{Content, Request, State, Turn, keep_both_ends, left_out};

pub use self::actions::{actions, ask_for_label, inner_action, names_of, our_name};
pub use self::next::{Next, next};
use self::prompts::Prompt;
pub use self::prompts::{Passage, PromptError, Prompts, Surroundings};
pub use self::recovery::{DELEGATING_TOOL, close_cell, recover, skip_open_actions};
pub use self::stuck::StuckSettings;

/// What to ask the model next.
pub fn request(state: &State) -> Request {
    if uses_text_actions(state) {
        return text_actions::request(state);
    }
    Request::new(state.setup.system_prompt.clone(), state.setup.tools.clone(), state.view.turns())
}

/// What to ask a model that can see, on behalf of one that cannot.
pub fn describe_image(prompts: &Prompts, image: Content) -> Result<Request, PromptError> {
    let question = Turn::User(vec![image, Content::text("Describe it.")]);
    Ok(side_request(&prompts.render(Prompt::DescribeImage {})?, question))
}

/// What to ask on behalf of a user who wants to know about the work. `room` is the model's limit in tokens.
pub fn aside(
    prompts: &Prompts,
    state: &State,
    question: &str,
    room: Option<u64>,
) -> Result<Request, PromptError> {
    const MOST_TOKENS: u64 = 100_000;
    const MOST_BYTES_OF_A_RESULT: usize = 4_000;
    let record: String =
        state.view.entries().iter().map(|entry| entry.transcript(MOST_BYTES_OF_A_RESULT)).collect();
    let most = condense::TokenRate::of(state).bytes(room.unwrap_or(MOST_TOKENS).min(MOST_TOKENS)) * 3 / 4;
    let text = format!("<record>\n{}</record>\n\n{question}", keep_both_ends(&record, most, left_out));
    Ok(side_request(&prompts.render(Prompt::Aside {})?, Turn::said(text)))
}

fn side_request(system: &str, question: Turn) -> Request {
    Request::new(system.into(), [].into(), vec![Arc::new(question)])
}

fn uses_text_actions(state: &State) -> bool {
    state.model.as_ref().is_some_and(|model| model.text_actions)
}
