//! What the client can ask about the server. No key or secret is ever handed out.

use std::path::Path;

use ironhand_sdk::Preview;
use ironhand_sdk::hosting::{Brief, Host};
use ironhand_sdk::wire::Code;
use serde_json::{Value, json};

use super::text;
use crate::http::{Json, Segment};
use crate::hub::Owner;
use crate::problem::{Problem, Result};

/// The version of the client that this speaks with.
const PROTOCOL_VERSION: &str = "1.58.2";

pub(super) async fn server_info() -> Json<Value> {
    Json(json!({"title": "Ironhand", "version": env!("CARGO_PKG_VERSION"), "sdk_version": PROTOCOL_VERSION}))
}

/// A conversation that names this model with no key gets the server's.
pub(super) async fn settings(owner: Owner) -> Result<Json<Value>> {
    let config = owner.saved_config()?;
    let model = Preview::of(&config)
        .model()?
        .ok_or_else(|| Problem::not_found("the server has no model of its own"))?;
    let overview = config.overview();
    let chosen =
        overview.settings.iter().find(|setting| setting.key == "llm.model").map(|setting| &setting.value);
    let profile = chosen.filter(|name| Host::profiles(&config).iter().any(|profile| **name == profile.name));
    Ok(Json(json!({
        "agent_settings": {"llm": {"model": model.name}},
        "conversation_settings": {},
        "llm_api_key_is_set": true,
        "active_profile": profile,
    })))
}

pub(super) async fn profile(owner: Owner, Segment(name): Segment) -> Result<Json<Value>> {
    let found = Host::profiles(&owner.saved_config()?).into_iter().find(|profile| profile.name == name);
    let profile = found.ok_or_else(|| Problem::not_found("there is no such profile"))?;
    Ok(Json(
        json!({"name": name, "config": {"model": profile.settings.get("model")}, "api_key_set": profile.has_key}),
    ))
}

/// The client turns each into a reference, which a conversation here understands.
pub(super) async fn secrets(owner: Owner) -> Result<Json<Value>> {
    let names = Host::secrets_for_commands(&owner.saved_config()?)?;
    Ok(Json(json!({"secrets": names.iter().map(|name| json!({"name": name})).collect::<Value>()})))
}

pub(super) async fn secret() -> Problem {
    Problem::new(
        Code::Forbidden,
        "a secret cannot be read back. Pass what `get_secrets()` gives to a conversation",
    )
}

pub(super) async fn skills(owner: Owner, Json(request): Json<Value>) -> Result<Json<Value>> {
    let directory = owner.roots.workspace(Path::new(text(&request["project_dir"])))?;
    let skills = Host::skills(&owner.config_for(&directory, &Brief::default())?, &directory).await?;
    let wanted = skills
        .into_iter()
        .filter(|skill| request[if skill.is_users { "load_user" } else { "load_project" }] != false);
    let describe = |skill: ironhand_sdk::hosting::SkillInfo| {
        json!({
            "name": skill.name,
            "content": skill.content,
            "description": skill.description,
            "triggers": skill.triggers,
            "source": skill.file,
            "is_agentskills_format": skill.is_listed,
            "disable_model_invocation": !skill.is_listed && !skill.is_always_on,
        })
    };
    Ok(Json(json!({"skills": wanted.map(describe).collect::<Value>()})))
}
