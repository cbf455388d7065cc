//! Finds where a patch's hunks go in a file, and applies them.

use std::borrow::Cow;

use super::format::{Hunk, Line};
use crate::Masker;
use crate::editor::document::Document;
use crate::editor::{nearest, secrets};

type Form = fn(&str) -> Cow<'_, str>;

/// Ways to compare lines, strictest first, with what to say when each was needed.
const FORMS: [(Form, Option<&str>); 4] = [
    (|line| line.into(), None),
    (|line| line.trim_end().into(), None),
    (|line| line.trim().into(), Some("only if indentation is ignored. Check that of the new lines")),
    (
        |line| line.trim().chars().map(plain).collect(),
        Some("only if curly quotes and dashes count as plain ones"),
    ),
];

/// Context lines stay as the file has them, and so does a missing final newline.
pub(super) fn apply(
    document: Document,
    hunks: &[Hunk],
    masker: &Masker,
    notes: &mut Vec<String>,
) -> Result<Document, String> {
    if hunks.is_empty() {
        return Ok(document);
    }
    if document.is_binary() {
        return Err("it is a binary file. Use the terminal to change it.".into());
    }
    let text = document.text();
    let file: Vec<_> = text.split_terminator('\n').collect();
    let (mut new, mut cursor) = (Vec::new(), 0);
    for (number, hunk) in (1..).zip(hunks) {
        let place =
            locate(&file, cursor, hunk).map_err(|miss| explain(miss, number, hunk, &document, masker))?;
        notes.extend(
            place.doubt.map(|doubt| format!("Hunk {number} matched at line {} {doubt}.", place.start + 1)),
        );
        new.extend(&file[cursor..place.start]);
        cursor = place.start;
        for line in place.lines {
            match *line {
                Line::Add(added) => new.push(added),
                Line::Keep(_) => new.push(file[cursor]),
                Line::Remove(_) => {}
            }
            cursor += usize::from(!matches!(line, Line::Add(_)));
        }
    }
    new.extend(&file[cursor..]);
    let has_final_newline = text.is_empty() || text.ends_with('\n') || new.last() == Some(&"");
    let new = new.join("\n") + if has_final_newline && !new.is_empty() { "\n" } else { "" };
    secrets::refuse_placeholders(masker, &new, text)?;
    document.replace(0..text.len(), &new)
}

struct Place<'a> {
    start: usize,
    /// The hunk's lines that were matched.
    lines: &'a [Line<'a>],
    doubt: Option<String>,
}

enum Miss {
    Anchor,
    Order,
    Lines,
}

fn locate<'a>(file: &[&str], cursor: usize, hunk: &'a Hunk) -> Result<Place<'a>, Miss> {
    let mut from = cursor;
    let first_old = old_lines(&hunk.lines).first().map(|line| line.trim());
    for anchor in &hunk.anchors {
        let within = |lines: &[&str]| {
            let whole = search(lines, &[anchor]).map(|(starts, _)| starts[0]);
            whole.or_else(|| lines.iter().position(|line| line.contains(anchor.trim())))
        };
        match within(&file[from..]) {
            // The hunk may repeat its anchor as its first line.
            Some(at) => from += at + usize::from(first_old != Some(file[from + at].trim())),
            // An earlier hunk has already gone into that class or function.
            None if first_old.is_some() && within(&file[..from]).is_some() => {}
            None => return Err(Miss::Anchor),
        }
    }
    if first_old.is_none() {
        let start = if hunk.anchors.is_empty() || hunk.ends_file { file.len() } else { from };
        return Ok(Place { start, lines: &hunk.lines, doubt: None });
    }

    // An empty line at the end may only be there to set the hunks apart.
    let shorter = hunk.lines.strip_suffix(&[Line::Keep("")]).filter(|lines| !old_lines(lines).is_empty());
    for lines in [&hunk.lines[..]].into_iter().chain(shorter) {
        let old = old_lines(lines);
        let from = if hunk.ends_file { from.max(file.len().saturating_sub(old.len())) } else { from };
        let Some((starts, looseness)) = search(&file[from..], &old) else { continue };
        let other = starts.get(1).filter(|_| hunk.anchors.is_empty());
        let other =
            other.map(|other| format!("and also at line {}. Only the first was changed", from + other + 1));
        return Ok(Place { start: from + starts[0], lines, doubt: other.or(looseness.map(String::from)) });
    }
    let is_elsewhere = search(file, &old_lines(&hunk.lines)).is_some();
    Err(if is_elsewhere { Miss::Order } else { Miss::Lines })
}

/// The first two places where `wanted` is, under the strictest comparison that finds any.
fn search(file: &[&str], wanted: &[&str]) -> Option<(Vec<usize>, Option<&'static str>)> {
    FORMS.iter().find_map(|&(form, looseness)| {
        let [file, wanted] =
            [file, wanted].map(|lines| lines.iter().map(|line| form(line)).collect::<Vec<_>>());
        let starts = file.windows(wanted.len()).enumerate().filter(|(_, lines)| **lines == wanted);
        let starts: Vec<_> = starts.map(|(start, _)| start).take(2).collect();
        (!starts.is_empty()).then_some((starts, looseness))
    })
}

fn old_lines<'a>(lines: &[Line<'a>]) -> Vec<&'a str> {
    let old = |line: &Line<'a>| match *line {
        Line::Keep(text) | Line::Remove(text) => Some(text),
        Line::Add(_) => None,
    };
    lines.iter().filter_map(old).collect()
}

fn plain(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        _ if character.is_whitespace() => ' ',
        _ => character,
    }
}

fn explain(miss: Miss, number: usize, hunk: &Hunk, document: &Document, masker: &Masker) -> String {
    let old = old_lines(&hunk.lines).join("\n");
    match (miss, secrets::foreign_placeholder(masker, &old, document.text())) {
        (Miss::Anchor, _) => {
            format!("the line after `@@` in hunk {number} was not found. Copy one from the file.")
        }
        (Miss::Order, _) => format!(
            "the lines of hunk {number} are in the file, but not where it says. Hunks must be in file order, \
             without overlap, and below their `@@` line. `*** End of File` is only for the last lines."
        ),
        (Miss::Lines, Some(placeholder)) => format!(
            "hunk {number} holds {placeholder}, which is only shown in place of a secret. Leave that line out."
        ),
        (Miss::Lines, None) => {
            let hint = nearest::explain(&secrets::masked(masker, document), &masker.mask(&old));
            format!("the lines of hunk {number} were not found. {}", hint.replace("`old_str`", "the hunk"))
        }
    }
}
