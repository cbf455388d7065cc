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

use ironhand_events::{Content, Request, State, Turn};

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

fn side_request(system: &str, question: Turn) -> Request {
    Request::new(system.into(), [].into(), vec![Arc::new(question)])
}

fn uses_text_actions(state: &State) -> bool {
    state.model.as_ref().is_some_and(|model| model.text_actions)
}
