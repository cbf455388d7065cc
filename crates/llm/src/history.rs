//! A history as every format wants it.

mod ids;
mod pass;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use ironhand_events::{BlobId, ModelSpec};
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use self::pass::prepare;

/// The bytes of the images that a request refers to.
pub type Images = HashMap<BlobId, Arc<[u8]>>;

/// What a format can carry.
pub(crate) trait Rules {
    /// Whether a call's id is legal. `is_own` says that the model being asked issued it.
    fn accepts_id(&self, _id: &str, _is_own: bool) -> bool {
        true
    }

    /// Whether a result can hold images. If not, they follow it in a message from the user.
    fn takes_result_images(&self, _spec: &ModelSpec) -> bool {
        true
    }

    /// Whether `raw` holds what it takes to send a block of reasoning back.
    fn replays(&self, _raw: &Value) -> bool {
        true
    }
}

/// A turn that any provider accepts: nothing in it is empty, and each call has a unique id and a result.
/// A history of these ends where the model is due to speak, and the model speaks nowhere else.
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

/// The calls among what a model said.
pub(crate) fn calls<'a>(said: &'a [Said<'a>]) -> impl Iterator<Item = &'a Call<'a>> {
    said.iter().filter_map(|said| match said {
        Said::Call(call) => Some(call),
        Said::Text { .. } | Said::Reasoning { .. } => None,
    })
}

/// The words among what a model said.
pub(crate) fn words<'a>(said: &'a [Said<'a>]) -> Option<Cow<'a, str>> {
    join(said.iter().filter_map(|said| match said {
        Said::Text { text, .. } => Some(*text),
        Said::Reasoning { .. } | Said::Call(_) => None,
    }))
}

/// The reasoning among what a model said, with its provider's data.
pub(crate) fn thoughts<'a>(said: &'a [Said<'a>]) -> impl Iterator<Item = (&'a str, &'a Value)> {
    said.iter().filter_map(|said| match said {
        Said::Reasoning { text, raw } => Some((*text, *raw)),
        Said::Text { .. } | Said::Call(_) => None,
    })
}

pub(crate) fn text<'a>(parts: &'a [Part<'a>]) -> Cow<'a, str> {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(*text),
        Part::Image(_) => None,
    });
    join(texts).unwrap_or_default()
}

pub(crate) fn images<'a>(parts: &'a [Part<'a>]) -> impl Iterator<Item = Image<'a>> {
    parts.iter().filter_map(|part| match part {
        Part::Image(image) => Some(*image),
        Part::Text(_) => None,
    })
}

/// Joins lines, without a copy where there is only one.
pub(crate) fn join<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Cow<'a, str>> {
    texts.map(Cow::Borrowed).reduce(|all, next| all + "\n" + next)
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
