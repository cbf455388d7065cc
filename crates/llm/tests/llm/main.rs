//! The adapters, through their public API and over real HTTP.

#![allow(clippy::unwrap_used, reason = "a panic is how a test helper fails its test")]

mod failures;
mod replies;
mod requests;
mod settings;

use std::sync::Arc;

use ironhand_events::{Content, Reply, Request, ToolSpec, Turn};
use ironhand_llm::{ConfigError, Images, LlmError, LlmSettings, Model, encode};
use ironhand_testkit::{API_KEY, Answer, Provider};
use serde_json::{Value, json};

const APIS: [&str; 2] = ["chat", "messages"];

fn resolve(settings: Value, env: &[(&str, &str)]) -> Result<Model, ConfigError> {
    let env = |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
    let settings: LlmSettings = serde_json::from_value(settings).unwrap();
    Model::resolve(&settings, &env)
}

fn model_with(provider: &Provider, api: &str, overrides: Value) -> Model {
    let mut settings = json!({ "model": "m", "api": api, "base_url": provider.url(), "api_key": API_KEY });
    settings.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    resolve(settings, &[]).unwrap()
}

fn model(provider: &Provider, api: &str) -> Model {
    model_with(provider, api, json!({}))
}

fn request(turns: &[Turn]) -> Request {
    let tool = ToolSpec {
        name: "terminal".into(),
        description: "Runs.".into(),
        parameters: json!({ "type": "object" }),
    };
    Request::new("Be brief.".into(), [tool].into(), turns.iter().cloned().map(Arc::new).collect())
}

fn user(text: &str) -> Turn {
    Turn::User(vec![Content::text(text)])
}

async fn ask(model: &Model, turns: &[Turn]) -> Result<Reply, LlmError> {
    model.call(encode(model.spec(), &request(turns), &Images::new()).unwrap(), &drop).await
}

async fn greet(model: &Model) -> Result<Reply, LlmError> {
    ask(model, &[user("Hi")]).await
}

/// What a model makes of one answer.
async fn outcome(api: &str, answer: Answer) -> Result<Reply, LlmError> {
    greet(&model(&Provider::start([answer]), api)).await
}

fn events(events: impl IntoIterator<Item = Value>) -> Answer {
    Answer::events(events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}
