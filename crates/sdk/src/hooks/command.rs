//! OpenHands' protocol for a hook that is a command.

use std::sync::Arc;

use ironhand_tools::project::quoted;
use ironhand_workspace::protocol::Exec;
use ironhand_workspace::{CommandOutput, Workspace};
use serde_json::Value;

use super::file::Declared;
use super::{Input, Verdict};
use crate::host::HostShell;

const BLOCKING_EXIT_CODE: i32 = 2;

/// The project's hooks run in its sandbox, and the user's own on their machine.
#[derive(Clone)]
pub(super) enum Runner {
    Sandbox(Arc<Workspace>),
    Host(Arc<HostShell>),
}

/// The error completes a sentence about the hook.
pub(super) async fn run(runner: &Runner, hook: &Declared, mut input: Input) -> Result<Verdict, String> {
    if let Runner::Host(host) = runner {
        input.working_dir = host.directory();
    }
    let variables = [
        ("PROJECT_DIR", Some(input.working_dir.clone())),
        ("SESSION_ID", Some(input.session_id.clone())),
        ("EVENT_TYPE", Some(format!("{:?}", input.event_type))),
        ("TOOL_NAME", input.tool_name.clone()),
    ];
    let export = |(name, value): (&str, Option<String>)| {
        Some(format!("export OPENHANDS_{name}={}; ", quoted(&value?)))
    };
    let exec = Exec {
        command: variables.into_iter().filter_map(export).collect::<String>() + &hook.command,
        timeout_ms: hook.timeout.as_millis().try_into().ok(),
        ..Exec::default()
    };
    let json = serde_json::to_vec(&input).map_err(|error| error.to_string())?;
    let output = match runner {
        Runner::Sandbox(workspace) => {
            workspace.exec(&exec, &json).await.map_err(|failure| failure.to_string())
        }
        Runner::Host(host) => host.exec(&exec, &json).await,
    };
    match output.map_err(|why| format!("could not be run: {why}"))? {
        output if output.timed_out => {
            Err(format!("took over {} s, and was ended", hook.timeout.as_secs_f64()))
        }
        output => read(&output),
    }
}

fn read(output: &CommandOutput) -> Result<Verdict, String> {
    // A script often prints something before its answer.
    let stdout = String::from_utf8_lossy(&output.stdout);
    let mut starts = [0].into_iter().chain(stdout.rmatch_indices("\n{").map(|(at, _)| at).take(1));
    let said: Value = starts.find_map(|at| serde_json::from_str(&stdout[at..]).ok()).unwrap_or_default();
    let (stderr, text) = (String::from_utf8_lossy(&output.stderr), |key: &str| {
        said[key].as_str().map(str::trim).filter(|it| !it.is_empty())
    });
    let denies = text("decision").is_some_and(|it| ["deny", "block"].contains(&it.to_lowercase().as_str()));
    let mut verdict = match output.exit_code {
        code if code == BLOCKING_EXIT_CODE || denies || said["continue"] == false => Verdict::block(
            text("reason")
                .or(Some(stderr.trim()).filter(|it| !it.is_empty()))
                .unwrap_or("It gave no reason."),
        ),
        0 => Verdict::pass(),
        code => {
            let last_words =
                stderr.trim().lines().last().map(|line| format!(" ({line})")).unwrap_or_default();
            return Err(format!("failed with exit code {code}{last_words}"));
        }
    };
    verdict.context.extend(text("additionalContext").map(String::from));
    Ok(verdict)
}
