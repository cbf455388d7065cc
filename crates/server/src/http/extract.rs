//! The parts of a request, each with its limit and its own words for what is wrong.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use ironhand_sdk::hosting::derived_id;
use ironhand_sdk::wire::{self, Code};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use uuid::Uuid;

use crate::hub::{Caller, Hub};
use crate::problem::{Problem, Result};

/// How long a body may stall.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_KEY: usize = 200;

/// A body, in either direction. An empty one reads as `{}`.
pub(crate) struct Json<T>(pub T);

pub(crate) struct Query<T>(pub T);

/// The last parameter of the path.
pub(crate) struct Segment(pub String);

/// What makes a request safe to send again.
pub(crate) struct RetryKey(pub Option<String>);

impl<T: DeserializeOwned> FromRequest<Arc<Hub>> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, hub: &Arc<Hub>) -> Result<Self> {
        let bytes =
            read_body(request, hub.host.settings().max_body_mb.get().into(), Some("max_body_mb")).await?;
        let mut reader = serde_json::Deserializer::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        // A list would be read as the fields in their order.
        if bytes.trim_ascii_start().first().is_some_and(|&first| first != b'{') {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            match error.path().to_string() {
                path if path == "." => Problem::invalid(format!("the body is wrong: {}", error.inner())),
                path => Problem::invalid(format!("`{path}` is wrong: {}", error.inner())),
            }
        })?;
        reader
            .end()
            .map(|()| Self(value))
            .map_err(|error| Problem::invalid(format!("the body is wrong: {error}")))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_vec(&self.0) {
            Ok(bytes) => ([(header::CONTENT_TYPE, "application/json")], bytes).into_response(),
            Err(error) => Problem::internal(error).into_response(),
        }
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let read = axum::extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0));
        read.map_err(|error| {
            let text = error.body_text();
            Problem::invalid(format!(
                "the query is wrong: {}",
                text.split_once(": ").map_or(&*text, |(_, cause)| cause)
            ))
        })
    }
}

impl<S: Sync> FromRequestParts<S> for Segment {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(parameters(parts).await?.pop().unwrap_or_default()))
    }
}

impl<S: Sync> FromRequestParts<S> for RetryKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let Some(value) = parts.headers.get(wire::RETRY_HEADER) else { return Ok(Self(None)) };
        let key = value.to_str().ok().filter(|key| (1..=LONGEST_KEY).contains(&key.len()));
        let wrong = || {
            Problem::invalid(format!("{} must be 1 to {LONGEST_KEY} ASCII characters", wire::RETRY_HEADER))
        };
        // Two people may well choose the same.
        Ok(Self(Some(match (key.ok_or_else(wrong)?, parts.extensions.get()) {
            (key, Some(Caller::Person(person))) => format!("{} {key}", person.member.id),
            (key, _) => key.into(),
        })))
    }
}

impl RetryKey {
    /// The id for what a request makes. It is the same at each try, and another for each `purpose`.
    pub(crate) fn id(&self, purpose: &str) -> Uuid {
        self.0.as_ref().map_or_else(Uuid::new_v4, |key| derived_id(&format!("retry of {purpose} {key}")))
    }
}

/// Takes in a whole upload before any of it reaches a workspace. Returns its file and its size.
pub(crate) async fn spool<E: std::fmt::Display>(
    hub: &Hub,
    headers: &HeaderMap,
    mut pieces: impl Stream<Item = Result<Bytes, E>> + Unpin,
) -> Result<(TempPath, u64)> {
    let mut limit = Limit::of_upload(hub, headers)?;
    let (file, path) =
        tempfile::NamedTempFile::new_in(hub.host.spool()).map_err(Problem::storage)?.into_parts();
    // A large file keeps this mode.
    file.set_permissions(std::fs::Permissions::from_mode(0o644)).map_err(Problem::storage)?;
    let mut file = tokio::fs::File::from(file);
    while let Some(piece) = limit.next(&mut pieces).await? {
        file.write_all(&piece).await.map_err(Problem::storage)?;
    }
    file.flush().await.map(|()| (path, limit.taken)).map_err(Problem::storage)
}

pub(crate) fn check_upload(hub: &Hub, headers: &HeaderMap) -> Result<()> {
    Limit::of_upload(hub, headers).map(drop)
}

pub(super) async fn parameters(parts: &mut Parts) -> Result<Vec<String>> {
    let found = RawPathParams::from_request_parts(parts, &()).await;
    Ok(found
        .map_err(|_| Problem::invalid("the path is not UTF-8"))?
        .iter()
        .map(|(_, value)| value.into())
        .collect())
}

/// `setting` is the one that has the limit, if any does.
pub(crate) async fn read_body(
    request: Request,
    megabytes: u64,
    setting: Option<&'static str>,
) -> Result<Vec<u8>> {
    let mut limit = Limit::new(megabytes, setting, request.headers())?;
    let (mut pieces, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    while let Some(piece) = limit.next(&mut pieces).await? {
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}

struct Limit {
    megabytes: u64,
    setting: Option<&'static str>,
    taken: u64,
}

impl Limit {
    /// Refuses at once a body that says that it is too large.
    fn new(megabytes: u64, setting: Option<&'static str>, headers: &HeaderMap) -> Result<Self> {
        let limit = Self { megabytes, setting, taken: 0 };
        let announced =
            headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        limit.check(announced.unwrap_or(0)).map(|()| limit)
    }

    fn of_upload(hub: &Hub, headers: &HeaderMap) -> Result<Self> {
        Self::new(hub.host.settings().max_upload_mb.get().into(), Some("max_upload_mb"), headers)
    }

    async fn next<E: std::fmt::Display>(
        &mut self,
        pieces: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) -> Result<Option<Bytes>> {
        let stalled =
            |_| Problem::new(Code::TooSlow, format!("the body stalled for {} s", LONGEST_SILENCE.as_secs()));
        let piece = tokio::time::timeout(LONGEST_SILENCE, pieces.next()).await.map_err(stalled)?;
        let piece = piece
            .transpose()
            .map_err(|error| Problem::invalid(format!("the body cannot be read: {error}")))?;
        self.taken += piece.as_ref().map_or(0, Bytes::len) as u64;
        self.check(self.taken).map(|()| piece)
    }

    fn check(&self, size: u64) -> Result<()> {
        match size > self.megabytes << 20 {
            true => Err(Problem::new(
                Code::TooLarge,
                format!(
                    "the body is over {} MiB{}",
                    self.megabytes,
                    self.setting.map(|key| format!(" (server.{key})")).unwrap_or_default()
                ),
            )),
            false => Ok(()),
        }
    }
}
