//! The rules of Chat Completions: OpenAI's, and those that strict compatible servers add.

use serde_json::Value;

use super::{
    Calls, Refusal, Subject, Verdict, at, check_arguments, check_data_url, check_fields, check_tool_name,
    check_tools, require, string,
};
use crate::received::list;
use crate::route::Host;

const ID_LIMIT: usize = 40;
const UNANSWERED: &str = "'tool_calls' must be followed by tool messages, and none responds to";

pub(super) fn check(subject: &Subject<'_>) -> Verdict {
    let body = subject.body;
    let tools = list(&body["tools"]);
    require(body["tools"].is_null() || !tools.is_empty(), "Invalid 'tools': empty array")?;
    require(tools.iter().all(|tool| tool["type"] == "function"), "tools: 'type' must be 'function'")?;
    check_tools(tools.iter().map(|tool| (&tool["function"]["name"], &tool["function"]["parameters"])))?;
    require(
        body["stream_options"].is_null() || body["stream"] == true,
        "'stream_options' is only allowed when 'stream' is enabled",
    )?;

    let mut calls = Calls::default();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        at(format_args!("messages[{index}]"), check_message(message, &mut calls))?;
    }
    calls.check_answered(UNANSWERED)?;
    match subject.route.host {
        Host::DeepSeek => check_deepseek(body),
        Host::Mistral => check_mistral(body),
        Host::OpenRouter => check_openrouter(subject),
        Host::Vendor | Host::Azure | Host::Vertex => Ok(()),
    }
}

fn check_deepseek(body: &Value) -> Verdict {
    require(body["reasoning_effort"] != "none", "reasoning_effort: unknown variant `none`")?;
    let mut replies = list(&body["messages"]).iter().filter(|message| message["role"] == "assistant");
    require(
        body["thinking"]["type"] == "disabled" || replies.all(|reply| reply["reasoning_content"].is_string()),
        "The `reasoning_content` in the thinking mode must be passed back to the API",
    )
}

fn check_mistral(body: &Value) -> Verdict {
    check_fields(body, "model stream max_tokens temperature reasoning_effort tools messages")?;
    let mut previous = "";
    for message in list(&body["messages"]) {
        check_fields(message, "role content tool_calls tool_call_id name")?;
        let role = string(&message["role"]);
        require((previous, role) != ("tool", "user"), "Unexpected role 'user' after role 'tool'")?;
        previous = role;
        for id in list(&message["tool_calls"]).iter().map(|call| string(&call["id"])) {
            let is_legal = id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
            require(
                is_legal,
                format_args!("Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9"),
            )?;
        }
    }
    require(previous != "assistant", "Expected last role User or Tool")
}

/// It passes requests for Claude on to Anthropic, whose rules then apply.
fn check_openrouter(subject: &Subject<'_>) -> Verdict {
    let messages = list(&subject.body["messages"]);
    let parts = messages.iter().flat_map(|message| list(&message["content"]));
    let markers = parts.filter(|part| part["cache_control"].is_object()).count();
    require(markers <= 4, "A maximum of 4 blocks with cache_control may be provided")?;
    let mut details = messages.iter().flat_map(|message| list(&message["reasoning_details"]));
    require(
        details.all(|detail| subject.has_signed(string(&detail["text"]), &detail["signature"])),
        "Invalid `signature` in `thinking` block",
    )?;
    let mut calls = messages.iter().flat_map(|message| list(&message["tool_calls"]));
    require(calls.all(|call| super::is_identifier(string(&call["id"]))), "tool_use.id: should match pattern")
}

fn check_message<'a>(message: &'a Value, calls: &mut Calls<'a>) -> Verdict {
    let (role, content) = (string(&message["role"]), &message["content"]);
    match role {
        "tool" => calls.answer(
            string(&message["tool_call_id"]),
            "a message with role 'tool' must be a response to a preceding call",
        )?,
        "system" | "developer" | "user" | "assistant" => calls.check_answered(UNANSWERED)?,
        _ => return Err(Refusal::invalid(format!("'{role}' is not a role"))),
    }
    if let Some(tool_calls) = message.get("tool_calls") {
        require(role == "assistant", "only an assistant message may have 'tool_calls'")?;
        require(!list(tool_calls).is_empty(), "Invalid 'tool_calls': empty array")?;
        list(tool_calls).iter().try_for_each(|call| check_call(call, calls))?;
        if content.is_null() {
            return Ok(());
        }
    }
    require(
        content.is_string() || !list(content).is_empty(),
        "'content' must be a string or a list of parts",
    )?;
    require(role == "tool" || content != "", "'content' must not be empty")?;
    list(content).iter().try_for_each(|part| check_part(part, role))
}

fn check_part(part: &Value, role: &str) -> Verdict {
    match string(&part["type"]) {
        "text" => require(!string(&part["text"]).is_empty(), "text parts must not be empty"),
        "image_url" => {
            require(role == "user", "Image URLs are only allowed for messages with role 'user'")?;
            check_data_url(&part["image_url"]["url"])
        }
        "thinking" if role == "assistant" => {
            list(&part["thinking"]).iter().try_for_each(|part| check_part(part, role))
        }
        other => Err(Refusal::invalid(format!("'{other}' is not a type of content"))),
    }
}

fn check_call<'a>(call: &'a Value, calls: &mut Calls<'a>) -> Verdict {
    let id = string(&call["id"]);
    require((1..=ID_LIMIT).contains(&id.len()), "a tool call's id must have 1 to 40 characters")?;
    require(call["type"] == "function", "a tool call's 'type' must be 'function'")?;
    check_tool_name(&call["function"]["name"])?;
    check_arguments(&call["function"]["arguments"])?;
    calls.open(id, "Duplicate tool call id")
}
