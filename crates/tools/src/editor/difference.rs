//! Where two versions of something differ.

use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::lines;

/// After this long a comparison settles for a correct answer that is not the shortest.
const TIME_LIMIT: Duration = Duration::from_millis(500);
const MAX_DIFF_BYTES: usize = 32_000;
const DIFF_LINE_WIDTH: usize = 2_000;

/// The small replacements, in order, that turn `old` into `new`. Each is a range of `old` and its new text.
pub(super) fn splices<'a>(old: &str, new: &'a str) -> Vec<(Range<usize>, &'a str)> {
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let length = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    let mut pieces = Vec::new();
    for operation in TextDiff::configure().timeout(TIME_LIMIT).diff_slices(&old_lines, &new_lines).ops() {
        let (from, to) = (&old_lines[operation.old_range()], &new_lines[operation.new_range()]);
        if operation.tag() == DiffTag::Replace && from.len() == to.len() {
            // Taken line by line, each keeps its own line end.
            pieces.extend(from.iter().zip(to).map(|(from, to)| (from.len(), to.len())));
        } else {
            pieces.push((length(from), length(to)));
        }
    }

    let (mut in_old, mut in_new) = (0, 0);
    let mut splices = Vec::new();
    for (old_length, new_length) in pieces {
        let (from, to) = (&old[in_old..][..old_length], &new[in_new..][..new_length]);
        if from != to {
            let (removed, added) = changed_text(from, to);
            splices.push((in_old + removed.start..in_old + removed.end, &to[added]));
        }
        in_old += old_length;
        in_new += new_length;
    }
    splices
}

/// What is left of `old` and of `new` without the start and the end that they share.
pub(super) fn changed_bytes(old: &[u8], new: &[u8]) -> (Range<usize>, Range<usize>) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (start..old.len() - end, start..new.len() - end)
}

/// Like [`changed_bytes`], in whole characters.
pub(super) fn changed_text(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    let shared = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let start = old.chars().zip(new.chars()).map_while(shared).sum();
    let end: usize = old[start..].chars().rev().zip(new[start..].chars().rev()).map_while(shared).sum();
    (start..old.len() - end, start..new.len() - end)
}

/// A unified diff of masked texts, for people to read. `None` is a file that does not exist.
pub(super) fn whole(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    let name = |text: Option<&str>| text.map_or("/dev/null", |_| path);
    let diff = TextDiff::configure().timeout(TIME_LIMIT).diff_lines(old.unwrap_or(""), new.unwrap_or(""));
    let whole = diff.unified_diff().header(name(old), name(new)).to_string();
    // Without a hunk there is no header, and so no word of an empty file that comes or goes.
    if whole.is_empty() && old != new { format!("--- {}\n+++ {}\n", name(old), name(new)) } else { whole }
}

/// Like [`whole`], and cut if it is very long.
pub(super) fn unified(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    let whole = whole(path, old, new);
    let mut kept = String::new();
    for (number, line) in lines::numbered(&whole) {
        let line = lines::cut(line, DIFF_LINE_WIDTH);
        if kept.len() + line.len() >= MAX_DIFF_BYTES {
            let left = lines::quantity(lines::count(&whole) + 1 - number, "more line");
            return format!("{kept}[diff cut: {left}]\n");
        }
        kept.extend([&line, "\n"]);
    }
    kept
}
