//! How the command that has to pass looks.

use anstyle::Style;
use ironhand_sdk::events::Verification;

use super::action::Body;
use crate::style::{ACCENT, BAD, CAUTION, FAINT, GOOD, STRONG};
use crate::text::Line;

pub(super) fn heading(command: &str, mark: Style) -> Line {
    Line::new(mark, "● ").with(ACCENT.bold(), "check ").with(STRONG, command)
}

pub(super) fn finished(check: &Verification, width: usize) -> Vec<Line> {
    let heading = heading(&check.command, if check.passed() { GOOD } else { BAD });
    let mut body = Body { rows: vec![heading], width, is_whole: false };
    if check.passed() {
        let counts = check.tests.as_ref().map(|tests| format!(" ({})", tests.counts()));
        body.remark(GOOD, &format!("passed{}", counts.unwrap_or_default()));
        for test in check.changed_tests.iter().flatten() {
            let fate = if test.deleted { "deleted" } else { "changed" };
            body.remark(CAUTION, &format!("Review {}: this test file was {fate}.", test.path));
        }
        if check.changed_tests.is_none() {
            body.remark(CAUTION, "Without checkpoints, it is not known whether the agent changed any test.");
        }
        return body.rows;
    }
    match check.tests.as_ref().filter(|tests| tests.explains_failure() && !check.timed_out) {
        Some(tests) => body.output(FAINT, &(tests.counts() + &tests.describe_failures())),
        None => body.output(FAINT, &check.output),
    }
    let exit = format!("exit code {}", check.exit_code);
    body.remark(BAD, if check.timed_out { "timed out (verify.timeout)" } else { &exit });
    body.rows
}
