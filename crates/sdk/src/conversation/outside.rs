//! The `outside_sandbox` tool. The gate lets no call of it through unless a person has approved that call.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ironhand_events::{Details, Subject, ToolSpec, keep_both_ends, left_out};
use ironhand_tools::{Context, Tool, ToolError, ToolOutput, ToolSet, parse_arguments, plain_text, spec_of};
use ironhand_workspace::Reach;
use ironhand_workspace::protocol::Exec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Config;
use crate::host::HostShell;
use crate::source::{tidy, user_home};

pub(super) const OUTSIDE_TOOL: &str = "outside_sandbox";
/// The settings that would make the same grants as those in force.
pub(super) const GRANTS_KEY: &str = "outside_sandbox:grants";
const DESCRIPTION: &str = "Ask the user for what the sandbox withholds, and only then. Give either `command`, to run once on their \
    machine with their credentials (git push, a private registry), from the workspace root and with no input; or `path`, \
    to reach that from now on, which restarts the sandbox and ends its processes.";
const TIMEOUT: Duration = Duration::from_secs(600);
const SHOWN_BYTES: usize = 24_000;

struct Outside {
    host: Arc<HostShell>,
    home: Option<PathBuf>,
    private: Vec<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Why you need it, for the user.
    #[expect(dead_code, reason = "the gate shows it")]
    reason: String,
    command: Option<String>,
    path: Option<String>,
    /// Whether you must write at `path`.
    #[serde(default)]
    write: bool,
}

pub(super) fn tool_set(config: &Config, host: Arc<HostShell>, is_on_demand: bool) -> ToolSet {
    let private =
        config.folders.private().into_iter().map(|path| path.canonicalize().unwrap_or(path)).collect();
    ToolSet {
        name: OUTSIDE_TOOL.into(),
        description: "pause until the user grants a path, or one command outside the sandbox".into(),
        tools: vec![Arc::new(Outside { host, home: user_home(config).map(PathBuf::from), private })],
        is_on_demand,
    }
}

#[async_trait]
impl Tool for Outside {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>(OUTSIDE_TOOL, DESCRIPTION)
    }

    async fn preview(&self, arguments: Value, context: Context) -> Result<Option<Subject>, ToolError> {
        self.subject(parse_arguments(arguments)?, &context).map(Some)
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        match self.subject(parse_arguments(arguments)?, &context)? {
            Subject::OutsideCommand { command, .. } => self.run(command, &context).await,
            Subject::Path { path, write } => {
                let granted = Reach::Grant { path: path.as_str().into(), write };
                context.host().workspace().change_reach(&granted).await?;
                let mut grants = context
                    .host()
                    .state(GRANTS_KEY)
                    .and_then(|it| it.as_array().cloned())
                    .unwrap_or_default();
                grants.push(format!("sandbox.{}={path}", if write { "write" } else { "read" }).into());
                context.host().set_state(GRANTS_KEY, grants.into());
                let verb = if write { "read and write" } else { "read" };
                Ok(format!(
                    "You can now {verb} {path}. The sandbox was restarted, so its processes have ended."
                )
                .into())
            }
            _ => Err(ToolError::new("Nothing was asked for.")),
        }
    }
}

impl Outside {
    fn subject(
        &self,
        Arguments { command, path, write, .. }: Arguments,
        context: &Context,
    ) -> Result<Subject, ToolError> {
        let description = context.host().workspace().description();
        let [command, path] = [command, path].map(|text| text.filter(|text| !text.trim().is_empty()));
        if description.read_only && (write || command.is_some()) {
            return Err(ToolError::new("In plan mode you can ask only to read a path."));
        }
        match (command, path) {
            (Some(command), None) => {
                Ok(Subject::OutsideCommand { command, directory: self.host.directory() })
            }
            (None, Some(_)) if !description.takes_grants => {
                Err(ToolError::new("This sandbox cannot be given a path of the user's. Ask for a `command`."))
            }
            (None, Some(path)) => {
                let path = self.locate(Path::new(&path), &description.root)?;
                Ok(Subject::Path { path: path.to_string_lossy().into(), write })
            }
            _ => Err(ToolError::new("Give either `command` or `path`.")),
        }
    }

    /// Only a real path will do, so that what the user approves cannot be made to lead elsewhere.
    fn locate(&self, given: &Path, root: &Path) -> Result<PathBuf, ToolError> {
        let path = tidy(&match (given.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => root.join(given),
        });
        let problem = match path.canonicalize() {
            _ if path.starts_with(root) => {
                "is in the workspace. What is protected there takes a `command`".into()
            }
            _ if self.private.iter().any(|private| path.starts_with(private)) => "is Ironhand's own".into(),
            Ok(real) if real == path => return Ok(path),
            Ok(real) => format!("leads to {}. Ask for that", real.display()),
            Err(_) => "does not exist".into(),
        };
        Err(ToolError::new(format!("{} {problem}.", path.display())))
    }

    async fn run(&self, command: String, context: &Context) -> Result<ToolOutput, ToolError> {
        // With no terminal, a prompt for a password could only hang.
        let command = format!("export GIT_TERMINAL_PROMPT=0; exec 2>&1; {command}");
        let exec = Exec { command, timeout_ms: Some(TIMEOUT.as_millis() as u64), ..Exec::default() };
        let Some(output) = context.host().interrupt().run_until_cancelled(self.host.exec(&exec, &[])).await
        else {
            return Ok(ToolOutput::interrupted());
        };
        let output = output.map_err(ToolError::new)?;
        let status = match output.timed_out {
            true => format!("ended after {} s", TIMEOUT.as_secs()),
            false => format!("exit code {}", output.exit_code),
        };
        let text = plain_text(&[output.stdout, output.stderr].concat());
        let text = context.host().masker().mask(&text);
        let cut = if output.truncated { "\n[The rest, after 16 MiB, was dropped.]" } else { "" };
        let text = format!("{}{cut}\n[{status}]", keep_both_ends(text.trim_end(), SHOWN_BYTES, left_out));
        let details = Details::Command { exit_code: (!output.timed_out).then_some(output.exit_code), status };
        Ok(ToolOutput::from(text.trim_start()).with_details(details))
    }
}
