//! What the real providers refuse.

mod chat;
mod messages;

use serde_json::{Value, json};

pub(crate) use self::messages::signature;
use crate::received::list;
use crate::{API_KEY, Api, Received};

const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

pub(crate) struct Refusal {
    pub status: u16,
    pub message: String,
}

type Verdict = Result<(), Refusal>;

/// The format and body of a request that a real provider would accept.
pub(crate) fn check(request: &Received, needs_key: bool) -> Result<(Api, Value), Refusal> {
    let api = request
        .api()
        .ok_or_else(|| Refusal { status: 404, message: format!("Invalid URL ({})", request.path) })?;
    if needs_key {
        check_key(request, api)?;
    }
    let is_json = request.header("content-type").is_some_and(|kind| kind.starts_with("application/json"));
    require(is_json, "content-type: must be application/json")?;
    let body: Value = serde_json::from_slice(&request.body)
        .map_err(|error| Refusal::invalid(format!("The request body is not valid JSON: {error}")))?;
    require(!string(&body["model"]).is_empty(), "model: Field required")?;
    require(!list(&body["messages"]).is_empty(), "messages: at least one message is required")?;
    for (name, value) in body.as_object().into_iter().flatten() {
        require(!value.is_null(), format_args!("{name}: must not be null"))?;
    }
    match api {
        Api::Chat => chat::check(&body)?,
        Api::Messages => messages::check(request, &body)?,
    }
    Ok((api, body))
}

fn check_key(request: &Received, api: Api) -> Verdict {
    let key = match api {
        Api::Chat => request.header("authorization").and_then(|value| value.strip_prefix("Bearer ")),
        Api::Messages => request.header("x-api-key"),
    };
    let message = match (key, api) {
        (Some(API_KEY), _) => return Ok(()),
        // Repeating the key, as some servers do, shows whether clients mask it.
        (Some(key), Api::Chat) => format!("Incorrect API key provided: {key}"),
        (Some(_), Api::Messages) => "invalid x-api-key".to_owned(),
        (None, _) => "No API key was provided".to_owned(),
    };
    Err(Refusal { status: 401, message })
}

impl Refusal {
    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self { status: 400, message: message.to_string() }
    }

    pub(crate) fn body(&self, api: Api) -> Value {
        let (message, is_key) = (&self.message, self.status == 401);
        match api {
            Api::Chat => {
                let code = is_key.then_some("invalid_api_key");
                let kind = "invalid_request_error";
                json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
            }
            Api::Messages => {
                let kind = if is_key { "authentication_error" } else { "invalid_request_error" };
                json!({ "type": "error", "error": { "type": kind, "message": message } })
            }
        }
    }
}

fn require(holds: bool, message: impl ToString) -> Verdict {
    if holds { Ok(()) } else { Err(Refusal::invalid(message)) }
}

/// Says where in the request a refusal arose.
fn at(place: impl ToString, verdict: Verdict) -> Verdict {
    verdict.map_err(|refusal| Refusal::invalid(format!("{}: {}", place.to_string(), refusal.message)))
}

/// Checks the names and argument schemas of the tools on offer.
fn check_tools<'a>(tools: impl Iterator<Item = (&'a Value, &'a Value)>) -> Verdict {
    let mut names = Vec::new();
    for (name, schema) in tools {
        check_tool_name(name)?;
        require(!names.contains(&name), "tools: Tool names must be unique")?;
        require(
            schema["type"] == "object",
            format_args!("tools: the schema of {name} must have type \"object\""),
        )?;
        names.push(name);
    }
    Ok(())
}

fn check_tool_name(name: &Value) -> Verdict {
    let is_legal = is_identifier(string(name)) && string(name).len() <= 64;
    require(is_legal, format_args!("tool name {name} should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'"))
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    !digits.is_empty()
        && text.len().is_multiple_of(4)
        && digits.chars().all(|c| c.is_ascii_alphanumeric() || "+/".contains(c))
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
