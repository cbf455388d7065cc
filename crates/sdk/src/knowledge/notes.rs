//! The `notes` tool: what the agent wants to know in a project's later conversations.

use std::path::PathBuf;

use async_trait::async_trait;
use ironhand_events::ToolSpec;
use ironhand_tools::{Context, Tool, ToolError, ToolOutput, parse_arguments, spec_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::config::read_text;

pub(crate) const NOTES_TOOL: &str = "notes";
const DESCRIPTION: &str = "Keep a one-line fact for your later conversations on this project, such as how to run its tests. \
                           Only what cost you effort and will stay true.";
/// They are in every request.
const MOST_BYTES: usize = 4_000;

/// A Markdown file outside the workspace, which the user may edit too.
pub(crate) struct Notes(pub PathBuf);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    add: Option<String>,
    /// Part of an outdated note.
    remove: Option<String>,
}

impl Notes {
    pub(crate) fn read(&self, warnings: &mut Vec<String>) -> Option<String> {
        let mut text = read_text(&self.0).map_err(|error| warnings.push(error.to_string())).ok()??;
        if text.len() > 2 * MOST_BYTES {
            warnings.push(format!(
                "{} is over {} kB, so the model gets only its start.",
                self.0.display(),
                2 * MOST_BYTES / 1000
            ));
            text.truncate(text.floor_char_boundary(2 * MOST_BYTES));
        }
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

#[async_trait]
impl Tool for Notes {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>(NOTES_TOOL, DESCRIPTION)
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let Arguments { add, remove } = parse_arguments(arguments)?;
        let one_line = |text: String| {
            context.host().masker().mask(&text).split_whitespace().collect::<Vec<_>>().join(" ")
        };
        let [add, remove] = [add, remove].map(|text| text.map(one_line).filter(|text| !text.is_empty()));
        let _lock = ironhand_mcp::lock_beside(&self.0)?;
        let before = read_text(&self.0)?.unwrap_or_default();
        let after = changed(&before, add.as_deref(), remove.as_deref())
            .map_err(|why| ToolError::new(format!("{why} Your notes are still:\n{before}")))?;
        ironhand_mcp::write_private(&self.0, after.as_bytes())?;
        Ok(format!("Saved in {}, which the user can edit and you cannot open.", self.0.display()).into())
    }
}

fn changed(notes: &str, add: Option<&str>, remove: Option<&str>) -> Result<String, String> {
    let mut lines: Vec<_> = notes.lines().map(String::from).collect();
    match remove.map(|part| lines.extract_if(.., |line| line.contains(part)).count()) {
        None if add.is_none() => return Err("Give `add`, `remove` or both.".into()),
        None | Some(1) => {}
        Some(count) => return Err(format!("`remove` must match one note, and matches {count}.")),
    }
    let new =
        add.map(|note| format!("- {}", note.trim_start_matches("- "))).filter(|line| !lines.contains(line));
    let text: String = lines.iter().chain(&new).map(|line| format!("{line}\n")).collect();
    if text.len() > MOST_BYTES.max(notes.len()) {
        return Err(format!(
            "Notes may take {MOST_BYTES} bytes in all. Shorten this one, or remove another."
        ));
    }
    Ok(text)
}
