//! Wire formats: how a request is written and a reply is read.

mod chat;
pub(crate) mod claude;
mod messages;
pub(crate) mod neutral;

use std::fmt;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use ironhand_events::{Delta, ModelSpec, Reply, Request};
use serde_json::Value;

pub(crate) use self::chat::Chat;
pub(crate) use self::messages::Messages;
use crate::error::Fault;
use crate::history::{self, Image, Images, Message};
use crate::{ConfigError, ErrorKind, LlmSettings};

pub(crate) static FORMATS: &[&dyn Format] = &[&Chat, &Messages];

/// No real reply comes near this many blocks or calls.
const BLOCK_LIMIT: usize = 1024;

/// The exact body of the HTTP request. The same arguments always give the same bytes.
///
/// An image that `images` lacks is replaced by a short note.
pub fn encode(spec: &ModelSpec, request: &Request, images: &Images) -> Result<Vec<u8>, EncodeError> {
    if spec.api == neutral::NAME {
        let history = history::prepare(&|_, _| true, spec, request, images);
        return Ok(serde_json::to_vec(&neutral::request(spec, request, &history))?);
    }
    let format = named(&spec.api).ok_or_else(|| EncodeError::UnknownApi(spec.api.clone()))?;
    let history = history::prepare(&|id, is_own| format.accepts_id(id, is_own), spec, request, images);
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
pub(crate) trait Format: Sync {
    /// Its name in `llm.api` and in the log.
    fn name(&self) -> &'static str;

    /// What follows the base URL.
    fn path(&self) -> &'static str;

    /// Whether `/v1` belongs between this path of a base URL and [`Format::path`].
    fn lacks_version(&self, base_path: &str) -> bool;

    /// Headers that every request has.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The name and value of the header that carries `key`.
    fn key_header(&self, key: &str) -> (&'static str, String);

    /// Fills in the format's own defaults, and refuses settings that it cannot honour.
    fn complete(&self, _spec: &mut ModelSpec, _settings: &LlmSettings) -> Result<(), ConfigError> {
        Ok(())
    }

    /// Whether a call's id is legal. `is_own` says that the model being asked issued it.
    fn accepts_id(&self, id: &str, is_own: bool) -> bool;

    /// Writes the body. `history` stands in for the turns of `request`.
    fn encode(
        &self,
        spec: &ModelSpec,
        request: &Request,
        history: &[Message<'_>],
    ) -> serde_json::Result<Vec<u8>>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

pub(crate) type OnDelta<'a> = &'a (dyn Fn(Delta) + Send + Sync);

/// Builds one reply. It reads loose JSON, because compatible servers omit and retype fields freely.
pub(crate) trait Decoder: Send {
    /// Takes one event of a stream.
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault>;

    /// Takes a `[DONE]` line.
    fn done(&mut self) -> Result<Progress, Fault>;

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

fn room_for_block(count: usize) -> Result<(), Fault> {
    if count < BLOCK_LIMIT { Ok(()) } else { Err(Fault::broken(format!("it has over {BLOCK_LIMIT} parts"))) }
}

fn wrong_format(expected: &str) -> Fault {
    Fault::new(ErrorKind::NotFound, format!("its answer is not a {expected} reply"))
        .with_fix("Check LLM_BASE_URL and llm.api")
}

fn base64(image: Image<'_>) -> impl fmt::Display {
    Base64Display::new(image.bytes, &BASE64_STANDARD)
}
