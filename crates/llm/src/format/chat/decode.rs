//! A Chat Completions reply, put together from its chunks.

use std::borrow::Cow;

use ironhand_events::{Block, Delta, Reply, Stop, ToolCall, Usage};
use serde_json::{Value, json};

use super::reasoning::Thought;
use crate::ErrorKind;
use crate::error::Fault;
use crate::format::{Decoder, OnDelta, Progress, count, list, room_for_block, string, wrong_format};
use crate::history::is_json_object;

#[derive(Default)]
pub(super) struct Draft {
    has_begun: bool,
    thought: Thought,
    text: String,
    /// Each call with the `index` that its fragments carry.
    calls: Vec<(Option<u64>, ToolCall)>,
    stop: Stop,
    usage: Option<Usage>,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        self.usage = usage(&event["usage"]).or_else(|| usage(&event["x_groq"]["usage"])).or(self.usage);
        let Some(choice) = event["choices"].get(0) else { return Ok(Progress::Open) };
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.has_begun = true;
        self.take_words(delta, on_delta)?;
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
        self.take_words(message, on_delta)?;
        for fragment in fragments(message) {
            self.open_call(fragment)?;
        }
        self.take_finish(choice).map(drop)
    }

    fn reply(self: Box<Self>) -> Reply {
        let mut blocks = Vec::from_iter(self.thought.finish());
        if !self.text.is_empty() {
            blocks.push(Block::text(self.text));
        }
        blocks.extend(self.calls.into_iter().map(|(_, call)| Block::ToolCall(call)));
        Reply::new(blocks, self.stop, self.usage)
    }
}

impl Draft {
    fn take_words(&mut self, delta: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        self.thought.take(delta, on_delta)?;
        let refusal = string(&delta["refusal"]);
        if !refusal.is_empty() {
            self.stop = Stop::Refusal;
        }
        let parts = list(&delta["content"]).iter().map(|part| string(&part["text"]));
        let text: String = parts.chain([string(&delta["content"]), refusal]).collect();
        if !text.is_empty() {
            self.text.push_str(&text);
            on_delta(Delta::Text { text });
        }
        Ok(())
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
    let mut usage = Usage::new(counts["prompt_tokens"].as_u64()?, count(&counts["completion_tokens"]));
    // The second name is DeepSeek's, and the third Together's.
    let cached = [
        &counts["prompt_tokens_details"]["cached_tokens"],
        &counts["prompt_cache_hit_tokens"],
        &counts["cached_tokens"],
    ];
    usage.cache_read = cached.into_iter().find_map(Value::as_u64).unwrap_or_default();
    usage.cache_write = count(&counts["prompt_tokens_details"]["cache_write_tokens"])
        .max(count(&counts["cache_creation_input_tokens"]));
    usage.reasoning = count(&counts["completion_tokens_details"]["reasoning_tokens"]);
    // xAI bills reasoning as output, but counts it only in the total.
    let with_reasoning = usage.output.saturating_add(usage.reasoning);
    if count(&counts["total_tokens"]) == usage.input.saturating_add(with_reasoning) {
        usage.output = with_reasoning;
    }
    Some(usage)
}
