//! A conversation's files and commands. All of it happens inside its sandbox.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use futures_util::{StreamExt, stream};
use ironhand_sdk::Survey;
use ironhand_sdk::hosting::{EntryKind, Ran, Workbench};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::{Done, Download};
use crate::http::{Found, Json, Query, spool};
use crate::hub::{Access, Seen};
use crate::problem::{Problem, Result};

const USUAL_TIMEOUT: u32 = 60;
const LONGEST_TIMEOUT: u32 = 86_400;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    /// Absolute, or from the workspace's root. It must lead into the workspace.
    #[serde(default)]
    path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PlaceInTime {
    /// Absolute, or from the workspace's root. It must lead into the workspace.
    #[serde(default)]
    path: PathBuf,
    /// As it was just after this step, where 0 is the start. `path` is then from the root. The default is as it is.
    step: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Directory {
    /// In order of name, and at most 10,000.
    entries: Vec<Entry>,
    /// How many there are, listed or not.
    total: usize,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    name: String,
    #[schemars(extend("enum" = ["file", "directory", "link"]))]
    kind: &'static str,
    /// Where a link points.
    target: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Command {
    /// For a new bash, with no terminal.
    command: String,
    /// The default is the workspace's root.
    #[serde(default)]
    directory: PathBuf,
    /// Its standard input.
    #[serde(default)]
    input: String,
    /// Seconds until it is killed.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT), extend("default" = USUAL_TIMEOUT))]
    timeout: Option<u32>,
}

pub(super) async fn survey(Found(hosted): Found) -> Result<Json<Survey>> {
    Ok(Json(hosted.wake().await?.survey().await?))
}

pub(super) async fn list_directory(
    seen: Seen,
    Query(PlaceInTime { path, step }): Query<PlaceInTime>,
) -> Result<Json<Directory>> {
    let listing = match step {
        Some(step) => seen.hosted.hub.host.list_at(&seen.hosted.id, step, &path).await?,
        None => seen.require(Access::Work)?.wake().await?.workbench()?.list(&path).await?,
    };
    let entries = listing.entries.into_iter().map(|entry| {
        let (kind, target) = match entry.kind {
            EntryKind::File => ("file", None),
            EntryKind::Directory => ("directory", None),
            EntryKind::Link { target } => ("link", Some(target)),
        };
        Entry { name: entry.name, kind, target }
    });
    Ok(Json(Directory { entries: entries.collect(), total: listing.total }))
}

pub(super) async fn read_file(
    seen: Seen,
    Query(PlaceInTime { path, step }): Query<PlaceInTime>,
) -> Result<Download> {
    if let Some(step) = step {
        return Ok(Download(seen.hosted.hub.host.read_at(&seen.hosted.id, step, &path).await?.into()));
    }
    let awake = seen.require(Access::Work)?.wake().await?;
    stream_file(awake.workbench()?, &path, awake).await
}

pub(super) async fn write_file(
    Found(hosted): Found,
    Query(Place { path }): Query<Place>,
    request: Request,
) -> Result<Done> {
    let (parts, body) = request.into_parts();
    let (file, _) = spool(&hosted.hub, &parts.headers, body.into_data_stream()).await?;
    Ok(hosted.wake().await?.workbench()?.write(&path, &file).await.map(|()| Done)?)
}

pub(super) async fn delete_file(Found(hosted): Found, Query(Place { path }): Query<Place>) -> Result<Done> {
    Ok(hosted.wake().await?.workbench()?.remove(&path).await.map(|()| Done)?)
}

pub(super) async fn run_command(Found(hosted): Found, Json(order): Json<Command>) -> Result<Json<Ran>> {
    let seconds = Some(order.timeout.unwrap_or(USUAL_TIMEOUT))
        .filter(|seconds| (1..=LONGEST_TIMEOUT).contains(seconds));
    let seconds =
        seconds.ok_or_else(|| Problem::invalid(format!("`timeout` must be 1 to {LONGEST_TIMEOUT}")))?;
    let (awake, timeout) = (hosted.wake().await?, Duration::from_secs(seconds.into()));
    Ok(Json(
        awake.workbench()?.exec(&order.command, &order.directory, order.input.as_bytes(), timeout).await?,
    ))
}

pub(super) async fn release_sandbox(Found(hosted): Found) -> Result<Done> {
    hosted.sleep().await.map(|()| Done)
}

/// `hold` keeps the sandbox until the last piece is sent. The first is read now, so that most failures have a status.
pub(crate) async fn stream_file(
    bench: Workbench,
    path: &Path,
    hold: impl Send + 'static,
) -> Result<Download> {
    let located = bench.locate(path).await?;
    let first = bench.read(&located, 0).await?;
    let rest = stream::try_unfold(
        (bench, located, first.len() as u64, hold),
        async |(bench, located, offset, hold)| {
            let piece = bench.read(&located, offset).await?;
            let next = offset + piece.len() as u64;
            Ok::<_, ironhand_sdk::Error>((next > offset).then_some((piece, (bench, located, next, hold))))
        },
    );
    Ok(Download(Body::from_stream(stream::once(async { Ok(first) }).chain(rest))))
}
