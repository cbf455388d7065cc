//! A text that is being typed, with a shell's editing keys.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use crate::painter::Frame;
use crate::style::{FAINT, PLAIN};
use crate::text::{self, Breaks, Line, spaces};

const MARGIN: usize = 2;

#[derive(Default)]
pub(crate) struct Editor {
    text: String,
    cursor: usize,
    /// What Ctrl-Y brings back.
    cut: String,
}

impl Editor {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub(crate) fn set(&mut self, text: &str) {
        (self.text, self.cursor) = (text.into(), text.len());
    }

    pub(crate) fn take(&mut self) -> String {
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    /// Terminals send the line ends of a paste as carriage returns.
    pub(crate) fn insert(&mut self, text: &str) {
        self.replace_from(self.cursor, &text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// Replaces what is between `start` and the cursor.
    pub(crate) fn replace_from(&mut self, start: usize, text: &str) {
        self.text.replace_range(start..self.cursor, text);
        self.cursor = start + text.len();
    }

    pub(crate) fn cut_all(&mut self) {
        self.cut(0..self.text.len());
    }

    pub(crate) fn key(&mut self, key: KeyEvent) {
        let (control, alt) =
            (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
        let (before, after) = self.text.split_at(self.cursor);
        let at = self.cursor;
        let previous = at - before.graphemes(true).next_back().map_or(0, str::len);
        let next = at + after.graphemes(true).next().map_or(0, str::len);
        let (line_start, line_end) =
            (before.rfind('\n').map_or(0, |it| it + 1), at + after.find('\n').unwrap_or(after.len()));
        let (is_word, is_gap) = (char::is_alphanumeric, |it: char| !it.is_alphanumeric());
        let word_start = before.trim_end_matches(is_gap).trim_end_matches(is_word).len();
        let word_end = self.text.len() - after.trim_start_matches(is_gap).trim_start_matches(is_word).len();
        match (key.code, control, alt) {
            (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => self.cursor = previous,
            (KeyCode::Right, false, false) | (KeyCode::Char('f'), true, _) => self.cursor = next,
            (KeyCode::Left, ..) | (KeyCode::Char('b'), _, true) => self.cursor = word_start,
            (KeyCode::Right, ..) | (KeyCode::Char('f'), _, true) => self.cursor = word_end,
            (KeyCode::Home, ..) | (KeyCode::Char('a'), true, _) => self.cursor = line_start,
            (KeyCode::End, ..) | (KeyCode::Char('e'), true, _) => self.cursor = line_end,
            (KeyCode::Backspace, false, false) | (KeyCode::Char('h'), true, _) => {
                self.replace_from(previous, "")
            }
            (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => self.text.replace_range(at..next, ""),
            (KeyCode::Backspace, ..) => self.cut(word_start..at),
            (KeyCode::Char('d'), _, true) => self.cut(at..word_end),
            (KeyCode::Char('w'), true, _) => {
                self.cut(before.trim_end().trim_end_matches(|it: char| !it.is_whitespace()).len()..at)
            }
            (KeyCode::Char('u'), true, _) => self.cut(line_start.min(previous)..at),
            (KeyCode::Char('k'), true, _) => self.cut(at..line_end.max(next)),
            (KeyCode::Char('y'), true, _) => self.insert(&self.cut.clone()),
            (KeyCode::Char(character), false, false) => self.insert(character.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    /// Moves to the row above or below, as the rows were last drawn. False if there is none.
    pub(crate) fn move_by_row(&mut self, step: isize, width: usize) -> bool {
        let rows = self.rows(width);
        let (row, mut column) = self.place_in(&rows);
        let Some(target) = row.checked_add_signed(step).and_then(|row| rows.get(row)) else { return false };
        let is_wrapped = !matches!(self.text.as_bytes().get(target.end), None | Some(b'\n'));
        self.cursor = target.start;
        for grapheme in self.text[target.clone()].graphemes(true) {
            let Some(left) = column.checked_sub(text::width(grapheme)) else { break };
            // The end of a wrapped row is the start of the next.
            if is_wrapped && self.cursor + grapheme.len() == target.end {
                break;
            }
            (column, self.cursor) = (left, self.cursor + grapheme.len());
        }
        true
    }

    /// At most `most` rows around the cursor, behind a mark of two cells.
    pub(crate) fn draw(&self, mark: &Line, placeholder: &str, width: usize, most: usize) -> Frame {
        if self.text.is_empty() {
            return Frame { rows: vec![mark.clone().with(FAINT, placeholder)], cursor: Some((0, MARGIN)) };
        }
        let rows = self.rows(width);
        let (row, column) = self.place_in(&rows);
        let first = row.saturating_sub(most / 2).min(rows.len().saturating_sub(most));
        let shown = rows.iter().enumerate().skip(first).take(most).map(|(index, range)| {
            let margin = match index {
                0 => mark.clone(),
                _ if index == first => Line::new(FAINT, "↑ "),
                _ if index + 1 == first + most && index + 1 < rows.len() => Line::new(FAINT, "↓ "),
                _ => spaces(MARGIN),
            };
            margin.with(PLAIN, &self.text[range.clone()])
        });
        Frame { rows: shown.collect(), cursor: Some((row - first, column + MARGIN)) }
    }

    fn cut(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.cursor = range.start;
            self.cut = self.text.drain(range).collect();
        }
    }

    fn rows(&self, width: usize) -> Vec<Range<usize>> {
        let (mut all, mut start) = (Vec::new(), 0);
        for line in self.text.split('\n') {
            // The last column is for the cursor, or for the space that ends a row.
            let rows = text::rows(line, width.saturating_sub(MARGIN + 1), Breaks::BetweenWords);
            all.extend(rows.into_iter().map(|row| start + row.start..start + row.end));
            start += line.len() + 1;
        }
        all
    }

    fn place_in(&self, rows: &[Range<usize>]) -> (usize, usize) {
        let row = rows.partition_point(|row| row.start <= self.cursor) - 1;
        (row, text::width(&self.text[rows[row].start..self.cursor]))
    }
}
