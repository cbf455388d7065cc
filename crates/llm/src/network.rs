//! The way to a server: proxies, and the authorities that may vouch for it.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Client, Proxy, Url, redirect};

use crate::endpoint::is_loopback;
use crate::error::Fault;
use crate::retry::Hint;
use crate::settings::{Env, first_variable, variable};
use crate::{ConfigError, ErrorKind, LlmSettings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);

/// Reaches the few URLs that it was made for.
pub(crate) struct Network {
    routes: Vec<Route>,
    /// Trusted besides the system's.
    authorities: Vec<Certificate>,
}

struct Route {
    url: Url,
    proxy: Option<Url>,
    client: OnceLock<Client>,
}

impl Network {
    pub(crate) fn new<'a>(
        urls: impl IntoIterator<Item = &'a Url>,
        settings: &LlmSettings,
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        let route =
            |url: &Url| Ok(Route { url: url.clone(), proxy: proxy_for(url, env)?, client: OnceLock::new() });
        let routes: Vec<_> = urls.into_iter().map(route).collect::<Result<_, ConfigError>>()?;
        let mut authorities = Vec::new();
        if let Some(path) = &settings.ca_file {
            authorities.extend(read_authorities("llm.ca_file", path)?);
        }
        if let Some(path) = variable(env, "SSL_CERT_FILE").filter(|_| routes.iter().any(Route::uses_tls)) {
            authorities.extend(read_authorities("SSL_CERT_FILE", path.as_ref())?);
        }
        Ok(Self { routes, authorities })
    }

    pub(crate) fn client(&self, url: &Url) -> Result<&Client, Fault> {
        let failed = |problem| Fault::new(ErrorKind::Unreachable, problem).with_hint(Hint::Never);
        let route = self.route(url).ok_or_else(|| failed("no route leads there".to_owned()))?;
        if let Some(client) = route.client.get() {
            return Ok(client);
        }
        let client = self.build_client(route).map_err(|error| {
            failed(cause(error)).with_fix("Install the system's CA certificates, or check llm.ca_file")
        })?;
        Ok(route.client.get_or_init(|| client))
    }

    /// The proxy on the way to `url`.
    pub(crate) fn proxy(&self, url: &Url) -> Option<&Url> {
        self.route(url)?.proxy.as_ref()
    }

    fn route(&self, url: &Url) -> Option<&Route> {
        self.routes.iter().find(|route| route.url == *url)
    }

    fn build_client(&self, route: &Route) -> reqwest::Result<Client> {
        let mut builder = Client::builder()
            .user_agent(concat!("ironhand/", env!("CARGO_PKG_VERSION")))
            // A redirect could carry the key to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true)
            .no_proxy();
        if let Some(proxy) = &route.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone())?);
        }
        if route.uses_tls() {
            builder.tls_certs_merge(self.authorities.iter().cloned()).build()
        } else {
            // Reading the system's certificates would take longer than all the rest of start-up.
            builder.tls_certs_only([]).build()
        }
    }
}

impl Route {
    fn uses_tls(&self) -> bool {
        self.proxy.iter().chain([&self.url]).any(|url| url.scheme() == "https")
    }
}

fn proxy_for(url: &Url, env: Env<'_>) -> Result<Option<Url>, ConfigError> {
    let own =
        if url.scheme() == "https" { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
    let found =
        own.into_iter().chain(["all_proxy", "ALL_PROXY"]).find_map(|name| Some((name, variable(env, name)?)));
    let Some((name, address)) = found.filter(|_| !is_loopback(url) && !is_exempt(url, env)) else {
        return Ok(None);
    };
    let proxy = Url::parse(&if address.contains("://") { address } else { format!("http://{address}") });
    // The address is not repeated, since it may hold a password.
    let problem = "is not an http:// or https:// proxy: correct it, or add the model's host to NO_PROXY";
    let proxy = proxy.ok().filter(|proxy| matches!(proxy.scheme(), "http" | "https"));
    proxy.map(Some).ok_or_else(|| ConfigError::new(name, problem))
}

fn is_exempt(url: &Url, env: Env<'_>) -> bool {
    let Some(exempt) = first_variable(env, &["no_proxy", "NO_PROXY"]) else { return false };
    // The matcher is asked only whether it would use a proxy, so any will do.
    let matcher = Matcher::builder().all("http://proxy").no(exempt.as_str()).build();
    exempt == "*"
        || url.origin().ascii_serialization().parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

fn read_authorities(setting: &'static str, path: &Path) -> Result<Vec<Certificate>, ConfigError> {
    let problem = match fs::read(path).map(|pem| Certificate::from_pem_bundle(&pem)) {
        Ok(Ok(certificates)) if !certificates.is_empty() => return Ok(certificates),
        Ok(_) => "holds no certificate".to_owned(),
        Err(error) => format!("cannot be read ({error})"),
    };
    Err(ConfigError::new(setting, format!("is {}, which {problem}: name a PEM file", path.display())))
}

/// The innermost cause, such as "Connection refused". The layers around it say little and hold the URL.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    if error.is_timeout() { "the connection timed out".to_owned() } else { cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_variables_choose_the_proxy() {
        let both = [("HTTPS_PROXY", "secure:1"), ("ALL_PROXY", "https://any:2")];
        for (url, exempt, expected) in [
            ("https://api.model.test", "", Some("http://secure:1/")),
            ("http://api.model.test", "", Some("https://any:2/")),
            ("https://api.model.test", "other.test, model.test", None),
            ("https://api.supermodel.test", "model.test", Some("http://secure:1/")),
            ("https://192.0.2.7", "192.0.2.0/24", None),
            ("https://192.0.2.7", "*", None),
            ("https://localhost:1", "", None),
        ] {
            let variables = [both[0], both[1], ("NO_PROXY", exempt)];
            let env = |name: &str| {
                variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
            };
            let proxy = proxy_for(&url.parse().unwrap(), &env).unwrap();
            assert_eq!(proxy.as_ref().map(Url::as_str), expected, "{url}, except {exempt}");
        }
    }
}
