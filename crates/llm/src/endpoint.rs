//! Where requests go, and the credentials that must never be shown.

use std::cmp::Reverse;
use std::fmt;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::auth::Auth;
use crate::network::Network;
use crate::settings::Env;
use crate::{ConfigError, LlmSettings};

/// The parameter in which Azure takes a version.
pub(crate) const API_VERSION: &str = "api-version";
/// Masking anything shorter would garble messages, and such a value protects nothing.
const SHORTEST_SECRET: usize = 4;

/// A full URL, with its credentials and the way there. It displays without any credential.
pub(crate) struct Endpoint {
    pub url: Url,
    pub auth: Auth,
    pub network: Network,
}

pub(crate) fn parse(base: &str) -> Result<Url, ConfigError> {
    parse_as(ConfigError::BASE_URL, base)
}

/// Reads the base URL in a setting. The error does not repeat it, since it may hold a password.
pub(crate) fn parse_as(setting: &'static str, base: &str) -> Result<Url, ConfigError> {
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
    Err(ConfigError::new(setting, format!("{reason}: write it like http://localhost:8080/v1")))
}

impl Endpoint {
    pub(crate) fn new(
        url: Url,
        auth: Auth,
        settings: &LlmSettings,
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        let token_url = if let Auth::Google(account) = &auth { Some(account.token_url()) } else { None };
        let network = Network::new(token_url.into_iter().chain([&url]), settings, env)?;
        Ok(Self { url, auth, network })
    }

    /// Each spelling of each credential, longest first.
    pub(crate) fn secrets(&self) -> Vec<SecretString> {
        let urls = self.network.proxy(&self.url).into_iter().chain([&self.url]);
        let mut secrets = self.auth.secrets();
        secrets.extend(urls.flat_map(credentials_in).map(SecretString::from));
        secrets.retain(|secret| secret.expose_secret().len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| Reverse(secret.expose_secret().len()));
        secrets.dedup_by(|a, b| a.expose_secret() == b.expose_secret());
        secrets
    }

    /// Hides this endpoint's credentials in text that came from elsewhere.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.secrets()
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[hidden]"))
    }
}

/// Whether it is on this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match address(host) {
        Some(address) => address.is_loopback() || address.is_unspecified(),
        None => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// Whether it is on this machine or on a private network.
pub(crate) fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    is_loopback(url)
        || match address(host) {
            Some(IpAddr::V4(address)) => address.is_private(),
            Some(IpAddr::V6(address)) => address.is_unique_local(),
            None => {
                !host.contains('.') || [".local", ".lan", ".internal"].iter().any(|end| host.ends_with(end))
            }
        }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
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
    let query = url.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with(API_VERSION));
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
            let url = parse(base).unwrap();
            assert_eq!((is_loopback(&url), is_local(&url)), (loopback, local), "{base}");
        }
    }
}
