//! Edits a request's cookies.

use axum::http::{HeaderMap, HeaderValue, header};

/// Removes those of this name, and returns their values.
pub(super) fn take(headers: &mut HeaderMap, name: &str) -> Vec<Vec<u8>> {
    let lines: Vec<_> = headers.get_all(header::COOKIE).iter().cloned().collect();
    headers.remove(header::COOKIE);
    let mut taken = Vec::new();
    for cookie in
        lines.iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';')).map(<[u8]>::trim_ascii)
    {
        match cookie.strip_prefix(format!("{name}=").as_bytes()) {
            Some(value) => taken.push(value.into()),
            None => add(headers, cookie),
        }
    }
    taken
}

pub(super) fn replace(headers: &mut HeaderMap, name: &str, value: &str) {
    take(headers, name);
    add(headers, format!("{name}={value}").as_bytes());
}

/// It goes on the one line that HTTP/1.1 allows for them.
fn add(headers: &mut HeaderMap, cookie: &[u8]) {
    let parts: Vec<_> =
        headers.get(header::COOKIE).map(HeaderValue::as_bytes).into_iter().chain([cookie]).collect();
    if let Ok(line) = HeaderValue::from_bytes(&parts.join(&b"; "[..])) {
        headers.insert(header::COOKIE, line);
    }
}
