//! The rules of Chat Completions: OpenAI's, and those that strict compatible servers add.

use std::collections::HashSet;

use serde_json::Value;

use super::{IMAGE_TYPES, Refusal, Verdict, at, check_tool_name, check_tools, is_base64, require, string};
use crate::received::list;

const ID_LIMIT: usize = 40;

pub(super) fn check(body: &Value) -> Verdict {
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
    calls.check_answered()
}

fn check_message<'a>(message: &'a Value, calls: &mut Calls<'a>) -> Verdict {
    let (role, content) = (string(&message["role"]), &message["content"]);
    match role {
        "tool" => calls.answer(string(&message["tool_call_id"]))?,
        "system" | "developer" | "user" | "assistant" => calls.check_answered()?,
        _ => return Err(Refusal::invalid(format!("'{role}' is not a role"))),
    }
    if let Some(tool_calls) = message.get("tool_calls") {
        require(role == "assistant", "only an assistant message may have 'tool_calls'")?;
        require(!list(tool_calls).is_empty(), "Invalid 'tool_calls': empty array")?;
        list(tool_calls).iter().try_for_each(|call| calls.open(call))?;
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
            let url = string(&part["image_url"]["url"]).strip_prefix("data:");
            let (media_type, data) = url.and_then(|url| url.split_once(";base64,")).unwrap_or_default();
            require(IMAGE_TYPES.contains(&media_type) && is_base64(data), "unsupported or invalid image")
        }
        other => Err(Refusal::invalid(format!("'{other}' is not a type of content"))),
    }
}

#[derive(Default)]
struct Calls<'a> {
    seen: HashSet<&'a str>,
    unanswered: Vec<&'a str>,
}

impl<'a> Calls<'a> {
    fn open(&mut self, call: &'a Value) -> Verdict {
        let id = string(&call["id"]);
        require((1..=ID_LIMIT).contains(&id.len()), "a tool call's id must have 1 to 40 characters")?;
        require(self.seen.insert(id), format_args!("Duplicate tool call id '{id}'"))?;
        require(call["type"] == "function", "a tool call's 'type' must be 'function'")?;
        check_tool_name(&call["function"]["name"])?;
        let arguments = serde_json::from_str::<Value>(string(&call["function"]["arguments"]));
        require(
            arguments.is_ok_and(|json| json.is_object()),
            "a tool call's arguments must be a JSON object",
        )?;
        self.unanswered.push(id);
        Ok(())
    }

    fn answer(&mut self, id: &str) -> Verdict {
        require(
            self.unanswered.contains(&id),
            "a message with role 'tool' must be a response to a preceding message with 'tool_calls'",
        )?;
        self.unanswered.retain(|open| *open != id);
        Ok(())
    }

    fn check_answered(&self) -> Verdict {
        require(
            self.unanswered.is_empty(),
            format_args!(
                "'tool_calls' must be followed by tool messages; none responds to {:?}",
                self.unanswered
            ),
        )
    }
}
