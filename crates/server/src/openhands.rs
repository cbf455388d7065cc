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

use axum::http::Method;
use axum::{Extension, routing};
use serde_json::{Value, json};

use crate::http::{Guarded, Json, Routes};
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
    guarded()
        .behind_door(hub)
        .route("/server_info", routing::get(extras::server_info))
        .layer(Extension(layer))
}

pub(crate) fn guarded() -> Guarded {
    let (mut table, c) = (Guarded::default(), |rest: &str| format!("/api/conversations/{{id}}{rest}"));
    let (get, post, patch, delete) = (&Method::GET, &Method::POST, &Method::PATCH, &Method::DELETE);
    for scope in [c(""), "/api".into()] {
        let s = |rest: &str| format!("{scope}{rest}");
        table
            .add(post, &s("/bash/start_bash_command"), runtime::start_command)
            .add(get, &s("/bash/bash_events/search"), runtime::search_output)
            .add(post, &s("/bash/bash_commands/{command}/stop"), runtime::stop_command)
            .add(post, &s("/file/upload"), runtime::upload)
            .add(get, &s("/file/download"), runtime::download)
            .add(get, &s("/git/changes"), runtime::git_changes)
            .add(get, &s("/git/diff"), runtime::git_diff);
    }
    let no_plugins =
        async || unsupported("plugins", "Put their skills, hooks and MCP servers in the project");
    let no_key = async || unsupported("a runtime's own key", "Use the server's token");
    table
        .add(post, "/api/conversations", conversations::create)
        .add(get, &c(""), conversations::describe)
        .add(patch, &c(""), conversations::update)
        .add(delete, &c(""), conversations::delete)
        .add(post, &c("/events"), conversations::send)
        .add(get, &c("/events/search"), events::search)
        .add(post, &c("/events/respond_to_confirmation"), conversations::respond)
        .add(post, &c("/run"), conversations::run)
        .add(post, &c("/pause"), conversations::pause)
        .add(post, &c("/interrupt"), conversations::interrupt)
        .add(post, &c("/condense"), conversations::condense)
        .add(post, &c("/confirmation_policy"), conversations::set_policy)
        .add(post, &c("/security_analyzer"), conversations::set_analyzer)
        .add(post, &c("/secrets"), conversations::set_secrets)
        .add(post, &c("/ask_agent"), conversations::ask)
        .add(post, &c("/fork"), conversations::fork)
        .add(post, &c("/navigate"), conversations::navigate)
        .add(post, &c("/load_plugin"), no_plugins)
        .add(delete, &c("/runtime"), conversations::release)
        .add(post, &c("/runtime/credentials"), no_key)
        .add(get, "/api/settings", extras::settings)
        .add(get, "/api/settings/secrets", extras::secrets)
        .add(get, "/api/settings/secrets/{name}", extras::secret)
        .add(get, "/api/profiles/{name}", extras::profile)
        .add(post, "/api/skills", extras::skills)
        .socket("/sockets/events/{id}", socket::follow);
    table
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
