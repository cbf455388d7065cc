//! The way to a server.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Upgraded, Url, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::wire::{self, Code, Problem};
use crate::{Error, ErrorKind, Result};

/// How long a call waits for a server that was there to come back.
const PATIENCE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const RETRY_WAIT: Duration = Duration::from_millis(500);
/// Doing one of these twice is not the same as doing it once, and no key guards them.
const UNREPEATABLE: [&str; 5] = ["/rewind", "/run", "/step", "/ask", "/condense"];

#[derive(Clone)]
pub(crate) struct Link(Arc<Inner>);

struct Inner {
    /// With no slash at its end.
    address: String,
    authorization: HeaderValue,
    client: OnceLock<Client>,
    has_answered: AtomicBool,
}

impl Link {
    pub(crate) fn new(url: &str, token: &str) -> Result<Self> {
        let mut url = Url::parse(url.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty())
            .ok_or_else(|| Error::config("a server's address is like http://127.0.0.1:8000"))?;
        url.set_fragment(None);
        url.set_query(None);
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::config("a server's token is one line of plain text"))?;
        authorization.set_sensitive(true);
        let (address, (client, has_answered)) =
            (url.as_str().trim_end_matches('/').into(), Default::default());
        Ok(Self(Arc::new(Inner { address, authorization, client, has_answered })))
    }

    pub(crate) fn address(&self) -> &str {
        &self.0.address
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        self.read(self.download(path, query).await?).await
    }

    pub(super) async fn download(&self, path: &str, query: &[(&str, &str)]) -> Result<Response> {
        self.send(true, || self.request(Method::GET, path, query)).await
    }

    /// A body of `()` is none.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let body = Some(serde_json::to_vec(body).map_err(Error::config)?).filter(|body| body != b"null");
        let key = uuid::Uuid::new_v4().to_string();
        let request = || {
            let request = self.request(method.clone(), path, &[])?.header(wire::RETRY_HEADER, &key);
            Ok(request.header(CONTENT_TYPE, "application/json").body(body.clone().unwrap_or_default()))
        };
        self.read(self.send(!UNREPEATABLE.iter().any(|end| path.ends_with(end)), request).await?).await
    }

    pub(super) async fn socket(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<WebSocketStream<Upgraded>> {
        let headers = [("Connection", "Upgrade"), ("Upgrade", "websocket"), ("Sec-WebSocket-Version", "13")];
        let request = headers
            .into_iter()
            .fold(self.request(Method::GET, path, query)?, |it, (name, value)| it.header(name, value));
        let sent = request.header("Sec-WebSocket-Key", generate_key()).send().await;
        let response = sent.map_err(|error| self.unreachable(&error))?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(self.refusal(response).await);
        }
        let stream = response.upgrade().await.map_err(|error| self.unreachable(&error))?;
        let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        Ok(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await)
    }

    pub(super) fn unreachable(&self, error: &reqwest::Error) -> Error {
        let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let cause = cause.map_or_else(|| error.to_string(), ToString::to_string);
        let message = format!(
            "the server at {} cannot be reached: {cause}. Is `ironhand serve` running there?",
            self.0.address
        );
        Error::new(ErrorKind::Unavailable, message)
    }

    async fn send(
        &self,
        is_repeatable: bool,
        request: impl Fn() -> Result<RequestBuilder>,
    ) -> Result<Response> {
        let mut first_failure = None;
        loop {
            let (error, may_retry) = match request()?.send().await {
                Ok(response) if response.status().is_success() => {
                    self.0.has_answered.store(true, Ordering::Relaxed);
                    return Ok(response);
                }
                Ok(response) => {
                    let status = response.status();
                    let is_away = status == StatusCode::SERVICE_UNAVAILABLE
                        || is_repeatable && status == StatusCode::BAD_GATEWAY;
                    (self.refusal(response).await, is_away)
                }
                Err(error) => (self.unreachable(&error), is_repeatable || error.is_connect()),
            };
            let is_patient = first_failure.get_or_insert_with(Instant::now).elapsed() < PATIENCE;
            if !(may_retry && is_patient && self.0.has_answered.load(Ordering::Relaxed)) {
                return Err(error);
            }
            tokio::time::sleep(RETRY_WAIT).await;
        }
    }

    fn request(&self, method: Method, path: &str, query: &[(&str, &str)]) -> Result<RequestBuilder> {
        let mut url =
            Url::parse(&format!("{}{}{path}", self.0.address, wire::PREFIX)).map_err(Error::config)?;
        query.iter().for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
        if self.0.client.get().is_none() {
            // A redirect could carry the token to another host, and only HTTP/1 can become a WebSocket.
            let builder = Client::builder()
                .redirect(redirect::Policy::none())
                .http1_only()
                .connect_timeout(CONNECT_TIMEOUT);
            let builder =
                if url.scheme() == "http" { builder.tls_certs_only([]).no_proxy() } else { builder };
            let _ = self.0.client.set(builder.build().map_err(|error| self.unreachable(&error))?);
        }
        let client = self.0.client.get().ok_or_else(|| Error::internal("there is no client"))?;
        Ok(client.request(method, url).header(AUTHORIZATION, self.0.authorization.clone()))
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let bytes = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).map_err(|error| {
            Error::config(format!(
                "the answer of {} cannot be read ({error}). Is it a newer Ironhand, or none?",
                self.0.address
            ))
        })
    }

    async fn refusal(&self, response: Response) -> Error {
        let status = response.status();
        self.read(response).await.map_or_else(
            |_| {
                let kind = if status.is_server_error() { ErrorKind::Unavailable } else { ErrorKind::Config };
                Error::new(kind, format!("{} answered {status}, and not as Ironhand does", self.0.address))
            },
            |wire::Refusal { error }| error_of(error),
        )
    }
}

pub(super) fn error_of(Problem { code, message }: Problem) -> Error {
    let kind = match code {
        Code::Invalid | Code::MethodNotAllowed | Code::TooLarge => ErrorKind::Config,
        Code::Unauthorized | Code::Forbidden => ErrorKind::Forbidden,
        Code::NotFound => ErrorKind::NotFound,
        Code::Conflict | Code::TooMany | Code::TooSlow | Code::ShuttingDown => ErrorKind::Unavailable,
        Code::Model => ErrorKind::Model,
        Code::Sandbox => ErrorKind::Sandbox,
        Code::Storage => ErrorKind::Storage,
        Code::Internal => ErrorKind::Internal,
    };
    Error::new(kind, message)
}
