//! What tells of the server itself.

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use ironhand_sdk::wire::Code;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::http::Json;
use crate::hub::{Caller, Hub, Owner};
use crate::problem::{Problem, Result};

#[derive(Serialize, JsonSchema)]
pub(super) struct ServerInfo {
    version: &'static str,
    roots: Vec<PathBuf>,
    is_sandboxed: bool,
    /// The backend that conversations get, such as `native`.
    backend: &'static str,
    /// Those that a conversation may have as `image.name`.
    images: Vec<String>,
    max_runs: usize,
    max_sockets: u16,
    max_body_mb: u16,
    max_upload_mb: u32,
    idle_seconds: f64,
}

pub(super) async fn describe_server(owner: Owner) -> Result<Json<ServerInfo>> {
    let (hub, settings) = (&owner.hub, owner.hub.host.settings());
    Ok(Json(ServerInfo {
        version: env!("CARGO_PKG_VERSION"),
        roots: owner.roots.all().into(),
        is_sandboxed: hub.host.is_sandboxed(),
        backend: hub.host.backend(),
        images: owner.images(),
        max_runs: hub.max_runs,
        max_sockets: settings.max_sockets.get(),
        max_body_mb: settings.max_body_mb.get(),
        max_upload_mb: settings.max_upload_mb.get(),
        idle_seconds: settings.idle_time.0.as_secs_f64(),
    }))
}

pub(super) async fn health() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

/// It needs no token, so the cause goes only to the log.
pub(super) async fn ready(State(hub): State<Arc<Hub>>) -> Result<Json<Value>> {
    if hub.stopping.is_cancelled() {
        return Err(Problem::shutting_down());
    }
    hub.host.check().await.map_err(|error| {
        tracing::error!(%error, "the store is not ready");
        Problem::new(Code::Storage, "the store cannot be used; the server's log says why")
    })?;
    Ok(Json(json!({"status": "ready"})))
}

pub(super) async fn metrics(State(hub): State<Arc<Hub>>, caller: Caller) -> Result<impl IntoResponse> {
    if !matches!(caller, Caller::Operator) {
        return Err(Problem::new(
            Code::Forbidden,
            "the metrics are of the whole server, and need its own token",
        ));
    }
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        hub.metrics.text(&hub),
    ))
}
