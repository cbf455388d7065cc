//! The pass that readies a history for one model.
//!
//! What a turn becomes depends only on that turn and those before it, so requests grow only at the end.

use std::borrow::Cow;

use ironhand_events::{Block, Content, Exchange, ModelSpec, Request, ToolCall, ToolResult, Turn};

use super::ids::Ids;
use super::{
    Call, Image, Images, Message, Part, Rules, Said, calls, is_blank, is_identifier, is_json_object,
};
use crate::quirk::Quirk;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MISSING_IMAGE: &str = "[An image was here, but it is no longer available.]";
const UNSUPPORTED_IMAGE: &str = "[An image was here, in a format that cannot be shown.]";
const UNSEEN_IMAGE: &str = "[An image was here, but this model cannot see images.]";
const MISSING_RESULT: &str = "No result was recorded for this call. It may or may not have run.";
const EMPTY_RESULT: &str = "(no output)";
const IMAGE_FOLLOWS: &str = "[The image follows in the next user message.]";
const IMAGES_OF_RESULTS: &str = "[Images from the tool results above.]";
/// Said for the user where the model would otherwise speak first, or twice in a row.
const PROMPT: &str = "Continue.";
/// Said for the model where a host lets nobody else speak after a result.
const RECEIPT: &str = "I have read the results.";
/// Stands in for a name that providers would refuse. The call's result tells the model what it wrote.
const ILLEGAL_NAME: &str = "invalid_tool_name";

pub(crate) fn prepare<'a>(
    rules: &dyn Rules,
    spec: &ModelSpec,
    request: &'a Request,
    images: &'a Images,
) -> Vec<Message<'a>> {
    let mut pass = Pass {
        rules,
        spec,
        images,
        author: spec.author(),
        ids: Ids::new(spec, request.turns.len()),
        messages: Vec::with_capacity(request.turns.len() + 1),
    };
    for turn in &request.turns {
        match &**turn {
            Turn::User(content) => pass.push_user(pass.parts(content)),
            Turn::Model(exchange) => pass.push_model(exchange),
        }
    }
    pass.prompt();
    pass.messages
}

struct Pass<'a, 'f> {
    rules: &'f dyn Rules,
    spec: &'f ModelSpec,
    images: &'a Images,
    author: String,
    ids: Ids<'a>,
    messages: Vec<Message<'a>>,
}

impl<'a> Pass<'a, '_> {
    fn push_user(&mut self, parts: Vec<Part<'a>>) {
        if parts.is_empty() {
            return;
        }
        if self.ends_in_results() && Quirk::NoUserAfterResults.is_in(self.spec) {
            self.messages.push(Message::Model(vec![Said::Text { text: RECEIPT, raw: None }]));
        }
        self.messages.push(Message::User(parts));
    }

    fn push_model(&mut self, exchange: &'a Exchange) {
        let mut said = self.said(exchange);
        if said.is_empty() {
            return;
        }
        let moved =
            if self.rules.takes_result_images(self.spec) { Vec::new() } else { take_images(&mut said) };
        self.prompt();
        self.messages.push(Message::Model(said));
        self.push_user(moved);
    }

    /// Makes it the model's turn to speak.
    fn prompt(&mut self) {
        if !(matches!(self.messages.last(), Some(Message::User(_))) || self.ends_in_results()) {
            self.messages.push(Message::User(vec![Part::Text(PROMPT)]));
        }
    }

    fn ends_in_results(&self) -> bool {
        matches!(self.messages.last(), Some(Message::Model(said)) if calls(said).next().is_some())
    }

    fn said(&mut self, exchange: &'a Exchange) -> Vec<Said<'a>> {
        let is_own = exchange.author == self.author;
        let mut results = exchange.calls().map(|(_, result)| result).enumerate();
        let mut said = Vec::with_capacity(exchange.blocks.len());
        for block in &exchange.blocks {
            match block {
                Block::Text { text, raw } if !is_blank(text) => {
                    said.push(Said::Text { text, raw: raw.as_ref().filter(|_| is_own) })
                }
                Block::Reasoning { text, raw: Some(raw) } if is_own && self.rules.replays(raw) => {
                    said.push(Said::Reasoning { text, raw })
                }
                Block::ToolCall(call) => {
                    let (index, result) = results.next().unwrap_or_default();
                    let legal = Some(&*call.id).filter(|id| self.rules.accepts_id(id, is_own));
                    let id = self.ids.claim(legal, is_own, exchange.step, index);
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

/// Takes the images out of the results, and gives the message that carries them instead.
fn take_images<'a>(said: &mut [Said<'a>]) -> Vec<Part<'a>> {
    let mut moved = Vec::new();
    for said in said {
        let Said::Call(call) = said else { continue };
        let images = call.result.iter_mut().filter(|part| matches!(part, Part::Image(_)));
        moved.extend(images.map(|image| std::mem::replace(image, Part::Text(IMAGE_FOLLOWS))));
    }
    if !moved.is_empty() {
        moved.insert(0, Part::Text(IMAGES_OF_RESULTS));
    }
    moved
}
