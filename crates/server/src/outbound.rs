//! Requests to the services that the server's own settings name.

use std::net::IpAddr;
use std::time::Duration;

use ironhand_sdk::{Error, ErrorKind};
use reqwest::{Client, Url, redirect};

const TIMEOUT: Duration = Duration::from_secs(15);

/// One for `url` and its like. A redirect could carry a credential elsewhere.
pub(crate) fn client(url: &Url) -> Result<Client, Error> {
    let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
    let client = if url.scheme() == "http" { client.tls_certs_only([]).no_proxy() } else { client };
    client.build().map_err(|error| Error::new(ErrorKind::Config, format!("no request can be sent: {error}")))
}

/// An address that credentials may be sent to.
pub(crate) fn safe_url(setting: &str, text: &str) -> Result<Url, Error> {
    let is_here = |host: &str| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    let is_safe =
        |url: &Url| url.scheme() == "https" || url.scheme() == "http" && url.host_str().is_some_and(is_here);
    Url::parse(text).ok().filter(is_safe).ok_or_else(|| {
        Error::new(
            ErrorKind::Config,
            format!("{setting} must start with https://, or with http:// on this machine"),
        )
    })
}

/// Why a request failed, without its address.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
