//! The body of a Converse request.

use std::borrow::Cow;

use ironhand_events::{ModelSpec, Request, ToolSpec};
use serde::Serialize;
use serde_json::{Value, json};

use crate::format::write::{Base64, Json};
use crate::format::{claude, string};
use crate::history::{self, Call, Part, Said, is_blank};
use crate::quirk::Quirk;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(skip_serializing_if = "Value::is_null")]
    inference_config: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    additional_model_request_fields: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<Message<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(
        spec: &'a ModelSpec,
        request: &'a Request,
        history: &'a [history::Message<'a>],
    ) -> Self {
        let tools: Vec<_> = request.tools.iter().map(tool).collect();
        let mut body = Self {
            inference_config: Value::Null,
            additional_model_request_fields: reasoning_options(spec, history),
            tool_config: (!tools.is_empty()).then(|| json!({ "tools": tools })),
            system: Vec::from_iter((!is_blank(&request.system)).then(|| Block::text(&request.system))),
            messages: Vec::with_capacity(2 * history.len()),
        };
        if let Some(limit) = spec.max_output_tokens {
            body.inference_config["maxTokens"] = limit.into();
        }
        if let Some(temperature) = spec.temperature {
            body.inference_config["temperature"] = temperature.into();
        }
        let has_status = Quirk::Claude.is_in(spec);
        for message in history {
            match message {
                history::Message::User(parts) => body.push(USER, parts.iter().map(Block::part)),
                // Calls and results are refused when no tool is on offer, so they are retold in words.
                history::Message::Model(said) if body.tool_config.is_none() => {
                    body.push(ASSISTANT, said.iter().filter_map(Block::retold));
                    body.push(USER, history::calls(said).flat_map(Block::retold_result));
                }
                history::Message::Model(said) => {
                    body.push(ASSISTANT, said.iter().map(Block::said));
                    body.push(USER, history::calls(said).map(|call| Block::result(call, has_status)));
                }
            }
        }
        let head = Some(&mut body.system).filter(|system| !system.is_empty());
        let from_user = body.messages.iter_mut().rev().filter(|message| message.role == USER);
        for blocks in claude::marked(spec, head, from_user.map(|message| &mut message.content)) {
            blocks.push(Block::CachePoint { r#type: "default" });
        }
        body
    }

    /// Roles must alternate, so blocks join the last message if it has their role.
    fn push(&mut self, role: &'static str, blocks: impl Iterator<Item = Block<'a>>) {
        let mut blocks = blocks.peekable();
        match self.messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(blocks),
            _ if blocks.peek().is_some() => self.messages.push(Message { role, content: blocks.collect() }),
            _ => {}
        }
    }
}

/// Converse passes these on as they are, so each vendor has its own.
fn reasoning_options(spec: &ModelSpec, history: &[history::Message<'_>]) -> Option<Value> {
    if Quirk::Claude.is_in(spec) {
        return claude::Options::new(spec, history).map(|options| json!(options));
    }
    let effort = spec.reasoning_effort.as_deref()?;
    if Quirk::NestedEffort.is_in(spec) {
        return Some(json!({ "reasoning": { "effort": effort } }));
    }
    let level = match effort {
        "none" if Quirk::ReasoningConfig.is_in(spec) => return None,
        "none" | "minimal" | "low" => "low",
        "medium" => "medium",
        _ => "high",
    };
    Some(if Quirk::ReasoningConfig.is_in(spec) {
        json!({ "reasoningConfig": { "type": "enabled", "maxReasoningEffort": level } })
    } else {
        json!({ "reasoning_effort": level })
    })
}

fn tool(tool: &ToolSpec) -> Value {
    let mut spec = json!({ "name": tool.name, "inputSchema": { "json": tool.parameters } });
    if !is_blank(&tool.description) {
        spec["description"] = tool.description.as_str().into();
    }
    json!({ "toolSpec": spec })
}

const USER: &str = "user";
const ASSISTANT: &str = "assistant";

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text(Cow<'a, str>),
    Image {
        format: &'a str,
        source: Source<'a>,
    },
    ReasoningContent(Reasoning<'a>),
    ToolUse {
        tool_use_id: &'a str,
        name: &'a str,
        input: Json<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
    },
    CachePoint {
        r#type: &'a str,
    },
}

impl<'a> Block<'a> {
    fn text(text: &'a str) -> Self {
        Self::Text(text.into())
    }

    fn part(part: &'a Part<'a>) -> Self {
        match part {
            Part::Text(text) => Self::text(text),
            Part::Image(image) => Self::Image {
                format: image.media_type.trim_start_matches("image/"),
                source: Source { bytes: Base64(*image) },
            },
        }
    }

    fn said(said: &'a Said<'a>) -> Self {
        match said {
            Said::Text { text, .. } => Self::text(text),
            Said::Reasoning { text, raw } => Self::ReasoningContent(match string(&raw["redactedContent"]) {
                "" => Reasoning::ReasoningText { text, signature: string(&raw["signature"]) },
                data => Reasoning::RedactedContent(data),
            }),
            Said::Call(call) => {
                Self::ToolUse { tool_use_id: &call.id, name: call.name, input: Json(call.arguments) }
            }
        }
    }

    fn result(call: &'a Call<'a>, has_status: bool) -> Self {
        let content = call.result.iter().map(Self::part).collect();
        Self::ToolResult {
            tool_use_id: &call.id,
            content,
            status: (has_status && call.is_error).then_some("error"),
        }
    }

    fn retold(said: &'a Said<'a>) -> Option<Self> {
        match said {
            Said::Text { text, .. } => Some(Self::text(text)),
            Said::Reasoning { .. } => None,
            Said::Call(call) => {
                Some(Self::Text(format!("[Called {} with {}]", call.name, call.arguments).into()))
            }
        }
    }

    fn retold_result(call: &'a Call<'a>) -> impl Iterator<Item = Self> {
        let heading = format!("[{} of {}]", if call.is_error { "Error" } else { "Result" }, call.name);
        [Self::Text(heading.into())].into_iter().chain(call.result.iter().map(Self::part))
    }
}

#[derive(Serialize)]
struct Source<'a> {
    bytes: Base64<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Reasoning<'a> {
    ReasoningText { text: &'a str, signature: &'a str },
    RedactedContent(&'a str),
}
