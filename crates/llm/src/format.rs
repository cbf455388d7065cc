//! Wire formats: how a request is written and a reply is read.

mod chat;
pub(crate) mod claude;
mod converse;
mod gemini;
mod messages;
pub(crate) mod neutral;
mod ollama;
mod responses;
mod schema;
mod write;

use ironhand_events::{Delta, ModelSpec, Reply, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use serde_json::Value;

pub(crate) use self::chat::Chat;
pub(crate) use self::converse::Converse;
pub(crate) use self::gemini::Gemini;
pub(crate) use self::messages::Messages;
pub(crate) use self::ollama::Ollama;
pub(crate) use self::responses::Responses;
use crate::catalogue::Known;
use crate::error::Fault;
use crate::history::{self, Images, Message, Rules};
use crate::{ConfigError, ErrorKind, LlmSettings};

pub(crate) static FORMATS: &[&dyn Format] = &[&Chat, &Responses, &Messages, &Gemini, &Ollama, &Converse];

/// All that a URL's segment must have escaped.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// No real reply comes near this many blocks or calls.
const BLOCK_LIMIT: usize = 1024;

/// The exact body of the HTTP request. The same arguments always give the same bytes.
///
/// An image that `images` lacks is replaced by a short note.
pub fn encode(spec: &ModelSpec, request: &Request, images: &Images) -> Result<Vec<u8>, EncodeError> {
    if spec.api == neutral::NAME {
        let history = history::prepare(&neutral::Anything, spec, request, images);
        return Ok(serde_json::to_vec(&neutral::request(spec, request, &history))?);
    }
    let format = named(&spec.api).ok_or_else(|| EncodeError::UnknownApi(spec.api.clone()))?;
    let history = history::prepare(format, spec, request, images);
    Ok(format.encode(spec, request, &history)?)
}

/// Why a request could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    #[error(
        "this version of Ironhand does not know the wire format `{0}`: upgrade it, or choose another model"
    )]
    UnknownApi(String),
    #[error("the request cannot be written as JSON: {0}")]
    Json(#[from] serde_json::Error),
}

pub(crate) fn named(name: &str) -> Option<&'static dyn Format> {
    FORMATS.iter().copied().find(|format| format.name() == name)
}

/// All that differs between one API and another. A format does no I/O.
pub(crate) trait Format: Rules + Sync {
    /// Its name in `llm.api` and in the log.
    fn name(&self) -> &'static str;

    /// How the path of its endpoint ends.
    fn suffix(&self) -> &'static str;

    /// The path of its endpoint, given that of a base URL, which has no closing slash.
    fn path(&self, base: &str, _model: &str) -> String {
        // Hosts publish base URLs with the version in them, and spell it in many ways.
        [if base.is_empty() { "/v1" } else { base }, self.suffix()].concat()
    }

    /// A parameter that every request's URL has.
    fn query(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn framing(&self) -> Framing {
        Framing::Events
    }

    /// Headers that every request has.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The name and value of the header that carries `key`.
    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    /// Fills in the format's own defaults, and refuses settings that it cannot honour.
    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        settings: &LlmSettings,
    ) -> Result<(), ConfigError>;

    /// Writes the body. `history` stands in for the turns of `request`.
    fn encode(
        &self,
        spec: &ModelSpec,
        request: &Request,
        history: &[Message<'_>],
    ) -> serde_json::Result<Vec<u8>>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// How a stream is divided.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    /// Server-sent events.
    Events,
    /// One JSON object to a line.
    Lines,
    /// AWS's binary event stream.
    Frames,
}

pub(crate) type OnDelta<'a> = &'a (dyn Fn(Delta) + Send + Sync);

/// Builds one reply. It reads loose JSON, because compatible servers omit and retype fields freely.
pub(crate) trait Decoder: Send {
    /// Takes one event of a stream.
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault>;

    /// Takes a `[DONE]` line. Gateways add one to formats whose own events alone show that a reply is whole.
    fn done(&mut self) -> Result<Progress, Fault> {
        Ok(Progress::Open)
    }

    /// Takes a reply that was not streamed.
    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault>;

    fn reply(self: Box<Self>) -> Reply;
}

/// How far a stream has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Open,
    /// The model has stopped, though token counts may still follow.
    Whole,
    Ended,
}

/// The tokens that an effort stands for, with models that take a budget.
fn thinking_budget(effort: &str) -> u32 {
    match effort {
        "none" => 0,
        "minimal" => 1_024,
        "low" => 2_048,
        "medium" => 8_192,
        "high" => 16_384,
        _ => u32::MAX,
    }
}

/// A string field, where missing, null and empty all mean the same.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A count of tokens, where a missing one is 0.
fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// The items of an array. Anything else has none.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A call's arguments, from a server that may have parsed them.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null => "{}".to_owned(),
        Value::String(text) => text.clone(),
        parsed => parsed.to_string(),
    }
}

fn room_for_block(count: usize) -> Result<(), Fault> {
    if count < BLOCK_LIMIT { Ok(()) } else { Err(Fault::broken(format!("it has over {BLOCK_LIMIT} parts"))) }
}

fn wrong_format(expected: &str) -> Fault {
    Fault::new(ErrorKind::NotFound, format!("its answer is not a {expected} reply"))
        .with_fix("Check LLM_BASE_URL and llm.api")
}
