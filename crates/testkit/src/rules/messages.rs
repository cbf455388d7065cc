//! The rules of Anthropic's Messages API.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{
    IMAGE_TYPES, Refusal, Verdict, at, check_tool_name, check_tools, is_base64, is_identifier, require,
    string,
};
use crate::Received;
use crate::received::list;

/// Signs thinking for the model that `body` names. It needs no state, so it holds across providers.
pub(crate) fn signature(body: &Value, thinking: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (string(&body["model"]), thinking).hash(&mut hasher);
    format!("sig{:016x}", hasher.finish())
}

pub(super) fn check(request: &Received, body: &Value) -> Verdict {
    require(request.header("anthropic-version").is_some(), "anthropic-version: header is required")?;
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    check_tools(list(&body["tools"]).iter().map(|tool| (&tool["name"], &tool["input_schema"])))?;
    at("system", list(&body["system"]).iter().try_for_each(check_text))?;
    check_cache_markers(body)?;
    check_thinking_options(body)?;

    let messages = list(&body["messages"]);
    let mut history = History { body, seen: HashSet::new(), unanswered: Vec::new() };
    for (index, message) in messages.iter().enumerate() {
        let role = if index % 2 == 0 { "user" } else { "assistant" };
        require(message["role"] == role, "messages: roles must alternate, starting with \"user\"")?;
        at(format_args!("messages.{index}"), history.check(role, &message["content"]))?;
    }
    history.check_answered()?;
    require(messages.len() % 2 == 1, "The conversation must end with a user message")
}

fn check_cache_markers(body: &Value) -> Verdict {
    let blocks = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let nested = blocks.clone().flat_map(|block| list(&block["content"]));
    let all = list(&body["tools"]).iter().chain(list(&body["system"])).chain(blocks).chain(nested);
    let count = all.filter(|block| !block["cache_control"].is_null()).count();
    require(
        count <= 4,
        format_args!("A maximum of 4 blocks with cache_control may be provided. Found {count}"),
    )
}

fn check_thinking_options(body: &Value) -> Verdict {
    let mode = string(&body["thinking"]["type"]);
    if matches!(mode, "enabled" | "adaptive") {
        let is_default = body["temperature"].as_f64().is_none_or(|temperature| temperature == 1.0);
        require(is_default, "`temperature` may only be set to 1 when thinking is enabled")?;
    }
    if mode != "enabled" {
        return Ok(());
    }
    let allowed = 1024..body["max_tokens"].as_u64().unwrap_or_default();
    require(
        body["thinking"]["budget_tokens"].as_u64().is_some_and(|budget| allowed.contains(&budget)),
        "thinking.budget_tokens: must be at least 1024 and less than `max_tokens`",
    )?;
    let is_in_loop = |message: &&Value| {
        let content = &message["content"];
        message["role"] == "assistant"
            || content.is_array() && list(content).iter().all(|block| block["type"] == "tool_result")
    };
    let opening = list(&body["messages"]).iter().rev().take_while(is_in_loop).last();
    require(
        opening.is_none_or(|message| is_thinking(&message["content"][0])),
        "Expected `thinking` or `redacted_thinking` at the start of the final assistant turn",
    )
}

struct History<'a> {
    body: &'a Value,
    seen: HashSet<&'a str>,
    unanswered: Vec<&'a str>,
}

impl<'a> History<'a> {
    fn check(&mut self, role: &str, content: &'a Value) -> Verdict {
        let blocks = list(content);
        require(
            !blocks.is_empty() || !string(content).trim().is_empty(),
            "messages must have non-empty content",
        )?;
        let results =
            blocks.iter().take_while(|block| role == "user" && block["type"] == "tool_result").count();
        blocks[..results].iter().try_for_each(|result| self.answer(result))?;
        self.check_answered()?;
        for block in &blocks[results..] {
            match (role, string(&block["type"])) {
                (_, "text") => check_text(block)?,
                ("user", "image") => check_image(block)?,
                ("assistant", "tool_use") => self.open(block)?,
                ("assistant", "thinking" | "redacted_thinking") => self.check_thinking(block)?,
                (_, kind) => return Err(Refusal::invalid(format!("a `{kind}` block is not allowed here"))),
            }
        }
        require(!blocks.last().is_some_and(is_thinking), "The final block in a message cannot be `thinking`")
    }

    fn open(&mut self, call: &'a Value) -> Verdict {
        let id = string(&call["id"]);
        require(is_identifier(id), "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")?;
        require(self.seen.insert(id), "`tool_use` ids must be unique")?;
        check_tool_name(&call["name"])?;
        require(call["input"].is_object(), "tool_use.input: Input should be a valid dictionary")?;
        self.unanswered.push(id);
        Ok(())
    }

    fn answer(&mut self, result: &Value) -> Verdict {
        let (id, content) = (string(&result["tool_use_id"]), &result["content"]);
        require(
            self.unanswered.contains(&id),
            format_args!("unexpected `tool_use_id` in `tool_result`: {id}"),
        )?;
        self.unanswered.retain(|open| *open != id);
        let is_empty = list(content).is_empty() && string(content).is_empty();
        require(!is_empty || result["is_error"] != true, "content cannot be empty if `is_error` is true")?;
        list(content).iter().try_for_each(|block| match string(&block["type"]) {
            "image" => check_image(block),
            _ => check_text(block),
        })
    }

    fn check_answered(&self) -> Verdict {
        require(
            self.unanswered.is_empty(),
            format_args!(
                "`tool_use` ids without `tool_result` blocks immediately after: {:?}",
                self.unanswered
            ),
        )
    }

    fn check_thinking(&self, block: &Value) -> Verdict {
        require(block["cache_control"].is_null(), "thinking.cache_control: Extra inputs are not permitted")?;
        if block["type"] == "redacted_thinking" {
            return require(
                !string(&block["data"]).is_empty(),
                "Invalid `data` in `redacted_thinking` block",
            );
        }
        let expected = signature(self.body, string(&block["thinking"]));
        require(block["signature"] == expected, "Invalid `signature` in `thinking` block")
    }
}

fn is_thinking(block: &Value) -> bool {
    matches!(string(&block["type"]), "thinking" | "redacted_thinking")
}

fn check_text(block: &Value) -> Verdict {
    require(!string(&block["text"]).trim().is_empty(), "text content blocks must contain non-whitespace text")
}

fn check_image(block: &Value) -> Verdict {
    let (source, data) = (&block["source"], string(&block["source"]["data"]));
    let is_valid = source["type"] == "base64" && IMAGE_TYPES.contains(&string(&source["media_type"]));
    require(is_valid && is_base64(data), "image.source: unsupported or invalid image")?;
    require(data.len() <= 5 << 20, "image exceeds 5 MB maximum")
}
