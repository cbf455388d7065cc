//! An answer in the Chat Completions format.

use serde_json::{Value, json};

use super::{Context, Stream, data_event, pieces};
use crate::answer::{Block, Script, Tokens};
use crate::route::Host;

const STOP_REASONS: [&str; 3] = ["length", "tool_calls", "stop"];

pub(super) fn stream(context: &Context<'_>, script: &Script) -> Stream {
    let event = |choices, usage| data_event(&envelope(context, "chat.completion.chunk", choices, usage));
    let chunk = |delta: Value, finish: Option<&str>| {
        event(json!([{ "index": 0, "delta": delta, "finish_reason": finish }]), Value::Null)
    };

    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    let mut index = 0;
    for (position, block) in script.blocks.iter().enumerate() {
        match block {
            Block::Text(text) => deltas.extend(pieces(text).map(|text| json!({ "content": text }))),
            Block::Thinking(text) => {
                deltas.extend(pieces(text).map(|text| thinking(context, text, position)));
                if context.subject.route.host == Host::OpenRouter {
                    let signature = context.subject.signature(text);
                    let detail =
                        json!({ "type": "reasoning.text", "signature": signature, "index": position });
                    deltas.push(json!({ "reasoning_details": [detail] }));
                }
            }
            Block::Call { id, tool, arguments } => {
                let (id, function) =
                    (context.call_id(id, position), json!({ "name": tool, "arguments": "" }));
                let first = json!({ "index": index, "id": id, "type": "function", "function": function });
                let rest = pieces(arguments)
                    .map(|text| json!({ "index": index, "function": { "arguments": text } }));
                deltas.extend([first].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })));
                index += 1;
            }
        }
    }
    let mut closing = vec![chunk(json!({}), Some(script.stop_reason(STOP_REASONS)))];
    if context.body()["stream_options"]["include_usage"] == true
        || context.subject.route.host == Host::Mistral
    {
        closing.push(event(json!([]), usage(context.tokens(script))));
    }
    closing.push("data: [DONE]\n\n".to_owned());
    Stream::events(deltas.into_iter().map(|delta| chunk(delta, None)).collect(), closing)
}

pub(super) fn document(context: &Context<'_>, script: &Script) -> Value {
    let (text, thought) = (script.text(), script.thinking());
    let mut message = if thought.is_empty() { json!({}) } else { thinking(context, &thought, 0) };
    if let Some(detail) = message.pointer_mut("/reasoning_details/0") {
        detail["signature"] = context.subject.signature(&thought).into();
    }
    match &mut message["content"] {
        Value::Array(parts) => parts.push(json!({ "type": "text", "text": text })),
        content => *content = Some(text).filter(|text| !text.is_empty()).into(),
    }
    message["role"] = "assistant".into();
    let calls = script.blocks.iter().enumerate().filter_map(|(position, block)| {
        let Block::Call { id, tool, arguments } = block else { return None };
        let function = json!({ "name": tool, "arguments": arguments });
        Some(json!({ "id": context.call_id(id, position), "type": "function", "function": function }))
    });
    if script.has_calls() {
        message["tool_calls"] = calls.collect();
    }
    let choices =
        json!([{ "index": 0, "message": message, "finish_reason": script.stop_reason(STOP_REASONS) }]);
    envelope(context, "chat.completion", choices, usage(context.tokens(script)))
}

fn thinking(context: &Context<'_>, text: &str, index: usize) -> Value {
    match context.subject.route.host {
        Host::Mistral => {
            json!({ "content": [{ "type": "thinking", "thinking": [{ "type": "text", "text": text }] }] })
        }
        Host::OpenRouter => {
            json!({ "reasoning": text, "reasoning_details": [{ "type": "reasoning.text", "text": text, "index": index }] })
        }
        _ => json!({ "reasoning_content": text }),
    }
}

fn envelope(context: &Context<'_>, object: &str, choices: Value, usage: Value) -> Value {
    json!({
        "id": format!("chatcmpl-{}", context.serial),
        "object": object,
        "created": 1,
        "model": context.subject.model(),
        "choices": choices,
        "usage": usage,
    })
}

fn usage(tokens: Tokens) -> Value {
    json!({
        "prompt_tokens": tokens.input,
        "prompt_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
        "completion_tokens": tokens.output,
        "completion_tokens_details": { "reasoning_tokens": tokens.reasoning },
        "total_tokens": tokens.input + tokens.output,
    })
}
