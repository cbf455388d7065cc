//! A file as text, with the way back to its bytes.

use std::borrow::Cow;
use std::ops::Range;

use super::charset::Charset;
use super::difference::splices;

/// Edits are worked out on [`Document::text`] and spliced into the original bytes, so whatever decoding
/// loses (the kind of each line end, invalid bytes, duplicate codes) stays as it was.
#[derive(Clone)]
pub(super) struct Document {
    bytes: Vec<u8>,
    charset: Charset,
    /// The length of the byte-order mark.
    mark: usize,
    has_invalid_bytes: bool,
    /// The text with its own line ends.
    decoded: String,
    /// `\r\n`, unless the file has no `\n` at all and so may use a lone `\r`.
    foreign_line_end: &'static str,
    text: String,
}

impl Document {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        let (charset, mark) = Charset::detect(&bytes);
        Self::decode(bytes, charset, mark)
    }

    fn decode(bytes: Vec<u8>, charset: Charset, mark: usize) -> Self {
        let (decoded, has_invalid_bytes) = charset.decode(&bytes[mark..]);
        let decoded = decoded.into_owned();
        let foreign_line_end = if decoded.contains('\n') { "\r\n" } else { "\r" };
        let text = decoded.replace(foreign_line_end, "\n");
        Self { bytes, charset, mark, has_invalid_bytes, decoded, foreign_line_end, text }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The text without its byte-order mark, and with `\n` for every line end.
    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn is_binary(&self) -> bool {
        self.charset.is_binary(&self.bytes[self.mark..])
    }

    /// Brings outside text into the form of [`Document::text`]. A file without line ends takes any.
    pub(super) fn normalize<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !text.contains('\r') || !self.text.contains('\n') {
            return text.into();
        }
        let text = text.replace("\r\n", "\n");
        if self.foreign_line_end == "\r" { text.replace('\r', "\n").into() } else { text.into() }
    }

    /// The document with `new` in place of `range` of its text.
    pub(super) fn replace(&self, range: Range<usize>, new: &str) -> Result<Self, String> {
        let inseparable = || {
            let name = self.charset.name();
            format!("the edit would part two characters that {name} stores as one. Replace both together.")
        };
        let mut cursor = Cursor::new(self);
        let mut bytes = self.bytes[..self.mark].to_vec();
        for (old, new) in splices(&self.text[range.clone()], new) {
            let kept = cursor.advance_to(range.start + old.start).ok_or_else(inseparable)?;
            bytes.extend_from_slice(&self.bytes[kept]);
            bytes.extend_from_slice(&self.encode(&new.replace('\n', cursor.line_end()))?);
            cursor.advance_to(range.start + old.end).ok_or_else(inseparable)?;
        }
        bytes.extend_from_slice(&self.bytes[cursor.in_bytes..]);
        Ok(Self::decode(bytes, self.charset, self.mark))
    }

    /// Whether any of the bytes in `range` belong to an occurrence of `text`.
    pub(super) fn overlaps(&self, range: &Range<usize>, text: &str) -> bool {
        let mut cursor = Cursor::new(self);
        self.text.match_indices(text).any(|(start, _)| {
            let found = cursor.advance_to(start).and_then(|_| cursor.advance_to(start + text.len()));
            found.is_none_or(|found| found.start < range.end && range.start < found.end)
        })
    }

    /// How the file differs from plain UTF-8 with a `\n` after each line.
    pub(super) fn peculiarities(&self) -> Vec<&'static str> {
        let foreign = self.decoded.matches(self.foreign_line_end).count();
        let line_ends = match self.foreign_line_end {
            "\r" => "CR line ends",
            _ if foreign == self.text.matches('\n').count() => "CRLF line ends",
            _ => "mixed CRLF and LF line ends",
        };
        let facts = [
            (!self.charset.is_utf8(), self.charset.name()),
            (self.mark > 0, "byte-order mark"),
            (self.has_invalid_bytes, "invalid bytes shown as \u{fffd}"),
            (foreign > 0, line_ends),
            (!self.text.is_empty() && !self.text.ends_with('\n'), "no final newline"),
        ];
        facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact)).collect()
    }

    fn encode<'a>(&self, text: &'a str) -> Result<Cow<'a, [u8]>, String> {
        self.charset.encode(text).map_err(|lost| {
            format!(
                "its encoding, {}, cannot hold `{lost}` (U+{:04X}). Use an escape or another character, or \
                 first convert the file in the terminal.",
                self.charset.name(),
                u32::from(lost),
            )
        })
    }
}

/// One place in all three forms of a document. It only moves forward.
struct Cursor<'a> {
    document: &'a Document,
    in_text: usize,
    in_decoded: usize,
    in_bytes: usize,
}

impl<'a> Cursor<'a> {
    fn new(document: &'a Document) -> Self {
        Self { document, in_text: 0, in_decoded: 0, in_bytes: document.mark }
    }

    /// Moves to an offset in the text, and returns the bytes that it passed.
    fn advance_to(&mut self, offset: usize) -> Option<Range<usize>> {
        let Document { bytes, charset, decoded, .. } = self.document;
        let rest = &decoded[self.in_decoded..];
        let mut length = 0;
        for _ in self.in_text..offset {
            length += if rest.as_bytes()[length..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        let start = self.in_bytes;
        self.in_bytes += charset.length_of(&rest[..length], &bytes[start..])?;
        self.in_decoded += length;
        self.in_text = offset;
        Some(start..self.in_bytes)
    }

    /// The end of the line that the cursor is in, or else of the line before.
    fn line_end(&self) -> &'static str {
        let Document { decoded, foreign_line_end, .. } = self.document;
        let next = decoded[self.in_decoded..].find('\n').map(|found| self.in_decoded + found);
        let is_foreign = match next.or_else(|| decoded.rfind('\n')) {
            Some(newline) => decoded[..newline].ends_with('\r'),
            None => decoded.contains('\r'),
        };
        if is_foreign { foreign_line_end } else { "\n" }
    }
}
