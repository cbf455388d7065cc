//! The rules of OpenAI's Responses API, on a server that stores nothing.

use serde_json::Value;

use super::{
    Calls, Refusal, Subject, Verdict, at, check_arguments, check_data_url, check_fields, check_tool_name,
    check_tools, require, string,
};
use crate::received::{is_from_model, list};

pub(super) fn check(subject: &Subject<'_>) -> Verdict {
    let body = subject.body;
    check_fields(
        body,
        "model stream store include instructions input tools reasoning max_output_tokens temperature",
    )?;
    require(body["store"] == false, "store: must be false")?;
    let tools = list(&body["tools"]);
    check_tools(tools.iter().map(|tool| (&tool["name"], &tool["parameters"])))?;
    // Left out, it means true, which makes every optional argument a required one.
    require(tools.iter().all(|tool| tool["strict"].is_boolean()), "tools: 'strict' is required")?;

    let items = list(&body["input"]);
    let mut calls = Calls::default();
    let mut follows_reasoning = false;
    for (index, item) in items.iter().enumerate() {
        let verdict = if item["type"] == "reasoning" {
            follows_reasoning = true;
            check_reasoning(subject, item, items.get(index + 1))
        } else {
            follows_reasoning &= is_from_model(item);
            let is_paired = follows_reasoning || item["id"].is_null();
            require(is_paired, "Item was provided without its required 'reasoning' item")?;
            check_item(item, &mut calls)
        };
        at(format_args!("input[{index}]"), verdict)?;
    }
    calls.check_answered("No tool output found for function call")
}

fn check_reasoning(subject: &Subject<'_>, item: &Value, next: Option<&Value>) -> Verdict {
    require(
        !string(&item["encrypted_content"]).is_empty(),
        "Item not found. Items are not persisted when `store` is set to false",
    )?;
    let summary = item["summary"].as_array().ok_or_else(|| Refusal::invalid("'summary' is required"))?;
    let text: String = summary.iter().map(|part| string(&part["text"])).collect();
    require(
        subject.has_signed(&text, &item["encrypted_content"]),
        "The encrypted content could not be verified",
    )?;
    require(
        next.is_some_and(is_from_model),
        "Item of type 'reasoning' was provided without its required following item",
    )
}

fn check_item<'a>(item: &'a Value, calls: &mut Calls<'a>) -> Verdict {
    let id = string(&item["call_id"]);
    match string(&item["type"]) {
        "function_call" => {
            require((1..=64).contains(&id.len()), "'call_id' must have 1 to 64 characters")?;
            check_tool_name(&item["name"])?;
            check_arguments(&item["arguments"])?;
            calls.open(id, "Duplicate 'call_id'")
        }
        "function_call_output" => {
            calls.answer(id, "No tool call found for function call output")?;
            check_content(&item["output"], "input_text")
        }
        "message" if item["role"] == "assistant" => check_content(&item["content"], "output_text"),
        "message" => {
            calls.check_answered("No tool output found for function call")?;
            check_content(&item["content"], "input_text")
        }
        other => Err(Refusal::invalid(format!("'{other}' is not a type of item"))),
    }
}

fn check_content(content: &Value, text_type: &str) -> Verdict {
    require(!string(content).is_empty() || !list(content).is_empty(), "content must not be empty")?;
    list(content).iter().try_for_each(|part| match string(&part["type"]) {
        "input_image" if text_type == "input_text" => check_data_url(&part["image_url"]),
        kind => {
            require(kind == text_type, format_args!("Invalid value: '{kind}'. Supported is '{text_type}'"))
        }
    })
}
