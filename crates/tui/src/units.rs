//! Numbers as people read them.

use std::time::Duration;

use ironhand_sdk::events::{Spending, Usage};

/// Enough of an id to be unique in practice.
pub fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn tokens(usage: Usage) -> String {
    if usage == Usage::default() {
        return "no tokens reported".into();
    }
    let cached =
        if usage.cache_read > 0 { format!(" ({} cached)", rounded(usage.cache_read)) } else { String::new() };
    format!("{} tokens in{cached}, {} out", rounded(usage.input), rounded(usage.output))
}

pub fn cost(spent: &Spending) -> String {
    match spent.cost() {
        Some(cost) => dollars(cost),
        None if spent.known_cost > 0.0 => format!("{} and an unknown cost", dollars(spent.known_cost)),
        None => "cost unknown".into(),
    }
}

pub fn dollars(dollars: f64) -> String {
    if dollars > 0.0 && dollars < 0.1 { format!("${dollars:.4}") } else { format!("${dollars:.2}") }
}

pub fn rounded(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.2}M", count as f64 / 1e6),
    }
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        ..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn age(seconds: i64) -> String {
    match seconds {
        ..60 => "just now".into(),
        60..3600 => format!("{} min ago", seconds / 60),
        3600..86_400 => format!("{} h ago", seconds / 3600),
        _ => format!("{} ago", counted(seconds as u64 / 86_400, "day")),
    }
}

/// The start of `text`, on one line.
pub fn clipped(text: &str, most: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    let kept: String = line.chars().take(most).collect();
    if kept.len() < text.trim_end().len() { kept + "…" } else { kept }
}
