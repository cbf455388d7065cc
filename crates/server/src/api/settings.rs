//! The user's settings, profiles, secrets, MCP servers and skills. Changes reach a conversation when it next wakes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::State;
use ironhand_sdk::hosting::{Brief, Host, Profile, SkillInfo};
use ironhand_sdk::mcp::{self, Listed};
use ironhand_sdk::wire::Words;
use ironhand_sdk::{Config, Overview, secrets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::Done;
use crate::http::{Json, Query, Segment};
use crate::hub::Hub;
use crate::problem::{Problem, Result};

type Server = State<Arc<Hub>>;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListOf{T}")]
pub(super) struct List<T> {
    pub items: Vec<T>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewValue {
    value: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewText {
    value: String,
}

/// As under `[llm]`, such as `model`, `base_url` and `api_key`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct NewProfile(BTreeMap<String, Value>);

/// As in an `mcp.json`: `command`, `args` and `env`, or `url` and `headers`; and `enabled`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct NewMcpServer(serde_json::Map<String, Value>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Project {
    /// The default is the first root.
    #[serde(default)]
    pub directory: PathBuf,
}

pub(super) async fn list_settings(State(hub): Server) -> Result<Json<Overview>> {
    Ok(Json(hub.config()?.overview()))
}

pub(super) async fn save_setting(
    State(hub): Server,
    Segment(key): Segment,
    Json(NewValue { value }): Json<NewValue>,
) -> Result<Done> {
    change(hub, move |host, config| host.save_setting(config, &key, Some(&value))).await
}

pub(super) async fn delete_setting(State(hub): Server, Segment(key): Segment) -> Result<Done> {
    change(hub, move |host, config| host.save_setting(config, &key, None)).await
}

pub(super) async fn list_profiles(State(hub): Server) -> Result<Json<List<Profile>>> {
    Ok(Json(List { items: Host::profiles(&hub.config()?) }))
}

pub(super) async fn save_profile(
    State(hub): Server,
    Segment(name): Segment,
    Json(NewProfile(fields)): Json<NewProfile>,
) -> Result<Done> {
    change(hub, move |host, config| host.save_profile(config, &name, &fields)).await
}

pub(super) async fn delete_profile(State(hub): Server, Segment(name): Segment) -> Result<Done> {
    change(hub, move |host, config| host.remove_profile(config, &name)).await
}

pub(super) async fn list_secrets(State(hub): Server) -> Result<Json<List<String>>> {
    Ok(Json(List { items: secrets::list(&hub.config()?)? }))
}

pub(super) async fn save_secret(
    State(hub): Server,
    Segment(name): Segment,
    Json(NewText { value }): Json<NewText>,
) -> Result<Done> {
    change(hub, move |_, config| Host::save_secret(config, &name, Some(&value))).await
}

pub(super) async fn delete_secret(State(hub): Server, Segment(name): Segment) -> Result<Done> {
    change(hub, move |_, config| Host::save_secret(config, &name, None)).await
}

pub(super) async fn list_mcp_servers(State(hub): Server) -> Result<Json<List<Listed>>> {
    Ok(Json(List { items: mcp::list(&hub.config()?)? }))
}

pub(super) async fn save_mcp_server(
    State(hub): Server,
    Segment(name): Segment,
    Json(NewMcpServer(fields)): Json<NewMcpServer>,
) -> Result<Done> {
    change(hub, move |_, config| Host::save_mcp_server(config, &name, Some(&fields.into()))).await
}

pub(super) async fn delete_mcp_server(State(hub): Server, Segment(name): Segment) -> Result<Done> {
    change(hub, move |_, config| Host::save_mcp_server(config, &name, None)).await
}

pub(super) async fn list_skills(
    State(hub): Server,
    Query(Project { directory }): Query<Project>,
) -> Result<Json<List<SkillInfo>>> {
    let directory = hub.roots.workspace(&directory)?;
    Ok(Json(List { items: Host::skills(&hub.config_for(&directory, &Brief::default())?, &directory).await? }))
}

pub(super) async fn read_skill(State(hub): Server, Segment(name): Segment) -> Result<Json<Words>> {
    Ok(Json(Words { text: Host::read_skill(&hub.config()?, &name)? }))
}

pub(super) async fn save_skill(
    State(hub): Server,
    Segment(name): Segment,
    Json(NewText { value }): Json<NewText>,
) -> Result<Done> {
    change(hub, move |_, config| Host::save_skill(config, &name, Some(&value))).await
}

pub(super) async fn delete_skill(State(hub): Server, Segment(name): Segment) -> Result<Done> {
    change(hub, move |_, config| Host::save_skill(config, &name, None)).await
}

/// These wait for a file's lock and for the disk.
async fn change(
    hub: Arc<Hub>,
    change: impl FnOnce(&Host, &Config) -> ironhand_sdk::Result<()> + Send + 'static,
) -> Result<Done> {
    let work = move || Ok(change(&hub.host, &hub.config()?).map(|()| Done)?);
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}
