//! The body of a Responses request.

use std::borrow::Cow;

use ironhand_events::{ModelSpec, Request, ToolSpec};
use serde::Serialize;
use serde_json::Value;

use crate::format::list;
use crate::format::write::DataUrl;
use crate::history::{self, Call, Message, Part, Said, is_blank};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(spec: &'a ModelSpec, request: &'a Request, history: &'a [Message<'a>]) -> Self {
        let mut input = Vec::with_capacity(3 * history.len());
        for message in history {
            match message {
                Message::User(parts) => {
                    input.push(Item::Message {
                        role: "user",
                        id: None,
                        status: None,
                        phase: None,
                        content: content(parts),
                    });
                }
                Message::Model(said) => {
                    push_said(&mut input, said);
                    input.extend(history::calls(said).map(Item::result));
                }
            }
        }
        let (effort, summary) = (spec.reasoning_effort.as_deref(), spec.shows_reasoning.then_some("auto"));
        Self {
            model: &spec.wire_name,
            stream: true,
            store: false,
            include: spec.encrypts_reasoning.then_some(["reasoning.encrypted_content"]),
            max_output_tokens: spec.max_output_tokens,
            temperature: spec.temperature,
            reasoning: effort.or(summary).map(|_| Reasoning { effort, summary }),
            tools: request.tools.iter().map(|spec| Tool { spec, strict: false }).collect(),
            instructions: Some(&*request.system).filter(|system| !is_blank(system)),
            input,
        }
    }
}

fn push_said<'a>(input: &mut Vec<Item<'a>>, said: &'a [Said<'a>]) {
    let field = |raw: Option<&'a Value>, name: &str| raw.and_then(|raw| raw[name].as_str());
    // An item's id ties it to the reasoning before it, and is refused without that.
    let mut has_reasoning = false;
    for said in said {
        input.push(match said {
            Said::Reasoning { raw, .. } => {
                has_reasoning = true;
                Item::Reasoning {
                    id: raw["id"].as_str(),
                    summary: list(&raw["summary"]),
                    content: list(&raw["content"]),
                    encrypted_content: raw["encrypted_content"].as_str(),
                }
            }
            Said::Text { text, raw } => Item::Message {
                role: "assistant",
                id: field(*raw, "id").filter(|_| has_reasoning),
                status: Some("completed"),
                phase: field(*raw, "phase"),
                content: vec![Content::OutputText { text, annotations: [] }],
            },
            Said::Call(call) => Item::FunctionCall {
                id: field(call.raw, "id").filter(|_| has_reasoning),
                call_id: &call.id,
                name: call.name,
                arguments: call.arguments,
            },
        });
    }
}

fn content<'a>(parts: &'a [Part<'a>]) -> Vec<Content<'a>> {
    let parts = parts.iter().map(|part| match part {
        Part::Text(text) => Content::InputText { text },
        Part::Image(image) => Content::InputImage { detail: "auto", image_url: DataUrl(*image) },
    });
    parts.collect()
}

#[derive(Serialize)]
struct Reasoning<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    /// Left out, it would make every optional argument a required one.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
        content: Vec<Content<'a>>,
    },
    Reasoning {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        summary: &'a [Value],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        content: &'a [Value],
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<&'a str>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
}

impl<'a> Item<'a> {
    fn result(call: &'a Call<'a>) -> Self {
        // A plain string is the one form that every server takes.
        let output = match history::images(&call.result).next() {
            None => Output::Text(history::text(&call.result)),
            Some(_) => Output::Parts(content(&call.result)),
        };
        Self::FunctionCallOutput { call_id: &call.id, output }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    InputText { text: &'a str },
    InputImage { detail: &'a str, image_url: DataUrl<'a> },
    OutputText { text: &'a str, annotations: [(); 0] },
}
