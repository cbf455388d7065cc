//! The body of a Messages request.

use ironhand_events::{ModelSpec, Request};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::MOST_CACHE_MARKERS;
use crate::format::claude::{self, OTHER_OUTPUT_TOKENS};
use crate::format::{base64, string};
use crate::history::{self, Call, Image, Part, Said, is_blank};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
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
        let mut body = Self {
            model: &spec.wire_name,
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
        body.mark_for_cache(spec.cache_markers.min(MOST_CACHE_MARKERS));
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

    /// In order of worth: the end of this request, for the next to read; the end of the fixed head, which
    /// other conversations share; then the ends of earlier requests, since the server looks for a cached
    /// prefix only 20 blocks back from a marker.
    fn mark_for_cache(&mut self, count: u8) {
        let last_tool = self.tools.last_mut().map(|tool| &mut tool.cache_control);
        let head = self.system.last_mut().map(|block| &mut block.cache_control).or(last_tool);
        let from_user = self.messages.iter_mut().rev().filter(|message| message.role == Role::User);
        let mut ends = from_user.filter_map(|message| Some(&mut message.content.last_mut()?.cache_control));
        for marker in ends.next().into_iter().chain(head).chain(ends).take(count.into()) {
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
enum CacheControl {
    Ephemeral,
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
        #[serde(serialize_with = "compact_json")]
        input: &'a str,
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
                Self::Image { source: Source { media_type: image.media_type, data: *image } }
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
            Said::Call(call) => Self::ToolUse { id: &call.id, name: call.name, input: call.arguments },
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
    #[serde(serialize_with = "image_data")]
    data: Image<'a>,
}

fn image_data<S: Serializer>(image: &Image<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&base64(*image))
}

/// Embeds valid JSON as the model spelt it, less the whitespace between tokens.
fn compact_json<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let (mut in_string, mut is_escaped) = (false, false);
    let mut compact = json.to_owned();
    compact.retain(|c| {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        in_string || !c.is_ascii_whitespace()
    });
    RawValue::from_string(compact).map_err(S::Error::custom)?.serialize(serializer)
}
