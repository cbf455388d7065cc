//! What the agent is told about a project: instructions, skills and its own notes.

mod find;
mod library;
mod notes;
mod skill;
mod tool;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::library::{Knowledge, Remark};
pub(crate) use self::notes::{NOTES_TOOL, Notes};
pub(crate) use self::skill::check_skill;
pub(crate) use self::tool::{SKILL_COMMAND, SKILL_TOOL, SkillCommand, SkillTool};

/// Instructions, skills and notes.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KnowledgeSettings {
    /// The names of skills and microagents to leave out.
    pub disabled: Vec<String>,
    /// Whether the agent keeps notes on a project from one conversation to the next.
    pub notes: bool,
    /// Whether a repository's `.openhands/setup.sh` is run.
    pub setup: bool,
}

impl Default for KnowledgeSettings {
    fn default() -> Self {
        Self { disabled: Vec::new(), notes: true, setup: true }
    }
}

/// A skill that the user can call up by sending `/NAME`, perhaps with more words after it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    /// What it is for.
    pub description: String,
}
