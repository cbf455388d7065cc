//! What each kind of edit does to a document.

use std::ops::Range;

use super::document::Document;
use super::lines::{self, LineRange};
use super::{nearest, secrets};
use crate::Masker;

const MAX_NAMED_MATCHES: usize = 20;

#[derive(Clone, Copy)]
pub(super) enum Edit<'a> {
    Replace { old: &'a str, new: &'a str },
    Insert { after: i64, new: &'a str },
    ReplaceLines { lines: LineRange, new: &'a str },
    Overwrite { new: &'a str },
}

impl Edit<'_> {
    /// The edited document, or why there is none.
    pub(super) fn apply(self, document: &Document, masker: &Masker) -> Result<Document, String> {
        let (Self::Replace { new, .. }
        | Self::Insert { new, .. }
        | Self::ReplaceLines { new, .. }
        | Self::Overwrite { new }) = self;
        let text = document.text();
        secrets::refuse_placeholders(masker, new, text)?;
        let new = document.normalize(new);
        let (range, new) = match self {
            Self::Replace { old, .. } => (only_match(document, &document.normalize(old), masker)?, new),
            Self::Insert { after, .. } => {
                let at = insertion_point(text, after)?;
                (at..at, as_whole_lines(text, &(at..at), &new).into())
            }
            Self::ReplaceLines { lines, .. } => {
                let range = range_of(text, lines)?;
                let new = if new.is_empty() { new } else { as_whole_lines(text, &range, &new).into() };
                (range, new)
            }
            // The file keeps its byte-order mark, or its lack of one.
            Self::Overwrite { .. } => {
                (0..text.len(), new.strip_prefix('\u{feff}').unwrap_or(&new).to_owned().into())
            }
        };
        document.replace(range, &new)
    }
}

fn only_match(document: &Document, old: &str, masker: &Masker) -> Result<Range<usize>, String> {
    let Some(first_character) = old.chars().next() else {
        return Err("`old_str` is empty. Give the text to replace, or use insert or create.".into());
    };
    let text = document.text();
    // `match_indices` would pass over a match that overlaps the one before.
    let next = |&start: &usize| {
        let from = start + first_character.len_utf8();
        text[from..].find(old).map(|found| from + found)
    };
    let starts: Vec<_> = std::iter::successors(text.find(old), next).take(MAX_NAMED_MATCHES + 1).collect();
    match starts[..] {
        [start] => Ok(start..start + old.len()),
        [] => Err(no_match(document, old, masker)),
        _ => Err(many_matches(text, &starts)),
    }
}

fn no_match(document: &Document, old: &str, masker: &Masker) -> String {
    if let Some(placeholder) = secrets::foreign_placeholder(masker, old, document.text()) {
        return format!(
            "`old_str` holds {placeholder}, which is only shown in place of a secret. Match the text beside it."
        );
    }
    let hint = nearest::explain(&secrets::masked(masker, document), &masker.mask(old));
    format!("`old_str` was not found. {hint}")
}

fn many_matches(text: &str, starts: &[usize]) -> String {
    let named = starts.iter().take(MAX_NAMED_MATCHES);
    let mut numbers: Vec<_> = named.map(|&start| lines::number_at(text, start).to_string()).collect();
    numbers.dedup();
    let (count, more) = match starts.len() {
        count @ ..=MAX_NAMED_MATCHES => (count.to_string(), ""),
        _ => (format!("over {MAX_NAMED_MATCHES}"), " and later"),
    };
    format!(
        "`old_str` matches {count} times, at {} {}{more}. Add surrounding text to make it unique, or use \
         replace_lines.",
        if numbers.len() == 1 { "line" } else { "lines" },
        numbers.join(", "),
    )
}

fn insertion_point(text: &str, after: i64) -> Result<usize, String> {
    let total = lines::count(text);
    match usize::try_from(after) {
        Ok(after) if after <= total => Ok(lines::offset_after(text, after)),
        _ => Err(format!("`insert_line` is {after}. It must be from 0 (the top) to {total} (the end).")),
    }
}

fn range_of(text: &str, range: LineRange) -> Result<Range<usize>, String> {
    let total = lines::count(text);
    let last = range.last.unwrap_or(total);
    if range.first.max(last) > total {
        let size = lines::quantity(total, "line");
        return Err(format!(
            "`line_range` goes past the end of the file, which has {size}. To append, use insert."
        ));
    }
    Ok(lines::offset_after(text, range.first - 1)..lines::offset_after(text, last))
}

/// Makes `new` stand on lines of its own in place of `range`. A missing final newline stays missing.
fn as_whole_lines(text: &str, range: &Range<usize>, new: &str) -> String {
    let body = new.strip_suffix('\n').unwrap_or(new);
    if range.end < text.len() || text.is_empty() || text.ends_with('\n') {
        return format!("{body}\n");
    }
    let before = if range.is_empty() { "\n" } else { "" };
    // A blank last line exists only through its line end.
    let after = if body.is_empty() || body.ends_with('\n') { "\n" } else { "" };
    format!("{before}{body}{after}")
}
