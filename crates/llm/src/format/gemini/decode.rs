//! A `generateContent` reply, put together from its chunks.

use ironhand_events::{Block, Reply, Stop, ToolCall, Usage};
use serde_json::{Value, json};

use super::SIGNATURE;
use crate::ErrorKind;
use crate::error::Fault;
use crate::format::{
    Decoder, OnDelta, Progress, arguments, count, list, room_for_block, string, wrong_format,
};
use crate::provider::Deltas;

#[derive(Default)]
pub(super) struct Draft {
    blocks: Vec<Block>,
    stop: Stop,
    usage: Option<Usage>,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        self.usage = usage(&event["usageMetadata"]).or(self.usage);
        if event["promptFeedback"]["blockReason"].is_string() {
            self.stop = Stop::Refusal;
            return Ok(Progress::Whole);
        }
        let candidate = &event["candidates"][0];
        for part in list(&candidate["content"]["parts"]) {
            room_for_block(self.blocks.len())?;
            self.take_part(part, Deltas(on_delta));
        }
        self.stop = match string(&candidate["finishReason"]) {
            "" | "FINISH_REASON_UNSPECIFIED" => return Ok(Progress::Open),
            "STOP" => Stop::Complete,
            "MAX_TOKENS" | "CONTINUATION" => Stop::OutputLimit,
            "MISSING_THOUGHT_SIGNATURE" => {
                return Err(Fault::new(ErrorKind::ReasoningRejected, "a thought signature is missing"));
            }
            // The model stumbled, and will probably do better at another attempt.
            reason
            @ ("MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "OTHER") => {
                return Err(Fault::new(ErrorKind::Server, format!("it ended the reply with `{reason}`")));
            }
            // The many others each name a filter.
            _ => Stop::Refusal,
        };
        Ok(Progress::Whole)
    }

    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        match self.event(body, on_delta)? {
            Progress::Open => Err(wrong_format("Gemini")),
            Progress::Whole | Progress::Ended => Ok(()),
        }
    }

    fn reply(self: Box<Self>) -> Reply {
        Reply::new(self.blocks, self.stop, self.usage)
    }
}

impl Draft {
    fn take_part(&mut self, part: &Value, show: Deltas<'_>) {
        let signature = (!string(&part[SIGNATURE]).is_empty()).then(|| json!({ SIGNATURE: part[SIGNATURE] }));
        if let Some(function) = part.get("functionCall").filter(|function| function.is_object()) {
            let mut call = ToolCall::new(
                string(&function["id"]),
                string(&function["name"]),
                arguments(&function["args"]),
            );
            call.raw = signature;
            return self.blocks.push(Block::ToolCall(call));
        }
        let (more, is_thought) = (string(&part["text"]), part["thought"] == true);
        if is_thought {
            show.reasoning(more)
        } else {
            show.text(more)
        }
        match (self.blocks.last_mut(), is_thought) {
            // A signature may come in a last part without words, and a block cannot hold two.
            (Some(Block::Reasoning { text, raw }), true) | (Some(Block::Text { text, raw }), false)
                if raw.is_none() || signature.is_none() =>
            {
                text.push_str(more);
                *raw = signature.or(raw.take());
            }
            _ if more.is_empty() => {}
            (_, true) => self.blocks.push(Block::Reasoning { text: more.to_owned(), raw: signature }),
            (_, false) => self.blocks.push(Block::Text { text: more.to_owned(), raw: signature }),
        }
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    let reasoning = count(&counts["thoughtsTokenCount"]);
    let output = count(&counts["candidatesTokenCount"]).saturating_add(reasoning);
    let mut usage = Usage::new(counts["promptTokenCount"].as_u64()?, output);
    usage.cache_read = count(&counts["cachedContentTokenCount"]);
    usage.reasoning = reasoning;
    Some(usage)
}
