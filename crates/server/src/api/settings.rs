//! The user's settings, profiles, secrets, MCP servers and skills. Changes reach a conversation when it next wakes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ironhand_sdk::hosting::{Brief, Change, Host, Profile, SkillInfo};
use ironhand_sdk::mcp::{self, Listed};
use ironhand_sdk::wire::Words;
use ironhand_sdk::{Overview, secrets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::Done;
use crate::http::{Json, Query, Segment};
use crate::hub::Owner;
use crate::problem::{Problem, Result};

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

pub(super) async fn list_settings(owner: Owner) -> Result<Json<Overview>> {
    Ok(Json(owner.saved_config()?.overview()))
}

pub(super) async fn save_setting(
    owner: Owner,
    Segment(key): Segment,
    Json(NewValue { value }): Json<NewValue>,
) -> Result<Done> {
    change(owner, Change::Setting(key, Some(value))).await
}

pub(super) async fn delete_setting(owner: Owner, Segment(key): Segment) -> Result<Done> {
    change(owner, Change::Setting(key, None)).await
}

pub(super) async fn list_profiles(owner: Owner) -> Result<Json<List<Profile>>> {
    Ok(Json(List { items: Host::profiles(&owner.saved_config()?) }))
}

pub(super) async fn save_profile(
    owner: Owner,
    Segment(name): Segment,
    Json(NewProfile(fields)): Json<NewProfile>,
) -> Result<Done> {
    change(owner, Change::Profile(name, Some(fields))).await
}

pub(super) async fn delete_profile(owner: Owner, Segment(name): Segment) -> Result<Done> {
    change(owner, Change::Profile(name, None)).await
}

pub(super) async fn list_secrets(owner: Owner) -> Result<Json<List<String>>> {
    Ok(Json(List { items: secrets::list(&owner.saved_config()?)? }))
}

pub(super) async fn save_secret(
    owner: Owner,
    Segment(name): Segment,
    Json(NewText { value }): Json<NewText>,
) -> Result<Done> {
    change(owner, Change::Secret(name, Some(value))).await
}

pub(super) async fn delete_secret(owner: Owner, Segment(name): Segment) -> Result<Done> {
    change(owner, Change::Secret(name, None)).await
}

pub(super) async fn list_mcp_servers(owner: Owner) -> Result<Json<List<Listed>>> {
    Ok(Json(List { items: mcp::list(&owner.saved_config()?)? }))
}

pub(super) async fn save_mcp_server(
    owner: Owner,
    Segment(name): Segment,
    Json(NewMcpServer(fields)): Json<NewMcpServer>,
) -> Result<Done> {
    change(owner, Change::McpServer(name, Some(fields.into()))).await
}

pub(super) async fn delete_mcp_server(owner: Owner, Segment(name): Segment) -> Result<Done> {
    change(owner, Change::McpServer(name, None)).await
}

pub(super) async fn list_skills(
    owner: Owner,
    Query(Project { directory }): Query<Project>,
) -> Result<Json<List<SkillInfo>>> {
    let directory = owner.roots.workspace(&directory)?;
    Ok(Json(List {
        items: Host::skills(&owner.config_for(&directory, &Brief::default())?, &directory).await?,
    }))
}

pub(super) async fn read_skill(owner: Owner, Segment(name): Segment) -> Result<Json<Words>> {
    Ok(Json(Words { text: Host::read_skill(&owner.saved_config()?, &name)? }))
}

pub(super) async fn save_skill(
    owner: Owner,
    Segment(name): Segment,
    Json(NewText { value }): Json<NewText>,
) -> Result<Done> {
    change(owner, Change::Skill(name, Some(value))).await
}

pub(super) async fn delete_skill(owner: Owner, Segment(name): Segment) -> Result<Done> {
    change(owner, Change::Skill(name, None)).await
}

async fn change(owner: Owner, change: Change) -> Result<Done> {
    let work = move || Ok(owner.hub.host.change(&owner.config()?, change).map(|()| Done)?);
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}
