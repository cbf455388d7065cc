//! An answer in each provider's format.

use serde_json::{Value, json};

use crate::answer::{Block, Content, Delivery, Script};
use crate::http::Response;
use crate::rules::signature;
use crate::{Answer, Api, Received};

const OUTPUT_TOKENS: usize = 10;

/// The request that is being answered.
pub(crate) struct Context<'a> {
    pub request: &'a Received,
    pub api: Api,
    pub body: &'a Value,
    /// Its place among all requests, counted from 1.
    pub serial: usize,
}

pub(crate) fn response(answer: Answer, context: &Context<'_>) -> Response {
    let mut response = match answer.content {
        Content::Reply(script) => context.reply(&script),
        Content::Verbatim { status, content_type, body } => Response::new(status, content_type, vec![body]),
        Content::Deferred(decide) => {
            let decided = decide.lock().unwrap()(context.request);
            self::response(decided, context)
        }
    };
    response.headers.extend(answer.headers);
    if answer.delivery != Delivery::Whole {
        response.delivery = answer.delivery;
    }
    response
}

impl Context<'_> {
    fn reply(&self, script: &Script) -> Response {
        if script.is_unstreamed || self.body["stream"] != true {
            let body = match self.api {
                Api::Chat => self.chat_document(script),
                Api::Messages => self.messages_document(script),
            };
            return Response::new(200, "application/json", vec![body.to_string()]);
        }
        let (chunks, closing) = match self.api {
            Api::Chat => self.chat_stream(script),
            Api::Messages => self.messages_stream(script),
        };
        Response { closing, ..Response::new(200, "text/event-stream", chunks) }
    }

    fn chat_stream(&self, script: &Script) -> (Vec<String>, Vec<String>) {
        let event = |choices: Value, usage: Value| {
            format!("data: {}\n\n", self.chat_envelope("chat.completion.chunk", choices, usage))
        };
        let chunk = |delta: Value, finish: Option<&str>| {
            event(json!([{ "index": 0, "delta": delta, "finish_reason": finish }]), Value::Null)
        };

        let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
        let mut index = 0;
        for (position, block) in script.blocks.iter().enumerate() {
            match block {
                Block::Text(text) => deltas.extend(pieces(text).map(|text| json!({ "content": text }))),
                Block::Thinking(text) => {
                    deltas.extend(pieces(text).map(|text| json!({ "reasoning_content": text })))
                }
                Block::Call { id, tool, arguments } => {
                    let (id, function) =
                        (self.call_id(id, position), json!({ "name": tool, "arguments": "" }));
                    let first = json!({ "index": index, "id": id, "type": "function", "function": function });
                    let rest = pieces(arguments)
                        .map(|text| json!({ "index": index, "function": { "arguments": text } }));
                    deltas
                        .extend([first].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })));
                    index += 1;
                }
            }
        }
        let mut closing = vec![chunk(json!({}), Some(self.stop_reason(script)))];
        if self.body["stream_options"]["include_usage"] == true {
            closing.push(event(json!([]), self.chat_usage()));
        }
        closing.push("data: [DONE]\n\n".to_owned());
        (deltas.into_iter().map(|delta| chunk(delta, None)).collect(), closing)
    }

    fn chat_document(&self, script: &Script) -> Value {
        let (mut content, mut reasoning, mut calls) = (None::<String>, String::new(), Vec::new());
        for (position, block) in script.blocks.iter().enumerate() {
            match block {
                Block::Text(text) => content.get_or_insert_default().push_str(text),
                Block::Thinking(text) => reasoning.push_str(text),
                Block::Call { id, tool, arguments } => calls.push(json!({
                    "id": self.call_id(id, position),
                    "type": "function",
                    "function": { "name": tool, "arguments": arguments },
                })),
            }
        }
        let mut message = json!({ "role": "assistant", "content": content });
        if !reasoning.is_empty() {
            message["reasoning_content"] = reasoning.into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let choices = json!([{ "index": 0, "message": message, "finish_reason": self.stop_reason(script) }]);
        self.chat_envelope("chat.completion", choices, self.chat_usage())
    }

    fn chat_envelope(&self, object: &str, choices: Value, usage: Value) -> Value {
        let (id, model) = (format!("chatcmpl-{}", self.serial), &self.body["model"]);
        json!({
            "id": id,
            "object": object,
            "created": 1,
            "model": model,
            "choices": choices,
            "usage": usage,
        })
    }

    fn chat_usage(&self) -> Value {
        let input = self.input_tokens();
        json!({
            "prompt_tokens": input,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": input + OUTPUT_TOKENS,
        })
    }

    fn messages_stream(&self, script: &Script) -> (Vec<String>, Vec<String>) {
        let event = |kind: &str, mut data: Value| {
            data["type"] = kind.into();
            format!("event: {kind}\ndata: {data}\n\n")
        };
        let message = self.messages_envelope(Vec::new(), None, 1);
        let mut chunks =
            vec![event("message_start", json!({ "message": message })), event("ping", json!({}))];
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
                        "id": self.call_id(id, index),
                        "name": tool,
                        "input": {},
                    });
                    (start, "input_json_delta", "partial_json", arguments)
                }
            };
            let mut deltas: Vec<_> =
                pieces(text).map(|piece| json!({ "type": kind, field: piece })).collect();
            if let Block::Thinking(text) = block {
                deltas.push(json!({ "type": "signature_delta", "signature": signature(self.body, text) }));
            }
            chunks.push(event("content_block_start", json!({ "index": index, "content_block": start })));
            for delta in deltas {
                chunks.push(event("content_block_delta", json!({ "index": index, "delta": delta })));
            }
            chunks.push(event("content_block_stop", json!({ "index": index })));
        }
        let delta = json!({ "stop_reason": self.stop_reason(script), "stop_sequence": null });
        let end = json!({ "delta": delta, "usage": { "output_tokens": OUTPUT_TOKENS } });
        (chunks, vec![event("message_delta", end), event("message_stop", json!({}))])
    }

    fn messages_document(&self, script: &Script) -> Value {
        let content = script.blocks.iter().enumerate().map(|(position, block)| match block {
            Block::Text(text) => json!({ "type": "text", "text": text }),
            Block::Thinking(text) => {
                json!({ "type": "thinking", "thinking": text, "signature": signature(self.body, text) })
            }
            Block::Call { id, tool, arguments } => {
                let input = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
                json!({ "type": "tool_use", "id": self.call_id(id, position), "name": tool, "input": input })
            }
        });
        self.messages_envelope(content.collect(), Some(self.stop_reason(script)), OUTPUT_TOKENS)
    }

    fn messages_envelope(
        &self,
        content: Vec<Value>,
        stop_reason: Option<&str>,
        output_tokens: usize,
    ) -> Value {
        json!({
            "id": format!("msg_{}", self.serial),
            "type": "message",
            "role": "assistant",
            "model": self.body["model"],
            "content": content,
            "stop_reason": stop_reason,
            "usage": { "input_tokens": self.input_tokens(), "output_tokens": output_tokens },
        })
    }

    fn stop_reason(&self, script: &Script) -> &'static str {
        let [limit, calls, end] = match self.api {
            Api::Chat => ["length", "tool_calls", "stop"],
            Api::Messages => ["max_tokens", "tool_use", "end_turn"],
        };
        let has_calls = script.blocks.iter().any(|block| matches!(block, Block::Call { .. }));
        match (script.is_cut_short, has_calls) {
            (true, _) => limit,
            (false, true) => calls,
            (false, false) => end,
        }
    }

    fn call_id(&self, given: &Option<String>, position: usize) -> String {
        given.clone().unwrap_or_else(|| format!("scripted_{}_{position}", self.serial))
    }

    fn input_tokens(&self) -> usize {
        self.request.body.len() / 4
    }
}

/// `text` in up to three pieces, so that clients have something to put together.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let [first, second] = [1, 2].map(|thirds| text.floor_char_boundary(text.len() * thirds / 3));
    [&text[..first], &text[first..second], &text[second..]].into_iter().filter(|piece| !piece.is_empty())
}
