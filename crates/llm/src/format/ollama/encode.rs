//! The body of a request to Ollama's `/api/chat`.

use std::borrow::Cow;

use ironhand_events::{ModelSpec, Request, ToolSpec};
use serde::Serialize;
use serde_json::{Value, json};

use super::DEFAULT_WINDOW;
use crate::format::schema;
use crate::format::write::{Base64, Json};
use crate::history::{self, Said, is_blank};
use crate::quirk::Quirk;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    /// Unless these two are false, the server drops what does not fit and says nothing.
    truncate: bool,
    shift: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<Value>,
    options: Options,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    messages: Vec<Message<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(
        spec: &'a ModelSpec,
        request: &'a Request,
        history: &'a [history::Message<'a>],
    ) -> Self {
        let mut messages = Vec::with_capacity(2 * history.len() + 1);
        if !is_blank(&request.system) {
            messages.push(Message::System { content: &request.system });
        }
        for message in history {
            match message {
                history::Message::User(parts) => messages.push(Message::User {
                    content: history::text(parts),
                    images: history::images(parts).map(Base64).collect(),
                }),
                history::Message::Model(said) => {
                    messages.push(assistant(said));
                    messages.extend(history::calls(said).map(|call| Message::Tool {
                        tool_call_id: &call.id,
                        tool_name: call.name,
                        content: history::text(&call.result),
                    }));
                }
            }
        }
        Self {
            model: &spec.wire_name,
            stream: true,
            truncate: false,
            shift: false,
            think: spec.reasoning_effort.as_deref().map(|effort| think(spec, effort)),
            options: Options {
                num_ctx: spec.context_window.unwrap_or(DEFAULT_WINDOW),
                num_predict: spec.max_output_tokens,
                temperature: spec.temperature,
            },
            tools: request.tools.iter().map(tool).collect(),
            messages,
        }
    }
}

fn think(spec: &ModelSpec, effort: &str) -> Value {
    match effort {
        _ if !Quirk::ThinkingLevels.is_in(spec) => (effort != "none").into(),
        "none" | "minimal" | "low" => "low".into(),
        "medium" => "medium".into(),
        _ => "high".into(),
    }
}

fn tool(tool: &ToolSpec) -> Value {
    let parameters = schema::simplify(&tool.parameters);
    let function = json!({ "name": tool.name, "description": tool.description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}

fn assistant<'a>(said: &'a [Said<'a>]) -> Message<'a> {
    let calls = history::calls(said).map(|call| ToolCall {
        id: &call.id,
        function: Function { name: call.name, arguments: Json(call.arguments) },
    });
    Message::Assistant {
        content: history::words(said).unwrap_or_default(),
        thinking: history::join(history::thoughts(said).map(|(text, _)| text)),
        tool_calls: calls.collect(),
    }
}

#[derive(Serialize)]
struct Options {
    num_ctx: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Cow<'a, str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<Base64<'a>>,
    },
    Assistant {
        content: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        tool_name: &'a str,
        content: Cow<'a, str>,
    },
}

#[derive(Serialize)]
struct ToolCall<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: Json<'a>,
}
