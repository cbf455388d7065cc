//! Streamable HTTP.

use std::error::Error;
use std::sync::Arc;

use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use rmcp::transport::auth::{AuthClient, AuthError, AuthorizationManager};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};

use super::sandbox::quote;
use crate::Remote;

const MAX_REDIRECTS: usize = 3;
/// How often a broken stream is picked up where it stopped, before its call fails.
const MAX_RESUMPTIONS: usize = 2;

pub(super) fn plain(remote: &Remote) -> Result<StreamableHttpClientTransport<Client>, String> {
    Ok(StreamableHttpClientTransport::with_client(client(remote)?, settings(remote)))
}

pub(super) fn authorised(
    remote: &Remote,
    manager: AuthorizationManager,
) -> Result<StreamableHttpClientTransport<AuthClient<Client>>, String> {
    let mut settings = settings(remote);
    settings.custom_headers.remove(&reqwest::header::AUTHORIZATION);
    Ok(StreamableHttpClientTransport::with_client(AuthClient::new(client(remote)?, manager), settings))
}

fn settings(remote: &Remote) -> StreamableHttpClientTransportConfig {
    let mut resumptions = ExponentialBackoff::default();
    resumptions.max_times = Some(MAX_RESUMPTIONS);
    let mut settings = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str())
        .custom_headers(remote.headers.iter().cloned().collect())
        // That would send a call again, to a server that has lost its state.
        .reinit_on_expired_session(false);
    settings.retry_config = Arc::new(resumptions);
    settings
}

fn client(remote: &Remote) -> Result<Client, String> {
    let origin = remote.url.origin();
    // A redirect could carry the headers to another host.
    let redirects = Policy::custom(move |attempt| {
        let is_near = attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS;
        if is_near { attempt.follow() } else { attempt.error("it redirects elsewhere: correct its `url`") }
    });
    let mut builder =
        Client::builder().user_agent(concat!("ironhand/", env!("CARGO_PKG_VERSION"))).redirect(redirects);
    if remote.is_loopback() {
        builder = builder.no_proxy();
        if remote.url.scheme() == "http" {
            // Reading the system's certificates is slow, and they may not be installed.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|error| format!("no connection could be prepared: {}", innermost(&error)))
}

/// What it takes to word a failure.
pub(super) struct Address {
    name: String,
    url: Url,
}

impl Address {
    pub(super) fn new(name: &str, remote: &Remote) -> Self {
        Self { name: name.into(), url: remote.url.clone() }
    }

    /// Names only the origin, since a path or a query may hold a key.
    pub(super) fn explain(&self, error: &DynamicTransportError) -> String {
        let origin = self.url.origin().ascii_serialization();
        let problem = match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(error) if is_denial(error) => format!(
                "it does not accept the credentials. Correct its `headers`, or run `ironhand mcp login {}`",
                quote(&self.name)
            ),
            Some(StreamableHttpError::Client(error)) => {
                format!("{origin} cannot be reached: {}", innermost(error))
            }
            Some(StreamableHttpError::SessionExpired) => "it has forgotten this connection".into(),
            _ => format!("{origin} answered wrongly: {}", error.error),
        };
        problem.replace(self.url.as_str(), &origin)
    }
}

fn is_denial(error: &StreamableHttpError<reqwest::Error>) -> bool {
    match error {
        StreamableHttpError::UnexpectedServerResponse(text) => text.starts_with("HTTP 401"),
        StreamableHttpError::Auth(error) => matches!(error, AuthError::AuthorizationRequired),
        other => other.auth_challenge().is_some(),
    }
}

/// Such as "Connection refused". The layers around it say little.
fn innermost(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
