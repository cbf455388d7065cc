//! The adapters, through their public API and over real HTTP.

#![allow(clippy::unwrap_used, reason = "a panic is how a test helper fails its test")]

mod adapting;
mod cloud;
mod failures;
mod formats;
mod histories;
mod hosts;
mod network;
mod options;
mod replies;
mod requests;
mod schemas;
mod settings;

use std::sync::Arc;

use ironhand_events::{
    BlobId, Block, Content, Exchange, Reply, Request, ToolCall, ToolResult, ToolSpec, Turn,
};
use ironhand_llm::{ConfigError, Images, LlmError, LlmSettings, Model, encode};
use ironhand_testkit::{API_KEY, Answer, Format, Provider};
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

/// The model of one of the testkit's formats.
fn model_of(format: &str, provider: &Provider, overrides: Value) -> Model {
    let format = Format::named(format);
    let (mut settings, env) = (format.settings(provider), format.environment(provider));
    settings.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    resolve(settings, &env.iter().map(|(name, value)| (*name, value.as_str())).collect::<Vec<_>>()).unwrap()
}

fn call(id: &str, arguments: &str) -> Block {
    Block::ToolCall(ToolCall::new(id, "terminal", arguments))
}

fn image(bytes: &[u8]) -> Content {
    Content::Image { media_type: "image/png".into(), blob: BlobId::of(bytes) }
}

fn exchange(author: &str, blocks: Vec<Block>, results: Vec<Vec<Content>>) -> Turn {
    let results = results.into_iter().map(|content| Some(ToolResult { content, is_error: false })).collect();
    Turn::Model(Exchange { step: 1, author: author.into(), blocks, results })
}

fn answered(author: &str, blocks: Vec<Block>) -> Turn {
    let results = blocks.iter().filter_map(Block::as_call).map(|_| vec![Content::text("ok")]).collect();
    exchange(author, blocks, results)
}

fn encoded(model: &Model, turns: &[Turn]) -> Vec<u8> {
    encode(model.spec(), &request(turns), &images()).unwrap()
}

fn images() -> Images {
    Images::from([(BlobId::of(b"png"), b"png".as_slice().into())])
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
    model.call(encoded(model, turns), &drop).await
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
