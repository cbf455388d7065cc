//! An answer in Gemini's format.

use serde_json::{Value, json};

use super::{Context, Stream, data_event, pieces, whole_arguments};
use crate::answer::{Block, Script};

pub(super) fn stream(context: &Context<'_>, script: &Script) -> Stream {
    let chunk = |part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] });
    let chunks = parts(context, script).into_iter().map(|part| data_event(&chunk(part)));
    // A reply without calls is signed in a last part that has no words.
    let signature = (!script.has_calls()).then(|| context.subject.signature(""));
    let last = ending(context, script, vec![json!({ "text": "", "thoughtSignature": signature })]);
    Stream::events(chunks.collect(), vec![data_event(&last)])
}

pub(super) fn document(context: &Context<'_>, script: &Script) -> Value {
    ending(context, script, parts(context, script))
}

fn parts(context: &Context<'_>, script: &Script) -> Vec<Value> {
    let mut parts = Vec::new();
    let mut is_first_call = true;
    for (position, block) in script.blocks.iter().enumerate() {
        match block {
            Block::Text(text) => parts.extend(pieces(text).map(|text| json!({ "text": text }))),
            Block::Thinking(text) => {
                parts.extend(pieces(text).map(|text| json!({ "text": text, "thought": true })))
            }
            Block::Call { id, tool, arguments } => {
                let Some(args) = whole_arguments(arguments, script) else { continue };
                let mut part = json!({ "functionCall": { "id": context.call_id(id, position), "name": tool, "args": args } });
                if std::mem::take(&mut is_first_call) {
                    part["thoughtSignature"] = context.subject.signature(tool).into();
                }
                parts.push(part);
            }
        }
    }
    parts
}

fn ending(context: &Context<'_>, script: &Script, parts: Vec<Value>) -> Value {
    let tokens = context.tokens(script);
    let reason = script.stop_reason(["MAX_TOKENS", "STOP", "STOP"]);
    json!({
        "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": reason }],
        "usageMetadata": {
            "promptTokenCount": tokens.input,
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.output - tokens.reasoning,
            "thoughtsTokenCount": tokens.reasoning,
        },
    })
}
