//! A request, as the provider saw it.

use std::fmt;
use std::time::Instant;

use serde_json::Value;

use crate::route::{Api, Route};

/// One request.
#[derive(Clone)]
#[non_exhaustive]
pub struct Received {
    /// The path, with its query.
    pub path: String,
    /// The headers, with names in lowercase.
    pub headers: Vec<(String, String)>,
    /// The body, byte for byte.
    pub body: Vec<u8>,
    /// When its last byte came.
    pub arrived: Instant,
    /// Which connection carried it, counted from 0.
    pub connection: usize,
}

impl Received {
    /// The parsed body.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("the request's body should be JSON")
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(found, _)| found.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// All text after the model's last message, tool results included, one part to a line.
    /// The system prompt is left out, so that all formats give the same.
    pub fn latest_text(&self) -> String {
        let json = self.json();
        let latest = history(self.api(), &json).rsplit(is_from_model).next();
        let said = latest.into_iter().flatten().filter(|message| message["role"] != "system");
        said.flat_map(texts).collect::<Vec<_>>().join("\n")
    }

    /// How many of the model's messages it holds.
    pub fn model_turns(&self) -> usize {
        let (api, json) = (self.api(), self.json());
        // In Responses, one message is a run of items.
        let is_same = |a: &Value, b: &Value| api == Api::Responses && is_from_model(a) == is_from_model(b);
        history(api, &json).chunk_by(is_same).filter(|run| is_from_model(&run[0])).count()
    }

    /// Whether the model is offered any tool.
    pub fn offers_tools(&self) -> bool {
        let json = self.json();
        !list(&json["tools"]).is_empty() || json["toolConfig"].is_object()
    }

    /// Its size in tokens, at four bytes each.
    pub fn tokens(&self) -> usize {
        self.body.len() / 4
    }

    /// An unknown path counts as Chat Completions.
    pub(crate) fn api(&self) -> Api {
        Route::of(&self.path).map_or(Api::Chat, |route| route.api)
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path, String::from_utf8_lossy(&self.body))
    }
}

/// The items of an array. Anything else has none.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn history(api: Api, body: &Value) -> &[Value] {
    list(match api {
        Api::Chat | Api::Messages | Api::Ollama | Api::Converse => &body["messages"],
        Api::Responses => &body["input"],
        Api::Gemini => &body["contents"],
    })
}

pub(crate) fn is_from_model(message: &Value) -> bool {
    let kind = message.get("role").unwrap_or(&message["type"]);
    matches!(kind.as_str(), Some("assistant" | "model" | "reasoning" | "function_call"))
}

fn texts(content: &Value) -> Vec<&str> {
    const HOLDERS: [&str; 8] =
        ["text", "content", "output", "error", "parts", "functionResponse", "response", "toolResult"];
    match content {
        Value::String(text) => vec![text],
        Value::Array(parts) => parts.iter().flat_map(texts).collect(),
        Value::Object(part) => HOLDERS.iter().find_map(|name| part.get(*name)).map(texts).unwrap_or_default(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
