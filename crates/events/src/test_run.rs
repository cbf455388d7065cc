//! What a run of tests found.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Failures are told in full up to this size, and then only named.
const TOLD_BYTES: usize = 10_000;
const NAMED_BYTES: usize = 14_000;

/// One run of a test command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TestRun {
    /// The command, as given or as found.
    pub command: String,
    /// A signal counts as 128 plus its number.
    pub exit_code: i32,
    /// Whether it was killed for taking too long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timed_out: bool,
    /// What its output says, if a parser knew it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<TestReport>,
}

impl TestRun {
    /// Whether the command succeeded, and its output shows that tests ran and none failed.
    pub fn passed(&self) -> bool {
        let is_clean = |report: &TestReport| {
            report.failed == 0 && report.failures.is_empty() && (report.passed > 0 || report.uncounted_passes)
        };
        self.exit_code == 0 && !self.timed_out && self.report.as_ref().is_some_and(is_clean)
    }

    /// The outcome in one line.
    pub fn verdict(&self) -> String {
        let code = self.exit_code;
        let Some(report) = &self.report else {
            let ending = if self.timed_out { "Timed out".into() } else { format!("Exit code {code}") };
            return format!("{ending}. No test results were recognised in the output.");
        };
        let counts = report.counts();
        match (code, report.failed) {
            _ if self.passed() => format!("PASSED: {counts}."),
            _ if self.timed_out => format!("FAILED: timed out. Until then: {counts}."),
            (0, 0) => format!("NO TESTS RAN: {counts}."),
            (_, 0) => format!("FAILED with exit code {code}, though no test is reported to fail: {counts}."),
            _ => format!("FAILED: {counts} (exit code {code})."),
        }
    }
}

/// What a test runner reported.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct TestReport {
    /// Such as `pytest`.
    pub runner: String,
    /// How many tests passed.
    pub passed: u64,
    /// How many failed. An error, such as a file that does not load, counts too.
    pub failed: u64,
    /// How many were skipped, or failed as expected.
    pub skipped: u64,
    /// Whether tests passed that the runner did not count, as with `go test` without `-v`.
    #[serde(skip_serializing_if = "is_default")]
    pub uncounted_passes: bool,
    /// The failures that the runner described.
    pub failures: Vec<TestFailure>,
}

/// Why one test failed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct TestFailure {
    /// The runner's name for the test.
    pub name: String,
    /// `file:line`, as the runner gives it.
    pub place: Option<String>,
    /// What went wrong.
    pub message: String,
    /// How it got there. It may be empty.
    pub trace: String,
}

impl TestFailure {
    /// A failure with no place or trace.
    pub fn new(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into(), ..Self::default() }
    }
}

impl TestReport {
    /// A report of no tests.
    pub fn new(runner: impl Into<String>) -> Self {
        Self { runner: runner.into(), ..Self::default() }
    }

    /// Such as `3 passed, 1 failed`.
    pub fn counts(&self) -> String {
        let passed = if self.uncounted_passes {
            "passes not counted".into()
        } else {
            format!("{} passed", self.passed)
        };
        let skipped = if self.skipped > 0 { format!(", {} skipped", self.skipped) } else { String::new() };
        format!("{passed}, {} failed{skipped}", self.failed)
    }

    /// Whether there are failures and each has its reason, so that the raw output is not needed.
    pub fn explains_failure(&self) -> bool {
        !self.failures.is_empty() && self.failures.iter().all(|failure| !failure.message.is_empty())
    }

    /// The failures for a reader, each after a blank line, within a bounded size.
    pub fn describe_failures(&self) -> String {
        let (mut text, mut shown) = (String::new(), 0);
        for TestFailure { name, place, message, trace } in &self.failures {
            if text.len() > NAMED_BYTES {
                break;
            }
            let has_room = text.len() < TOLD_BYTES;
            let place = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            shown += 1;
            let _ = write!(text, "\n\n{shown}. {name}{place}");
            for part in [message, trace].into_iter().filter(|part| has_room && !part.is_empty()) {
                let _ = write!(text, "\n{part}");
            }
        }
        match self.failed.max(self.failures.len() as u64) - shown {
            0 => text,
            more => format!("{text}\n\n[{more} of the failures are not listed.]"),
        }
    }
}
