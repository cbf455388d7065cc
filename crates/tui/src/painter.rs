//! Turns lines into bytes for the terminal.
//!
//! Finished lines are printed once, and scroll into the terminal's own history. Below them is a live region, which
//! is painted again as it changes. Every move is relative to the cursor, so the terminal is never asked anything.

use std::fmt::Write;

use anstyle::Style;

use crate::text::Line;

const ERASE_LINE: &str = "\r\x1b[2K";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Size {
    pub width: usize,
    pub height: usize,
}

/// The live region.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Frame {
    pub rows: Vec<Line>,
    /// The row and column, if there is somewhere to type.
    pub cursor: Option<(usize, usize)>,
}

#[derive(Default)]
pub(crate) struct Painter {
    has_colour: bool,
    shown: Frame,
    size: Option<Size>,
}

impl Painter {
    pub(crate) fn new(has_colour: bool) -> Self {
        Self { has_colour, ..Self::default() }
    }

    /// Starts afresh at the cursor, after something else has written to the terminal.
    pub(crate) fn forget(&mut self) {
        self.shown = Frame::default();
    }

    pub(crate) fn paint(&mut self, finished: &[Line], frame: Frame, size: Size) -> String {
        let (frame, is_resized) = (fit(frame, size), self.size.replace(size) != Some(size));
        if finished.is_empty() && !is_resized && frame == self.shown {
            return String::new();
        }
        let mut out = String::from("\x1b[?2026h\x1b[?25l");
        up(&mut out, self.rows_above_cursor(size.width));
        if is_resized || !finished.is_empty() || frame.rows.is_empty() {
            // Not from the first row: tmux saves a screen that is erased from its top corner as history.
            out += ERASE_LINE;
            out += "\n\x1b[J\x1b[A";
            self.forget();
        }
        for line in finished {
            self.print(&mut out, line);
            out += "\r\n";
        }

        // A terminal that takes an emoji for wider than we do must not add a row.
        out += "\x1b[?7l";
        for (index, row) in frame.rows.iter().enumerate() {
            out += if index > 0 { "\r\n" } else { "" };
            if self.shown.rows.get(index) != Some(row) {
                out += ERASE_LINE;
                self.print(&mut out, row);
            }
        }
        if self.shown.rows.len() > frame.rows.len() {
            out += "\r\n\x1b[J\x1b[A";
        }
        let (row, column) = frame.cursor.unwrap_or_default();
        up(&mut out, frame.rows.len().saturating_sub(row + 1));
        let _ = write!(out, "\x1b[?7h\x1b[{}G", column + 1);
        out += if frame.cursor.is_some() { "\x1b[?25h" } else { "" };
        self.shown = frame;
        out + "\x1b[?2026l"
    }

    /// A terminal that has become narrower has wrapped the rows that were on it.
    fn rows_above_cursor(&self, width: usize) -> usize {
        let (row, column) = self.shown.cursor.unwrap_or_default();
        let above = self.shown.rows.iter().take(row).map(|line| line.width().div_ceil(width).max(1));
        above.sum::<usize>() + column / width
    }

    fn print(&self, out: &mut String, line: &Line) {
        for (style, text) in line.spans() {
            let style = if self.has_colour { style } else { Style::new().effects(style.get_effects()) };
            let _ = write!(out, "{style}{text}{style:#}");
        }
    }
}

/// A row that has scrolled off the screen can never be painted again.
fn fit(mut frame: Frame, size: Size) -> Frame {
    let excess = frame.rows.len().saturating_sub(size.height);
    frame.rows = frame.rows.into_iter().skip(excess).map(|row| row.clip(size.width)).collect();
    frame.cursor =
        frame.cursor.and_then(|(row, column)| Some((row.checked_sub(excess)?, column.min(size.width - 1))));
    frame
}

fn up(out: &mut String, rows: usize) {
    if rows > 0 {
        let _ = write!(out, "\x1b[{rows}A");
    }
}
