//! A Converse reply, put together from its events. Each comes as an object whose one field is its type.

use ironhand_events::{Block, Reply, Stop, ToolCall, Usage};
use serde_json::{Value, json};

use crate::ErrorKind;
use crate::error::Fault;
use crate::format::{Decoder, OnDelta, Progress, arguments, count, room_for_block, string, wrong_format};
use crate::provider::Deltas;

#[derive(Default)]
pub(super) struct Draft {
    blocks: Vec<Partial>,
    stop: Option<Stop>,
    usage: Option<Usage>,
}

/// Only a call announces its start, so what a block is shows in what it has gathered.
#[derive(Default)]
struct Partial {
    index: u64,
    text: String,
    thought: String,
    signature: String,
    redacted: String,
    call: Option<ToolCall>,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        let Some((kind, event)) = event.as_object().and_then(|fields| fields.iter().next()) else {
            return Ok(Progress::Open);
        };
        let index = count(&event["contentBlockIndex"]);
        match kind.as_str() {
            "contentBlockStart" => self.take(index, &event["start"], on_delta)?,
            "contentBlockDelta" => self.take(index, &event["delta"], on_delta)?,
            "messageStop" => self.stop = Some(stop(&event["stopReason"])?),
            "metadata" => self.usage = usage(&event["usage"]),
            _ => {}
        }
        Ok(match (self.stop, self.usage) {
            (None, _) => Progress::Open,
            (Some(_), None) => Progress::Whole,
            (Some(_), Some(_)) => Progress::Ended,
        })
    }

    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        let content =
            body["output"]["message"]["content"].as_array().ok_or_else(|| wrong_format("Converse"))?;
        (0..).zip(content).try_for_each(|(index, block)| self.take(index, block, on_delta))?;
        (self.stop, self.usage) = (Some(stop(&body["stopReason"])?), usage(&body["usage"]));
        Ok(())
    }

    fn reply(self: Box<Self>) -> Reply {
        let stop = self.stop.unwrap_or_default();
        Reply::new(self.blocks.into_iter().flat_map(|block| block.finish(stop)).collect(), stop, self.usage)
    }
}

impl Draft {
    /// `piece` is the start of a block, a delta or a whole block, which all use the same names.
    fn take(&mut self, index: u64, piece: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        let position =
            self.blocks.iter().rposition(|block| block.index == index).unwrap_or(self.blocks.len());
        if position == self.blocks.len() {
            room_for_block(position)?;
            self.blocks.push(Partial { index, ..Partial::default() });
        }
        let block = &mut self.blocks[position];
        let reasoning = &piece["reasoningContent"];
        let thought = reasoning.get("reasoningText").unwrap_or(reasoning);
        block.text.push_str(string(&piece["text"]));
        block.thought.push_str(string(&thought["text"]));
        block.signature.push_str(string(&thought["signature"]));
        block.redacted.push_str(string(&reasoning["redactedContent"]));
        Deltas(on_delta).text(string(&piece["text"]));
        Deltas(on_delta).reasoning(string(&thought["text"]));
        if let Some(tool) = piece.get("toolUse") {
            let call = block
                .call
                .get_or_insert_with(|| ToolCall::new(string(&tool["toolUseId"]), string(&tool["name"]), ""));
            call.arguments.extend(tool.get("input").map(arguments));
        }
        Ok(())
    }
}

impl Partial {
    fn finish(self, stop: Stop) -> impl Iterator<Item = Block> {
        let raw = [("redactedContent", self.redacted), ("signature", self.signature)]
            .into_iter()
            .find_map(|(name, value)| (!value.is_empty()).then(|| json!({ name: value })));
        let reasoning = (raw.is_some() || !self.thought.is_empty())
            .then_some(Block::Reasoning { text: self.thought, raw });
        let call = self.call.map(|mut call| {
            // A call without arguments has no deltas. So has one that was cut short, which must not look whole.
            if call.arguments.is_empty() && stop != Stop::OutputLimit {
                call.arguments.push_str("{}");
            }
            Block::ToolCall(call)
        });
        reasoning.into_iter().chain((!self.text.is_empty()).then(|| Block::text(self.text))).chain(call)
    }
}

fn stop(reason: &Value) -> Result<Stop, Fault> {
    match string(reason) {
        "max_tokens" | "model_context_window_exceeded" => Ok(Stop::OutputLimit),
        "guardrail_intervened" | "content_filtered" | "refusal" => Ok(Stop::Refusal),
        reason @ ("malformed_model_output" | "malformed_tool_use") => {
            Err(Fault::new(ErrorKind::Server, format!("it ended the reply with `{reason}`")))
        }
        _ => Ok(Stop::Complete),
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    let (read, written) = (count(&counts["cacheReadInputTokens"]), count(&counts["cacheWriteInputTokens"]));
    let input = counts["inputTokens"].as_u64()?.saturating_add(read).saturating_add(written);
    let mut usage = Usage::new(input, count(&counts["outputTokens"]));
    (usage.cache_read, usage.cache_write) = (read, written);
    Some(usage)
}
