//! Whether and when a failed call is tried again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{ErrorKind, LlmError};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for more than this has in effect said no.
const LONGEST_REQUESTED_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
/// An address that has never answered is more likely mistyped than down.
const RETRIES_BEFORE_FIRST_ANSWER: u32 = 2;

/// What a failure itself says about trying again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Hint {
    #[default]
    None,
    After(Duration),
    Never,
}

pub(crate) fn wait(error: &LlmError, attempt: u32, max_retries: u32, has_answered: bool) -> Option<Duration> {
    let allowed = match error.kind() {
        ErrorKind::Unreachable if !has_answered => max_retries.min(RETRIES_BEFORE_FIRST_ANSWER),
        ErrorKind::Unreachable | ErrorKind::RateLimited | ErrorKind::Server | ErrorKind::BrokenStream => {
            max_retries
        }
        ErrorKind::BadKey
        | ErrorKind::QuotaExhausted
        | ErrorKind::ContextOverflow
        | ErrorKind::ReasoningRejected
        | ErrorKind::ImageRejected
        | ErrorKind::NotFound
        | ErrorKind::BadRequest => return None,
    };
    match error.hint {
        _ if attempt > allowed => None,
        Hint::Never => None,
        Hint::After(wait) => (wait <= LONGEST_REQUESTED_WAIT).then_some(wait),
        Hint::None => Some(backoff(attempt)),
    }
}

fn backoff(attempt: u32) -> Duration {
    let doubled = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(attempt.saturating_sub(1)));
    // Jitter keeps agents that failed together from returning together.
    doubled.min(LONGEST_BACKOFF).mul_f64(0.8 + 0.4 * fastrand::f64())
}

impl Hint {
    /// Google names the wait in the error's details.
    pub(crate) fn or_in_body(self, body: &[u8]) -> Self {
        let in_body = || {
            let json: Value = serde_json::from_slice(body).ok()?;
            let details = json.get(0).unwrap_or(&json)["error"]["details"].as_array()?;
            let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
            Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
        };
        if self == Self::None { in_body().map_or(self, Self::After) } else { self }
    }

    pub(crate) fn in_headers(headers: &HeaderMap, now: SystemTime) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let number = |name: &str, per_second: f64| {
            Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
        };
        let date = |name: &str| httpdate::parse_http_date(header(name)?).ok();
        // The server's own clock is the better origin, since ours may differ from it.
        let until_date = || date("retry-after")?.duration_since(date("date").unwrap_or(now)).ok();

        if header("x-should-retry") == Some("false") {
            return Self::Never;
        }
        let wait =
            number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(until_date);
        wait.map_or(Self::None, Self::After)
    }
}
