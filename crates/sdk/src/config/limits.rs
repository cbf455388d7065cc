//! The settings that bound a run in money and time.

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
pub(crate) struct Dollars(pub f64);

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

#[derive(Clone, Copy, JsonSchema)]
#[schemars(with = "Written")]
pub struct TimeLimit(pub Duration);

impl<'de> Deserialize<'de> for TimeLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = match Written::deserialize(deserializer)? {
            Written::Number(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Written::Text(text) => text.parse::<SignedDuration>().ok().and_then(|time| time.try_into().ok()),
            Written::Other(_) => None,
        };
        let wanted = "a time above 0, in seconds or such as \"45m\" or \"1h30m\"";
        time.filter(|time| !time.is_zero()).map(Self).ok_or_else(|| wrong(wanted))
    }
}

fn wrong<E: Error>(wanted: &str) -> E {
    E::invalid_value(Unexpected::Other("value"), &wanted)
}
