//! OpenHands' `[llm]`, and its named groups, which become profiles.

use std::collections::BTreeSet;

use ironhand_llm::provider_of;
use toml::Value;

use super::{Meaning, number};
use crate::config::document::Entry;

pub(super) fn meaning(name: &str, value: &Value) -> Meaning {
    let same = |ours| Meaning::Setting(ours, value.clone());
    let per_million = |ours| match number(value) {
        Some(price) => Meaning::Setting(ours, ((price * 1e12).round() / 1e6).into()),
        None => same(ours),
    };
    match (name, value.as_bool()) {
        // Stars are what is saved in place of a key that is left out.
        ("api_key", _) if value.as_str().is_some_and(|key| key.bytes().all(|byte| byte == b'*')) => {
            Meaning::Nothing
        }
        ("max_input_tokens" | "max_output_tokens" | "timeout", _) if number(value) == Some(0.0) => {
            Meaning::Nothing
        }
        ("usage_id" | "service_id", _)
        | ("native_tool_calling" | "caching_prompt", Some(true))
        | ("disable_vision", Some(false)) => Meaning::Nothing,
        ("model", _) => same("model"),
        ("api_key", _) => same("api_key"),
        ("base_url", _) => same("base_url"),
        ("api_version", _) => same("api_version"),
        ("temperature", _) => same("temperature"),
        ("reasoning_effort", _) => same("reasoning_effort"),
        ("max_output_tokens", _) => same("max_output_tokens"),
        ("max_input_tokens", _) => same("context_window"),
        ("num_retries", _) => same("max_retries"),
        ("timeout", _) => same("idle_timeout"),
        ("aws_region_name", _) => same("region"),
        ("model_canonical_name", _) => same("base_model"),
        ("input_cost_per_token", _) => per_million("input_price"),
        ("output_cost_per_token", _) => per_million("output_price"),
        ("native_tool_calling", Some(false)) => Meaning::Setting("actions", "text".into()),
        ("caching_prompt", Some(false)) => Meaning::Setting("cache_markers", 0.into()),
        ("disable_vision", Some(true)) => Meaning::Setting("vision", false.into()),
        _ => Meaning::Unsupported,
    }
}

/// A group takes what it lacks from `[llm]`, except a key that is for another place. The `chosen` one is the agent's.
pub(super) fn complete_groups(entries: &mut Vec<Entry>, chosen: Option<&str>) {
    let in_table = |entries: &[Entry], table: &[&str]| -> Vec<Entry> {
        let is_there = |entry: &&Entry| entry.path.split_last().is_some_and(|(_, above)| above == table);
        entries.iter().filter(is_there).cloned().collect()
    };
    let moved = |entry: &Entry, table: &[&str]| {
        let path = table.iter().map(|name| name.to_string()).chain(entry.path.last().cloned()).collect();
        Entry { path, ..entry.clone() }
    };
    let base = in_table(entries, &["llm"]);
    let groups =
        entries.iter().filter(|entry| entry.path[0] == "profiles").map(|entry| entry.path[1].clone());
    for name in groups.collect::<BTreeSet<_>>() {
        let table = ["profiles", &name];
        let own = in_table(entries, &table);
        let is_same_place = match (text(&own, "base_url"), text(&base, "base_url")) {
            (None, None) => text(&own, "model").map(provider_of) == text(&base, "model").map(provider_of),
            (own, base) => own.is_none() || own == base,
        };
        let is_inherited = |entry: &&Entry| {
            own.iter().all(|own| own.path.last() != entry.path.last())
                && (is_same_place || entry.in_llm() != Some("api_key"))
        };
        entries.extend(base.iter().filter(is_inherited).map(|entry| moved(entry, &table)));
        if chosen == Some(&name) {
            entries.retain(|entry| entry.in_llm().is_none());
            entries.extend(in_table(entries, &table).iter().map(|entry| moved(entry, &["llm"])));
        }
    }
}

fn text<'a>(table: &'a [Entry], name: &str) -> Option<&'a str> {
    table.iter().find(|entry| entry.path.last().is_some_and(|last| last == name))?.value.as_str()
}
