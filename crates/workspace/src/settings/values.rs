//! The settings that have a syntax of their own. A mistake in one is found when it is read.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Url};

const WEB_PORTS: [u16; 2] = [80, 443];
/// What commands call the host's loopback, since `localhost` is their own.
pub(crate) const THIS_MACHINE: &str = "host.internal";

/// A host that commands may reach, on the given port or else on 80 and 443.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct HostPattern {
    pub(crate) host: Host,
    /// Whether it stands for the names below `host`.
    pub(crate) is_wildcard: bool,
    port: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "NumberOrText")]
#[schemars(inline, with = "NumberOrText")]
pub struct Port {
    pub(crate) here: u16,
    pub(crate) inside: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, with = "f64")]
pub struct Cpus(pub(crate) f64);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a port such as 3000, or two such as \"8080:3000\"")]
#[schemars(inline)]
enum NumberOrText {
    Number(u16),
    Text(String),
}

impl HostPattern {
    pub(crate) fn allows(&self, host: &Host, port: u16) -> bool {
        let is_host = match (&self.host, host) {
            (Host::Domain(above), Host::Domain(name)) if self.is_wildcard => {
                name.strip_suffix(above).is_some_and(|start| start.ends_with('.'))
            }
            (own, other) => own == other,
        };
        is_host && self.port.map_or(WEB_PORTS.contains(&port), |own| own == port)
    }

    pub fn allows_url(&self, url: &Url) -> bool {
        url.host()
            .zip(url.port_or_known_default())
            .is_some_and(|(host, port)| self.allows(&host.to_owned(), port))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern: Self = text.parse()?;
        match ["localhost", "127.0.0.1", "[::1]"].contains(&&*pattern.host.to_string()) {
            true => Err(format!("`{text}` would be the sandbox itself; this machine is {THIS_MACHINE}:PORT")),
            false => Ok(pattern),
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not a host such as pypi.org, *.crates.io or mirror:8080");
        let (name, port) = match text.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().ok().filter(|&port| port > 0).ok_or_else(wrong)?)),
            None => (text.trim(), None),
        };
        let below = name.strip_prefix("*.");
        let host = Host::parse(below.unwrap_or(name).trim_end_matches('.')).map_err(|_| wrong())?;
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_sound =
            if let Host::Domain(name) = &host { name.split('.').all(is_label) } else { below.is_none() };
        is_sound.then(|| Self { host, is_wildcard: below.is_some(), port }).ok_or_else(wrong)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<NumberOrText> for Port {
    type Error = String;

    fn try_from(written: NumberOrText) -> Result<Self, String> {
        let text = match written {
            NumberOrText::Number(port) => port.to_string(),
            NumberOrText::Text(text) => text,
        };
        let (here, inside) = text.split_once(':').unwrap_or((&text, &text));
        let [here, inside] = [here, inside].map(|port| port.trim().parse().ok().filter(|&port| port > 0));
        let wrong = || format!("`{text}` is not a port such as 3000, or two such as 8080:3000");
        here.zip(inside).map(|(here, inside)| Self { here, inside }).ok_or_else(wrong)
    }
}

impl TryFrom<f64> for Cpus {
    type Error = &'static str;

    fn try_from(count: f64) -> Result<Self, Self::Error> {
        (0.01..=4096.0).contains(&count).then_some(Self(count)).ok_or("it must be from 0.01 to 4096")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_only_what_it_names() {
        for (pattern, host, port, is_allowed) in [
            ("PyPI.org.", "pypi.org", 443, true),
            ("pypi.org", "pypi.org", 22, false),
            ("pypi.org", "www.pypi.org", 443, false),
            ("*.example.org", "a.b.example.org", 80, true),
            ("*.example.org", "example.org", 80, false),
            ("*.example.org", "notexample.org", 80, false),
            ("mirror:8080", "mirror", 80, false),
            ("[fd00::1]:8080", "[fd00:0::1]", 8080, true),
        ] {
            let parsed = HostPattern::try_from(pattern.to_owned()).unwrap();
            assert_eq!(
                parsed.allows(&Host::parse(host).unwrap(), port),
                is_allowed,
                "{pattern} {host}:{port}"
            );
            assert_eq!(HostPattern::try_from(parsed.to_string()), Ok(parsed));
        }
        for wrong in [
            "",
            "*",
            "https://pypi.org",
            "pypi.org/simple",
            "a.org,b.org",
            "a*.org",
            "*.10.0.0.1",
            "a:0",
            "localhost:80",
        ] {
            assert!(HostPattern::try_from(wrong.to_owned()).is_err(), "{wrong}");
        }
    }
}
