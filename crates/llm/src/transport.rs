//! One HTTP exchange with a model's server.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use ironhand_events::Reply;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Response, redirect};
use secrecy::ExposeSecret;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::endpoint::Endpoint;
use crate::error::Fault;
use crate::format::{Format, OnDelta, Progress};
use crate::reader::Reader;
use crate::retry::Hint;
use crate::settings::Env;
use crate::{ConfigError, ErrorKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);
/// A kept connection that the server had already closed fails within this time.
const STALE_WINDOW: Duration = Duration::from_secs(2);
/// How long token counts may lag behind a reply that is otherwise whole.
const USAGE_GRACE: Duration = Duration::from_secs(2);
/// How long to wait for the end of the body after the last event. Only then can the connection be reused.
const DRAIN_GRACE: Duration = Duration::from_millis(100);
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const ERROR_BODY_LIMIT: usize = 64 << 10;

pub(crate) struct Transport {
    endpoint: Endpoint,
    format: &'static dyn Format,
    headers: HeaderMap,
    idle_timeout: Duration,
    needs_certificates: bool,
    client: OnceCell<Client>,
    has_answered: AtomicBool,
}

impl Transport {
    pub(crate) fn new(
        endpoint: Endpoint,
        format: &'static dyn Format,
        idle_timeout: Duration,
        env: Env<'_>,
    ) -> Result<Self, ConfigError> {
        let has_tls_proxy = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
            .into_iter()
            .any(|name| env(name).is_some_and(|proxy| proxy.starts_with("https:")));
        Ok(Self {
            headers: headers(&endpoint, format)?,
            needs_certificates: endpoint.url().scheme() == "https"
                || has_tls_proxy && !endpoint.is_loopback(),
            endpoint,
            format,
            idle_timeout,
            client: OnceCell::new(),
            has_answered: AtomicBool::new(false),
        })
    }

    pub(crate) async fn exchange(&self, body: Bytes, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let response = timeout(self.idle_timeout, self.send(body)).await.map_err(|_| self.stalled())??;
        self.has_answered.store(true, Ordering::Relaxed);
        if response.status().is_success() {
            self.read_reply(response, on_delta).await
        } else {
            Err(read_refusal(response).await)
        }
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Whether the address has ever answered, if only with an error.
    pub(crate) fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    async fn send(&self, body: Bytes) -> Result<Response, Fault> {
        let client = self.client.get_or_try_init(|| async { self.build_client() }).await?;
        let post =
            || client.post(self.endpoint.url().clone()).headers(self.headers.clone()).body(body.clone());
        let started = Instant::now();
        let outcome = match post().send().await {
            // Servers close kept connections unannounced, llama.cpp after a stream. A request that crosses
            // such a close was never read, so it is no failed attempt.
            Err(error) if self.has_answered() && !error.is_connect() && started.elapsed() < STALE_WINDOW => {
                post().send().await
            }
            outcome => outcome,
        };
        outcome.map_err(|error| self.unreachable(error))
    }

    fn build_client(&self) -> Result<Client, Fault> {
        let mut builder = Client::builder()
            .user_agent(concat!("ironhand/", env!("CARGO_PKG_VERSION")))
            // A redirect could carry the key to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true);
        if self.endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        if !self.needs_certificates {
            // Reading the system's certificates would take longer than all the rest of start-up.
            builder = builder.tls_certs_only([]);
        }
        builder
            .build()
            .map_err(|error| Fault::new(ErrorKind::Unreachable, cause(error)).with_hint(Hint::Never))
    }

    async fn read_reply(&self, mut response: Response, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let mut reader = Reader::new(self.format);
        while reader.progress() != Progress::Ended {
            let is_whole = reader.progress() == Progress::Whole;
            let patience = if is_whole { USAGE_GRACE } else { self.idle_timeout };
            match timeout(patience, response.chunk()).await {
                Ok(Ok(Some(bytes))) => reader.push(&bytes, on_delta)?,
                Ok(Ok(None)) => return reader.finish(on_delta),
                Ok(Err(_)) | Err(_) if is_whole => return reader.finish(on_delta),
                Ok(Err(error)) => return Err(Fault::broken(cause(error))),
                Err(_) => return Err(self.stalled()),
            }
        }
        let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
        // Running out of time costs the connection, but not the reply.
        let _ = timeout(DRAIN_GRACE, drain).await;
        reader.finish(on_delta)
    }

    fn unreachable(&self, error: reqwest::Error) -> Fault {
        // A second wait of this length for an address that is probably wrong would help nobody.
        let hint = if error.is_timeout() && !self.has_answered() { Hint::Never } else { Hint::None };
        Fault::new(ErrorKind::Unreachable, cause(error)).with_hint(hint)
    }

    fn stalled(&self) -> Fault {
        let seconds = self.idle_timeout.as_secs();
        Fault::broken(format!("nothing arrived for {seconds} s"))
            .with_fix("If the server is only slow, raise llm.idle_timeout_secs")
    }
}

fn headers(endpoint: &Endpoint, format: &dyn Format) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, value) in format.headers() {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(key) = endpoint.key() {
        let (name, value) = format.key_header(key.expose_secret());
        let Some(mut value) = HeaderValue::from_str(&value).ok().filter(|_| value.is_ascii()) else {
            let problem =
                "or the vendor's key has a line break or a character outside ASCII: copy the key again";
            return Err(ConfigError::new(ConfigError::API_KEY, problem));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

async fn read_refusal(mut response: Response) -> Fault {
    let status = response.status();
    if status.is_redirection() {
        let target =
            response.headers().get(LOCATION).and_then(|to| response.url().join(to.to_str().ok()?).ok());
        let target = target.map(|url| format!(" to {}{}", url.origin().ascii_serialization(), url.path()));
        return Fault::new(ErrorKind::NotFound, format!("it redirects{}", target.unwrap_or_default()))
            .with_fix("Redirects are not followed, so set LLM_BASE_URL to the final address");
    }
    let mut body = Vec::new();
    let read = async {
        while body.len() < ERROR_BODY_LIMIT
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend_from_slice(&bytes);
        }
    };
    // The status is the answer even if its explanation never ends.
    let _ = timeout(ERROR_BODY_TIMEOUT, read).await;
    Fault::reported(Some(status.as_u16()), &String::from_utf8_lossy(&body))
        .with_hint(Hint::in_headers(response.headers(), SystemTime::now()))
}

/// The innermost cause, such as "Connection refused". The layers around it say little and hold the URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    if error.is_timeout() { "the connection timed out".to_owned() } else { cause.to_string() }
}
