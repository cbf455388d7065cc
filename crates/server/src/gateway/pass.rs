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

    /// `holder` is whoever asked for it. It passes to the cookie, which is worth no more than their token.
    pub(super) fn ticket(&self, holder: &str) -> String {
        self.ticket_until(now() + TICKET_LIFE.as_secs(), holder)
    }

    pub(super) fn holder_of<'a>(&self, ticket: &'a str) -> Option<&'a str> {
        let mut parts = ticket.split('.');
        let (end, holder) = (parts.next()?.parse().ok()?, parts.next()?);
        (end >= now() && is_same(ticket.as_bytes(), &self.ticket_until(end, holder))).then_some(holder)
    }

    /// As `Set-Cookie` takes them.
    pub(super) fn cookies(&self, holder: &str) -> [String; 2] {
        COOKIES.map(|(name, reach)| format!("{name}={}; Path=/; HttpOnly; {reach}", self.cookie(holder)))
    }

    /// Removes them, since they are not for the sandbox to see. Returns the holder of one that was right.
    pub(super) fn take_cookies(&self, headers: &mut HeaderMap) -> Option<String> {
        let given = COOKIES.map(|(name, _)| cookies::take(headers, name)).concat();
        given.iter().find_map(|value| {
            let holder = str::from_utf8(value).ok()?.split('.').next()?;
            is_same(value, &self.cookie(holder)).then(|| holder.into())
        })
    }

    fn cookie(&self, holder: &str) -> String {
        format!("{holder}.{}", self.sign(&format!("cookie of {holder}")))
    }

    fn ticket_until(&self, end: u64, holder: &str) -> String {
        format!("{end}.{holder}.{}", self.sign(&format!("ticket {end} of {holder}")))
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
    fn a_ticket_holds_for_one_name_holder_and_token_until_its_end() {
        let pass = Pass::new("token", "3000-a");
        let ticket = pass.ticket("one");
        assert_eq!(pass.holder_of(&ticket), Some("one"));
        assert_eq!(pass.holder_of(&ticket.replacen(".one.", "..", 1)), None);
        assert_eq!(Pass::new("token", "3001-a").holder_of(&ticket), None);
        assert_eq!(Pass::new("other", "3000-a").holder_of(&ticket), None);

        let expired = pass.ticket_until(now() - 1, "one");
        let rest = expired.split_once('.').unwrap().1;
        assert_eq!(pass.holder_of(&expired), None);
        assert_eq!(pass.holder_of(&format!("{}.{rest}", now() + 60)), None);
    }
}
