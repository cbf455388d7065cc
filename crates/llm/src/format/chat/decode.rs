//! A Chat Completions reply, put together from its chunks.

use std::borrow::Cow;

use ironhand_events::{Block, Delta, Reply, Stop, ToolCall, Usage};
use serde_json::{Value, json};

use super::REASONING_FIELDS;
use crate::ErrorKind;
use crate::error::Fault;
use crate::format::{Decoder, OnDelta, Progress, room_for_block, string, wrong_format};
use crate::history::is_json_object;

#[derive(Default)]
pub(super) struct Draft {
    has_begun: bool,
    reasoning: String,
    reasoning_field: &'static str,
    text: String,
    /// Each call with the `index` that its fragments carry.
    calls: Vec<(Option<u64>, ToolCall)>,
    stop: Stop,
    usage: Option<Usage>,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        self.usage = usage(&event["usage"]).or(self.usage);
        let Some(choice) = event["choices"].get(0) else { return Ok(Progress::Open) };
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.has_begun = true;
        self.take_words(delta, on_delta);
        for fragment in fragments(delta) {
            self.take_fragment(fragment)?;
        }
        self.take_finish(choice)
    }

    fn done(&mut self) -> Result<Progress, Fault> {
        if self.has_begun { Ok(Progress::Ended) } else { Err(Fault::broken("the stream held no reply")) }
    }

    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        let choice = &body["choices"][0];
        let message = choice.get("message").ok_or_else(|| wrong_format("Chat Completions"))?;
        self.usage = usage(&body["usage"]);
        self.take_words(message, on_delta);
        for fragment in fragments(message) {
            self.open_call(fragment)?;
        }
        self.take_finish(choice).map(drop)
    }

    fn reply(self: Box<Self>) -> Reply {
        let mut blocks = Vec::new();
        if !self.reasoning.is_empty() {
            let raw = Some(json!({ "field": self.reasoning_field }));
            blocks.push(Block::Reasoning { text: self.reasoning, raw });
        }
        if !self.text.is_empty() {
            blocks.push(Block::text(self.text));
        }
        blocks.extend(self.calls.into_iter().map(|(_, call)| Block::ToolCall(call)));
        Reply::new(blocks, self.stop, self.usage)
    }
}

impl Draft {
    fn take_words(&mut self, delta: &Value, on_delta: OnDelta<'_>) {
        // Some servers send the same reasoning under both names.
        if let Some(field) = REASONING_FIELDS.into_iter().find(|field| !string(&delta[field]).is_empty()) {
            let text = string(&delta[field]);
            self.reasoning_field = field;
            self.reasoning.push_str(text);
            on_delta(Delta::Reasoning { text: text.to_owned() });
        }
        let refusal = string(&delta["refusal"]);
        if !refusal.is_empty() {
            self.stop = Stop::Refusal;
        }
        let parts = delta["content"].as_array().into_iter().flatten().map(|part| string(&part["text"]));
        let text: String = parts.chain([string(&delta["content"]), refusal]).collect();
        if !text.is_empty() {
            self.text.push_str(&text);
            on_delta(Delta::Text { text });
        }
    }

    fn take_fragment(&mut self, fragment: Fragment<'_>) -> Result<(), Fault> {
        let Some(position) = self.call_continued_by(&fragment) else { return self.open_call(fragment) };
        let (_, call) = &mut self.calls[position];
        if !fragment.repeats(call) {
            fragment.extend(call);
        }
        Ok(())
    }

    fn open_call(&mut self, fragment: Fragment<'_>) -> Result<(), Fault> {
        if fragment.id.is_empty() && fragment.name.is_empty() && fragment.arguments.is_empty() {
            return Ok(());
        }
        room_for_block(self.calls.len())?;
        let mut call = ToolCall::new("", "", "");
        fragment.extend(&mut call);
        self.calls.push((fragment.index, call));
        Ok(())
    }

    /// Servers leave out `id` or `index`, give every call index 0, or every fragment a new id.
    /// So a fragment goes to the latest call that fits it best, unless it plainly begins another.
    fn call_continued_by(&self, fragment: &Fragment<'_>) -> Option<usize> {
        let fits_index = |index: &Option<u64>| fragment.index.is_none() || *index == fragment.index;
        let has_its_id = |call: &ToolCall| !fragment.id.is_empty() && call.id == fragment.id;
        let latest = |fits: &dyn Fn(&Option<u64>, &ToolCall) -> bool| {
            self.calls.iter().rposition(|(index, call)| fits(index, call))
        };
        let position = latest(&|index, call| fits_index(index) && has_its_id(call))
            .or_else(|| latest(&|index, _| fits_index(index)))
            .or_else(|| latest(&|index, _| index.is_none() && fragment.name.is_empty()))?;
        (!fragment.begins_call_after(&self.calls[position].1)).then_some(position)
    }

    fn take_finish(&mut self, choice: &Value) -> Result<Progress, Fault> {
        if choice["error"].is_object() {
            return Err(Fault::reported(None, &choice["error"].to_string()));
        }
        match string(&choice["finish_reason"]) {
            "" => return Ok(Progress::Open),
            "length" | "model_length" => self.stop = Stop::OutputLimit,
            "content_filter" => self.stop = Stop::Refusal,
            reason @ ("error" | "abort" | "insufficient_system_resource") => {
                return Err(Fault::new(ErrorKind::Server, format!("it ended the reply with `{reason}`")));
            }
            // `stop` and `tool_calls` are alike, since servers give either after calls.
            _ => {}
        }
        Ok(Progress::Whole)
    }
}

/// A piece of a tool call. Strings that the server left out are empty.
struct Fragment<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: Cow<'a, str>,
    /// Where Gemini puts its thought signature.
    extra_content: Option<&'a Value>,
}

fn fragments(delta: &Value) -> impl Iterator<Item = Fragment<'_>> {
    delta["tool_calls"].as_array().into_iter().flatten().map(|call| Fragment {
        index: call["index"].as_u64(),
        id: string(&call["id"]),
        name: string(&call["function"]["name"]),
        arguments: match &call["function"]["arguments"] {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            parsed => parsed.to_string().into(),
        },
        extra_content: call.get("extra_content").filter(|extra| !extra.is_null()),
    })
}

impl Fragment<'_> {
    fn begins_call_after(&self, call: &ToolCall) -> bool {
        if self.name.is_empty() || call.name.is_empty() || self.repeats(call) {
            return false;
        }
        let has_other_id = !self.id.is_empty() && !call.id.is_empty() && self.id != call.id;
        let is_anonymous = self.id.is_empty() && self.index.is_none();
        let could_begin = is_anonymous || self.arguments.trim_start().starts_with('{');
        has_other_id || self.name != call.name || could_begin && is_json_object(&call.arguments)
    }

    /// Whether this is a finished call sent once more, which must not run twice.
    fn repeats(&self, call: &ToolCall) -> bool {
        !self.id.is_empty()
            && (self.id, self.name, &*self.arguments) == (&call.id, &call.name, &call.arguments)
            && is_json_object(&call.arguments)
    }

    fn extend(&self, call: &mut ToolCall) {
        if call.id.is_empty() {
            call.id.push_str(self.id);
        }
        if call.name.is_empty() {
            call.name.push_str(self.name);
        }
        call.arguments.push_str(&self.arguments);
        if let Some(extra) = self.extra_content {
            call.raw = Some(json!({ "extra_content": extra }));
        }
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    let count = |value: &Value| value.as_u64().unwrap_or_default();
    let mut usage = Usage::new(counts["prompt_tokens"].as_u64()?, count(&counts["completion_tokens"]));
    usage.cache_read = count(&counts["prompt_tokens_details"]["cached_tokens"]);
    usage.cache_write = count(&counts["prompt_tokens_details"]["cache_write_tokens"]);
    usage.reasoning = count(&counts["completion_tokens_details"]["reasoning_tokens"]);
    Some(usage)
}
