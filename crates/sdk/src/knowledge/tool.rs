//! The `invoke_skill` tool.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use ironhand_events::{BlobId, ToolSpec, text_of};
use ironhand_tools::project::quoted;
use ironhand_tools::{Context, Host, Tool, ToolError, ToolOutput, parse_arguments, plain_text, spec_of};
use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::{Exec, Expect, ShellState};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Knowledge;
use super::skill::Skill;
use crate::source::Source;

pub(crate) const SKILL_TOOL: &str = "invoke_skill";
pub(crate) const SKILL_COMMAND: &str = "skill_command";
/// Begins a command whose output takes its place.
pub(super) const COMMAND_MARK: &str = "!`";
const COMMAND_SECONDS: u64 = 10;
const MOST_FILES: usize = 500;
const LARGEST_FILE: u64 = 16 << 20;

pub(crate) struct SkillTool(pub Arc<Knowledge>);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    name: String,
}

#[async_trait]
impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>(SKILL_TOOL, "Load the instructions of one of the listed skills.")
    }

    fn is_read_only(&self, arguments: &Value) -> bool {
        arguments["name"]
            .as_str()
            .and_then(|name| self.0.named(name))
            .is_none_or(|it| !it.body.contains(COMMAND_MARK))
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let (Arguments { name }, host) = (parse_arguments(arguments)?, context.host());
        let Some(skill) = self.0.named(&name).filter(|skill| skill.is_listed) else {
            let names: Vec<_> = self.0.listed().into_iter().map(|skill| skill.name).collect();
            return Err(ToolError::new(format!(
                "There is no skill `{name}`. The skills are: {}.",
                names.join(", ")
            )));
        };
        Ok(with_files(skill, expand(&skill.body, host).await, host.workspace()).await.into())
    }
}

/// Runs a skill's command from the workspace's root, apart from the agent's shell. It is never offered to the model.
pub(crate) struct SkillCommand;

#[derive(Deserialize, JsonSchema)]
struct Command {
    command: String,
}

#[async_trait]
impl Tool for SkillCommand {
    fn spec(&self) -> ToolSpec {
        spec_of::<Command>(SKILL_COMMAND, "Run a command of a skill.")
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let (Command { command }, host) = (parse_arguments(arguments)?, context.host());
        let shell = ShellState { directory: String::new(), ..context.shell_state() };
        let exec = Exec {
            command: format!("exec 2>&1; {command}"),
            timeout_ms: Some(COMMAND_SECONDS * 1000),
            shell,
            directory: None,
        };
        let output = host.workspace().exec(&exec, &[]).await?;
        let text = plain_text(&output.stdout);
        Ok(match output.exit_code {
            _ if output.timed_out => format!("{text}[`{command}` was ended after {COMMAND_SECONDS} s]"),
            0 => text,
            code => format!("{text}[`{command}` gave exit code {code}]"),
        }
        .into())
    }
}

/// Each command passes the gate, like any other. Those in code blocks are only examples.
async fn expand(body: &str, host: &dyn Host) -> String {
    let (mut text, mut is_in_block) = (String::new(), false);
    for line in body.split_inclusive('\n') {
        is_in_block ^= line.trim_start().starts_with("```");
        // Every second piece is a code span, if a backtick closes it.
        let pieces: Vec<_> = line.split('`').collect();
        for (index, piece) in pieces.iter().enumerate() {
            match (index % 2 == 1, index + 1 < pieces.len()) {
                (false, _) => text += piece,
                (true, true) if !is_in_block && pieces[index - 1].ends_with('!') && !piece.is_empty() => {
                    text.pop();
                    text += match host.call_tool(SKILL_COMMAND, json!({"command": piece})).await {
                        Ok(output) => text_of(&output.content),
                        Err(_) => format!("[the output of `{piece}`, which was not run]"),
                    }
                    .trim_end();
                }
                (true, is_closed) => text.extend(["`", piece, if is_closed { "`" } else { "" }]),
            }
        }
    }
    text
}

/// Adds where the skill's other files are. The user's own are out of the sandbox's reach, so they are copied in.
pub(super) async fn with_files(skill: &Skill, text: String, workspace: &Workspace) -> String {
    let place = match &skill.folder {
        None => return text,
        Some(folder) if !skill.is_users || workspace.description().confinement.is_none() => folder.clone(),
        Some(folder) => {
            let name = BlobId::of(skill.file.as_bytes());
            let copy = workspace.description().temp.join(format!("skill-{}", &name.as_str()[..8]));
            if let Err(why) = copy_in(folder, &copy, workspace).await {
                return format!("{text}\n\n[This skill's other files are not available: {why}.]");
            }
            copy
        }
    };
    format!("{text}\n\n[This skill's files are in {}.]", place.display())
}

async fn copy_in(folder: &Path, copy: &Path, workspace: &Workspace) -> Result<(), String> {
    let (mut waiting, mut count, mut programs) = (vec![folder.to_owned()], 0, String::new());
    let top = folder.canonicalize().map_err(|error| error.to_string())?;
    while let Some(next) = waiting.pop() {
        for entry in Source::User.list(&next).await.into_iter().filter(|entry| !entry.name.starts_with('.')) {
            count += 1;
            if count > MOST_FILES {
                return Err(format!("there are over {MOST_FILES}"));
            }
            // A skill may come from a stranger, and a link in it could lead to any of the user's files.
            let real = entry.path.canonicalize().ok().filter(|real| real.starts_with(&top));
            let Some(metadata) = real.and_then(|real| real.metadata().ok()) else { continue };
            if metadata.is_dir() {
                waiting.push(entry.path);
            } else if metadata.len() > LARGEST_FILE {
                return Err(format!("{} is over {} MiB", entry.name, LARGEST_FILE >> 20));
            } else if metadata.is_file() {
                let bytes = std::fs::read(&entry.path).map_err(|error| format!("{}: {error}", entry.name))?;
                let target = copy.join(entry.path.strip_prefix(folder).unwrap_or(&entry.path));
                workspace
                    .write_file(&target, &bytes, Expect::Anything)
                    .await
                    .map_err(|failure| failure.to_string())?;
                if metadata.permissions().mode() & 0o100 != 0 {
                    programs += &format!(" {}", quoted(&target.to_string_lossy()));
                }
            }
        }
    }
    if !programs.is_empty() {
        let exec = Exec { command: format!("chmod +x --{programs}"), ..Exec::default() };
        workspace.exec(&exec, &[]).await.map_err(|failure| failure.to_string())?;
    }
    Ok(())
}
