//! The body of a `generateContent` request.

use std::borrow::Cow;

use ironhand_events::{ModelSpec, Request, ToolSpec};
use serde::Serialize;
use serde_json::{Value, json};

use super::SIGNATURE;
use crate::format::schema;
use crate::format::write::{Base64, Json};
use crate::history::{self, Call, Message, Said, is_blank};
use crate::quirk::Quirk;

/// What Google's documentation gives for a call that Gemini did not write.
const PLACEHOLDER: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Body<'a> {
    #[serde(skip_serializing_if = "Value::is_null")]
    generation_config: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Content<'a>>,
    contents: Vec<Content<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn new(spec: &'a ModelSpec, request: &'a Request, history: &'a [Message<'a>]) -> Self {
        let is_checked = !Quirk::UncheckedCalls.is_in(spec);
        let mut contents = Vec::with_capacity(2 * history.len());
        for message in history {
            match message {
                Message::User(parts) => contents.push(Content::user(parts.iter().map(Payload::part))),
                Message::Model(said) => {
                    contents.push(Content { role: "model", parts: said_parts(said, is_checked) });
                    // The results of one reply must come together, and alone.
                    let results =
                        Content::user(history::calls(said).map(|call| Payload::result(call, is_checked)));
                    contents.extend(Some(results).filter(|results| !results.parts.is_empty()));
                }
            }
        }
        let declarations: Vec<_> = request.tools.iter().map(declaration).collect();
        Self {
            generation_config: generation_config(spec),
            tools: (!declarations.is_empty()).then(|| json!([{ "functionDeclarations": declarations }])),
            system_instruction: (!is_blank(&request.system))
                .then(|| Content::user([Payload::Text(&request.system)])),
            contents,
        }
    }
}

fn generation_config(spec: &ModelSpec) -> Value {
    let mut config = Value::Null;
    if let Some(limit) = spec.max_output_tokens {
        config["maxOutputTokens"] = limit.into();
    }
    if let Some(temperature) = spec.temperature {
        config["temperature"] = temperature.into();
    }
    if spec.shows_reasoning {
        config["thinkingConfig"]["includeThoughts"] = true.into();
    }
    match (spec.thinking_budget, &spec.reasoning_effort) {
        (Some(budget), _) => config["thinkingConfig"]["thinkingBudget"] = budget.into(),
        (None, Some(level)) => config["thinkingConfig"]["thinkingLevel"] = level.as_str().into(),
        (None, None) => {}
    }
    config
}

fn declaration(tool: &ToolSpec) -> Value {
    let mut declaration = json!({ "name": tool.name, "description": tool.description });
    let parameters = schema::simplify(&tool.parameters);
    // An object without properties is refused.
    if parameters["properties"].as_object().is_some_and(|all| !all.is_empty()) {
        declaration["parameters"] = parameters;
    }
    declaration
}

/// Each signature goes back on the part that it came with. Of parallel calls, only the first has and needs one.
fn said_parts<'a>(said: &'a [Said<'a>], is_checked: bool) -> Vec<Part<'a>> {
    let mut placeholder = is_checked.then_some(PLACEHOLDER);
    let signature = |raw: Option<&'a Value>| raw?[SIGNATURE].as_str().filter(|found| !found.is_empty());
    let parts = said.iter().filter_map(|said| {
        let (data, thought_signature) = match said {
            Said::Reasoning { text: "", .. } => return None,
            Said::Reasoning { text, raw } => (Payload::Text(text), signature(Some(raw))),
            Said::Text { text, raw } => (Payload::Text(text), signature(*raw)),
            Said::Call(call) => {
                let id = is_checked.then_some(&*call.id);
                let data = Payload::FunctionCall { id, name: call.name, args: Json(call.arguments) };
                (data, signature(call.raw).or(placeholder.take()))
            }
        };
        Some(Part { data, thought: matches!(said, Said::Reasoning { .. }), thought_signature })
    });
    parts.collect()
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'a str,
    parts: Vec<Part<'a>>,
}

impl<'a> Content<'a> {
    fn user(data: impl IntoIterator<Item = Payload<'a>>) -> Self {
        let parts = data.into_iter().map(|data| Part { data, thought: false, thought_signature: None });
        Self { role: "user", parts: parts.collect() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData {
        mime_type: &'a str,
        data: Base64<'a>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        args: Json<'a>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: Outcome<'a>,
    },
}

impl<'a> Payload<'a> {
    fn part(part: &'a history::Part<'a>) -> Self {
        match part {
            history::Part::Text(text) => Self::Text(text),
            history::Part::Image(image) => {
                Self::InlineData { mime_type: image.media_type, data: Base64(*image) }
            }
        }
    }

    fn result(call: &'a Call<'a>, is_checked: bool) -> Self {
        let text = history::text(&call.result);
        let response = if call.is_error { Outcome::Error(text) } else { Outcome::Output(text) };
        Self::FunctionResponse { id: is_checked.then_some(&call.id), name: call.name, response }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}
