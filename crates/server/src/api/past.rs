//! A conversation's past: its events, changes and cost, and going back to it.

use std::collections::BTreeMap;
use std::io::{BufWriter, Seek};
use std::sync::Arc;

use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::events::{EventId, RewindParts, Spending};
use ironhand_sdk::wire::{Diff, Events, ForkOrder, RewindOrder};
use ironhand_sdk::{Created, Export, Fork, Rewind, RewindReport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;

use super::conversations::page_size;
use super::table::{Done, Download};
use crate::http::{Found, Json, Query, RetryKey, Segment};
use crate::hub::Seen;
use crate::problem::{Problem, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    /// The events that follow this one. The default is from the start.
    after: Option<EventId>,
    /// The events that come just before this one.
    before: Option<EventId>,
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    /// Only what this step changed.
    step: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents {
    /// False leaves out the checkpoints' files, which are a copy of the project.
    files: Option<bool>,
}

/// It includes delegates and summaries. Each reply's own figures are in its event.
#[derive(Serialize, JsonSchema)]
pub(super) struct Cost {
    spent: Spending,
    by_model: BTreeMap<String, Spending>,
    /// US dollars, if there is a limit.
    max_cost: Option<f64>,
}

pub(super) async fn list_events(
    Seen { hosted, .. }: Seen,
    Query(paging): Query<Paging>,
) -> Result<Json<Events>> {
    let (limit, last) = (page_size(paging.limit)? as u64, hosted.summary().await?.last_event);
    let (after, through, next) = match (paging.after, paging.before) {
        (Some(_), Some(_)) => return Err(Problem::invalid("give `after` or `before`, and not both")),
        (None, Some(before)) => {
            let through = last.min(before.saturating_sub(1));
            let after = through.saturating_sub(limit);
            (after, through, (after > 0).then_some(after + 1))
        }
        (after, None) => {
            let after = after.unwrap_or(0).min(last);
            let through = last.min(after + limit);
            (after, through, (through < last).then_some(through))
        }
    };
    let (events, _) = hosted.hub.host.events(&hosted.id, after, (through - after) as usize).await?;
    Ok(Json(Events {
        items: events.into_iter().filter(|event| event.id <= through).map(Arc::new).collect(),
        next,
    }))
}

pub(super) async fn get_blob(Seen { hosted, .. }: Seen, Segment(blob): Segment) -> Result<Download> {
    let bytes = hosted.hub.host.blob(&hosted.id, &blob).await?;
    Ok(Download(bytes.ok_or_else(|| Problem::not_found("the conversation has no such blob"))?.into()))
}

pub(super) async fn get_diff(
    Seen { hosted, .. }: Seen,
    Query(Step { step }): Query<Step>,
) -> Result<Json<Diff>> {
    let patch = hosted.hub.host.history().diff(&hosted.summary().await?, step).await?;
    let base64 = str::from_utf8(&patch.bytes).is_err().then(|| BASE64_STANDARD.encode(&patch.bytes));
    Ok(Json(Diff { patch: String::from_utf8_lossy(&patch.bytes).into(), base64, warnings: patch.warnings }))
}

pub(super) async fn record_edits(Found(hosted): Found) -> Result<Done> {
    hosted.record_edits().await.map(|()| Done)
}

pub(super) async fn get_cost(Seen { hosted, .. }: Seen) -> Result<Json<Cost>> {
    let cost = hosted.look(|state| {
        let totals = &state.totals;
        Cost { spent: totals.spent, by_model: totals.spent_by_model.clone(), max_cost: totals.max_cost }
    });
    cost.await.map(Json)
}

pub(super) async fn rewind(
    Found(hosted): Found,
    Json(order): Json<RewindOrder>,
) -> Result<Json<RewindReport>> {
    let rewind = match (order.step, order.undo) {
        (Some(step), None) => Rewind::to_step(step),
        (None, Some(0)) => Rewind::undo(),
        (None, Some(number)) => Rewind::undo_number(number),
        _ => return Err(Problem::invalid("give either `step` or `undo`")),
    };
    let rewind = match order.parts {
        Some(RewindParts::Files) => rewind.files_only(),
        Some(RewindParts::History) => rewind.history_only(),
        _ => rewind,
    };
    hosted.rewind(rewind).await.map(Json)
}

pub(super) async fn fork(
    Found(hosted): Found,
    key: RetryKey,
    Json(order): Json<ForkOrder>,
) -> Result<Json<Created>> {
    let mut fork = order.step.map_or(Fork::latest(), Fork::at_step);
    if order.worktree {
        hosted.owner().await?.roots.require_repository_inside(&hosted.summary().await?.directory)?;
        fork = fork.worktree();
    }
    hosted.fork(key.id(&hosted.id), fork).await.map(|(_, created)| Json(created))
}

/// It is written to a file first, so that a failure is an error and not a short download.
pub(super) async fn export(
    Seen { hosted, .. }: Seen,
    Query(Contents { files }): Query<Contents>,
) -> Result<Download> {
    let (host, extent) =
        (&hosted.hub.host, if files == Some(false) { Export::WithoutFiles } else { Export::Whole });
    let mut file = tempfile::tempfile_in(host.spool()).map_err(Problem::storage)?;
    host.history().export(&hosted.summary().await?, extent, BufWriter::new(&mut file)).await?;
    file.rewind().map_err(Problem::storage)?;
    Ok(Download(Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from(file), 64 << 10))))
}
