//! Counting, finding and showing the lines of text whose line ends are all `\n`.

use std::borrow::Cow;
use std::ops::RangeInclusive;

/// A snippet that is too long keeps this many lines at each end.
const SNIPPET_EDGE: usize = 7;
const SNIPPET_LINE_WIDTH: usize = 300;

/// Lines counted from 1, both ends included. No `last` means the end of the file.
#[derive(Clone, Copy)]
pub(super) struct LineRange {
    pub first: usize,
    pub last: Option<usize>,
}

/// Each line with its number. Unlike `str::lines`, this keeps a `\r` that is part of the line.
pub(super) fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split_terminator('\n'))
}

pub(super) fn count(text: &str) -> usize {
    text.split_terminator('\n').count()
}

/// The number of the line that holds the byte at `offset`.
pub(super) fn number_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// The offset just past the first `lines` lines.
pub(super) fn offset_after(text: &str, lines: usize) -> usize {
    text.split_inclusive('\n').take(lines).map(str::len).sum()
}

/// The wanted lines that exist, numbered, without the middle if they are many. `text` must be masked.
pub(super) fn snippet(text: &str, wanted: RangeInclusive<usize>) -> String {
    let (first, last) = (*wanted.start().max(&1), count(text).min(*wanted.end()));
    let middle = first + SNIPPET_EDGE..=last.saturating_sub(SNIPPET_EDGE);
    let is_long = middle.clone().count() > 2;
    let mut shown = String::new();
    for (number, line) in numbered(text).take(last).skip(first - 1) {
        if !is_long || !middle.contains(&number) {
            shown += &row(number, line, SNIPPET_LINE_WIDTH);
        } else if number == *middle.start() {
            shown += &format!("[lines {number}-{} not shown]\n", middle.end());
        }
    }
    shown
}

pub(super) fn row(number: usize, line: &str, width: usize) -> String {
    format!("{number}\t{}\n", cut(line, width))
}

/// At most `width` characters of `line`, and a note if there are more.
pub(super) fn cut(line: &str, width: usize) -> Cow<'_, str> {
    let Some((end, _)) = line.char_indices().nth(width) else { return line.into() };
    let (kept, rest) = line.split_at(end);
    format!("{kept} [line cut: {}]", quantity(rest.chars().count(), "more character")).into()
}

/// `1 line`, `2 lines`.
pub(super) fn quantity(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
