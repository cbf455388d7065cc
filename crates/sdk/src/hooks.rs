//! Your own code at six points of a conversation. Commands in a `hooks.json` run at the same points.
//!
//! ```no_run
//! use ironhand_sdk::Conversation;
//! use ironhand_sdk::hooks::{Point, Verdict};
//!
//! let builder = Conversation::builder().hook(Point::PreToolUse, async |input| match input.tool_name.as_deref() {
//!     Some("fetch") => Verdict::block("This project works offline."),
//!     _ => Verdict::pass(),
//! });
//! ```

mod command;
mod file;
mod registry;

use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) use self::registry::{Closure, HOOKS_FILE, Hooks};

/// When a hook runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Point {
    /// Before an action, and before the user is asked about it. Blocking keeps it from running.
    PreToolUse,
    /// After an action has run.
    PostToolUse,
    /// Before the model hears a message. Blocking keeps it from hearing that.
    UserPromptSubmit,
    /// Before the first run, each time that a conversation is opened.
    SessionStart,
    /// When a conversation that has run is closed.
    SessionEnd,
    /// When the agent has given its answer. Blocking has it go on.
    Stop,
}

/// What a hook is told. A command gets it as JSON.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Input {
    /// Which point this is.
    pub event_type: Point,
    /// The action's tool.
    pub tool_name: Option<String>,
    /// The action's arguments.
    pub tool_input: Option<Value>,
    /// The action's result: `content`, `is_error`, and for a command `exit_code`.
    pub tool_response: Option<Value>,
    /// The user's message, or the agent's answer.
    pub message: Option<String>,
    /// The id of the user's conversation.
    pub session_id: String,
    /// The workspace.
    pub working_dir: String,
    /// `delegate` is the id of the delegate whose action this is.
    pub metadata: Map<String, Value>,
}

/// What a hook answers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Verdict {
    pub(crate) block: Option<String>,
    pub(crate) context: Vec<String>,
}

impl Verdict {
    /// Lets things go on.
    pub fn pass() -> Self {
        Self::default()
    }

    /// Stops what was about to happen. Where nothing can be stopped, the model only hears the reason.
    pub fn block(reason: impl Into<String>) -> Self {
        Self { block: Some(reason.into()), context: Vec::new() }
    }

    /// Tells the model something more.
    pub fn with_context(mut self, text: impl Into<String>) -> Self {
        self.context.push(text.into());
        self
    }
}

impl Point {
    const ALL: [Self; 6] = [
        Self::PreToolUse,
        Self::PostToolUse,
        Self::UserPromptSubmit,
        Self::SessionStart,
        Self::SessionEnd,
        Self::Stop,
    ];

    fn can_block(self) -> bool {
        matches!(self, Self::PreToolUse | Self::UserPromptSubmit | Self::Stop)
    }
}

impl Input {
    /// A guard for the terminal or the editor also holds for the other ways to do what those do.
    fn fits(&self, matcher: &file::Matcher) -> bool {
        let Some(tool) = self.tool_name.as_deref() else { return true };
        let has_command = self.tool_input.as_ref().is_some_and(|arguments| arguments["command"].is_string());
        let sibling = match tool {
            "run_tests" | "outside_sandbox" | crate::knowledge::SKILL_COMMAND if has_command => "terminal",
            "apply_patch" => "file_editor",
            _ => tool,
        };
        matcher.matches(tool) || matcher.matches(sibling)
    }

    /// [`Hooks::run`] fills in the conversation.
    pub(crate) fn at(point: Point) -> Self {
        let (tool_name, tool_input, tool_response, message, session_id, working_dir, metadata) =
            Default::default();
        Self {
            event_type: point,
            tool_name,
            tool_input,
            tool_response,
            message,
            session_id,
            working_dir,
            metadata,
        }
    }
}
