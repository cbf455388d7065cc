//! Changing a model's requests after its provider has said what it will not take.

use ironhand_events::ModelSpec;

use crate::error::figures;
use crate::format::claude;
use crate::quirk::Quirk;
use crate::{ErrorKind, LlmError};

/// An allowance below this would cut most replies short, so lowering it further helps nobody.
pub(crate) const SMALLEST_ALLOWANCE: u32 = 256;
/// The part of a window that is left for the reply, so that the history has room to grow.
pub(crate) const OUTPUT_SHARE: u64 = 4;
const ALLOWANCE_NAMES: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "maxtokens",
    "maximum tokens",
];
const UNKNOWN_PARAMETER: &[&str] = &[
    "unsupported",
    "not support",
    "n't support",
    "unrecognized",
    "unknown",
    "unexpected",
    "not permitted",
    "not allowed",
    "extra_forbidden",
];

/// Every change either removes something, lowers a number or happens once, so adapting always ends.
#[derive(Default)]
pub(crate) struct Adapter {
    has_renamed_allowance: bool,
}

impl Adapter {
    pub(crate) fn adapt(&mut self, spec: &mut ModelSpec, error: &LlmError) -> Option<String> {
        let complaint = error.complaint();
        let change = match error.kind() {
            ErrorKind::ContextOverflow => fit_allowance(spec, complaint),
            ErrorKind::BadRequest => cap_allowance(spec, complaint)
                .or_else(|| fit_allowance(spec, complaint))
                .or_else(|| self.rename_allowance(spec, complaint))
                .or_else(|| learn_quirk(spec, complaint).map(str::to_owned))
                .or_else(|| drop_parameter(spec, complaint).map(str::to_owned)),
            _ => None,
        };
        Some(format!("{} {}.", spec.name, change?))
    }

    fn rename_allowance(&mut self, spec: &mut ModelSpec, complaint: &str) -> Option<String> {
        spec.max_output_tokens?;
        if !(has_any(complaint, ALLOWANCE_NAMES) && has_any(complaint, UNKNOWN_PARAMETER)) {
            return None;
        }
        if spec.api == "chat" && !std::mem::replace(&mut self.has_renamed_allowance, true) {
            spec.uses_max_completion_tokens ^= true;
            let name = if spec.uses_max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
            return Some(format!("rejected the name of the output limit, so it is now sent as `{name}`"));
        }
        // The Messages API cannot do without one.
        spec.max_output_tokens.take_if(|_| spec.api != "messages")?;
        Some("rejected the output limit, so none is sent".to_owned())
    }
}

/// The provider names the most that the model can write.
fn cap_allowance(spec: &mut ModelSpec, complaint: &str) -> Option<String> {
    let cap = figures::output_limit(complaint).filter(|_| has_any(complaint, ALLOWANCE_NAMES))?;
    lower_allowance(spec, cap)
}

/// The provider counts the allowance against the window, which it shows by quoting it.
fn fit_allowance(spec: &mut ModelSpec, complaint: &str) -> Option<String> {
    let is_counted = figures::mentions(complaint, spec.max_output_tokens?.into());
    lower_allowance(spec, figures::context_limit(complaint).filter(|_| is_counted)? / OUTPUT_SHARE)
}

fn lower_allowance(spec: &mut ModelSpec, limit: u64) -> Option<String> {
    let old = spec.max_output_tokens?;
    let new = u32::try_from(limit).ok().filter(|new| (SMALLEST_ALLOWANCE..old).contains(new))?;
    spec.max_output_tokens = Some(new);
    spec.thinking_budget = match spec.thinking_budget {
        Some(budget) if budget > new / 2 => claude::fit_budget(budget, new),
        small => small,
    };
    Some(format!("has no room for replies of {old} tokens, so their limit is now {new}"))
}

/// A gateway or a server of the user's may lead to a host whose rules its name does not show.
fn learn_quirk(spec: &mut ModelSpec, complaint: &str) -> Option<&'static str> {
    let names_reasoning =
        has_any(complaint, &["reasoning_content", "property 'reasoning'", "assistant.reasoning"]);
    let (quirk, change) = if complaint.contains("with a length of 9") {
        (Quirk::NineCharacterIds, "wants call ids of nine characters, so it now gets them")
    } else if complaint.contains("unexpected role 'user' after role 'tool'") {
        (Quirk::NoUserAfterResults, "lets only itself speak after a result, so it now gets a turn there")
    } else if names_reasoning && complaint.contains("must be passed back") {
        (Quirk::AlwaysReasoningContent, "wants reasoning with every reply, so an empty one stands in")
    } else if names_reasoning && has_any(complaint, UNKNOWN_PARAMETER) {
        (Quirk::NoReasoningReplay, "rejected its own reasoning, so that is no longer sent back")
    } else {
        return None;
    };
    (spec.api == "chat" && quirk.add_to(spec)).then_some(change)
}

fn drop_parameter(spec: &mut ModelSpec, complaint: &str) -> Option<&'static str> {
    let names = |words: &[&str]| has_any(complaint, words);
    let switch_on = |flag: &mut bool| !std::mem::replace(flag, true);
    if names(&["temperature"]) && spec.temperature.take().is_some() {
        return Some("rejected the temperature, so none is sent");
    }
    if names(&["stream_options", "include_usage"])
        && spec.api == "chat"
        && switch_on(&mut spec.omits_stream_options)
    {
        return Some("rejected `stream_options`, so token counts are no longer asked for");
    }
    if names(&["cache_control", "cachepoint", "prompt caching"])
        && std::mem::take(&mut spec.cache_markers) > 0
    {
        return Some("rejected cache markers, so none are sent");
    }
    if names(&["reasoning.summary", "reasoning summaries"]) && std::mem::take(&mut spec.shows_reasoning) {
        return Some("gives no summaries of its reasoning, so they are no longer asked for");
    }
    if names(&["encrypted content", "encrypted_content", "'include'"])
        && std::mem::take(&mut spec.encrypts_reasoning)
    {
        return Some("has no encrypted reasoning, so it is no longer asked for");
    }
    if names(&["reasoning", "think", "effort", "output_config"]) {
        let had_effort = spec.reasoning_effort.take().is_some() | spec.thinking_budget.take().is_some();
        if had_effort | std::mem::take(&mut spec.shows_reasoning) {
            return Some("rejected the reasoning options, so it now reasons as its provider sees fit");
        }
    }
    None
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
