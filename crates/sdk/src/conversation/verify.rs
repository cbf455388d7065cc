//! Runs the command that has to pass before the agent may finish.

use std::collections::VecDeque;

use ironhand_agent::judge::is_test;
use ironhand_events::{ChangedTest, Verification, keep_both_ends};
use ironhand_tools::{Masker, plain_text};
use ironhand_workspace::protocol::Exec;

use super::checkpoints::tree;
use super::site::Site;
use crate::config::VerifySettings;
use crate::{Error, ErrorKind, Result};

/// What the model is shown of the output.
const SHOWN_BYTES: usize = 12_000;
/// What is kept of each end until it has been masked. Being far more, no secret is cut and then shown.
const KEPT_BYTES: usize = 256 << 10;

impl Site {
    /// Dropping the future kills the command. The latest checkpoint must have settled.
    pub(super) async fn verify(
        &self,
        command: &str,
        settings: &VerifySettings,
        masker: &Masker,
    ) -> Result<Verification> {
        let (mut head, mut tail) = (Vec::<u8>::new(), VecDeque::<u8>::new());
        let collect = |_, bytes: &[u8]| {
            let (first, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - head.len()));
            head.extend(first);
            tail.extend(rest);
            tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
        };
        let timeout_ms = settings.timeout.0.as_millis().try_into().ok();
        let exec = Exec { command: format!("exec 2>&1; {command}"), timeout_ms, ..Exec::default() };
        let failed =
            |failure| Error::new(ErrorKind::Sandbox, format!("the check could not be run: {failure}"));
        let end = self.workspace.exec_streaming(&exec, &[], collect).await.map_err(failed)?;

        head.extend(tail);
        let output = plain_text(&head);
        let mut verification = Verification::default();
        (verification.command, verification.exit_code, verification.timed_out) =
            (command.into(), end.exit_code, end.timed_out);
        verification.output =
            keep_both_ends(&masker.mask(&output), SHOWN_BYTES, |_| "[... output left out ...]".into()).into();
        verification.changed_tests = self.changed_tests().await?;
        Ok(verification)
    }

    async fn changed_tests(&self) -> Result<Option<Vec<ChangedTest>>> {
        let files = {
            let totals = &self.journal.state().totals;
            totals.first_files.clone().zip(totals.latest_files.clone())
        };
        let Some((first, latest)) = files else { return Ok(None) };
        let changes = self.journal.trees().changes(tree(&first)?, tree(&latest)?).await?;
        // A test that has come to be ignored may have changed too, and so is listed.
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
