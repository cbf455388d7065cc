//! The rules of Bedrock's Converse API.

use serde_json::Value;

use super::messages::check_thinking_options;
use super::{
    Calls, Refusal, Subject, Verdict, at, check_fields, check_image, check_tool_name, check_tools, require,
    string,
};
use crate::received::list;

const UNANSWERED: &str = "Expected toolResult blocks for the following Ids";

pub(super) fn check(subject: &Subject<'_>) -> Verdict {
    let body = subject.body;
    check_fields(body, "messages system inferenceConfig toolConfig additionalModelRequestFields")?;
    let tools = list(&body["toolConfig"]["tools"]);
    require(body["toolConfig"].is_null() || !tools.is_empty(), "toolConfig.tools: must not be empty")?;
    let specs = tools.iter().filter_map(|tool| tool.get("toolSpec"));
    require(specs.clone().all(|spec| spec["description"] != ""), "toolSpec.description: must not be empty")?;
    check_tools(specs.map(|spec| (&spec["name"], &spec["inputSchema"]["json"])))?;

    let messages = list(&body["messages"]);
    let blocks = messages.iter().flat_map(|message| list(&message["content"]));
    let points =
        blocks.chain(list(&body["system"])).chain(tools).filter(|block| has(block, "cachePoint")).count();
    require(points <= 4, "A maximum of 4 blocks with cache_control may be provided")?;
    let can_cache = is_claude(subject) || subject.model().contains("amazon.nova");
    require(points == 0 || can_cache, "This model does not allow prompt caching")?;

    let is_in_loop = |message: &&Value| {
        let is_result = |block| has(block, "toolResult") || has(block, "cachePoint");
        message["role"] == "assistant" || list(&message["content"]).iter().all(is_result)
    };
    let opening = messages.iter().rev().take_while(is_in_loop).last();
    check_thinking_options(
        &body["additionalModelRequestFields"]["thinking"],
        [&body["inferenceConfig"]["temperature"], &body["inferenceConfig"]["maxTokens"]],
        opening.is_none_or(|message| has(&message["content"][0], "reasoningContent")),
    )?;

    let mut calls = Calls::default();
    for (index, message) in messages.iter().enumerate() {
        let role = if index % 2 == 0 { "user" } else { "assistant" };
        require(message["role"] == role, "A conversation must start with a user message, and alternate")?;
        at(format_args!("messages.{index}"), check_message(subject, message, &mut calls))?;
    }
    require(messages.len() % 2 == 1, "The conversation must end with a user message")
}

fn check_message<'a>(subject: &Subject<'_>, message: &'a Value, calls: &mut Calls<'a>) -> Verdict {
    let blocks = list(&message["content"]);
    require(!blocks.is_empty(), "The content field is empty")?;
    let results = blocks.iter().take_while(|block| has(block, "toolResult")).count();
    require(
        is_claude(subject) || results == 0 || results == blocks.len(),
        "Conversation blocks and tool result blocks cannot be provided in the same turn",
    )?;
    for result in blocks[..results].iter().map(|block| &block["toolResult"]) {
        calls.answer(string(&result["toolUseId"]), "The toolResult blocks exceed the toolUse blocks")?;
        let content = list(&result["content"]);
        let is_plain = result["status"].is_null() && content.iter().all(|block| has(block, "text"));
        require(is_plain || is_claude(subject), "This model doesn't support that field of toolResult")?;
        content.iter().try_for_each(|block| check_block(subject, block, calls))?;
    }
    calls.check_answered(UNANSWERED)?;
    blocks[results..].iter().try_for_each(|block| check_block(subject, block, calls))
}

fn check_block<'a>(subject: &Subject<'_>, block: &'a Value, calls: &mut Calls<'a>) -> Verdict {
    let only = block.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
    let (kind, value) = only.ok_or_else(|| Refusal::invalid("a block must set exactly one key"))?;
    match kind.as_str() {
        "text" => require(!string(value).trim().is_empty(), "The text field in the ContentBlock is blank"),
        "image" => {
            check_image(&format!("image/{}", string(&value["format"])), string(&value["source"]["bytes"]))
        }
        "cachePoint" => require(value["type"] == "default", "cachePoint.type: must be `default`"),
        "reasoningContent" => {
            let thought = &value["reasoningText"];
            let is_valid = has(value, "redactedContent")
                || subject.has_signed(string(&thought["text"]), &thought["signature"]);
            require(is_valid, "Invalid `signature` in `thinking` block")
        }
        "toolUse" => {
            let id = string(&value["toolUseId"]);
            require(
                has(subject.body, "toolConfig"),
                "The toolConfig field must be defined when using toolUse",
            )?;
            check_tool_name(&value["name"])?;
            require(super::is_identifier(id) && id.len() <= 64, "toolUseId: should match pattern")?;
            require(value["input"].is_object(), "toolUse.input: must be a json object")?;
            calls.open(id, "The toolUse blocks contain duplicate Ids")
        }
        other => Err(Refusal::invalid(format!("a `{other}` block is not allowed here"))),
    }
}

fn is_claude(subject: &Subject<'_>) -> bool {
    subject.model().contains("claude")
}

fn has(block: &Value, key: &str) -> bool {
    block.get(key).is_some()
}
