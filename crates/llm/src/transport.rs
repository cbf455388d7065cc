//! One HTTP exchange with a model's server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use ironhand_events::Reply;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode};
use tokio::time::timeout;

use crate::ErrorKind;
use crate::endpoint::Endpoint;
use crate::error::Fault;
use crate::format::{Format, OnDelta, Progress};
use crate::network::cause;
use crate::reader::Reader;
use crate::retry::Hint;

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
    idle_timeout: Duration,
    has_answered: AtomicBool,
}

impl Transport {
    pub(crate) fn new(endpoint: Endpoint, format: &'static dyn Format, idle_timeout: Duration) -> Self {
        Self { endpoint, format, idle_timeout, has_answered: AtomicBool::new(false) }
    }

    pub(crate) async fn exchange(&self, body: Bytes, on_delta: OnDelta<'_>) -> Result<Reply, Fault> {
        let send =
            async || timeout(self.idle_timeout, self.send(body.clone())).await.map_err(|_| self.stalled())?;
        let mut response = send().await?;
        self.has_answered.store(true, Ordering::Relaxed);
        // A token can be revoked before its time.
        if response.status() == StatusCode::UNAUTHORIZED && self.endpoint.auth.expire() {
            response = send().await?;
        }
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
        let Endpoint { url, auth, network } = &self.endpoint;
        let (client, credentials) = (network.client(url)?, auth.headers(url, &body, network).await?);
        let post = || {
            let post = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
            let post =
                self.format.headers().iter().fold(post, |post, (name, value)| post.header(*name, *value));
            post.headers(credentials.clone()).body(body.clone())
        };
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
        let cause = cause(error);
        if cause.contains("invalid peer certificate") {
            let fix = "Check the address. If a private authority signed the certificate, set llm.ca_file to its PEM file";
            return Fault::new(ErrorKind::Unreachable, cause).with_hint(Hint::Never).with_fix(fix);
        }
        let Some(proxy) = self.endpoint.network.proxy(&self.endpoint.url) else {
            return Fault::new(ErrorKind::Unreachable, cause).with_hint(hint);
        };
        let detail = format!("{cause}, by way of the proxy {}", proxy.origin().ascii_serialization());
        Fault::new(ErrorKind::Unreachable, detail)
            .with_hint(hint)
            .with_fix("Check the proxy, or add the host to NO_PROXY")
    }

    fn stalled(&self) -> Fault {
        let seconds = self.idle_timeout.as_secs_f64();
        Fault::broken(format!("nothing arrived for {seconds} s"))
            .with_fix("If the server is only slow, raise llm.idle_timeout")
    }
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
        .with_hint(Hint::in_headers(response.headers(), SystemTime::now()).or_in_body(&body))
}
