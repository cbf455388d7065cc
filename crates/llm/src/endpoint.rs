//! Where requests go, and the credentials that must never be shown.

use std::cmp::Reverse;
use std::fmt;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::ConfigError;
use crate::format::Format;

/// Masking anything shorter would garble messages, and such a value protects nothing.
const SHORTEST_SECRET: usize = 4;

/// A full URL with its key. It displays without either's credentials.
pub(crate) struct Endpoint {
    url: Url,
    key: Option<SecretString>,
    /// Each spelling of each credential, longest first.
    secrets: Vec<SecretString>,
}

/// Reads a base URL. The error does not repeat it, since it may hold a password.
pub(crate) fn parse(base: &str) -> Result<Url, ConfigError> {
    let reason = match Url::parse(base) {
        Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
            let path = url.path().trim_end_matches('/').to_owned();
            url.set_path(&path);
            url.set_fragment(None);
            return Ok(url);
        }
        Err(error) if base.contains("://") => format!("is not a URL ({error})"),
        Ok(_) | Err(_) => "does not begin with http:// or https://".to_owned(),
    };
    Err(ConfigError::new(ConfigError::BASE_URL, format!("{reason}: write it like http://localhost:8080/v1")))
}

impl Endpoint {
    pub(crate) fn new(mut url: Url, format: &dyn Format, key: Option<SecretString>) -> Self {
        let base = url.path().trim_end_matches('/');
        if !base.ends_with(format.path()) {
            let version = if format.lacks_version(base) { "/v1" } else { "" };
            url.set_path(&format!("{base}{version}{}", format.path()));
        }
        let mut secrets = credentials_in(&url);
        secrets.extend(key.iter().map(|key| key.expose_secret().to_owned()));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { url, key, secrets: secrets.into_iter().map(SecretString::from).collect() }
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn key(&self) -> Option<&SecretString> {
        self.key.as_ref()
    }

    /// Hides this endpoint's credentials in text that came from elsewhere.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.secrets
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[hidden]"))
    }

    /// Whether it is on this machine.
    pub(crate) fn is_loopback(&self) -> bool {
        match self.address() {
            Some(address) => address.is_loopback() || address.is_unspecified(),
            None => self.host() == "localhost" || self.host().ends_with(".localhost"),
        }
    }

    /// Whether it is on this machine or on a private network.
    pub(crate) fn is_local(&self) -> bool {
        let host = self.host();
        self.is_loopback()
            || match self.address() {
                Some(IpAddr::V4(address)) => address.is_private(),
                Some(IpAddr::V6(address)) => address.is_unique_local(),
                None => {
                    !host.contains('.')
                        || [".local", ".lan", ".internal"].iter().any(|end| host.ends_with(end))
                }
            }
    }

    fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    fn address(&self) -> Option<IpAddr> {
        self.host().trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.url.origin().ascii_serialization(), self.mask(self.url.path()))
    }
}

/// The URL's user, password and query values: as written, decoded, and as basic authentication sends them.
fn credentials_in(url: &Url) -> Vec<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = (url.username(), url.password().unwrap_or_default());
    let query = url.query().unwrap_or_default().split('&');
    let values = query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    // A user without a password is a token. One with a password is a name, and may be a common word.
    let login = if password.is_empty() { user } else { password };
    let mut found: Vec<_> = values.chain([login]).flat_map(|text| [text.to_owned(), decode(text)]).collect();
    if !login.is_empty() {
        found.push(BASE64_STANDARD.encode(format!("{}:{}", decode(user), decode(password))));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Chat;

    #[test]
    fn tells_this_machine_from_its_network_and_from_the_internet() {
        for (base, loopback, local) in [
            ("http://localhost:1", true, true),
            ("http://127.0.0.2", true, true),
            ("http://[::1]:1", true, true),
            ("http://0.0.0.0:1", true, true),
            ("http://192.168.1.4", false, true),
            ("http://gpu-box:1", false, true),
            ("http://host.docker.internal", false, true),
            ("https://localhost.example.com", false, false),
            ("https://203.0.113.7", false, false),
        ] {
            let endpoint = Endpoint::new(parse(base).unwrap(), &Chat, None);
            assert_eq!((endpoint.is_loopback(), endpoint.is_local()), (loopback, local), "{base}");
        }
    }
}
