//! Runs the command that has to pass before the agent may finish.

use std::sync::Arc;

use ironhand_agent::judge::is_test;
use ironhand_events::{ChangedTest, Verification, keep_both_ends};
use ironhand_tools::Masker;
use ironhand_tools::project::{TestJob, TestParser};
use ironhand_workspace::protocol::ShellState;

use super::site::Site;
use crate::config::VerifySettings;
use crate::{Error, ErrorKind, Result};

/// What the model is shown of the output.
const SHOWN_BYTES: usize = 12_000;

impl Site {
    /// Dropping the future kills the command. The latest checkpoint must have settled.
    pub(super) async fn verify(
        &self,
        command: &str,
        settings: &VerifySettings,
        parsers: &[Arc<dyn TestParser>],
        masker: &Masker,
    ) -> Result<Verification> {
        let job = TestJob {
            workspace: &self.workspace,
            masker,
            command,
            shell: ShellState::default(),
            timeout: settings.timeout.0,
            parsers,
        };
        let failed =
            |failure| Error::new(ErrorKind::Sandbox, format!("the check could not be run: {failure}"));
        let (run, output) = job.run(|_| {}).await.map_err(failed)?;

        let mut verification = Verification::default();
        (verification.command, verification.exit_code, verification.timed_out, verification.tests) =
            (run.command, run.exit_code, run.timed_out, run.report);
        verification.output =
            keep_both_ends(&output, SHOWN_BYTES, |_| "[... output left out ...]".into()).into();
        verification.changed_tests = self.changed_tests().await?;
        Ok(verification)
    }

    async fn changed_tests(&self) -> Result<Option<Vec<ChangedTest>>> {
        let Some((first, latest)) = self.journal.first_and_latest()? else { return Ok(None) };
        let changes = self.journal.trees().changes(first, latest).await?;
        let existed =
            changes.iter().filter(|change| change.files()[0].is_some_and(|item| item.kind.is_captured()));
        let tests = existed.map(|change| {
            let mut test = ChangedTest::default();
            (test.path, test.deleted) =
                (String::from_utf8_lossy(&change.path).into(), change.after.is_none());
            test
        });
        Ok(Some(tests.filter(|test| is_test(&test.path)).collect()))
    }
}
