//! The body of a Chat Completions request.

use std::borrow::Cow;

use ironhand_events::{ModelSpec, Request, ToolSpec};
use serde::Serialize;
use serde_json::{Value, json};

use super::reasoning::{self, Replay};
use crate::format::claude::{self, CacheControl};
use crate::format::write::DataUrl;
use crate::history::{self, Call, Part, Said, is_blank};
use crate::quirk::Quirk;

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
    #[serde(flatten)]
    effort: Option<Value>,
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
            messages.push(Message::System { content: Content::Text((&*request.system).into()) });
        }
        for message in history {
            match message {
                history::Message::User(parts) => messages.push(user(parts)),
                history::Message::Model(said) => {
                    messages.push(assistant(spec, said));
                    messages.extend(history::calls(said).map(|call| Message::Tool {
                        tool_call_id: &call.id,
                        content: Content::Text(history::text(&call.result)),
                    }));
                }
            }
        }
        mark_for_cache(spec, &mut messages);
        Self {
            model: &spec.wire_name,
            stream: true,
            stream_options: (!spec.omits_stream_options).then_some(StreamOptions { include_usage: true }),
            max_tokens: spec.max_output_tokens.filter(|_| !spec.uses_max_completion_tokens),
            max_completion_tokens: spec.max_output_tokens.filter(|_| spec.uses_max_completion_tokens),
            temperature: spec.temperature,
            effort: spec.reasoning_effort.as_deref().map(|effort| effort_field(spec, effort)),
            tools: request.tools.iter().map(|function| Tool { function }).collect(),
            messages,
        }
    }
}

fn effort_field(spec: &ModelSpec, effort: &str) -> Value {
    if Quirk::NestedEffort.is_in(spec) {
        json!({ "reasoning": { "effort": effort } })
    } else if effort == "none" && Quirk::ThinkingSwitch.is_in(spec) {
        json!({ "thinking": { "type": "disabled" } })
    } else {
        json!({ "reasoning_effort": effort })
    }
}

fn user<'a>(parts: &'a [Part<'a>]) -> Message<'a> {
    // A plain string is the one form that every server takes.
    if history::images(parts).next().is_none() {
        return Message::User { content: Content::Text(history::text(parts)) };
    }
    let parts = parts.iter().map(|part| match part {
        Part::Text(text) => ContentPart::text((*text).into()),
        Part::Image(image) => ContentPart::ImageUrl { image_url: ImageUrl { url: DataUrl(*image) } },
    });
    Message::User { content: Content::Parts(parts.collect()) }
}

fn assistant<'a>(spec: &ModelSpec, said: &'a [Said<'a>]) -> Message<'a> {
    let words = history::words(said);
    let content = match reasoning::in_content(spec, said) {
        Some(thought) => {
            let thinking = ContentPart::Thinking { thinking: vec![ContentPart::text(thought)] };
            Some(Content::Parts([thinking].into_iter().chain(words.map(ContentPart::text)).collect()))
        }
        None => words.map(Content::Text),
    };
    let tool_calls = history::calls(said).map(ToolCall::new).collect();
    Message::Assistant { content, reasoning: Replay::new(spec, said), tool_calls }
}

fn mark_for_cache(spec: &ModelSpec, messages: &mut [Message<'_>]) {
    let (head, rest) = match messages {
        [Message::System { content }, rest @ ..] => (Some(content), rest),
        rest => (None, rest),
    };
    let runs = rest.rsplit_mut(|message| matches!(message, Message::Assistant { .. }));
    let ends = runs.filter_map(|run| match run.last_mut()? {
        Message::User { content } | Message::Tool { content, .. } => Some(content),
        Message::System { .. } | Message::Assistant { .. } => None,
    });
    claude::marked(spec, head, ends).for_each(Content::mark);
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
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        /// Null, not absent, beside calls: chat templates look it up.
        content: Option<Content<'a>>,
        #[serde(flatten)]
        reasoning: Replay<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Content<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<ContentPart<'a>>),
}

impl Content<'_> {
    /// Only a part of type `text` can carry a cache marker.
    fn mark(&mut self) {
        if let Self::Text(text) = self {
            *self = Self::Parts(vec![ContentPart::text(std::mem::take(text))]);
        }
        if let Self::Parts(parts) = self
            && let Some(ContentPart::Text { cache_control, .. }) =
                parts.iter_mut().rfind(|part| matches!(part, ContentPart::Text { .. }))
        {
            *cache_control = Some(CacheControl::Ephemeral);
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
    Thinking {
        thinking: Vec<Self>,
    },
}

impl<'a> ContentPart<'a> {
    fn text(text: Cow<'a, str>) -> Self {
        Self::Text { text, cache_control: None }
    }
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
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
