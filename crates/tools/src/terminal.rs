//! The `terminal` tool: one persistent bash.

pub(crate) mod capture;
mod denial;
mod exports;
mod keys;
mod screen;
#[cfg(test)]
mod tests;
mod variables;

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use ironhand_events::{Details, Outcome, ToolSpec};
use ironhand_workspace::protocol::{
    Activity, Failure, FailureKind, ShellClose, ShellInput, ShellInterrupt, ShellRead, ShellRejoin, ShellRun,
    ShellState,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use self::capture::Capture;
pub use self::screen::plain_text;
use crate::tool::{parse_arguments, spec_of};
use crate::{Context, Host, Tool, ToolError, ToolOutput};

const NAME: &str = "terminal";
const COMMAND_WAIT: Duration = Duration::from_secs(120);
const POLL_WAIT: Duration = Duration::from_secs(10);
const STOP_WAIT: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const LOST: &str = "Ironhand stopped while this call was running, and its result is lost. It may have done some or all of its work, so check before you repeat it.";
const READING: &str = "waiting for input. Type with is_input, or send C-d or C-c";
const LISTENING: &str = "still running, and seems to be waiting for input. Type with is_input, send C-c, or wait with an empty command";
const RUNNING: &str = "still running. Wait with an empty command and a timeout, or stop it by sending C-c; reset ends it by force";

pub struct Terminal;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The command, or with is_input what to type.
    #[serde(default)]
    command: String,
    /// Type a line into the running command, or one key: C-c, C-d, ENTER, TAB, ESC, UP, DOWN.
    #[serde(default)]
    is_input: bool,
    /// Seconds to wait. Default 120, or 10 for an empty command.
    timeout: Option<f64>,
    /// First end every process and start a new shell in the workspace root.
    #[serde(default)]
    reset: bool,
}

/// What the tool remembers across calls and restarts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    /// A directory inside the workspace is relative, so that the workspace can move.
    #[serde(flatten)]
    shell: ShellState,
    /// Whether the model takes the shell to be alive, and so must be told if it is a new one.
    alive: bool,
    /// Whether the model was last told that a command is still running.
    running: bool,
}

impl Arguments {
    fn wait(&self, default: Duration) -> Duration {
        let chosen = self.timeout.filter(|&seconds| seconds > 0.0);
        chosen.map_or(default, |seconds| {
            Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT)
        })
    }
}

impl Memory {
    fn load(host: &dyn Host) -> Self {
        host.state(NAME).and_then(|saved| serde_json::from_value(saved).ok()).unwrap_or_default()
    }
}

pub(crate) fn shell_state(host: &dyn Host) -> ShellState {
    let shell = Memory::load(host).shell;
    let directory = host.workspace().description().root.join(&shell.directory);
    ShellState { directory: directory.components().as_path().to_string_lossy().into(), ..shell }
}

#[async_trait]
impl Tool for Terminal {
    fn spec(&self) -> ToolSpec {
        let mut spec = spec_of::<Arguments>(NAME, include_str!("../prompts/terminal.md"));
        // Asked for always, though forgiven when it is missing beside `reset` or `timeout`.
        spec.parameters["required"] = serde_json::json!(["command"]);
        spec.parameters["properties"]["command"].as_object_mut().map(|command| command.remove("default"));
        spec
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        if ["command", "reset", "timeout"].iter().all(|name| arguments.get(name).is_none()) {
            return Err(ToolError::new("The argument `command` is missing. Nothing was run."));
        }
        let host = &*context.0;
        let arguments: Arguments = parse_arguments(arguments)?;
        if let Some(placeholder) = host.masker().find_placeholder(&arguments.command) {
            return Err(ToolError::new(format!(
                "Nothing was run: the command holds {placeholder}, which is only shown in place of a secret and \
                 would be used as it stands. If you were given that secret, use its variable."
            )));
        }
        let memory = Memory::load(host);
        let mut call =
            Call { host, memory, capture: Capture::new(host), before: Vec::new(), after: Vec::new() };
        let ending = if host.is_continued() {
            call.collect(&arguments).await
        } else {
            call.carry_out(&arguments).await
        };
        call.conclude(ending).await
    }
}

/// One use of the tool.
struct Call<'a> {
    host: &'a dyn Host,
    memory: Memory,
    capture: Capture<'a>,
    /// Notes for the model, to go above and below the output.
    before: Vec<String>,
    after: Vec<String>,
}

impl Call<'_> {
    async fn carry_out(&mut self, arguments: &Arguments) -> Result<Activity, Failure> {
        let (Arguments { command, is_input, reset, .. }, wait) =
            (arguments, |default| arguments.wait(default));
        let workspace = self.host.workspace();
        if *reset {
            workspace.call(&ShellClose { shell: self.host.shell().into() }, &[]).await?;
            self.memory = Memory::default();
            self.before.push(
                "The shell was reset: its processes were ended, and a new one starts in the workspace root."
                    .into(),
            );
        }
        if command.trim().is_empty() && (!is_input || command.is_empty()) {
            return self.follow(wait(POLL_WAIT), false).await;
        }

        // Models often forget is_input when they press Ctrl-C.
        if *is_input && !reset || self.memory.running && keys::is_control_key(command) {
            let typed = workspace
                .call(
                    &ShellInput { shell: self.host.shell().into(), action: self.host.action() },
                    &keys::translate(command),
                )
                .await;
            match typed {
                Err(failure) if failure.kind == FailureKind::Idle => {
                    self.before.push(
                        "Nothing was typed, because no command is running. To run one, leave out is_input."
                            .into(),
                    );
                }
                other => _ = other?,
            }
            return self
                .follow(wait(if keys::is_control_key(command) { STOP_WAIT } else { COMMAND_WAIT }), true)
                .await;
        }

        if self.memory.running {
            let previous = self.follow(Duration::ZERO, false).await?;
            if !matches!(previous, Activity::Ended { .. } | Activity::Idle) {
                self.before.push("Your command was NOT run: the previous one is still running.".into());
                return Ok(previous);
            }
            let (status, _) = self.describe(previous);
            self.capture
                .push_note(&format!("The earlier command is over ({status}). The new one's output follows."))
                .await;
        }
        if !self.start(command).await? {
            return Ok(Activity::Idle);
        }
        self.follow(wait(COMMAND_WAIT), true).await
    }

    /// Takes up a call that a killed Ironhand had begun. Nothing is run: the executor tells it all again.
    async fn collect(&mut self, arguments: &Arguments) -> Result<Activity, Failure> {
        let rejoin = ShellRejoin { shell: self.host.shell().into(), action: self.host.action() };
        let Some(rejoined) = self.host.workspace().call(&rejoin, &[]).await?.0 else {
            self.before.push(LOST.into());
            return Err(Failure::new(FailureKind::Disconnected, LOST));
        };
        if arguments.reset {
            self.memory = Memory::default();
        }
        if !rejoined.has_acted {
            let is_poll = arguments.command.trim().is_empty();
            self.before.extend(
                (!is_poll).then(|| "Your command was NOT run: Ironhand stopped just before it.".into()),
            );
            return self.follow(Duration::ZERO, false).await;
        }
        (self.memory.alive, self.memory.running) = (true, true);
        self.follow(arguments.wait(COMMAND_WAIT), true).await
    }

    /// Returns whether it did. A command that was written for an earlier shell must not run with that one's
    /// variables empty: think of `rm -r $OUT/`.
    async fn start(&mut self, command: &str) -> Result<bool, Failure> {
        let restore = ShellState { directory: self.directory(), ..self.memory.shell.clone() };
        let needs = if self.memory.alive { variables::taken_for_granted(command) } else { Vec::new() };
        let run = ShellRun { shell: self.host.shell().into(), action: self.host.action(), restore, needs };
        let (started, _) = self.host.workspace().call(&run, command.as_bytes()).await?;
        if started.new_shell && self.memory.alive {
            self.before.push(
                "This is a new shell. The directory and exports were restored; functions, other variables and background jobs are gone."
                    .into(),
            );
        }
        if !started.lacks.is_empty() {
            let names = started.lacks.join(", $");
            self.before.push(format!("Your command was NOT run: it uses ${names}, which this shell lacks. Set what it needs in the same command."));
            return Ok(false);
        }
        if let Some(lost) = started.lost_directory {
            self.before.push(format!("{lost} no longer exists, so this ran in the workspace root."));
        }
        (self.memory.alive, self.memory.running) = (true, true);
        Ok(true)
    }

    /// Collects output until the command ends, wants input, or `wait` is over.
    ///
    /// A command that merely listens to the terminal is reported only if there is `news`, or else no poll of
    /// a build tool that listens for keys could ever wait.
    async fn follow(&mut self, wait: Duration, mut news: bool) -> Result<Activity, Failure> {
        let (workspace, interrupt) = (self.host.workspace(), self.host.interrupt());
        let deadline = Instant::now() + wait;
        let stop_when_interrupted = async {
            interrupt.cancelled().await;
            let _ = workspace.call(&ShellInterrupt { shell: self.host.shell().into() }, &[]).await;
            std::future::pending().await
        };
        let collect = async {
            loop {
                let wait_ms = deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
                let read = ShellRead { shell: self.host.shell().into(), action: self.host.action(), wait_ms };
                let (progress, bytes) = workspace.call(&read, &[]).await?;
                if progress.dropped > 0 {
                    let note = format!(
                        "{} bytes of output were dropped while no call was reading.",
                        progress.dropped
                    );
                    self.capture.push_note(&note).await;
                }
                self.capture.push(&bytes).await;
                self.after.extend(
                    progress.incidents.into_iter().inspect(|incident| self.host.warn(incident.clone())),
                );
                news |= !bytes.is_empty();
                let keeps_waiting = match progress.activity {
                    Activity::Ended { .. } | Activity::Idle => false,
                    Activity::Running => wait_ms > 0,
                    Activity::Reading => wait_ms > 0 && interrupt.is_cancelled(),
                    Activity::Listening => wait_ms > 0 && (interrupt.is_cancelled() || !news),
                };
                if !keeps_waiting {
                    return Ok(progress.activity);
                }
            }
        };
        tokio::select! {
            activity = collect => activity,
            never = stop_when_interrupted => never,
        }
    }

    fn directory(&self) -> String {
        let path = self.host.workspace().description().root.join(&self.memory.shell.directory);
        path.components().as_path().to_string_lossy().into()
    }

    /// Puts `activity` into words, and into memory.
    fn describe(&mut self, activity: Activity) -> (String, Option<i32>) {
        let was_running = std::mem::replace(&mut self.memory.running, false);
        let (exit_code, state) = match activity {
            Activity::Ended { exit_code, state } => (exit_code, state),
            Activity::Idle if was_running => {
                return ("it was cut off when the sandbox restarted".into(), None);
            }
            Activity::Idle => return ("no command is running".into(), None),
            Activity::Running | Activity::Reading | Activity::Listening => {
                self.memory.running = true;
                let status = match activity {
                    Activity::Reading => READING,
                    Activity::Listening => LISTENING,
                    _ => RUNNING,
                };
                return (status.into(), None);
            }
        };

        let previous = self.directory();
        let mut status = format!("exit code {exit_code}");
        match state {
            Some(mut state) => {
                if state.directory != previous {
                    status += &format!("; now in {}", state.directory);
                }
                state.exports.retain(|_, declaration| {
                    !declaration.as_ref().is_some_and(|it| exports::holds_secret(self.host.masker(), it))
                });
                if let Ok(inside) =
                    Path::new(&state.directory).strip_prefix(&self.host.workspace().description().root)
                {
                    state.directory = inside.to_string_lossy().into();
                }
                self.memory.shell = state;
            }
            None => {
                status += &format!(
                    ". The shell itself ended (as `exit`, or a failure under `set -e`, makes it). \
                     The next command gets a new one in {previous}, with the exports from before this command"
                );
                self.memory.alive = false;
            }
        }
        (status, Some(exit_code))
    }

    async fn conclude(mut self, ending: Result<Activity, Failure>) -> Result<ToolOutput, ToolError> {
        let ((status, exit_code), outcome) = match ending {
            Ok(activity) if self.host.interrupt().is_cancelled() => {
                self.after.push("The run was interrupted during this command.".into());
                (self.describe(activity), Outcome::Interrupted)
            }
            Ok(activity) => (self.describe(activity), Outcome::Done),
            Err(failure) if failure.kind == FailureKind::Disconnected => {
                self.memory.running = false;
                (("interrupted: the sandbox ended under this command. The next command starts a new one".into(), None), Outcome::Interrupted)
            }
            Err(failure) => {
                self.memory.running |= failure.kind == FailureKind::Busy;
                ((format!("failed: {failure}"), None), Outcome::Failed)
            }
        };
        self.host.set_state(NAME, serde_json::to_value(&self.memory)?);

        let (whole, output) = (self.capture.take_whole().await, self.capture.finish().await);
        let sandbox = self.host.workspace().description();
        if denial::is_reported(&output, sandbox) {
            let advice = format!("The sandbox may have caused that error. {}", sandbox.denial_advice);
            self.host.warn(advice.clone());
            self.after.push(advice);
        }

        let bracket = |note: &String| format!("[{note}]");
        let mut lines: Vec<_> = self.before.iter().map(bracket).collect();
        lines.extend((!output.is_empty()).then(|| output.strip_suffix('\n').unwrap_or(&output).to_owned()));
        lines.extend(self.after.iter().chain([&status]).map(bracket));
        let value = serde_json::json!({"output": whole.as_ref().unwrap_or(&output), "exit_code": exit_code, "status": status});
        let text = ToolOutput::from(lines.join("\n")).with_value(value);
        let value_caveat = whole
            .is_none()
            .then(|| "A command's output was over 4 MiB, so `output` has only its two ends.".into());
        Ok(ToolOutput { outcome, value_caveat, ..text.with_details(Details::Command { exit_code, status }) })
    }
}
