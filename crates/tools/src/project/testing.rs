//! The `run_tests` tool.
//!
//! `find` chooses a command, `job` runs it, and `parsers` read what it printed.

mod find;
mod job;
mod parsers;
#[cfg(test)]
mod runners;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ironhand_events::{Details, TestReport, TestRun, ToolSpec, keep_both_ends, left_out};
use ironhand_workspace::protocol::Expect;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::job::TestJob;
pub use self::parsers::TestParser;
use crate::{Context, Host, Tool, ToolError, ToolOutput, parse_arguments, spec_of};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const RAW_BYTES: usize = 12_000;

/// The `run_tests` tool.
#[derive(Clone, Default)]
pub(super) struct RunTests {
    /// Asked before the built-in ones.
    pub parsers: Vec<Arc<dyn TestParser>>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Leave out to run the whole project's tests.
    command: Option<String>,
    /// Seconds; 600 by default.
    timeout: Option<f64>,
}

impl RunTests {
    async fn run(&self, arguments: Arguments, context: &Context) -> Result<ToolOutput, ToolError> {
        let timeout = arguments.timeout.map_or(Ok(DEFAULT_TIMEOUT), Duration::try_from_secs_f64).ok();
        let timeout = timeout.filter(|timeout| !timeout.is_zero()).ok_or_else(|| {
            ToolError::new("`timeout` must be a positive number of seconds. Nothing was run.")
        })?;
        let (host, shell) = (context.host(), context.shell_state());
        let (command, mut text) = match arguments.command.filter(|command| !command.trim().is_empty()) {
            Some(command) => (command, String::new()),
            None => {
                let command = find::command(host.workspace(), &shell).await?;
                let shown = format!("$ {command}\n");
                host.stream(&host.masker().mask(&shown));
                (command, shown)
            }
        };
        let (workspace, masker, parsers) = (host.workspace(), host.masker(), &self.parsers);
        let job = TestJob { workspace, masker, command: &command, shell, timeout, parsers };
        let (run, output) = job.run(|text| host.stream(text)).await?;

        text += &tell(host, &run, &output).await;
        Ok(ToolOutput::from(text).with_value(value(&run, &output)).with_details(Details::Tests(run)))
    }
}

#[async_trait]
impl Tool for RunTests {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>("run_tests", include_str!("../../prompts/run_tests.md"))
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let work = self.run(parse_arguments(arguments)?, &context);
        context.0.interrupt().run_until_cancelled(work).await.unwrap_or_else(|| Ok(ToolOutput::interrupted()))
    }
}

async fn tell(host: &dyn Host, run: &TestRun, output: &str) -> String {
    let mut text = run.verdict();
    if output.contains(job::GAP) {
        text += " The output was too long to read whole, so the counts may be low.";
    }
    if run.passed() {
        return text;
    }
    if run.timed_out {
        text += " Run fewer tests, or raise `timeout`.";
    }
    text.extend(run.report.as_ref().map(TestReport::describe_failures));
    if run.timed_out || !run.report.as_ref().is_some_and(TestReport::explains_failure) {
        text += "\n\n";
        text += &keep_both_ends(
            if output.is_empty() { "[No output.]" } else { output.trim_end() },
            RAW_BYTES,
            left_out,
        );
        if output.len() <= RAW_BYTES {
            return text;
        }
    }
    // One name for every run, so that the same failure twice reads the same.
    let path = host.workspace().description().temp.join(format!("tests-{}.txt", host.shell()));
    match host.workspace().write_file(&path, output.as_bytes(), Expect::Anything).await {
        Ok(_) => format!("{text}\n\n[The output is in {}]", path.display()),
        Err(failure) => format!("{text}\n\n[The output could not be saved: {failure}]"),
    }
}

/// Counts that nobody knows are null, so that they cannot be taken for "none failed".
fn value(run: &TestRun, output: &str) -> Value {
    let report = run.report.as_ref();
    json!({
        "ok": run.passed(),
        "command": run.command,
        "exit_code": run.exit_code,
        "timed_out": run.timed_out,
        "passed": report.filter(|report| !report.uncounted_passes).map(|report| report.passed),
        "failed": report.map(|report| report.failed),
        "skipped": report.map(|report| report.skipped),
        "failures": report.map_or(&[][..], |report| &report.failures),
        "output": keep_both_ends(output, RAW_BYTES, left_out),
    })
}
