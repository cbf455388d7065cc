//! Keeps secrets out of what the editor shows and stores, and their placeholders out of files.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use super::document::Document;
use crate::Masker;

/// The document's text, masked so that every line keeps its number.
pub(super) fn masked(masker: &Masker, document: &Document) -> String {
    let mut text = document.text().to_owned();
    let mut multiline: Vec<_> = masker.values().iter().filter(|secret| secret.contains('\n')).collect();
    multiline.sort_by_key(|secret| Reverse(secret.len()));
    for secret in multiline {
        let line_ends = "\n".repeat(secret.matches('\n').count());
        text = text.replace(&*document.normalize(secret), &format!("{}{line_ends}", masker.mask(secret)));
    }
    masker.mask_in_place(&mut text);
    text
}

/// Whether these bytes of the document hold a secret, or any part of one, in whatever encoding.
pub(super) fn touches_secret(masker: &Masker, document: &Document, bytes: &Range<usize>) -> bool {
    let overlaps = |secret: &String| document.overlaps(bytes, &document.normalize(secret));
    masker.finds_secret(&document.bytes()[bytes.clone()]) || masker.values().iter().any(overlaps)
}

pub(super) fn refuse_placeholders(masker: &Masker, new: &str, present: &str) -> Result<(), String> {
    let Some(placeholder) = foreign_placeholder(masker, new, present) else { return Ok(()) };
    Err(format!(
        "the new text holds {placeholder}, which is only shown in place of a secret and would be written as \
         it stands. Edit around the secret, or have the program read it from its environment."
    ))
}

/// A placeholder in `text` that is not literally in the file.
pub(super) fn foreign_placeholder<'a>(masker: &'a Masker, text: &str, present: &str) -> Option<&'a str> {
    let mut rest = Cow::Borrowed(text);
    loop {
        let placeholder = masker.find_placeholder(&rest)?;
        if !present.contains(placeholder) {
            return Some(placeholder);
        }
        rest = rest.replace(placeholder, " ").into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_of_several_lines_is_found_under_any_line_end_and_keeps_the_numbering() {
        let masker = Masker::new([("PEM".into(), "BEGIN\nabcdef\nEND".into())]);
        let document = Document::new(b"top\r\nBEGIN\r\nabcdef\r\nEND\r\nbottom\r\n".to_vec());
        assert_eq!(masked(&masker, &document), "top\n<secret:PEM>\n\n\nbottom\n");
        let touched = [0..5, 13..15, 23..31].map(|bytes| touches_secret(&masker, &document, &bytes));
        assert_eq!(touched, [false, true, false]);
    }
}
