//! The formats that the host can parse safely itself.

use serde::de::IgnoredAny;

use super::Finding;
use crate::editor::lines;

/// Many `.json` files may have comments and trailing commas, or a value on each line.
pub(super) fn json(text: &str, is_strict: bool) -> Finding {
    let text = if is_strict { text.into() } else { without_extensions(text) };
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
    let Some(error) = values.find_map(Result::err) else { return Finding::Sound };
    let message = error.to_string();
    Finding::Broken {
        line: error.line(),
        message: message.split(" at line ").next().unwrap_or_default().into(),
    }
}

pub(super) fn toml(text: &str) -> Finding {
    let Err(error) = toml::de::DeTable::parse(text) else { return Finding::Sound };
    let Some(span) = error.span() else { return Finding::Unknown };
    Finding::Broken { line: lines::number_at(text, span.start), message: error.message().into() }
}

/// Drops comments and trailing commas. Every line keeps its number.
fn without_extensions(mut rest: &str) -> String {
    let (mut plain, mut comma, mut is_in_string) = (String::new(), None, false);
    while let Some(first) = rest.chars().next() {
        let comment = match rest.get(..2).filter(|_| !is_in_string) {
            Some("//") => Some(rest.find('\n').unwrap_or(rest.len())),
            Some("/*") => Some(rest[2..].find("*/").map_or(rest.len(), |end| end + 4)),
            _ => None,
        };
        if let Some(length) = comment {
            plain.extend(rest[..length].matches('\n'));
            rest = &rest[length..];
            continue;
        }
        if !is_in_string && !first.is_whitespace() {
            if let Some(at) = comma.filter(|_| matches!(first, ']' | '}')) {
                plain.replace_range(at..=at, " ");
            }
            comma = (first == ',').then_some(plain.len());
        }
        is_in_string ^= first == '"';
        let length = rest.chars().take(if first == '\\' { 2 } else { 1 }).map(char::len_utf8).sum();
        plain += &rest[..length];
        rest = &rest[length..];
    }
    plain
}
