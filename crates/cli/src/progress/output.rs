//! An action's output: live while it is short or slow, and only its two ends when it floods.

use std::time::{Duration, Instant};

use anstyle::Style;

use super::Detail;
use crate::screen::{FAINT, PLAIN, Screen};
use crate::units;

const HEAD_LINES: usize = 15;
const TAIL_LINES: usize = 10;
const LINE_WIDTH: usize = 300;
/// Past the head, one line is shown this often, so that a long build is seen to move.
const PULSE: Duration = Duration::from_secs(1);
const GAP: &str = "  …";

#[derive(Default)]
pub(super) struct LiveOutput {
    /// The first lines, all of which were shown.
    head: String,
    head_lines: usize,
    last_shown: Option<Instant>,
    /// The latest line that was shown past the head.
    last_pulse: Option<String>,
    has_skipped: bool,
}

impl LiveOutput {
    pub(super) fn push(&mut self, screen: &mut Screen, mut text: &str) {
        while self.head_lines < HEAD_LINES
            && let Some(line) = text.split_inclusive('\n').next()
        {
            print_line(screen, PLAIN, line, Detail::Brief);
            self.head.push_str(line);
            (self.head_lines, self.last_shown, text) =
                (self.head_lines + 1, Some(Instant::now()), &text[line.len()..]);
        }
        let Some(latest) = text.lines().next_back() else { return };
        if self.last_shown.is_some_and(|at| at.elapsed() < PULSE) {
            self.has_skipped = true;
            return;
        }
        if std::mem::take(&mut self.has_skipped) || text.lines().nth(1).is_some() {
            screen.line(FAINT, GAP);
        }
        print_line(screen, PLAIN, latest, Detail::Brief);
        (self.last_shown, self.last_pulse) = (Some(Instant::now()), Some(latest.into()));
    }

    /// Shows what `whole`, the text that the model got, has beyond what was live.
    pub(super) fn finish(self, screen: &mut Screen, whole: &str, detail: Detail) {
        if self.head.is_empty() {
            return print_lines(screen, PLAIN, whole, detail);
        }
        let (notes, rest) = whole.split_once(self.head.trim_end()).unwrap_or(("", whole));
        print_lines(screen, PLAIN, notes, detail);
        let rest = rest.strip_prefix(&self.head[self.head.trim_end().len()..]).unwrap_or(rest);
        let rest = if self.head.ends_with('\n') { rest } else { rest.strip_prefix('\n').unwrap_or(rest) };
        let lines: Vec<_> = rest.lines().collect();
        let shown = self.last_pulse.and_then(|pulse| lines.iter().rposition(|line| *line == pulse));
        print_tail(screen, PLAIN, &lines[shown.map_or(0, |at| at + 1)..]);
    }
}

pub(super) fn print_lines(screen: &mut Screen, style: Style, text: &str, detail: Detail) {
    let lines: Vec<_> = text.lines().collect();
    let (head, rest) =
        lines.split_at(if detail == Detail::Full { lines.len() } else { lines.len().min(HEAD_LINES) });
    head.iter().for_each(|line| print_line(screen, style, line, detail));
    print_tail(screen, style, rest);
}

fn print_tail(screen: &mut Screen, style: Style, lines: &[&str]) {
    if lines.len() > TAIL_LINES {
        screen.line(FAINT, GAP);
    }
    lines[lines.len().saturating_sub(TAIL_LINES)..]
        .iter()
        .for_each(|line| print_line(screen, style, line, Detail::Brief));
}

fn print_line(screen: &mut Screen, style: Style, line: &str, detail: Detail) {
    let width = if detail == Detail::Full { usize::MAX } else { LINE_WIDTH };
    screen.line(style, format!("  {}", units::clipped(line, width)).trim_end());
}
