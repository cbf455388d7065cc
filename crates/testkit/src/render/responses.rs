//! An answer in OpenAI's Responses format.

use serde_json::{Value, json};

use super::{Context, Stream, pieces, typed_event};
use crate::answer::{Block, Script};
use crate::received::list;

pub(super) fn stream(context: &Context<'_>, script: &Script) -> Stream {
    let response = document(context, script);
    let opening = json!({ "response": { "id": response["id"], "status": "in_progress", "output": [] } });
    let mut chunks = vec![typed_event("response.created", opening)];
    for (index, (block, item)) in script.blocks.iter().zip(list(&response["output"])).enumerate() {
        let (kind, text) = match block {
            Block::Text(text) => ("response.output_text.delta", text),
            Block::Thinking(text) => ("response.reasoning_summary_text.delta", text),
            Block::Call { arguments, .. } => ("response.function_call_arguments.delta", arguments),
        };
        let added = json!({ "output_index": index, "item": { "id": item["id"], "type": item["type"] } });
        chunks.push(typed_event("response.output_item.added", added));
        let deltas =
            pieces(text).map(|piece| json!({ "output_index": index, "item_id": item["id"], "delta": piece }));
        chunks.extend(deltas.map(|delta| typed_event(kind, delta)));
        chunks.push(typed_event("response.output_item.done", json!({ "output_index": index, "item": item })));
    }
    let end = if script.is_cut_short { "response.incomplete" } else { "response.completed" };
    Stream::events(chunks, vec![typed_event(end, json!({ "response": response }))])
}

pub(super) fn document(context: &Context<'_>, script: &Script) -> Value {
    let is_encrypted = list(&context.body()["include"]).contains(&json!("reasoning.encrypted_content"));
    let output = script.blocks.iter().enumerate().map(|(position, block)| {
        let id = |kind: &str| format!("{kind}_{}_{position}", context.serial);
        match block {
            Block::Text(text) => json!({
                "type": "message",
                "id": id("msg"),
                "role": "assistant",
                "status": "completed",
                "phase": if script.has_calls() { "commentary" } else { "final_answer" },
                "content": [{ "type": "output_text", "text": text, "annotations": [] }],
            }),
            Block::Thinking(text) => json!({
                "type": "reasoning",
                "id": id("rs"),
                "summary": [{ "type": "summary_text", "text": text }],
                "encrypted_content": is_encrypted.then(|| context.subject.signature(text)),
            }),
            Block::Call { id: call_id, tool, arguments } => json!({
                "type": "function_call",
                "id": id("fc"),
                "call_id": context.call_id(call_id, position),
                "name": tool,
                "arguments": arguments,
            }),
        }
    });
    let tokens = context.tokens(script);
    json!({
        "id": format!("resp_{}", context.serial),
        "object": "response",
        "status": if script.is_cut_short { "incomplete" } else { "completed" },
        "error": null,
        "incomplete_details": script.is_cut_short.then(|| json!({ "reason": "max_output_tokens" })),
        "output": output.collect::<Vec<_>>(),
        "usage": {
            "input_tokens": tokens.input,
            "input_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "output_tokens": tokens.output,
            "output_tokens_details": { "reasoning_tokens": tokens.reasoning },
        },
    })
}
