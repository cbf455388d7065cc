//! A Responses reply. Deltas are only shown, since each item comes again whole.

use ironhand_events::{Block, Reply, Stop, ToolCall, Usage};
use serde_json::{Map, Value};

use super::Responses;
use crate::ErrorKind;
use crate::error::Fault;
use crate::format::{
    Decoder, OnDelta, Progress, arguments, count, list, room_for_block, string, wrong_format,
};
use crate::history::Rules;
use crate::provider::Deltas;

const PARAGRAPH: &str = "\n\n";

#[derive(Default)]
pub(super) struct Draft {
    items: Vec<Value>,
    stop: Stop,
    usage: Option<Usage>,
}

impl Decoder for Draft {
    fn event(&mut self, event: &Value, on_delta: OnDelta<'_>) -> Result<Progress, Fault> {
        let (show, delta) = (Deltas(on_delta), string(&event["delta"]));
        match string(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => show.text(delta),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                show.reasoning(delta)
            }
            "response.reasoning_summary_part.added" if count(&event["summary_index"]) > 0 => {
                show.reasoning(PARAGRAPH)
            }
            "response.output_item.done" => {
                room_for_block(self.items.len())?;
                self.items.push(event["item"].clone());
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.end(&event["response"])?;
                return Ok(Progress::Ended);
            }
            "error" => return Err(Fault::reported(None, &event.to_string())),
            _ => {}
        }
        Ok(Progress::Open)
    }

    fn whole(&mut self, body: &Value, on_delta: OnDelta<'_>) -> Result<(), Fault> {
        body["output"].as_array().ok_or_else(|| wrong_format("Responses"))?;
        self.end(body)?;
        for block in self.items.iter().filter_map(block) {
            match block {
                Block::Text { text, .. } => Deltas(on_delta).text(&text),
                Block::Reasoning { text, .. } => Deltas(on_delta).reasoning(&text),
                _ => {}
            }
        }
        Ok(())
    }

    fn reply(self: Box<Self>) -> Reply {
        let mut parts = self.items.iter().flat_map(|item| list(&item["content"]));
        let stop = if parts.any(|part| part["type"] == "refusal") { Stop::Refusal } else { self.stop };
        Reply::new(self.items.iter().filter_map(block).collect(), stop, self.usage)
    }
}

impl Draft {
    fn end(&mut self, response: &Value) -> Result<(), Fault> {
        if response["error"].is_object() {
            return Err(Fault::reported(None, &response["error"].to_string()));
        }
        self.stop = match (string(&response["status"]), string(&response["incomplete_details"]["reason"])) {
            (status @ ("failed" | "cancelled"), _) => {
                return Err(Fault::new(ErrorKind::Server, format!("it ended the reply with `{status}`")));
            }
            ("incomplete", "content_filter") => Stop::Refusal,
            ("incomplete", _) => Stop::OutputLimit,
            _ => Stop::Complete,
        };
        // Some servers list the items only here, and others only as each is done.
        let output = list(&response["output"]);
        if output.len() > self.items.len() {
            room_for_block(output.len())?;
            self.items = output.to_vec();
        }
        self.usage = usage(&response["usage"]);
        Ok(())
    }
}

fn block(item: &Value) -> Option<Block> {
    let texts = |field: &str| {
        let parts = list(&item[field]).iter();
        parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect::<Vec<_>>()
    };
    match string(&item["type"]) {
        "message" => {
            let text = texts("content").concat();
            (!text.is_empty()).then(|| Block::Text { text, raw: pick(item, &["id", "phase"]) })
        }
        "reasoning" => {
            let text = [texts("summary"), texts("content")].concat().join(PARAGRAPH);
            let raw = Responses.replays(item).then(|| item.clone());
            (raw.is_some() || !text.is_empty()).then_some(Block::Reasoning { text, raw })
        }
        "function_call" => {
            let mut call =
                ToolCall::new(string(&item["call_id"]), string(&item["name"]), arguments(&item["arguments"]));
            call.raw = pick(item, &["id"]);
            Some(Block::ToolCall(call))
        }
        _ => None,
    }
}

/// Those of the named strings that `item` has.
fn pick(item: &Value, names: &[&str]) -> Option<Value> {
    let present = names.iter().filter(|name| !string(&item[name]).is_empty());
    let fields: Map<_, _> = present.map(|name| ((*name).to_owned(), item[name].clone())).collect();
    (!fields.is_empty()).then_some(Value::Object(fields))
}

fn usage(counts: &Value) -> Option<Usage> {
    let mut usage = Usage::new(counts["input_tokens"].as_u64()?, count(&counts["output_tokens"]));
    usage.cache_read = count(&counts["input_tokens_details"]["cached_tokens"]);
    usage.cache_write = count(&counts["input_tokens_details"]["cache_write_tokens"]);
    usage.reasoning = count(&counts["output_tokens_details"]["reasoning_tokens"]);
    Some(usage)
}
