//! Explains why some text is not in a file: where it nearly is, and how that differs.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::lines::{self, quantity};

/// For each pass over the file.
const TIME_LIMIT: Duration = Duration::from_millis(500);
const MAX_DIFFERENCES: usize = 5;

/// Characters that are hard to see or to tell apart: the character, what it passes for, and its name.
const DECEPTIVE: &[(char, Option<char>, &str)] = &[
    ('\r', None, "a carriage return"),
    ('\u{a0}', None, "a non-breaking space"),
    ('\u{202f}', None, "a narrow non-breaking space"),
    ('\u{2009}', None, "a thin space"),
    ('\u{3000}', None, "an ideographic space"),
    ('\u{ad}', None, "a soft hyphen"),
    ('\u{200b}', None, "a zero-width space"),
    ('\u{200c}', None, "a zero-width non-joiner"),
    ('\u{200d}', None, "a zero-width joiner"),
    ('\u{200e}', None, "a zero-width direction mark"),
    ('\u{200f}', None, "a zero-width direction mark"),
    ('\u{2060}', None, "a zero-width word joiner"),
    ('\u{feff}', None, "a zero-width non-breaking space"),
    ('\u{2018}', Some('\''), "a curly quote"),
    ('\u{2019}', Some('\''), "a curly quote"),
    ('\u{201c}', Some('"'), "a curly quote"),
    ('\u{201d}', Some('"'), "a curly quote"),
    ('\u{2011}', Some('-'), "a non-breaking hyphen"),
    ('\u{2013}', Some('-'), "an en dash"),
    ('\u{2014}', Some('-'), "an em dash"),
    ('\u{2212}', Some('-'), "a minus sign"),
];

/// A line that is not blank.
struct Line<'a> {
    number: usize,
    text: &'a str,
    /// What a reader would see of it, without any spacing.
    visible: String,
}

/// Both texts must be masked.
pub(super) fn explain(text: &str, wanted: &str) -> String {
    let file = visible_lines(text);
    let unnumbered =
        without_line_numbers(wanted).filter(|_| same_to_the_eye(&file, &visible_lines(wanted)).is_none());
    let wanted = visible_lines(unnumbered.as_deref().unwrap_or(wanted));
    let found = same_to_the_eye(&file, &wanted).or_else(|| most_alike(&file, &wanted)).unwrap_or_default();
    let (Some(first), Some(last)) = (found.first(), found.last()) else {
        return "No lines that resemble it were found. View the file for its present content.".into();
    };

    let mut differences = Vec::new();
    if unnumbered.is_some() {
        differences
            .push("`old_str` starts its lines with line numbers, which are not part of the file".into());
    }
    if found.len() == wanted.len() {
        let compare = |at: usize| line_differences(&found[at], &wanted[at], at == 0, at + 1 == found.len());
        differences.extend((0..found.len()).flat_map(compare).take(MAX_DIFFERENCES));
    }
    if differences.is_empty() {
        differences.push("the line breaks or blank lines differ, or spaces on a blank line".into());
    }
    let snippet = lines::snippet(text, first.number..=last.number);
    format!("The nearest text:\n{snippet}Differences:\n- {}", differences.join("\n- "))
}

fn visible_lines(text: &str) -> Vec<Line<'_>> {
    let appearance = |c: char| match c {
        _ if c.is_whitespace() => None,
        _ if c.is_ascii() => Some(c),
        _ => DECEPTIVE.iter().find(|entry| entry.0 == c).map_or(Some(c), |entry| entry.1),
    };
    let all = in_time(lines::numbered(text)).map(|(number, text)| Line {
        number,
        text,
        visible: text.chars().filter_map(appearance).collect(),
    });
    all.filter(|line| !line.visible.is_empty()).collect()
}

fn in_time<T>(items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let deadline = Instant::now() + TIME_LIMIT;
    items.take_while(move |_| Instant::now() < deadline)
}

/// `text` without the numbers that a viewer put before its lines, if every line has one.
fn without_line_numbers(text: &str) -> Option<String> {
    let strip = |line: &'_ str| {
        let line = line.trim_start();
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let content = if rest.is_empty() { Some(rest) } else { rest.strip_prefix(['\t', ':', '|', '→']) };
        content.filter(|_| rest.len() < line.len()).map(|content| format!("{content}\n"))
    };
    let stripped: String = text.lines().filter(|line| !line.is_empty()).map(strip).collect::<Option<_>>()?;
    Some(stripped).filter(|stripped| !stripped.trim().is_empty())
}

/// The first lines that hold `wanted` but for spacing and deceptive characters.
fn same_to_the_eye<'a>(file: &'a [Line<'a>], wanted: &[Line]) -> Option<&'a [Line<'a>]> {
    let join = |lines: &[Line]| lines.iter().map(|line| line.visible.as_str()).collect::<String>();
    let wanted = Some(join(wanted)).filter(|wanted| !wanted.is_empty())?;
    let start = join(file).find(&wanted)?;
    let index_at = |offset: usize| {
        let mut end = 0;
        file.iter().position(|line| {
            end += line.visible.len();
            end > offset
        })
    };
    Some(&file[index_at(start)?..=index_at(start + wanted.len() - 1)?])
}

/// The run of lines that shares the most three-byte sequences with `wanted`, if it shares a fair part.
fn most_alike<'a>(file: &'a [Line<'a>], wanted: &[Line]) -> Option<&'a [Line<'a>]> {
    let sequences = || wanted.iter().flat_map(|line| line.visible.as_bytes().windows(3));
    let (known, wanted_size) = (sequences().collect::<HashSet<_>>(), sequences().count());
    // Running totals of shared and of all sequences make each run one subtraction.
    let mut totals = vec![(0, 0)];
    let (mut shared, mut size) = (0, 0);
    for line in in_time(file.iter()) {
        let sequences = line.visible.as_bytes().windows(3);
        size += sequences.len();
        shared += sequences.filter(|sequence| known.contains(sequence)).count();
        totals.push((shared, size));
    }
    let length = wanted.len().min(file.len());
    let scores =
        totals.iter().zip(totals.iter().skip(length)).enumerate().filter_map(|(start, (from, to))| {
            let (shared, size) = ((to.0 - from.0).min(wanted_size), to.1 - from.1);
            (3 * shared > wanted_size).then(|| (start, shared as f64 / (size + wanted_size) as f64))
        });
    let (start, _) = scores.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    Some(&file[start..start + length])
}

/// The wanted text may begin within its first line, and end within its last.
fn line_differences(found: &Line, wanted: &Line, is_first: bool, is_last: bool) -> Vec<String> {
    let holds = |whole: &str, part: &str| match (is_first, is_last) {
        (true, true) => whole.contains(part),
        (true, false) => whole.ends_with(part),
        (false, true) => whole.starts_with(part),
        (false, false) => whole == part,
    };
    let mut differences = Vec::new();
    if holds(found.text, wanted.text) {
        return differences;
    }
    let number = found.number;
    for &(character, _, name) in DECEPTIVE {
        let code = u32::from(character);
        match (found.text.contains(character), wanted.text.contains(character)) {
            (true, false) => {
                differences.push(format!("line {number} has {name} (U+{code:04X}); `old_str` does not"))
            }
            (false, true) => {
                differences.push(format!("`old_str` has {name} (U+{code:04X}); line {number} does not"))
            }
            _ => {}
        }
    }

    let ((indent, trail), (wanted_indent, wanted_trail)) = (margins(found.text), margins(wanted.text));
    let starts_within =
        is_first && (indent.ends_with(wanted_indent) || !found.visible.starts_with(&wanted.visible));
    if indent != wanted_indent && !starts_within {
        let (found, wanted) = (spacing(indent), spacing(wanted_indent));
        differences.push(format!("the indentation of line {number} is {found}; `old_str` has {wanted}"));
    }
    let ends_within =
        is_last && (trail.starts_with(wanted_trail) || !found.visible.ends_with(&wanted.visible));
    if trail != wanted_trail && !ends_within {
        let (found, wanted) = (spacing(trail), spacing(wanted_trail));
        differences.push(format!("the trailing space of line {number} is {found}; `old_str` has {wanted}"));
    }

    if !holds(&found.visible, &wanted.visible) {
        differences.push(format!("the text of line {number} differs"));
    } else if differences.is_empty() {
        differences.push(format!("the spaces or tabs within line {number} differ"));
    }
    differences
}

/// The spaces and tabs before and after the rest of a line.
fn margins(line: &str) -> (&str, &str) {
    let start = line.len() - line.trim_start_matches([' ', '\t']).len();
    (&line[..start], &line[line.trim_end_matches([' ', '\t']).len()..])
}

fn spacing(margin: &str) -> String {
    match (margin.matches('\t').count(), margin.matches(' ').count()) {
        (0, 0) => "none".into(),
        (0, spaces) => quantity(spaces, "space"),
        (tabs, 0) => quantity(tabs, "tab"),
        (tabs, spaces) => format!("{} and {}", quantity(tabs, "tab"), quantity(spaces, "space")),
    }
}
