//! A response's bytes as text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// As far as browsers look for a `<meta>` that names the charset.
const HEAD_BYTES: usize = 1024;
const SAMPLE_BYTES: usize = 256 << 10;

/// Goes by the byte order mark, the header, the page's own word and a guess, in that order. `None` is binary.
pub(super) fn decode(body: &[u8], content_type: &str, is_html: bool) -> Option<String> {
    let head = String::from_utf8_lossy(&body[..body.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    // A page that can say so in ASCII is not in UTF-16, whatever it says.
    let in_page = || named_in(&head).filter(|_| is_html).map(Encoding::output_encoding);
    let encoding = named_in(content_type).or_else(in_page).unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&body[..body.len().min(SAMPLE_BYTES)], false);
        detector.guess(None, Utf8Detection::Allow)
    });
    let (text, ..) = encoding.decode(body);
    let is_binary = text.starts_with("%PDF-") || text.chars().take(HEAD_BYTES * 8).any(|c| c == '\0');
    (!is_binary).then(|| text.into_owned())
}

fn named_in(text: &str) -> Option<&'static Encoding> {
    let value = text.split_once("charset=")?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label_no_replacement(value.split(['"', '\'', ';', ' ', '>', '/']).next()?.as_bytes())
}
