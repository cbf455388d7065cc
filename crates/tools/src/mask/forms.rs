//! The other ways in which ordinary programs print a secret.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// Where the `base64` command breaks its lines.
const BASE64_LINE: usize = 76;
/// From this length, a run of letters and digits in a secret of several lines is masked by itself.
const RANDOM_RUN: usize = 20;

/// `value` itself comes first. For a usual token, most of them are the same.
pub(super) fn forms(value: &str) -> Vec<String> {
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let in_double_quotes = ["\\", "\"", "$", "`"]
        .iter()
        .fold(value.to_owned(), |text, mark| text.replace(mark, &format!("\\{mark}")));
    let mut forms = vec![
        value.to_owned(),
        json.to_owned(),
        json.replace('/', "\\/"),
        in_double_quotes,
        value.replace('\'', r"'\''"),
        percent_encoded(value, "-._~"),
        percent_encoded(value, "-._~/"),
        percent_encoded(value, "-._~ ").replace(' ', "+"),
    ];
    for offset in 0..3 {
        let encoded = inside_base64(value, offset);
        forms.push(encoded.replace('+', "-").replace('/', "_"));
        if offset == 0 {
            let lines: Vec<_> = encoded.as_bytes().chunks(BASE64_LINE).map(String::from_utf8_lossy).collect();
            forms.push(lines.join("\n"));
        }
        forms.push(encoded);
    }
    if value.contains('\n') {
        let plain = value.replace("\r\n", "\n");
        let unescaped = plain.replace("\\n", "\n");
        let runs = unescaped.split(|c: char| !c.is_ascii_alphanumeric() && !"+/_-".contains(c));
        let is_random = |run: &&str| run.len() >= RANDOM_RUN && run.contains(|c: char| c.is_ascii_digit());
        forms.extend(runs.filter(is_random).map(String::from));
        forms.extend([plain.replace('\n', "\r\n"), plain]);
    }
    forms
}

/// The characters that depend on `value` alone, when it starts `offset` bytes into a group of three.
fn inside_base64(value: &str, offset: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
    encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].into()
}

fn percent_encoded(value: &str, kept: &str) -> String {
    let mut encoded = String::new();
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) {
            encoded.push(byte.into());
        } else {
            let _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}
