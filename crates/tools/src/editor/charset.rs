//! How a file's bytes stand for characters.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file is searched for the zero bytes of UTF-16 and of binary formats.
const HEAD: usize = 8000;
/// How much the guess of a legacy encoding rests on.
const SAMPLE: usize = 64 << 10;

/// An encoding without shift states, so that a piece of a file can be replaced on its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Charset(&'static Encoding);

impl Charset {
    /// The encoding of a file, and the length of its byte-order mark.
    pub(super) fn detect(bytes: &[u8]) -> (Self, usize) {
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
        (Self(encoding), mark)
    }

    pub(super) fn name(self) -> &'static str {
        self.0.name()
    }

    pub(super) fn is_utf8(self) -> bool {
        self.0 == UTF_8
    }

    /// Whether `bytes` are something other than text in this encoding.
    pub(super) fn is_binary(self, bytes: &[u8]) -> bool {
        let has_half_a_unit = is_utf16(self.0) && !bytes.len().is_multiple_of(2);
        has_half_a_unit || self.decode(head(bytes, HEAD)).0.contains('\0')
    }

    /// Also says whether there were invalid bytes, which become U+FFFD.
    pub(super) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        self.0.decode_without_bom_handling(bytes)
    }

    /// Fails with a character that the encoding cannot hold.
    pub(super) fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        if is_utf16(self.0) {
            let to_bytes = if self.0 == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(to_bytes).collect());
        }
        // Encoders put in look-alikes without a word, such as `\` for `¥`, so only reading back tells.
        let survives = |text: &str| self.decode(&self.0.encode(text).0).0 == text;
        if survives(text) {
            return Ok(self.0.encode(text).0);
        }
        let lost = text.chars().find(|c| !survives(c.encode_utf8(&mut [0; 4])));
        Err(lost.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    /// How many of the first `bytes` stand for `text`, which must be how they begin once decoded.
    ///
    /// `None` if `text` ends inside a sequence that stands for two characters, as a few do in Big5.
    pub(super) fn length_of(self, text: &str, bytes: &[u8]) -> Option<usize> {
        if is_utf16(self.0) {
            return Some(2 * text.encode_utf16().count());
        }
        if self.0.is_single_byte() {
            return Some(text.chars().count());
        }
        let (mut left, mut length) = (text.len(), 0);
        if self.is_utf8() {
            for chunk in head(bytes, text.len()).utf8_chunks() {
                if left <= chunk.valid().len() {
                    break;
                }
                left = left.checked_sub(chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8())?;
                length += chunk.valid().len() + chunk.invalid().len();
            }
            return Some(length + left);
        }
        let mut decoder = self.0.new_decoder_without_bom_handling();
        while left > 0 {
            let (_, _, written, _) = decoder.decode_to_utf8(bytes.get(length..=length)?, &mut [0; 16], false);
            left = left.checked_sub(written)?;
            length += 1;
        }
        Some(length)
    }
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    if head(bytes, HEAD).contains(&0) {
        return unmarked_utf16(head(bytes, HEAD)).unwrap_or(UTF_8);
    }
    if is_mostly_utf8(bytes) {
        return UTF_8;
    }
    let fits = |encoding: &&'static Encoding| !encoding.decode_without_bom_handling(bytes).1;
    // Windows-1252 gives every byte a character of its own, so nothing is lost under it.
    declared(bytes).filter(fits).or_else(|| Some(likeliest(bytes)).filter(fits)).unwrap_or(WINDOWS_1252)
}

fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    [UTF_16LE, UTF_16BE].into_iter().find(|encoding| {
        let (text, _) = encoding.decode_without_bom_handling(head);
        let has_controls = text.chars().any(|c| c.is_control() && !c.is_whitespace());
        !has_controls && 2 * text.chars().filter(char::is_ascii).count() > text.chars().count()
    })
}

/// Text in other encodings is valid UTF-8 only here and there, by accident.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let (mut valid, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    valid >= invalid
}

/// The legacy encoding named in the first two lines, in the manner of Python, Ruby, Emacs and XML.
fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let encoding = String::from_utf8_lossy(head(bytes, 512)).lines().take(2).find_map(|line| {
        let value =
            line.split_once("coding")?.1.strip_prefix([':', '='])?.trim_start_matches([' ', '"', '\'']);
        let label = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').next()?;
        let spellings = [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")];
        spellings.iter().find_map(|label| Encoding::for_label(label.as_bytes()))
    });
    encoding.filter(|encoding| encoding.is_ascii_compatible())
}

fn likeliest(bytes: &[u8]) -> &'static Encoding {
    // The letters just before the first non-ASCII byte count as evidence too.
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(16);
    let sample = head(&bytes[start..], SAMPLE);
    if has_shift_jis_kana(sample) {
        return SHIFT_JIS;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, start + sample.len() == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// The detector can take a short Japanese comment for Cyrillic, which would expose its second bytes as
/// ASCII. Runs of kana hardly arise from text in another encoding.
fn has_shift_jis_kana(sample: &[u8]) -> bool {
    let (text, _) = SHIFT_JIS.decode_without_bom_handling(sample);
    let is_kana = |c: char| ('ぁ'..='ー').contains(&c);
    let pairs = text.chars().zip(text.chars().skip(1)).filter(|&(a, b)| is_kana(a) && is_kana(b)).count();
    10 * pairs > text.chars().filter(|c| !c.is_ascii()).count()
}

fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

fn head(bytes: &[u8], length: usize) -> &[u8] {
    &bytes[..bytes.len().min(length)]
}
