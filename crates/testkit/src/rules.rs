//! What the real providers refuse.

mod chat;
mod converse;
mod credentials;
mod gemini;
mod messages;
mod ollama;
mod responses;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::received::history;
use crate::refusal::Refusal;
use crate::route::{Api, Host, Route};
use crate::{Format, Received};

const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

type Verdict = Result<(), Refusal>;

/// Says why the host or format `name`, from [`FORMATS`](crate::FORMATS), would refuse a body.
///
/// No provider has signed the reasoning in such a body, so any signature that is not empty passes.
pub fn check(name: &str, body: &[u8]) -> Result<(), String> {
    let path = Format::named(name).typical_path();
    let route = Route::of(&path).expect("a format's path should have a route");
    let verdict = parse(body).and_then(|body| Subject { route, body: &body, verifies: false }.check());
    verdict.map_err(|refusal| refusal.message)
}

/// The route and body of a request that a real provider would accept.
pub(crate) fn admit(request: &Received, needs_key: bool) -> Result<(Route<'_>, Value), Refusal> {
    let route = Route::of(&request.path)
        .ok_or_else(|| Refusal { status: 404, message: format!("Invalid URL ({})", request.path) })?;
    if needs_key {
        credentials::check(request, route)?;
    }
    let is_json = request.header("content-type").is_some_and(|kind| kind.starts_with("application/json"));
    require(is_json, "content-type: must be application/json")?;
    if (route.api, route.host) == (Api::Messages, Host::Vendor) {
        require(request.header("anthropic-version").is_some(), "anthropic-version: header is required")?;
    }
    let body = parse(&request.body)?;
    Subject::served(route, &body).check()?;
    Ok((route, body))
}

fn parse(body: &[u8]) -> Result<Value, Refusal> {
    serde_json::from_slice(body)
        .map_err(|error| Refusal::invalid(format!("The request body is not valid JSON: {error}")))
}

/// A body, and where it was sent.
pub(crate) struct Subject<'a> {
    pub route: Route<'a>,
    pub body: &'a Value,
    /// Whether signatures must be this provider's own.
    verifies: bool,
}

impl<'a> Subject<'a> {
    pub(crate) fn served(route: Route<'a>, body: &'a Value) -> Self {
        Self { route, body, verifies: true }
    }

    pub(crate) fn model(&self) -> &str {
        self.route.model.unwrap_or(string(&self.body["model"]))
    }

    /// Signs `text` for this model. It needs no state, so it holds across providers.
    pub(crate) fn signature(&self, text: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (self.model(), text).hash(&mut hasher);
        // Twenty characters make it valid base64, as Gemini's are.
        format!("sig{:017x}", hasher.finish())
    }

    fn has_signed(&self, text: &str, signature: &Value) -> bool {
        if self.verifies { *signature == self.signature(text) } else { !string(signature).is_empty() }
    }

    fn check(&self) -> Verdict {
        require(!self.model().is_empty(), "model: Field required")?;
        require(
            !history(self.route.api, self.body).is_empty(),
            "messages: at least one message is required",
        )?;
        for (name, value) in self.body.as_object().into_iter().flatten() {
            require(!value.is_null(), format_args!("{name}: must not be null"))?;
        }
        match self.route.api {
            Api::Chat => chat::check(self),
            Api::Responses => responses::check(self),
            Api::Messages => messages::check(self),
            Api::Gemini => gemini::check(self),
            Api::Ollama => ollama::check(self.body),
            Api::Converse => converse::check(self),
        }
    }
}

/// Pairs calls with results. Each method takes the format's own words for what is wrong.
#[derive(Default)]
struct Calls<'a> {
    seen: HashSet<&'a str>,
    unanswered: Vec<&'a str>,
}

impl<'a> Calls<'a> {
    fn open(&mut self, id: &'a str, if_repeated: &str) -> Verdict {
        self.unanswered.push(id);
        require(self.seen.insert(id), format_args!("{if_repeated}: {id}"))
    }

    fn answer(&mut self, id: &str, if_stray: &str) -> Verdict {
        require(self.unanswered.contains(&id), format_args!("{if_stray}: {id}"))?;
        self.unanswered.retain(|open| *open != id);
        Ok(())
    }

    fn check_answered(&self, if_not: &str) -> Verdict {
        require(self.unanswered.is_empty(), format_args!("{if_not}: {:?}", self.unanswered))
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

/// `known` names the fields that `object` may have, with spaces between them.
fn check_fields(object: &Value, known: &str) -> Verdict {
    object.as_object().into_iter().flatten().try_for_each(|(name, _)| {
        require(known.split_whitespace().any(|field| field == name), format_args!("Unknown name '{name}'"))
    })
}

fn check_arguments(text: &Value) -> Verdict {
    let arguments = serde_json::from_str::<Value>(string(text));
    require(arguments.is_ok_and(|json| json.is_object()), "a tool call's arguments must be a JSON object")
}

fn check_data_url(url: &Value) -> Verdict {
    let parts = string(url).strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let (media_type, data) = parts.unwrap_or_default();
    check_image(media_type, data)
}

fn check_image(media_type: &str, data: &str) -> Verdict {
    require(IMAGE_TYPES.contains(&media_type) && is_base64(data), "unsupported or invalid image")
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
