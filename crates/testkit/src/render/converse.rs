//! An answer in Bedrock's Converse format, whose stream is made of binary frames.

use serde_json::{Value, json};

use super::{Context, Stream, pieces, whole_arguments};
use crate::answer::{Block, Script, Tokens};

const STOP_REASONS: [&str; 3] = ["max_tokens", "tool_use", "end_turn"];

pub(super) fn stream(context: &Context<'_>, script: &Script) -> Stream {
    let event = |kind: &str, payload: Value| frame("event", kind, &payload);
    let mut chunks = vec![event("messageStart", json!({ "role": "assistant" }))];
    for (index, block) in script.blocks.iter().enumerate() {
        let deltas: Vec<_> = match block {
            Block::Text(text) => pieces(text).map(|text| json!({ "text": text })).collect(),
            Block::Thinking(text) => {
                let signature = json!({ "signature": context.subject.signature(text) });
                let all = pieces(text).map(|text| json!({ "text": text })).chain([signature]);
                all.map(|delta| json!({ "reasoningContent": delta })).collect()
            }
            // Only a call announces its start.
            Block::Call { id, tool, arguments } => {
                let start = json!({ "toolUse": { "toolUseId": context.call_id(id, index), "name": tool } });
                chunks
                    .push(event("contentBlockStart", json!({ "contentBlockIndex": index, "start": start })));
                pieces(arguments).map(|text| json!({ "toolUse": { "input": text } })).collect()
            }
        };
        for delta in deltas {
            chunks.push(event("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": delta })));
        }
        chunks.push(event("contentBlockStop", json!({ "contentBlockIndex": index })));
    }
    let closing = vec![
        event("messageStop", json!({ "stopReason": script.stop_reason(STOP_REASONS) })),
        event("metadata", json!({ "usage": usage(context.tokens(script)) })),
    ];
    Stream { content_type: "application/vnd.amazon.eventstream", chunks, closing }
}

pub(super) fn document(context: &Context<'_>, script: &Script) -> Value {
    let content = script.blocks.iter().enumerate().map(|(position, block)| match block {
        Block::Text(text) => json!({ "text": text }),
        Block::Thinking(text) => {
            let thought = json!({ "text": text, "signature": context.subject.signature(text) });
            json!({ "reasoningContent": { "reasoningText": thought } })
        }
        Block::Call { id, tool, arguments } => {
            let input = whole_arguments(arguments, script).unwrap_or(json!({}));
            json!({ "toolUse": { "toolUseId": context.call_id(id, position), "name": tool, "input": input } })
        }
    });
    json!({
        "output": { "message": { "role": "assistant", "content": content.collect::<Vec<_>>() } },
        "stopReason": script.stop_reason(STOP_REASONS),
        "usage": usage(context.tokens(script)),
    })
}

fn usage(tokens: Tokens) -> Value {
    json!({
        "inputTokens": tokens.uncached(),
        "cacheReadInputTokens": tokens.cache_read,
        "cacheWriteInputTokens": tokens.cache_write,
        "outputTokens": tokens.output,
        "totalTokens": tokens.input + tokens.output,
    })
}

/// One frame of AWS's event stream. `class` is `event` or `exception`.
pub fn frame(class: &str, kind: &str, payload: &Value) -> Vec<u8> {
    const STRING: u8 = 7;
    let mut headers = Vec::new();
    for (name, value) in
        [(&*format!(":{class}-type"), kind), (":content-type", "application/json"), (":message-type", class)]
    {
        headers.push(name.len() as u8);
        headers.extend(
            name.bytes().chain([STRING]).chain((value.len() as u16).to_be_bytes()).chain(value.bytes()),
        );
    }
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame: Vec<_> = lengths.into_iter().flat_map(|length| (length as u32).to_be_bytes()).collect();
    frame.extend(crc32(&frame));
    frame.extend(headers.into_iter().chain(payload.bytes()));
    frame.extend(crc32(&frame));
    frame
}

fn crc32(bytes: &[u8]) -> [u8; 4] {
    let shift = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    (!bytes.iter().fold(u32::MAX, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))).to_be_bytes()
}
