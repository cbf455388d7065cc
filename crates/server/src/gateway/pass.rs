//! The tickets and cookies of one host name. They are signed with the server's token, so nothing is stored, they outlast
//! a restart, and a new token ends them all.

use std::time::{Duration, SystemTime};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use axum::http::HeaderMap;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::cookies;

/// A ticket is part of a URL, and those are kept in histories.
const TICKET_LIFE: Duration = Duration::from_secs(60);
/// One for a tab, and one for a frame in the app, which browsers take for another site's.
const COOKIES: [(&str, &str); 2] =
    [("ironhand-tab", "SameSite=Lax"), ("ironhand-frame", "SameSite=None; Secure; Partitioned")];

pub(super) struct Pass {
    key: hmac::Key,
    name: String,
}

impl Pass {
    pub(super) fn new(token: &str, name: &str) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes()), name: name.into() }
    }

    pub(super) fn ticket(&self) -> String {
        self.ticket_until(now() + TICKET_LIFE.as_secs())
    }

    pub(super) fn is_ticket(&self, given: &str) -> bool {
        let end = given.split_once('.').and_then(|(end, _)| end.parse().ok());
        end.is_some_and(|end| end >= now() && is_same(given.as_bytes(), &self.ticket_until(end)))
    }

    /// As `Set-Cookie` takes them.
    pub(super) fn cookies(&self) -> [String; 2] {
        COOKIES.map(|(name, reach)| format!("{name}={}; Path=/; HttpOnly; {reach}", self.sign("cookie")))
    }

    /// Removes them, since they are not for the sandbox to see. Returns whether one was right.
    pub(super) fn take_cookies(&self, headers: &mut HeaderMap) -> bool {
        let given = COOKIES.map(|(name, _)| cookies::take(headers, name)).concat();
        given.iter().any(|value| is_same(value, &self.sign("cookie")))
    }

    fn ticket_until(&self, end: u64) -> String {
        format!("{end}.{}", self.sign(&format!("ticket {end}")))
    }

    fn sign(&self, purpose: &str) -> String {
        BASE64_URL_SAFE_NO_PAD
            .encode(hmac::sign(&self.key, format!("{purpose} for {}", self.name).as_bytes()))
    }
}

fn is_same(given: &[u8], right: &str) -> bool {
    verify_slices_are_equal(given, right.as_bytes()).is_ok()
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_holds_for_one_name_and_token_until_its_end() {
        let pass = Pass::new("token", "3000-a");
        assert!(pass.is_ticket(&pass.ticket()));
        assert!(!Pass::new("token", "3001-a").is_ticket(&pass.ticket()));
        assert!(!Pass::new("other", "3000-a").is_ticket(&pass.ticket()));

        let expired = pass.ticket_until(now() - 1);
        let signature = expired.split_once('.').unwrap().1;
        assert!(!pass.is_ticket(&expired));
        assert!(!pass.is_ticket(&format!("{}.{signature}", now() + 60)));
    }
}
