//! An answer in Ollama's own format: one JSON object to a line.

use serde_json::{Value, json};

use super::{Context, Stream, pieces, whole_arguments};
use crate::answer::{Block, Script};

pub(super) fn stream(context: &Context<'_>, script: &Script) -> Stream {
    let mut messages = Vec::new();
    for (position, block) in script.blocks.iter().enumerate() {
        match block {
            Block::Text(text) => messages.extend(pieces(text).map(|text| json!({ "content": text }))),
            Block::Thinking(text) => {
                messages.extend(pieces(text).map(|text| json!({ "content": "", "thinking": text })))
            }
            Block::Call { .. } => {
                messages.extend(
                    call(context, script, position)
                        .map(|call| json!({ "content": "", "tool_calls": [call] })),
                );
            }
        }
    }
    let line = |object: Value| format!("{object}\n").into_bytes();
    Stream {
        content_type: "application/x-ndjson",
        chunks: messages
            .into_iter()
            .map(|message| line(json!({ "message": message, "done": false })))
            .collect(),
        closing: vec![line(ending(context, script, json!({ "role": "assistant", "content": "" })))],
    }
}

pub(super) fn document(context: &Context<'_>, script: &Script) -> Value {
    let calls: Vec<_> =
        (0..script.blocks.len()).filter_map(|position| call(context, script, position)).collect();
    let message = json!({ "role": "assistant", "content": script.text(), "thinking": script.thinking(), "tool_calls": calls });
    ending(context, script, message)
}

fn call(context: &Context<'_>, script: &Script, position: usize) -> Option<Value> {
    let Block::Call { id, tool, arguments } = &script.blocks[position] else { return None };
    let function = json!({ "name": tool, "arguments": whole_arguments(arguments, script)? });
    Some(json!({ "id": context.call_id(id, position), "function": function }))
}

fn ending(context: &Context<'_>, script: &Script, message: Value) -> Value {
    json!({
        "model": context.subject.model(),
        "message": message,
        "done": true,
        "done_reason": script.stop_reason(["length", "stop", "stop"]),
        "prompt_eval_count": context.tokens(script).input,
        "eval_count": context.tokens(script).output,
    })
}
