//! The two lines that say how things stand.

use std::time::Instant;

use ironhand_sdk::ModelInfo;
use ironhand_sdk::events::Spending;

use crate::style::{ACCENT, CAUTION, FAINT, PLAIN};
use crate::text::{Line, spaces};
use crate::units;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// From here on, the context will soon be condensed.
const CROWDED_PERCENT: u64 = 70;

/// What the user is waiting for.
pub(crate) struct Activity {
    pub label: &'static str,
    pub since: Instant,
    pub is_run: bool,
    pub can_interrupt: bool,
}

impl Activity {
    pub(super) fn draw(&self, now: Instant) -> Line {
        let elapsed = now.saturating_duration_since(self.since);
        let time = match elapsed.as_secs() {
            seconds @ ..60 => format!("{seconds} s"),
            _ => units::duration(elapsed),
        };
        Line::new(ACCENT, SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()])
            .with(PLAIN, &format!(" {}", self.label))
            .with(FAINT, &format!(" · {time}{}", if self.can_interrupt { " · Esc interrupts" } else { "" }))
    }
}

#[derive(Default)]
pub(crate) struct Figures {
    pub model: ModelInfo,
    pub directory: String,
    pub is_planning: bool,
    pub context_tokens: Option<u64>,
    pub spent: Spending,
}

impl Figures {
    /// On a narrow screen the directory goes first, and then the end of the model's name.
    pub(super) fn draw(&self, width: usize) -> Line {
        let start = spaces(2).with(CAUTION, if self.is_planning { "plan mode · " } else { "" });
        let mut figures = Line::default();
        match (self.context_tokens, self.model.context_window) {
            (Some(tokens), Some(window @ 1..)) => {
                let percent = (tokens * 100).div_ceil(window);
                figures.push(FAINT, " · ");
                figures.push(
                    if percent < CROWDED_PERCENT { FAINT } else { CAUTION },
                    &format!("context {percent}%"),
                );
            }
            (Some(tokens), _) => figures.push(FAINT, &format!(" · context {}", units::rounded(tokens))),
            (None, _) => {}
        }
        if self.spent.calls > 0 {
            figures.push(FAINT, &format!(" · {}", units::cost(&self.spent)));
        }
        let model =
            Line::new(FAINT, &self.model.name).clip(width.saturating_sub(start.width() + figures.width()));
        let line = start.then(&model).then(&figures);
        let longer = line.clone().with(FAINT, &format!(" · {}", self.directory));
        if longer.width() <= width && !self.model.name.is_empty() { longer } else { line }
    }
}
