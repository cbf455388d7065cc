//! A unified diff with line numbers, and with the changed part of each changed line picked out.

use anstyle::Style;

use crate::style::{FAINT, PLAIN, STRONG, diff_style};
use crate::text::{Breaks, Line, spaces};

/// Every line of `diff` is shown, except the headers that only repeat a file's name.
pub(crate) fn render(diff: &str, width: usize) -> Vec<Line> {
    let lines: Vec<_> = diff.lines().collect();
    let last_number = lines.iter().filter_map(|line| hunk(line)).map(|it| it.old.max(it.new)).max();
    let digits = last_number.unwrap_or(0).saturating_add(lines.len()).to_string().len().max(3);
    let (mut rows, mut place, mut index) = (Vec::new(), None::<Hunk>, 0);
    let add = |rows: &mut Vec<Line>, number: Option<usize>, line: Line| {
        let gutter =
            Line::new(FAINT, &format!("{:>digits$} ", number.map_or(String::new(), |it| it.to_string())));
        rows.extend(line.hang(&gutter, &spaces(digits + 1), width, Breaks::Anywhere));
    };
    while let Some(&line) = lines.get(index) {
        let run = |from: usize, mark| lines[from..].iter().take_while(|line| line.starts_with(mark)).count();
        match (hunk(line), &mut place) {
            (Some(next), place) => {
                if place.replace(next).is_some() {
                    add(&mut rows, None, Line::new(FAINT, "⋮"));
                }
            }
            _ if let Some(names) = line.strip_prefix("diff --git ") => {
                rows.extend((!rows.is_empty()).then(Line::default));
                rows.extend(Line::new(STRONG, file_name(names)).wrap(width, Breaks::Anywhere));
                place = None;
            }
            (_, None) if ["--- ", "+++ ", "index "].iter().any(|header| line.starts_with(header)) => {}
            (_, Some(place)) if line.starts_with(['-', '+']) => {
                let removed = &lines[index..][..run(index, '-')];
                let added = &lines[index + removed.len()..][..run(index + removed.len(), '+')];
                for (own, others, number) in
                    [(removed, added, &mut place.old), (added, removed, &mut place.new)]
                {
                    for (offset, line) in own.iter().enumerate() {
                        let other = others.get(offset).copied().filter(|_| own.len() == others.len());
                        add(&mut rows, Some(*number), changed(line, other));
                        *number += 1;
                    }
                }
                index += removed.len() + added.len() - 1;
            }
            (_, Some(place)) if line.is_empty() || line.starts_with(' ') => {
                add(&mut rows, Some(place.new), Line::new(PLAIN, line));
                (place.old, place.new) = (place.old + 1, place.new + 1);
            }
            _ => add(&mut rows, None, Line::new(diff_style(line), line)),
        }
        index += 1;
    }
    rows
}

/// The numbers of the next line, before and after the change.
struct Hunk {
    old: usize,
    new: usize,
}

fn hunk(line: &str) -> Option<Hunk> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let start = |range: &str| Some(range.split([',', ' ']).next()?.parse::<u32>().ok()? as usize);
    Some(Hunk { old: start(old)?, new: start(new)? })
}

/// `names` is `a/PATH b/PATH`.
fn file_name(names: &str) -> &str {
    let second = names.get(names.len() / 2..).and_then(|second| second.strip_prefix(" b/"));
    second.unwrap_or(names)
}

/// `other` is the line that it replaces, or is replaced by.
fn changed(line: &str, other: Option<&str>) -> Line {
    let style: Style = diff_style(line);
    let (Some(other), (mark, text)) = (other.map(|other| &other[1..]), line.split_at(1)) else {
        return Line::new(style, line);
    };
    let start = shared(text.chars(), other.chars());
    let end = text.len() - shared(text[start..].chars().rev(), other[start..].chars().rev());
    // Whole words are easier to read than the letters that happen to differ.
    let start = text[..start].trim_end_matches(char::is_alphanumeric).len();
    let end = text.len() - text[end..].trim_start_matches(char::is_alphanumeric).len();
    if (end - start) * 3 > text.trim().len() * 2 {
        return Line::new(style, line);
    }
    Line::new(style, mark)
        .with(style, &text[..start])
        .with(style.invert(), &text[start..end])
        .with(style, &text[end..])
}

/// How many bytes the two begin with in common.
fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).map(|(same, _)| same.len_utf8()).sum()
}
