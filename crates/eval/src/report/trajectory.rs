//! One attempt's conversation, as a page.

use ironhand_sdk::Result;
use ironhand_sdk::events::{Block, Event, EventKind, text_of};
use serde_json::{Value, json};

use super::html;
use crate::record::Record;

pub(crate) const PAGE: &str = "trajectory.html";
/// The conversation's export, which `ironhand replay` and `ironhand import` read.
pub(crate) const EVENTS: &str = "trajectory.jsonl";

pub(crate) fn page(record: &Record, events: &[Event]) -> Result<String> {
    let entries: Vec<_> = events.iter().flat_map(|event| entries(&event.kind)).collect();
    html::render(
        include_str!("../../templates/trajectory.html"),
        &json!({"record": record, "entries": entries}),
    )
}

fn entries(event: &EventKind) -> Vec<Value> {
    let entry =
        |kind: &str, label: &str, text: &str| json!({"kind": kind, "label": label, "text": text.trim_end()});
    vec![match event {
        EventKind::UserMessage { content, .. } => entry("words", "Task", &text_of(content)),
        EventKind::Reply(reply) => {
            let blocks = reply.blocks.iter().filter_map(|block| match block {
                Block::Text { text, .. } if !text.trim().is_empty() => Some(entry("words", "Agent", text)),
                Block::Reasoning { text, .. } if !text.trim().is_empty() => {
                    Some(entry("aside", "Reasoning", text))
                }
                _ => None,
            });
            return [entry("step", &format!("Step {}", reply.step), "")].into_iter().chain(blocks).collect();
        }
        EventKind::ActionProposed(action) => entry("action", &action.tool, &arguments(&action.arguments)),
        EventKind::ActionResult(result) => entry("result", "Result", &result.text()),
        EventKind::Condensed(_) => entry("aside", "Ironhand", "The earlier steps were condensed."),
        EventKind::Retry { error: text, .. }
        | EventKind::Nudge { text }
        | EventKind::Notice { text, .. }
        | EventKind::Status { detail: Some(text), .. } => entry("aside", "Ironhand", text),
        _ => return Vec::new(),
    }]
}

/// With real line ends, which JSON would hide.
fn arguments(arguments: &Value) -> String {
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match arguments.as_object() {
        Some(fields) if fields.len() == 1 => fields.values().map(shown).collect(),
        Some(fields) => fields.iter().map(|(name, value)| format!("{name}: {}\n", shown(value))).collect(),
        None => shown(arguments),
    }
}
