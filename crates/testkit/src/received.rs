//! A request, as the provider saw it.

use std::fmt;
use std::time::Instant;

use serde_json::Value;

use crate::Api;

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
    /// The system prompt is left out, so that both formats give the same.
    pub fn latest_text(&self) -> String {
        let json = self.json();
        let latest = list(&json["messages"]).rsplit(|message| message["role"] == "assistant").next();
        let said = latest.into_iter().flatten().filter(|message| message["role"] != "system");
        said.flat_map(|message| texts(&message["content"])).collect::<Vec<_>>().join("\n")
    }

    /// How many of the model's messages it holds.
    pub fn model_turns(&self) -> usize {
        list(&self.json()["messages"]).iter().filter(|message| message["role"] == "assistant").count()
    }

    pub(crate) fn api(&self) -> Option<Api> {
        match self.path.split('?').next() {
            Some("/v1/chat/completions") => Some(Api::Chat),
            Some("/v1/messages") => Some(Api::Messages),
            _ => None,
        }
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

fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(parts) => parts.iter().flat_map(texts).collect(),
        Value::Object(part) => part.get("text").or(part.get("content")).map(texts).unwrap_or_default(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
