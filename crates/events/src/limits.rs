//! Amounts of money and time, as every setting writes them.

use std::time::Duration;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer};

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Written {
    Number(f64),
    Text(String),
    #[schemars(skip)]
    Other(serde::de::IgnoredAny),
}

/// US dollars. Infinity lifts an earlier limit.
#[derive(Clone, Copy, JsonSchema)]
#[schemars(with = "Written")]
pub struct Dollars(pub f64);

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dollars = match Written::deserialize(deserializer)? {
            Written::Number(dollars) => Some(dollars),
            Written::Text(text) if text == "none" => Some(f64::INFINITY),
            Written::Text(text) => text.trim_start_matches('$').parse().ok(),
            Written::Other(_) => None,
        };
        dollars
            .filter(|&dollars| dollars > 0.0)
            .map(Self)
            .ok_or_else(|| wrong("US dollars above 0, or \"none\""))
    }
}

#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(with = "Written")]
pub struct TimeLimit(pub Duration);

impl TimeLimit {
    /// Ten years stand for any longer time, so that no clock overflows.
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl<'de> Deserialize<'de> for TimeLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = match Written::deserialize(deserializer)? {
            Written::Number(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Written::Text(text) => text.parse::<SignedDuration>().ok().and_then(|time| time.try_into().ok()),
            Written::Other(_) => None,
        };
        let wanted = "a time above 0, in seconds or such as \"45m\" or \"1h30m\"";
        time.filter(|time| !time.is_zero())
            .map(|time| Self(time.min(Self::LONGEST)))
            .ok_or_else(|| wrong(wanted))
    }
}

fn wrong<E: Error>(wanted: &str) -> E {
    E::invalid_value(Unexpected::Other("value"), &wanted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_is_seconds_or_has_units() {
        let read = |value| serde_json::from_value(value).ok().map(|TimeLimit(time)| time.as_secs_f64());
        assert_eq!([json!(90), json!(0.5), json!("1h30m")].map(read), [90.0, 0.5, 5400.0].map(Some));
        assert_eq!([json!(0), json!(-1), json!("-1s"), json!("soon"), json!(true)].map(read), [None; 5]);
        assert_eq!([json!(i64::MAX), json!("9999999999h")].map(read), [Some(315_360_000.0); 2]);
    }
}
