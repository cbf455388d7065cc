//! A reply from Ollama's `/api/chat`, put together from its lines.

use ironhand_events::{Block, Reply, Stop, ToolCall, Usage};
use serde_json::{Value, json};

use crate::error::Fault;
use crate::format::{
    Decoder, OnDelta, Progress, arguments, count, list, room_for_block, string, wrong_format,
};
use crate::provider::Deltas;

#[derive(Default)]
pub(super) struct Draft {
    thinking: String,
    text: String,
    calls: Vec<ToolCall>,
    stop: Stop,
    usage: Option<Usage>,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        let is_done = event["done"].as_bool().ok_or_else(|| wrong_format("native Ollama"))?;
        let message = &event["message"];
        let (thinking, text) = (string(&message["thinking"]), string(&message["content"]));
        self.thinking.push_str(thinking);
        self.text.push_str(text);
        Deltas(on_delta).reasoning(thinking);
        Deltas(on_delta).text(text);
        for call in list(&message["tool_calls"]) {
            room_for_block(self.calls.len())?;
            let function = &call["function"];
            self.calls.push(ToolCall::new(
                string(&call["id"]),
                string(&function["name"]),
                arguments(&function["arguments"]),
            ));
        }
        if !is_done {
            return Ok(Progress::Open);
        }
        if event["done_reason"] == "length" {
            self.stop = Stop::OutputLimit;
        }
        self.usage =
            event["prompt_eval_count"].as_u64().map(|input| Usage::new(input, count(&event["eval_count"])));
        Ok(Progress::Ended)
    }

    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        self.event(body, on_delta).map(drop)
    }

    fn reply(self: Box<Self>) -> Reply {
        let Self { thinking, text, calls, stop, usage } = *self;
        // Only reasoning that has provider data is sent back, and this needs none.
        let thinking =
            (!thinking.is_empty()).then(|| Block::Reasoning { text: thinking, raw: Some(json!({})) });
        let text = (!text.is_empty()).then(|| Block::text(text));
        Reply::new(
            thinking.into_iter().chain(text).chain(calls.into_iter().map(Block::ToolCall)).collect(),
            stop,
            usage,
        )
    }
}
