//! The rules of Gemini's `generateContent`, as Gemini 3 applies them.

use serde_json::Value;

use super::{Refusal, Subject, Verdict, at, check_fields, check_image, check_tool_name, require, string};
use crate::received::list;

const SCHEMA_FIELDS: &str = "type format title description nullable enum items minItems maxItems properties \
    required minProperties maxProperties minLength maxLength pattern minimum maximum anyOf default";
const PLACEHOLDER: &str = "skip_thought_signature_validator";

pub(super) fn check(subject: &Subject<'_>) -> Verdict {
    let body = subject.body;
    check_fields(body, "contents systemInstruction tools generationConfig")?;
    let thinking = &body["generationConfig"]["thinkingConfig"];
    require(
        thinking["thinkingLevel"].is_null() || thinking["thinkingBudget"].is_null(),
        "You can only set only one of thinking budget and thinking level",
    )?;
    for tool in list(&body["tools"]).iter().flat_map(|tool| list(&tool["functionDeclarations"])) {
        check_tool_name(&tool["name"])?;
        if let Some(schema) = tool.get("parameters") {
            let has_properties = schema["properties"].as_object().is_some_and(|all| !all.is_empty());
            require(has_properties, "parameters.properties: should be non-empty for OBJECT type")?;
            at(&tool["name"], check_schema(schema))?;
        }
    }

    let contents = list(&body["contents"]);
    for (index, content) in contents.iter().enumerate() {
        let previous = index.checked_sub(1).map_or(&Value::Null, |index| &contents[index]);
        at(format_args!("contents[{index}]"), check_content(subject, content, previous))?;
    }
    require(
        contents.last().is_some_and(|last| last["role"] == "user"),
        "the request must end with a user role",
    )
}

fn check_content(subject: &Subject<'_>, content: &Value, previous: &Value) -> Verdict {
    let parts = list(&content["parts"]);
    require(matches!(string(&content["role"]), "user" | "model"), "Please use a valid role: user, model")?;
    require(!parts.is_empty(), "parts must not be empty")?;
    let named = |content: &Value, kind: &str| {
        let found = list(&content["parts"]).iter().filter_map(|part| part.get(kind));
        found.map(|call| (call["name"].clone(), call["id"].clone())).collect::<Vec<_>>()
    };
    require(
        named(previous, "functionCall") == named(content, "functionResponse"),
        "the function response parts must match the function call parts of the function call turn",
    )?;
    if let Some(first) = parts.iter().find(|part| part["functionCall"].is_object()) {
        require(
            previous["role"] == "user",
            "a function call turn must come immediately after a user turn or a function response turn",
        )?;
        require(first["thoughtSignature"].is_string(), "Function call is missing a thought_signature")?;
    }
    parts.iter().try_for_each(|part| check_part(subject, part))
}

fn check_part(subject: &Subject<'_>, part: &Value) -> Verdict {
    check_fields(part, "text thought thoughtSignature inlineData functionCall functionResponse")?;
    if let Some(signature) = part.get("thoughtSignature").filter(|signature| *signature != PLACEHOLDER) {
        let signed = string(&part["functionCall"]["name"]);
        require(subject.has_signed(signed, signature), "Corrupted thought signature")?;
    }
    if let Some(call) = part.get("functionCall") {
        require(call["args"].is_object(), "functionCall.args: must be a Struct")
    } else if let Some(result) = part.get("functionResponse") {
        require(result["response"].is_object(), "functionResponse.response: must be a Struct")
    } else if let Some(image) = part.get("inlineData") {
        check_image(string(&image["mimeType"]), string(&image["data"]))
    } else {
        require(
            !string(&part["text"]).is_empty(),
            "required oneof field 'data' must have one initialized field",
        )
    }
}

fn check_schema(schema: &Value) -> Verdict {
    let fields = schema.as_object().ok_or_else(|| Refusal::invalid("a schema must be an object"))?;
    check_fields(schema, SCHEMA_FIELDS)?;
    if let Some(options) = schema.get("anyOf") {
        require(fields.len() == 1, "When using any_of, it must be the only field set")?;
        return list(options).iter().try_for_each(check_schema);
    }
    let kind = string(&schema["type"]).to_lowercase();
    let is_known = ["string", "number", "integer", "boolean", "array", "object"].contains(&&*kind);
    require(is_known, format_args!("{} is not one type", schema["type"]))?;
    let values = list(&schema["enum"]);
    require(
        values.is_empty() || kind == "string" && values.iter().all(|value| !string(value).is_empty()),
        "enum: only allowed for STRING type, and no value can be empty",
    )?;
    require(
        kind != "string" || matches!(schema["format"].as_str(), None | Some("enum" | "date-time")),
        "format: only 'enum' and 'date-time' are supported for STRING type",
    )?;
    require(kind != "array" || schema["items"].is_object(), "items: missing field")?;
    let is_defined = |name: &Value| schema["properties"].get(string(name)).is_some();
    require(list(&schema["required"]).iter().all(is_defined), "required: property is not defined")?;
    let properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    properties.chain(schema.get("items")).try_for_each(check_schema)
}
