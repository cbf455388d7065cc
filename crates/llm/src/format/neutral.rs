//! The body of a request to a custom [`Provider`](crate::provider::Provider): its own request type, as JSON.

use ironhand_events::{Block, ModelSpec, ToolCall};

use crate::history::{self, Call, Rules, Said};
use crate::provider::{Message, Part, Request, ToolResult};

/// Its name in the log.
pub(crate) const NAME: &str = "custom";

pub(super) struct Anything;

impl Rules for Anything {}

pub(super) fn request(
    spec: &ModelSpec,
    request: &ironhand_events::Request,
    history: &[history::Message<'_>],
) -> Request {
    let mut messages = Vec::with_capacity(2 * history.len());
    for message in history {
        match message {
            history::Message::User(content) => messages.push(Message::User(parts(content))),
            history::Message::Model(said) => {
                messages.push(Message::Assistant(said.iter().map(block).collect()));
                messages.extend(history::calls(said).map(result));
            }
        }
    }
    Request {
        model: spec.wire_name.clone(),
        max_output_tokens: spec.max_output_tokens,
        temperature: spec.temperature,
        reasoning_effort: spec.reasoning_effort.clone(),
        system: request.system.to_string(),
        tools: request.tools.to_vec(),
        messages,
    }
}

fn block(said: &Said<'_>) -> Block {
    match said {
        Said::Text { text, raw } => Block::Text { text: (*text).to_owned(), raw: raw.cloned() },
        Said::Reasoning { text, raw } => {
            Block::Reasoning { text: (*text).to_owned(), raw: Some((*raw).clone()) }
        }
        Said::Call(call) => {
            let mut block = ToolCall::new(&*call.id, call.name, call.arguments);
            block.raw = call.raw.cloned();
            Block::ToolCall(block)
        }
    }
}

fn result(call: &Call<'_>) -> Message {
    Message::ToolResult(ToolResult {
        call_id: call.id.to_string(),
        tool: call.name.to_owned(),
        content: parts(&call.result),
        is_error: call.is_error,
    })
}

fn parts(content: &[history::Part<'_>]) -> Vec<Part> {
    let parts = content.iter().map(|part| match part {
        history::Part::Text(text) => Part::Text((*text).to_owned()),
        history::Part::Image(image) => {
            Part::Image { media_type: image.media_type.to_owned(), bytes: image.bytes.to_vec() }
        }
    });
    parts.collect()
}
