//! A Messages reply, put together from its events.

use ironhand_events::{Block, Delta, Reply, Stop, ToolCall, Usage};
use serde_json::{Value, json};

use crate::error::Fault;
use crate::format::{Decoder, OnDelta, Progress, room_for_block, string, wrong_format};

#[derive(Default)]
pub(super) struct Draft {
    /// Each block with the `index` that its deltas carry.
    blocks: Vec<(Option<u64>, Partial)>,
    stop: Stop,
    counts: Counts,
}

enum Partial {
    Text(String),
    Thinking {
        text: String,
        signature: String,
    },
    Redacted {
        data: String,
    },
    /// `input` is what the block opened with. It stands unless deltas follow.
    Call {
        call: ToolCall,
        input: String,
    },
    Unknown,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        let index = event["index"].as_u64();
        match string(&event["type"]) {
            "message_start" => self.counts.update(&event["message"]["usage"]),
            "content_block_start" => self.open(index, &event["content_block"], on_delta)?,
            "content_block_delta" => {
                let block = self.blocks.iter_mut().rfind(|(opened, _)| index.is_none() || *opened == index);
                let (_, block) =
                    block.ok_or_else(|| Fault::broken("it continues a block that never began"))?;
                block.extend(&event["delta"], on_delta);
            }
            "message_delta" => {
                self.counts.update(&event["usage"]);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop = stop(reason);
                    return Ok(Progress::Whole);
                }
            }
            "message_stop" => return Ok(Progress::Ended),
            // Pings, the ends of blocks, and whatever the API adds later.
            _ => {}
        }
        Ok(Progress::Open)
    }

    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        for block in body["content"].as_array().ok_or_else(|| wrong_format("Messages"))? {
            self.open(None, block, on_delta)?;
        }
        self.stop = stop(string(&body["stop_reason"]));
        self.counts.update(&body["usage"]);
        Ok(())
    }

    fn reply(self: Box<Self>) -> Reply {
        let blocks = self.blocks.into_iter().filter_map(|(_, block)| block.finish());
        Reply::new(blocks.collect(), self.stop, self.counts.usage())
    }
}

impl Draft {
    fn open(&mut self, index: Option<u64>, start: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        room_for_block(self.blocks.len())?;
        let mut block = match string(&start["type"]) {
            "text" => Partial::Text(String::new()),
            "thinking" => Partial::Thinking { text: String::new(), signature: String::new() },
            "redacted_thinking" => Partial::Redacted { data: string(&start["data"]).to_owned() },
            "tool_use" => Partial::Call {
                call: ToolCall::new(string(&start["id"]), string(&start["name"]), ""),
                input: start.get("input").map_or_else(|| "{}".to_owned(), Value::to_string),
            },
            _ => Partial::Unknown,
        };
        // A block may open with content, under the same names that its deltas use.
        block.extend(start, on_delta);
        self.blocks.push((index, block));
        Ok(())
    }
}

impl Partial {
    fn extend(&mut self, delta: &Value, on_delta: OnDelta<'_>) {
        let append = |all: &mut String, field: &str, wrap: fn(String) -> Delta| {
            let more = string(&delta[field]);
            if !more.is_empty() {
                all.push_str(more);
                on_delta(wrap(more.to_owned()));
            }
        };
        match self {
            Self::Text(text) => append(text, "text", |text| Delta::Text { text }),
            Self::Thinking { text, signature } => {
                append(text, "thinking", |text| Delta::Reasoning { text });
                signature.push_str(string(&delta["signature"]));
            }
            Self::Call { call, .. } => call.arguments.push_str(string(&delta["partial_json"])),
            Self::Redacted { .. } | Self::Unknown => {}
        }
    }

    fn finish(self) -> Option<Block> {
        match self {
            Self::Text(text) => (!text.is_empty()).then(|| Block::text(text)),
            Self::Thinking { text, signature } => {
                Some(Block::Reasoning { text, raw: Some(json!({ "signature": signature })) })
            }
            Self::Redacted { data } => {
                Some(Block::Reasoning { text: String::new(), raw: Some(json!({ "data": data })) })
            }
            Self::Call { mut call, input } => {
                if call.arguments.is_empty() {
                    call.arguments = input;
                }
                Some(Block::ToolCall(call))
            }
            Self::Unknown => None,
        }
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::OutputLimit,
        "refusal" => Stop::Refusal,
        _ => Stop::Complete,
    }
}

/// Running totals. Each report replaces the counts that it has and leaves the rest.
#[derive(Default)]
struct Counts {
    uncached: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    output: Option<u64>,
    thinking: Option<u64>,
}

impl Counts {
    fn update(&mut self, usage: &Value) {
        for (count, reported) in [
            (&mut self.uncached, &usage["input_tokens"]),
            (&mut self.cache_read, &usage["cache_read_input_tokens"]),
            (&mut self.cache_write, &usage["cache_creation_input_tokens"]),
            (&mut self.output, &usage["output_tokens"]),
            (&mut self.thinking, &usage["output_tokens_details"]["thinking_tokens"]),
        ] {
            *count = reported.as_u64().or(*count);
        }
    }

    fn usage(&self) -> Option<Usage> {
        self.uncached.or(self.output)?;
        let input = [self.uncached, self.cache_read, self.cache_write].into_iter().flatten();
        let mut usage = Usage::new(input.fold(0, u64::saturating_add), self.output.unwrap_or_default());
        usage.cache_read = self.cache_read.unwrap_or_default();
        usage.cache_write = self.cache_write.unwrap_or_default();
        usage.reasoning = self.thinking.unwrap_or_default();
        Some(usage)
    }
}
