//! Styled lines. Text gets into one only through [`Line::push`], which defuses it, so no escape can reach the terminal.

use std::ops::Range;

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::style::{FAINT, PLAIN, defuse};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Line {
    text: String,
    /// Each style, with the byte at which it ends.
    styles: Vec<(Style, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Breaks {
    BetweenWords,
    /// For code and output, where every space counts.
    Anywhere,
}

impl Line {
    pub(crate) fn new(style: Style, text: &str) -> Self {
        Self::default().with(style, text)
    }

    pub(crate) fn push(&mut self, style: Style, text: &str) {
        self.text += &printable(text);
        match self.styles.last_mut() {
            Some((last, end)) if *last == style => *end = self.text.len(),
            _ if text.is_empty() => {}
            _ => self.styles.push((style, self.text.len())),
        }
    }

    pub(crate) fn with(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub(crate) fn then(self, more: &Self) -> Self {
        more.spans().fold(self, |line, (style, text)| line.with(style, text))
    }

    pub(crate) fn spans(&self) -> impl Iterator<Item = (Style, &str)> {
        let mut start = 0;
        self.styles
            .iter()
            .map(move |&(style, end)| (style, &self.text[std::mem::replace(&mut start, end)..end]))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(crate) fn width(&self) -> usize {
        width(&self.text)
    }

    pub(crate) fn wrap(&self, width: usize, breaks: Breaks) -> Vec<Self> {
        let row = |row: Range<usize>| match breaks {
            Breaks::BetweenWords => {
                self.slice(row.start..row.start + self.text[row].trim_end_matches(' ').len())
            }
            Breaks::Anywhere => self.slice(row),
        };
        rows(&self.text, width, breaks).into_iter().map(row).collect()
    }

    /// Wraps it behind `first`, and behind `rest` from the second row on.
    pub(crate) fn hang(&self, first: &Self, rest: &Self, width: usize, breaks: Breaks) -> Vec<Self> {
        let rows = self.wrap(width.saturating_sub(first.width()), breaks).into_iter().enumerate();
        rows.map(|(index, row)| if index == 0 { first } else { rest }.clone().then(&row)).collect()
    }

    /// As much as fits in one row.
    pub(crate) fn clip(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let first = rows(&self.text, width.saturating_sub(1), Breaks::Anywhere).swap_remove(0);
        self.slice(first).with(FAINT, "…")
    }

    fn slice(&self, range: Range<usize>) -> Self {
        let (mut line, mut start) = (Self::default(), range.start);
        for &(style, end) in &self.styles {
            let end = end.min(range.end);
            if end > start {
                line.push(style, &self.text[start..end]);
                start = end;
            }
        }
        line
    }
}

/// Prose of any number of lines, behind a mark.
pub(crate) fn paragraph(mark: &Line, style: Style, text: &str, width: usize) -> Vec<Line> {
    let indent = spaces(mark.width());
    let lines = text.lines().enumerate().flat_map(|(index, line)| {
        Line::new(style, line).hang(
            if index == 0 { mark } else { &indent },
            &indent,
            width,
            Breaks::BetweenWords,
        )
    });
    lines.collect()
}

pub(crate) fn spaces(count: usize) -> Line {
    Line::new(PLAIN, &" ".repeat(count))
}

/// The cells that `text` takes once it is in a line.
pub(crate) fn width(text: &str) -> usize {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.len();
    }
    printable(text).graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// Where each row of one line lies. There is always one. Between words, a row may end on a space past `most`.
pub(crate) fn rows(line: &str, most: usize, breaks: Breaks) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut used, mut word_start) = (Vec::new(), 0, 0, 0);
    for (at, grapheme) in line.grapheme_indices(true) {
        let (cells, is_gap) = (width(grapheme), breaks == Breaks::BetweenWords && grapheme == " ");
        while used > 0 && used + cells > most + usize::from(is_gap) {
            let end = if word_start > start { word_start } else { at };
            rows.push(start..end);
            (start, used) = (end, width(&line[end..at]));
        }
        used += cells;
        // Scripts with wide characters have no spaces to break at.
        if is_gap || breaks == Breaks::BetweenWords && cells == 2 {
            word_start = at + grapheme.len();
        }
    }
    rows.push(start..line.len());
    rows
}

fn printable(text: &str) -> String {
    defuse(text).replace('\t', "    ").replace('\n', "␊")
}
