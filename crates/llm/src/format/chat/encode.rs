//! The body of a Chat Completions request.

use std::borrow::Cow;

use ironhand_events::{ModelSpec, Request, ToolSpec};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::format::base64;
use crate::history::{self, Call, Image, Part, Said, is_blank};

const IMAGE_FOLLOWS: &str = "[The image follows in the next user message.]";
const IMAGES_OF_RESULTS: &str = "[Images from the tool results above.]";

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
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
                history::Message::User(parts) => messages.push(user(parts)),
                history::Message::Model(said) => {
                    messages.push(assistant(said));
                    push_results(&mut messages, said);
                }
            }
        }
        Self {
            model: &spec.wire_name,
            stream: true,
            stream_options: (!spec.omits_stream_options).then_some(StreamOptions { include_usage: true }),
            max_tokens: spec.max_output_tokens.filter(|_| !spec.uses_max_completion_tokens),
            max_completion_tokens: spec.max_output_tokens.filter(|_| spec.uses_max_completion_tokens),
            temperature: spec.temperature,
            reasoning_effort: spec.reasoning_effort.as_deref(),
            tools: request.tools.iter().map(|function| Tool { function }).collect(),
            messages,
        }
    }
}

fn user<'a>(parts: &'a [Part<'a>]) -> Message<'a> {
    // A plain string is the one form that every server takes.
    if images(parts).next().is_none() {
        return Message::User { content: Content::Text(text(parts)) };
    }
    let parts = parts.iter().map(|part| match part {
        Part::Text(text) => ContentPart::Text { text },
        Part::Image(image) => ContentPart::image(*image),
    });
    Message::User { content: Content::Parts(parts.collect()) }
}

fn assistant<'a>(said: &'a [Said<'a>]) -> Message<'a> {
    let texts = said.iter().filter_map(|said| match said {
        Said::Text { text, .. } => Some(*text),
        Said::Reasoning { .. } | Said::Call(_) => None,
    });
    let reasoning_in = |field: &str| {
        join(said.iter().filter_map(|said| match said {
            Said::Reasoning { text, raw } if raw["field"] == field => Some(*text),
            Said::Reasoning { .. } | Said::Text { .. } | Said::Call(_) => None,
        }))
    };
    Message::Assistant {
        content: join(texts),
        reasoning_content: reasoning_in("reasoning_content"),
        reasoning: reasoning_in("reasoning"),
        tool_calls: history::calls(said).map(ToolCall::new).collect(),
    }
}

/// Tool messages hold only text and must follow their calls at once, so images come after the last of them.
fn push_results<'a>(messages: &mut Vec<Message<'a>>, said: &'a [Said<'a>]) {
    let mut attached = Vec::new();
    for call in history::calls(said) {
        messages.push(Message::Tool { tool_call_id: &call.id, content: text(&call.result) });
        attached.extend(images(&call.result).map(ContentPart::image));
    }
    if !attached.is_empty() {
        attached.insert(0, ContentPart::Text { text: IMAGES_OF_RESULTS });
        messages.push(Message::User { content: Content::Parts(attached) });
    }
}

fn text<'a>(parts: &'a [Part<'a>]) -> Cow<'a, str> {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => *text,
        Part::Image(_) => IMAGE_FOLLOWS,
    });
    join(texts).unwrap_or_default()
}

fn images<'a>(parts: &'a [Part<'a>]) -> impl Iterator<Item = Image<'a>> {
    parts.iter().filter_map(|part| match part {
        Part::Image(image) => Some(*image),
        Part::Text(_) => None,
    })
}

/// Joins lines, without a copy where there is only one.
fn join<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Cow<'a, str>> {
    texts.map(Cow::Borrowed).reduce(|all, next| all + "\n" + next)
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a ToolSpec,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        /// Null, not absent, beside calls: chat templates look it up.
        content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, str>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

impl<'a> ContentPart<'a> {
    fn image(url: Image<'a>) -> Self {
        Self::ImageUrl { image_url: ImageUrl { url } }
    }
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    #[serde(serialize_with = "data_url")]
    url: Image<'a>,
}

fn data_url<S: Serializer>(image: &Image<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("data:{};base64,{}", image.media_type, base64(*image)))
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

impl<'a> ToolCall<'a> {
    fn new(call: &'a Call<'a>) -> Self {
        Self {
            id: &call.id,
            function: Function { name: call.name, arguments: call.arguments },
            extra_content: call.raw.and_then(|raw| raw.get("extra_content")),
        }
    }
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}
