//! The pass that readies a history for one model, whatever the format.
//!
//! What a turn becomes depends only on that turn and those before it, so requests grow only at the end.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ironhand_events::{BlobId, Block, Content, Exchange, ModelSpec, Request, ToolCall, ToolResult, Turn};
use serde_json::Value;
use serde_json::value::RawValue;

/// The bytes of the images that a request refers to.
pub type Images = HashMap<BlobId, Arc<[u8]>>;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MISSING_IMAGE: &str = "[An image was here, but it is no longer available.]";
const UNSUPPORTED_IMAGE: &str = "[An image was here, in a format that cannot be shown.]";
const UNSEEN_IMAGE: &str = "[An image was here, but this model cannot see images.]";
const MISSING_RESULT: &str = "No result was recorded for this call. It may or may not have run.";
const EMPTY_RESULT: &str = "(no output)";
/// Stands in for a name that providers would refuse. The call's result tells the model what it wrote.
const ILLEGAL_NAME: &str = "invalid_tool_name";

/// A turn that any provider accepts: nothing in it is empty, and each call has a unique id and a result.
pub(crate) enum Message<'a> {
    User(Vec<Part<'a>>),
    Model(Vec<Said<'a>>),
}

pub(crate) enum Part<'a> {
    Text(&'a str),
    Image(Image<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    pub media_type: &'a str,
    pub bytes: &'a [u8],
}

pub(crate) enum Said<'a> {
    Text {
        text: &'a str,
        /// Present only for the model that wrote it.
        raw: Option<&'a Value>,
    },
    /// Present only for the model that wrote it.
    Reasoning {
        text: &'a str,
        raw: &'a Value,
    },
    Call(Call<'a>),
}

pub(crate) struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: &'a str,
    /// Always a JSON object.
    pub arguments: &'a str,
    /// Present only for the model that wrote it.
    pub raw: Option<&'a Value>,
    pub result: Vec<Part<'a>>,
    pub is_error: bool,
}

pub(crate) fn prepare<'a>(
    accepts_id: &dyn Fn(&str, bool) -> bool,
    spec: &ModelSpec,
    request: &'a Request,
    images: &'a Images,
) -> Vec<Message<'a>> {
    let mut pass = Pass {
        accepts_id,
        spec,
        images,
        author: spec.author(),
        ids: HashSet::with_capacity(request.turns.len()),
    };
    let messages = request.turns.iter().filter_map(|turn| match &**turn {
        Turn::User(content) => Some(pass.parts(content)).filter(|parts| !parts.is_empty()).map(Message::User),
        Turn::Model(exchange) => {
            Some(pass.said(exchange)).filter(|said| !said.is_empty()).map(Message::Model)
        }
    });
    messages.collect()
}

/// The calls among what a model said.
pub(crate) fn calls<'a>(said: &'a [Said<'a>]) -> impl Iterator<Item = &'a Call<'a>> {
    said.iter().filter_map(|said| match said {
        Said::Call(call) => Some(call),
        Said::Text { .. } | Said::Reasoning { .. } => None,
    })
}

struct Pass<'a, 'f> {
    accepts_id: &'f dyn Fn(&str, bool) -> bool,
    spec: &'f ModelSpec,
    images: &'a Images,
    author: String,
    ids: HashSet<Cow<'a, str>>,
}

impl<'a> Pass<'a, '_> {
    fn said(&mut self, exchange: &'a Exchange) -> Vec<Said<'a>> {
        let is_own = exchange.author == self.author;
        let mut results = exchange.calls().map(|(_, result)| result).enumerate();
        let mut said = Vec::with_capacity(exchange.blocks.len());
        for block in &exchange.blocks {
            match block {
                Block::Text { text, raw } if !is_blank(text) => {
                    said.push(Said::Text { text, raw: raw.as_ref().filter(|_| is_own) })
                }
                Block::Reasoning { text, raw: Some(raw) } if is_own => {
                    said.push(Said::Reasoning { text, raw })
                }
                Block::ToolCall(call) => {
                    let (index, result) = results.next().unwrap_or_default();
                    let id = self.unique_id(&call.id, is_own, exchange.step, index);
                    said.push(Said::Call(self.call(id, call, result, is_own)));
                }
                _ => {}
            }
        }
        // Reasoning that led to nothing was cut short or abandoned, and providers refuse it.
        while let Some(Said::Reasoning { .. }) = said.last() {
            said.pop();
        }
        said
    }

    fn call(
        &self,
        id: Cow<'a, str>,
        call: &'a ToolCall,
        result: Option<&'a ToolResult>,
        is_own: bool,
    ) -> Call<'a> {
        let mut parts =
            result.map_or_else(|| vec![Part::Text(MISSING_RESULT)], |result| self.parts(&result.content));
        if parts.is_empty() {
            parts.push(Part::Text(EMPTY_RESULT));
        }
        Call {
            id,
            name: if is_identifier(&call.name) && call.name.len() <= 64 { &call.name } else { ILLEGAL_NAME },
            arguments: if is_json_object(&call.arguments) { &call.arguments } else { "{}" },
            raw: call.raw.as_ref().filter(|_| is_own),
            result: parts,
            is_error: result.is_none_or(|result| result.is_error),
        }
    }

    fn unique_id(&mut self, id: &'a str, is_own: bool, step: u64, index: usize) -> Cow<'a, str> {
        if !id.is_empty() && (self.accepts_id)(id, is_own) && self.ids.insert(id.into()) {
            return id.into();
        }
        let mut id = format!("call_{step}_{index}");
        let mut clashes = 0;
        while !self.ids.insert(id.clone().into()) {
            clashes += 1;
            id = format!("call_{step}_{index}_{clashes}");
        }
        id.into()
    }

    fn parts(&self, content: &'a [Content]) -> Vec<Part<'a>> {
        let parts = content.iter().filter_map(|part| match part {
            Content::Text { text } if !is_blank(text) => Some(Part::Text(text)),
            Content::Image { .. } if self.spec.lacks_vision => Some(Part::Text(UNSEEN_IMAGE)),
            Content::Image { media_type, blob } => Some(match self.images.get(blob) {
                Some(bytes) if IMAGE_TYPES.contains(&media_type.as_str()) => {
                    Part::Image(Image { media_type, bytes })
                }
                Some(_) => Part::Text(UNSUPPORTED_IMAGE),
                None => Part::Text(MISSING_IMAGE),
            }),
            _ => None,
        });
        parts.collect()
    }
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// Whether `text` matches `[A-Za-z0-9_-]+`.
pub(crate) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

pub(crate) fn is_json_object(text: &str) -> bool {
    let text = text.trim_matches([' ', '\t', '\n', '\r']);
    if !(text.starts_with('{') && text.ends_with('}')) {
        return false;
    }
    // Skimming allocates nothing but lets half a surrogate pair through, which providers refuse.
    if text.contains("\\ud") || text.contains("\\uD") {
        serde_json::from_str::<Value>(text).is_ok()
    } else {
        serde_json::from_str::<&RawValue>(text).is_ok()
    }
}
