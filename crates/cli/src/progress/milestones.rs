//! How the events between steps look: approvals, condensing, checks, rewinds and forks.

use ironhand_sdk::events::{Approval, Condensation, EventKind};
use ironhand_tui::style::diff_style;
use ironhand_tui::words::{self, Exhibit};

use super::Detail;
use super::output::print_lines;
use crate::screen::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG, Screen};

pub(super) fn print(screen: &mut Screen, event: &EventKind, detail: Detail) {
    if let Some((style, text)) = words::milestone(event) {
        screen.end_paragraph();
        screen.line(style, &text);
    }
    match event {
        EventKind::Condensed(Condensation::Summarised { text, .. }) if detail == Detail::Full => {
            screen.line(FAINT, text)
        }
        EventKind::ApprovalRequested(approval) => print_approval(screen, approval),
        EventKind::ApprovalDecided { decision, .. } => {
            let (style, text) = words::decision(decision);
            screen.line(style, &text);
        }
        EventKind::VerificationStarted { command } => {
            screen.end_paragraph();
            screen.write(ACCENT.bold(), "check ");
            screen.write(STRONG, command);
            screen.end_line();
        }
        EventKind::Verification(check) if check.passed() => {
            let counts = check.tests.as_ref().map(|tests| format!(" ({})", tests.counts()));
            screen.line(GOOD, &format!("  passed{}", counts.unwrap_or_default()));
        }
        EventKind::Verification(check) => {
            match check.tests.as_ref().filter(|tests| tests.explains_failure() && !check.timed_out) {
                Some(tests) => {
                    print_lines(screen, PLAIN, &(tests.counts() + &tests.describe_failures()), detail)
                }
                None => print_lines(screen, PLAIN, &check.output, detail),
            }
            screen.line(
                BAD,
                &if check.timed_out {
                    "  timed out (verify.timeout)".into()
                } else {
                    format!("  exit code {}", check.exit_code)
                },
            );
        }
        _ => {}
    }
}

/// All of the subject, whatever the detail: it is what the user agrees to.
fn print_approval(screen: &mut Screen, approval: &Approval) {
    screen.end_paragraph();
    screen.line(CAUTION.bold(), &words::question(approval));
    for exhibit in words::exhibits(&approval.subject) {
        match exhibit {
            Exhibit::Text(text) => text.lines().for_each(|line| screen.line(STRONG, &format!("  │ {line}"))),
            Exhibit::Diff { path, diff } => {
                screen.line(STRONG, &format!("  {path}"));
                diff.lines().for_each(|line| screen.line(diff_style(line), &format!("  │ {line}")));
            }
        }
    }
    screen.line(FAINT, &words::grounds(approval));
}
