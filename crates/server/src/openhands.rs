//! OpenHands' agent-server protocol, as `openhands-sdk` 1.58.2 speaks it. This module only translates, and nothing
//! outside it knows of that protocol.

mod agent;
mod conversations;
mod events;
mod extras;
mod info;
mod kinds;
mod runtime;
mod socket;

use std::sync::Arc;

use axum::Extension;
use axum::middleware::from_fn_with_state;
use axum::routing::{delete, get, post};
use serde_json::{Value, json};

use crate::http::{Json, Routes, require_token};
use crate::hub::Hub;
use crate::problem::Problem;

/// What this module keeps in memory.
#[derive(Default)]
struct Layer {
    pages: events::Pages,
    runtime: runtime::Runtime,
    nudges: socket::Nudges,
}

type Shared = Extension<Arc<Layer>>;

pub(crate) fn routes(hub: &Arc<Hub>) -> Routes {
    let layer = Arc::new(Layer::default());
    hub.tasks.spawn(runtime::tidy(hub.clone(), layer.clone()));
    let runtime = Routes::new()
        .route("/bash/start_bash_command", post(runtime::start_command))
        .route("/bash/bash_events/search", get(runtime::search_output))
        .route("/bash/bash_commands/{command}/stop", post(runtime::stop_command))
        .route("/file/upload", post(runtime::upload))
        .route("/file/download", get(runtime::download))
        .route("/git/changes", get(runtime::git_changes))
        .route("/git/diff", get(runtime::git_diff));
    let conversation = Routes::new()
        .route("/", get(conversations::describe).patch(conversations::update).delete(conversations::delete))
        .route("/events", post(conversations::send))
        .route("/events/search", get(events::search))
        .route("/events/respond_to_confirmation", post(conversations::respond))
        .route("/run", post(conversations::run))
        .route("/pause", post(conversations::pause))
        .route("/interrupt", post(conversations::interrupt))
        .route("/condense", post(conversations::condense))
        .route("/confirmation_policy", post(conversations::set_policy))
        .route("/security_analyzer", post(conversations::set_analyzer))
        .route("/secrets", post(conversations::set_secrets))
        .route("/ask_agent", post(conversations::ask))
        .route("/fork", post(conversations::fork))
        .route("/navigate", post(conversations::navigate))
        .route(
            "/load_plugin",
            post(async || unsupported("plugins", "Put their skills, hooks and MCP servers in the project")),
        )
        .route("/runtime", delete(conversations::release))
        .route(
            "/runtime/credentials",
            post(async || unsupported("a runtime's own key", "Use the server's token")),
        )
        .merge(runtime.clone());
    let api = Routes::new()
        .route("/conversations", post(conversations::create))
        .nest("/conversations/{id}", conversation)
        .route("/settings", get(extras::settings))
        .route("/settings/secrets", get(extras::secrets))
        .route("/settings/secrets/{name}", get(extras::secret))
        .route("/profiles/{name}", get(extras::profile))
        .route("/skills", post(extras::skills))
        .merge(runtime);
    Routes::new()
        .nest("/api", api)
        .route_layer(from_fn_with_state(hub.clone(), require_token))
        .route("/sockets/events/{id}", get(socket::follow))
        .route("/server_info", get(extras::server_info))
        .layer(Extension(layer))
}

fn success() -> Json<Value> {
    Json(json!({"success": true}))
}

fn unsupported(what: &str, instead: &str) -> Problem {
    Problem::invalid(format!("Ironhand cannot honour {what}. {instead}"))
}

/// Null, false and what is empty all mean that the client has left it alone.
fn is_given(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_on) => *is_on,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
