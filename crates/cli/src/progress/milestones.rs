//! How the events between steps look: condensing, checks, rewinds and forks.

use ironhand_sdk::events::{Condensation, EventKind, RewindParts, RewindTarget, Rewound};

use super::Detail;
use super::output::print_lines;
use crate::screen::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG, Screen};
use crate::units;

pub(super) fn print(screen: &mut Screen, event: &EventKind, detail: Detail) {
    let mut paragraph = |style, text: String| {
        screen.end_paragraph();
        screen.line(style, &text);
    };
    match event {
        EventKind::Condensed(Condensation::Cleared { through_step, .. }) => {
            paragraph(FAINT, format!("Cut long output up to step {through_step} from the model's view."));
        }
        EventKind::Condensed(Condensation::Summarised { after_step, through_step, text, .. }) => {
            paragraph(FAINT, format!("Summarised steps {} to {through_step}.", after_step + 1));
            if detail == Detail::Full {
                screen.line(FAINT, text);
            }
        }
        EventKind::Rewound(rewound) => {
            paragraph(CAUTION, format!("Rewind {}: {}", rewound.number, describe_rewind(rewound)))
        }
        EventKind::Forked { from, step } => {
            paragraph(CAUTION, format!("Forked from {} after step {step}.", units::short_id(from)))
        }
        EventKind::Choice(choice) => {
            let winner = choice.winner.and_then(|index| choice.attempts.get(index));
            let winner = winner.map(|id| format!("{} won. ", units::short_id(id))).unwrap_or_default();
            paragraph(FAINT, format!("One of {} attempts. {winner}{}", choice.attempts.len(), choice.reason));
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

pub(crate) fn describe_rewind(rewound: &Rewound) -> String {
    let what = match rewound.parts {
        RewindParts::Files => "The files are",
        RewindParts::History => "The history is",
        _ => "Files and history are",
    };
    match rewound.to {
        RewindTarget::Step(0) => format!("{what} back at the start."),
        RewindTarget::Step(step) => format!("{what} back at just after step {step}."),
        RewindTarget::BeforeRewind(number) => format!("{what} back at just before rewind {number}."),
        _ => format!("{what} back at an earlier point."),
    }
}
