//! Keeps the view small: a [`Condenser`] looks at an [`Outline`] before each step, and may give a [`Plan`].

mod built_in;
mod outline;
mod summary;

use ironhand_events::{Condensation, Entry, Origin, State};

pub use self::built_in::CondenserSettings;
pub use self::outline::{Cause, Outline, Step, TokenRate};
pub use self::summary::{Summariser, summary};
use crate::prompts::Prompt;
use crate::{PromptError, Prompts};

/// Decides when the model's view of the history is made smaller, and how.
///
/// Whatever it plans, a call stays with its result, the task stays, and the log keeps everything.
pub trait Condenser: Send + Sync {
    /// It is asked before each step, and again after each plan that made the view smaller.
    /// Every plan costs the provider's cache from the first step that it changes, so prefer few large ones.
    fn plan(&self, outline: &Outline<'_>) -> Option<Plan>;
}

/// One way to make the view smaller.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// Cut the results up to `through_step` to `keep_bytes` each, and drop their images.
    Clear { through_step: u64, keep_bytes: usize },
    /// Have a model summarise the steps after `after_step`, up to `through_step`.
    Summarise { after_step: u64, through_step: u64 },
    /// Put `text` where a summary of those steps would go.
    Replace { after_step: u64, through_step: u64, text: String },
}

pub fn clearing(
    prompts: &Prompts,
    through_step: u64,
    keep_bytes: usize,
) -> Result<Condensation, PromptError> {
    Ok(Condensation::cleared(through_step, keep_bytes, prompts.render(Prompt::Cleared {})?))
}

/// Whether it leaves fewer bytes or fewer replies. Asking for that much makes every series of plans end.
pub fn makes_progress(state: &State, condensation: &Condensation) -> bool {
    let replies = |entries: &[Entry]| entries.iter().filter(|entry| entry.origin == Origin::Model).count();
    let mut view = state.view.clone();
    view.condense(condensation);
    view.bytes() < state.view.bytes() || replies(view.entries()) < replies(state.view.entries())
}

/// What takes the most room in the next request, in words.
pub fn largest_part(state: &State) -> String {
    let name = |entry: &Entry| match entry.origin {
        Origin::User => format!("the message before step {}", entry.step),
        Origin::Summary => "the summary".into(),
        Origin::Model | Origin::Nudge => format!("step {}", entry.step),
    };
    let head = state.request_bytes() - state.view.bytes();
    let (what, bytes) = match state.view.entries().iter().enumerate().max_by_key(|(_, entry)| entry.bytes) {
        Some((0, task)) if task.bytes > head => ("the task".into(), task.bytes),
        Some((_, entry)) if entry.bytes > head => (name(entry), entry.bytes),
        _ => ("the system prompt with the tools".into(), head),
    };
    format!("{what}, at about {} tokens", TokenRate::of(state).tokens(bytes))
}
