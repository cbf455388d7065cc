//! An answer in Anthropic's Messages format.

use serde_json::{Value, json};

use super::{Context, Stream, pieces, typed_event, whole_arguments};
use crate::answer::{Block, Script, Tokens};

const STOP_REASONS: [&str; 3] = ["max_tokens", "tool_use", "end_turn"];

pub(super) fn stream(context: &Context<'_>, script: &Script) -> Stream {
    let tokens = context.tokens(script);
    let message = envelope(context, Vec::new(), None, Tokens { output: 1, reasoning: 0, ..tokens });
    let mut chunks =
        vec![typed_event("message_start", json!({ "message": message })), typed_event("ping", json!({}))];
    for (index, block) in script.blocks.iter().enumerate() {
        let (start, kind, field, text) = match block {
            Block::Text(text) => (json!({ "type": "text", "text": "" }), "text_delta", "text", text),
            Block::Thinking(text) => {
                let start = json!({ "type": "thinking", "thinking": "", "signature": "" });
                (start, "thinking_delta", "thinking", text)
            }
            Block::Call { id, tool, arguments } => {
                let start = json!({
                    "type": "tool_use",
                    "id": context.call_id(id, index),
                    "name": tool,
                    "input": {},
                });
                (start, "input_json_delta", "partial_json", arguments)
            }
        };
        let mut deltas: Vec<_> = pieces(text).map(|piece| json!({ "type": kind, field: piece })).collect();
        if let Block::Thinking(text) = block {
            deltas.push(json!({ "type": "signature_delta", "signature": context.subject.signature(text) }));
        }
        chunks.push(typed_event("content_block_start", json!({ "index": index, "content_block": start })));
        for delta in deltas {
            chunks.push(typed_event("content_block_delta", json!({ "index": index, "delta": delta })));
        }
        chunks.push(typed_event("content_block_stop", json!({ "index": index })));
    }
    let delta = json!({ "stop_reason": script.stop_reason(STOP_REASONS), "stop_sequence": null });
    let usage = json!({ "output_tokens": tokens.output, "output_tokens_details": { "thinking_tokens": tokens.reasoning } });
    let end = json!({ "delta": delta, "usage": usage });
    Stream::events(chunks, vec![typed_event("message_delta", end), typed_event("message_stop", json!({}))])
}

pub(super) fn document(context: &Context<'_>, script: &Script) -> Value {
    let content = script.blocks.iter().enumerate().map(|(position, block)| match block {
        Block::Text(text) => json!({ "type": "text", "text": text }),
        Block::Thinking(text) => {
            json!({ "type": "thinking", "thinking": text, "signature": context.subject.signature(text) })
        }
        Block::Call { id, tool, arguments } => {
            let input = whole_arguments(arguments, script).unwrap_or(json!({}));
            json!({ "type": "tool_use", "id": context.call_id(id, position), "name": tool, "input": input })
        }
    });
    envelope(context, content.collect(), Some(script.stop_reason(STOP_REASONS)), context.tokens(script))
}

fn envelope(context: &Context<'_>, content: Vec<Value>, stop_reason: Option<&str>, tokens: Tokens) -> Value {
    json!({
        "id": format!("msg_{}", context.serial),
        "type": "message",
        "role": "assistant",
        "model": context.subject.model(),
        "content": content,
        "stop_reason": stop_reason,
        "usage": {
            "input_tokens": tokens.uncached(),
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "output_tokens": tokens.output,
            "output_tokens_details": { "thinking_tokens": tokens.reasoning },
        },
    })
}
