//! The body of a Messages request.

use ironhand_events::{ModelSpec, Request};
use serde::Serialize;
use serde_json::Value;

use crate::format::claude::{self, CacheControl, OTHER_OUTPUT_TOKENS};
use crate::format::string;
use crate::format::write::{Base64, Json};
use crate::history::{self, Call, Part, Said, is_blank};
use crate::quirk::Quirk;

const VERTEX_VERSION: &str = "vertex-2023-10-16";

#[derive(Serialize)]
pub(super) struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anthropic_version: Option<&'a str>,
    stream: bool,
    max_tokens: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(flatten)]
    thinking: Option<claude::Options<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<Block<'a>>>,
    messages: Vec<Message<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(
        spec: &'a ModelSpec,
        request: &'a Request,
        history: &'a [history::Message<'a>],
    ) -> Self {
        let tools = request.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: &tool.parameters,
        });
        let system = (!is_blank(&request.system)).then(|| Block::Text { text: &request.system });
        let is_vertex = Quirk::VertexBody.is_in(spec);
        let mut body = Self {
            model: (!is_vertex).then_some(&spec.wire_name),
            anthropic_version: is_vertex.then_some(VERTEX_VERSION),
            stream: true,
            max_tokens: spec.max_output_tokens.unwrap_or(OTHER_OUTPUT_TOKENS),
            temperature: spec.temperature,
            thinking: claude::Options::new(spec, history),
            tools: tools.map(Marked::from).collect(),
            system: system.into_iter().map(Marked::from).collect(),
            messages: Vec::with_capacity(2 * history.len()),
        };
        for message in history {
            match message {
                history::Message::User(parts) => body.push(Role::User, parts.iter().map(Block::part)),
                history::Message::Model(said) => {
                    body.push(Role::Assistant, said.iter().map(Block::said));
                    body.push(Role::User, history::calls(said).map(Block::result));
                }
            }
        }
        body.mark_for_cache(spec);
        body
    }

    /// Roles must alternate, so blocks join the last message if it has their role.
    fn push(&mut self, role: Role, blocks: impl Iterator<Item = Block<'a>>) {
        let mut blocks = blocks.map(Marked::from).peekable();
        match self.messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(blocks),
            _ if blocks.peek().is_some() => self.messages.push(Message { role, content: blocks.collect() }),
            _ => {}
        }
    }

    fn mark_for_cache(&mut self, spec: &ModelSpec) {
        let last_tool = self.tools.last_mut().map(|tool| &mut tool.cache_control);
        let head = self.system.last_mut().map(|block| &mut block.cache_control).or(last_tool);
        let from_user = self.messages.iter_mut().rev().filter(|message| message.role == Role::User);
        let ends = from_user.filter_map(|message| Some(&mut message.content.last_mut()?.cache_control));
        for marker in claude::marked(spec, head, ends) {
            *marker = Some(CacheControl::Ephemeral);
        }
    }
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Marked<Block<'a>>>,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

/// Something that may carry a cache marker.
#[derive(Serialize)]
struct Marked<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

impl<T> From<T> for Marked<T> {
    fn from(item: T) -> Self {
        Self { item, cache_control: None }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Json<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
}

impl<'a> Block<'a> {
    fn part(part: &'a Part<'a>) -> Self {
        match part {
            Part::Text(text) => Self::Text { text },
            Part::Image(image) => {
                Self::Image { source: Source { media_type: image.media_type, data: Base64(*image) } }
            }
        }
    }

    fn said(said: &'a Said<'a>) -> Self {
        match said {
            Said::Text { text, .. } => Self::Text { text },
            Said::Reasoning { text, raw } => match raw["data"].as_str() {
                Some(data) => Self::RedactedThinking { data },
                None => Self::Thinking { thinking: text, signature: string(&raw["signature"]) },
            },
            Said::Call(call) => Self::ToolUse { id: &call.id, name: call.name, input: Json(call.arguments) },
        }
    }

    fn result(call: &'a Call<'a>) -> Self {
        let content = call.result.iter().map(Self::part).collect();
        Self::ToolResult { tool_use_id: &call.id, content, is_error: call.is_error }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: Base64<'a>,
}
