//! The rules of Anthropic's Messages API.

use serde_json::Value;

use super::{
    Calls, Refusal, Subject, Verdict, at, check_tool_name, check_tools, is_identifier, require, string,
};
use crate::received::list;
use crate::route::Host;

const UNANSWERED: &str = "`tool_use` ids without `tool_result` blocks immediately after";

pub(super) fn check(subject: &Subject<'_>) -> Verdict {
    let body = subject.body;
    if subject.route.host == Host::Vertex {
        require(body["anthropic_version"] == "vertex-2023-10-16", "anthropic_version: Field required")?;
        require(body["model"].is_null(), "model: Extra inputs are not permitted")?;
    }
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    check_tools(list(&body["tools"]).iter().map(|tool| (&tool["name"], &tool["input_schema"])))?;
    at("system", list(&body["system"]).iter().try_for_each(check_text))?;
    check_cache_markers(body)?;
    check_thinking_options(
        &body["thinking"],
        [&body["temperature"], &body["max_tokens"]],
        loop_opens_with_thinking(body),
    )?;

    let messages = list(&body["messages"]);
    let mut history = History { subject, calls: Calls::default() };
    for (index, message) in messages.iter().enumerate() {
        let role = if index % 2 == 0 { "user" } else { "assistant" };
        require(message["role"] == role, "messages: roles must alternate, starting with \"user\"")?;
        at(format_args!("messages.{index}"), history.check(role, &message["content"]))?;
    }
    history.calls.check_answered(UNANSWERED)?;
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

pub(super) fn check_thinking_options(
    thinking: &Value,
    [temperature, max_tokens]: [&Value; 2],
    loop_opens_with_thinking: bool,
) -> Verdict {
    let mode = string(&thinking["type"]);
    if matches!(mode, "enabled" | "adaptive") {
        let is_default = temperature.as_f64().is_none_or(|temperature| temperature == 1.0);
        require(is_default, "`temperature` may only be set to 1 when thinking is enabled")?;
    }
    if mode != "enabled" {
        return Ok(());
    }
    let allowed = 1024..max_tokens.as_u64().unwrap_or_default();
    require(
        thinking["budget_tokens"].as_u64().is_some_and(|budget| allowed.contains(&budget)),
        "thinking.budget_tokens: must be at least 1024 and less than `max_tokens`",
    )?;
    require(
        loop_opens_with_thinking,
        "Expected `thinking` or `redacted_thinking` at the start of the final assistant turn",
    )
}

fn loop_opens_with_thinking(body: &Value) -> bool {
    let is_in_loop = |message: &&Value| {
        let content = &message["content"];
        message["role"] == "assistant"
            || content.is_array() && list(content).iter().all(|block| block["type"] == "tool_result")
    };
    let opening = list(&body["messages"]).iter().rev().take_while(is_in_loop).last();
    opening.is_none_or(|message| is_thinking(&message["content"][0]))
}

struct History<'a> {
    subject: &'a Subject<'a>,
    calls: Calls<'a>,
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
        self.calls.check_answered(UNANSWERED)?;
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
        check_tool_name(&call["name"])?;
        require(call["input"].is_object(), "tool_use.input: Input should be a valid dictionary")?;
        self.calls.open(id, "`tool_use` ids must be unique")
    }

    fn answer(&mut self, result: &Value) -> Verdict {
        let (id, content) = (string(&result["tool_use_id"]), &result["content"]);
        self.calls.answer(id, "unexpected `tool_use_id` in `tool_result`")?;
        let is_empty = list(content).is_empty() && string(content).is_empty();
        require(!is_empty || result["is_error"] != true, "content cannot be empty if `is_error` is true")?;
        list(content).iter().try_for_each(|block| match string(&block["type"]) {
            "image" => check_image(block),
            _ => check_text(block),
        })
    }

    fn check_thinking(&self, block: &Value) -> Verdict {
        require(block["cache_control"].is_null(), "thinking.cache_control: Extra inputs are not permitted")?;
        if block["type"] == "redacted_thinking" {
            return require(
                !string(&block["data"]).is_empty(),
                "Invalid `data` in `redacted_thinking` block",
            );
        }
        require(
            self.subject.has_signed(string(&block["thinking"]), &block["signature"]),
            "Invalid `signature` in `thinking` block",
        )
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
    super::check_image(string(&source["media_type"]), data)?;
    require(source["type"] == "base64", "image.source: must be base64")?;
    require(data.len() <= 5 << 20, "image exceeds 5 MB maximum")
}
