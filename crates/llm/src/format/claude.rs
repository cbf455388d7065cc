//! What Claude needs, whether Anthropic, Vertex or Bedrock serves it.

use ironhand_events::ModelSpec;
use serde::Serialize;

use crate::catalogue::Known;
use crate::history::{Message, Said};
use crate::{ConfigError, LlmSettings};

/// The Messages API demands a limit. Every Claude from version 4 on allows this one.
const OUTPUT_TOKENS: u32 = 32_000;
pub(super) const OTHER_OUTPUT_TOKENS: u32 = 8_192;
pub(super) const MOST_CACHE_MARKERS: u8 = 4;
const SMALLEST_BUDGET: u32 = 1_024;
/// The first Claude to take an effort instead of a budget.
const ADAPTIVE_SINCE: (u32, u32) = (4, 6);

/// Sets the output limit, and turns the effort into what the model takes.
pub(super) fn complete(spec: &mut ModelSpec, known: &Known) -> Result<(), ConfigError> {
    let version = version(&known.name);
    let default = if version >= Some((4, 0)) { OUTPUT_TOKENS } else { OTHER_OUTPUT_TOKENS };
    let output_tokens = *spec.max_output_tokens.get_or_insert(known.fit_allowance(default));

    let Some(effort) = spec.reasoning_effort.take_if(|effort| effort != "none") else { return Ok(()) };
    if spec.temperature.is_some() {
        let problem = "cannot be combined with llm.reasoning_effort for this model: remove one of them";
        return Err(ConfigError::new("llm.temperature", problem));
    }
    if version >= Some(ADAPTIVE_SINCE) {
        spec.reasoning_effort = Some(if effort == "minimal" { "low".to_owned() } else { effort });
        return Ok(());
    }
    let Some(budget) = fit_budget(super::thinking_budget(&effort), output_tokens) else {
        let problem = format!("is {output_tokens}, which leaves no room to think: raise it to 2048 or more");
        return Err(ConfigError::new("llm.max_output_tokens", problem));
    };
    spec.thinking_budget = Some(budget);
    Ok(())
}

pub(super) fn cache_markers(settings: &LlmSettings) -> Result<u8, ConfigError> {
    match settings.cache_markers.unwrap_or(MOST_CACHE_MARKERS) {
        count @ ..=MOST_CACHE_MARKERS => Ok(count),
        count => {
            let problem = format!("is {count}: use a number from 0 to {MOST_CACHE_MARKERS}");
            Err(ConfigError::new("llm.cache_markers", problem))
        }
    }
}

/// The places that get a cache marker, from the fixed `head` and the `ends` of requests, latest first.
///
/// In order of worth: the end of this request, for the next to read; the end of the head, which other
/// conversations share; then the ends of earlier requests, since the server looks for a cached prefix only
/// 20 blocks back from a marker.
pub(super) fn marked<T>(
    spec: &ModelSpec,
    head: Option<T>,
    mut ends: impl Iterator<Item = T>,
) -> impl Iterator<Item = T> {
    ends.next().into_iter().chain(head).chain(ends).take(spec.cache_markers.min(MOST_CACHE_MARKERS).into())
}

/// Thinking counts towards the output limit, and the answer needs room too.
pub(crate) fn fit_budget(wanted: u32, output_tokens: u32) -> Option<u32> {
    Some(wanted.min(output_tokens - output_tokens / 4)).filter(|budget| *budget >= SMALLEST_BUDGET)
}

/// The version in a name such as `claude-opus-4-5-20251101` or `claude-3-7-sonnet`.
/// A Claude without one is taken to be the newest.
fn version(name: &str) -> Option<(u32, u32)> {
    let (_, rest) = name.split_once("claude-")?;
    let mut numbers =
        rest.split(['-', '.', '@']).filter(|word| word.len() <= 2).filter_map(|word| word.parse().ok());
    Some((numbers.next().unwrap_or(u32::MAX), numbers.next().unwrap_or(0)))
}

/// The fields of a request that steer thinking.
#[derive(Serialize)]
pub(super) struct Options<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
}

impl<'a> Options<'a> {
    pub(super) fn new(spec: &'a ModelSpec, history: &[Message<'_>]) -> Option<Self> {
        let (thinking, effort) = match (spec.thinking_budget, spec.reasoning_effort.as_deref()) {
            (Some(_), _) if loop_began_unthinking(history) => return None,
            (Some(budget_tokens), _) => (Thinking::Enabled { budget_tokens }, None),
            (None, Some("none")) => (Thinking::Disabled, None),
            (None, Some(effort)) => (Thinking::Adaptive { display: "summarized" }, Some(effort)),
            (None, None) => return None,
        };
        Some(Self { thinking: Some(thinking), output_config: effort.map(|effort| OutputConfig { effort }) })
    }
}

/// With a budget, the running tool loop must open with thinking. One whose reasoning was dropped or condensed
/// away, or that another model began, has to go on without until the user speaks again.
fn loop_began_unthinking(history: &[Message<'_>]) -> bool {
    let running = history.iter().rev().map_while(|message| match message {
        Message::Model(said) => Some(said),
        Message::User(_) => None,
    });
    running.last().is_some_and(|opening| !matches!(opening.first(), Some(Said::Reasoning { .. })))
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Adaptive { display: &'static str },
    Enabled { budget_tokens: u32 },
    Disabled,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum CacheControl {
    Ephemeral,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    effort: &'a str,
}
