//! Reasoning, for which Chat Completions has no standard place. It goes back where it came from.

use std::borrow::Cow;

use ironhand_events::{Block, ModelSpec};
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Fault;
use crate::format::{OnDelta, list, room_for_block, string};
use crate::history::{self, Said};
use crate::provider::Deltas;
use crate::quirk::Quirk;

const FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// Mistral puts reasoning among the parts of the content.
const CONTENT: &str = "content";

/// The reasoning of a reply that is arriving.
#[derive(Default)]
pub(super) struct Thought {
    text: String,
    field: &'static str,
    /// OpenRouter's `reasoning_details`, which carry other vendors' signatures.
    details: Vec<Value>,
}

impl Thought {
    pub(super) fn take(&mut self, delta: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        // Some servers send the same reasoning under both names.
        let named =
            FIELDS.into_iter().map(|field| (field, &delta[field])).find(|(_, text)| !string(text).is_empty());
        let parts = list(&delta[CONTENT]).iter().flat_map(|part| list(&part["thinking"]));
        for (field, text) in named.into_iter().chain(parts.map(|part| (CONTENT, &part["text"]))) {
            self.field = field;
            self.text.push_str(string(text));
            Deltas(on_delta).reasoning(string(text));
        }
        list(&delta["reasoning_details"]).iter().try_for_each(|detail| self.take_detail(detail))
    }

    /// A detail arrives in pieces, the last of which has its signature.
    fn take_detail(&mut self, piece: &Value) -> Result<(), Fault> {
        let Some(fields) = piece.as_object() else { return Ok(()) };
        let is_continued = |detail: &&mut Value| {
            ["type", "index"].iter().all(|name| detail[name] == piece[name])
                && ["signature", "data"].iter().all(|name| string(&detail[name]).is_empty())
        };
        let Some(detail) = self.details.last_mut().filter(is_continued) else {
            room_for_block(self.details.len())?;
            self.details.push(piece.clone());
            return Ok(());
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match &mut detail[name] {
                Value::String(text) if name == "text" || name == "summary" => text.push_str(string(value)),
                other => other.clone_from(value),
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Option<Block> {
        let raw = match (self.details.is_empty(), self.text.is_empty()) {
            (false, _) => json!({ "details": self.details }),
            (true, false) => json!({ "field": self.field }),
            (true, true) => return None,
        };
        Some(Block::Reasoning { text: self.text, raw: Some(raw) })
    }
}

/// The fields that hold an earlier reply's reasoning.
#[derive(Serialize)]
pub(super) struct Replay<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(spec: &ModelSpec, said: &'a [Said<'a>]) -> Self {
        let [reasoning_content, reasoning] = FIELDS.map(|field| in_field(spec, said, field));
        Self {
            reasoning_content: reasoning_content
                .or(Quirk::AlwaysReasoningContent.is_in(spec).then(Cow::default)),
            reasoning,
            reasoning_details: replayed(spec, said).flat_map(|(_, raw)| list(&raw["details"])).collect(),
        }
    }
}

/// The reasoning that goes back among the parts of the content.
pub(super) fn in_content<'a>(spec: &ModelSpec, said: &'a [Said<'a>]) -> Option<Cow<'a, str>> {
    in_field(spec, said, CONTENT)
}

fn in_field<'a>(spec: &ModelSpec, said: &'a [Said<'a>], field: &str) -> Option<Cow<'a, str>> {
    let home =
        |raw: &'a Value| if Quirk::ReasoningInContent.is_in(spec) { CONTENT } else { string(&raw["field"]) };
    let thoughts = replayed(spec, said).filter(|(text, raw)| home(raw) == field && !text.is_empty());
    history::join(thoughts.map(|(text, _)| text))
}

fn replayed<'a>(spec: &ModelSpec, said: &'a [Said<'a>]) -> impl Iterator<Item = (&'a str, &'a Value)> {
    history::thoughts(said).filter(|_| !Quirk::NoReasoningReplay.is_in(spec))
}
