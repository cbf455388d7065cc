//! Anthropic's Messages API.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};

use super::{Decoder, Format};
use crate::history::{Message, is_identifier};
use crate::{ConfigError, LlmSettings};

const MOST_CACHE_MARKERS: u8 = 4;
/// The API demands a limit. Every Claude from version 4 on allows this one.
const CLAUDE_OUTPUT_TOKENS: u32 = 32_000;
const OTHER_OUTPUT_TOKENS: u32 = 8_192;
const SMALLEST_THINKING_BUDGET: u32 = 1_024;
/// The first Claude to take an effort instead of a budget.
const ADAPTIVE_SINCE: (u32, u32) = (4, 6);

pub(crate) struct Messages;

impl Format for Messages {
    fn name(&self) -> &'static str {
        "messages"
    }

    fn path(&self) -> &'static str {
        "/messages"
    }

    fn lacks_version(&self, base_path: &str) -> bool {
        // Hosts publish base URLs without the version, because Anthropic's SDKs add it.
        !base_path.ends_with("/v1")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        // The version that compatible servers implement. Its successor drops `temperature`.
        &[("anthropic-version", "2023-06-01")]
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.to_owned())
    }

    fn complete(&self, spec: &mut ModelSpec, settings: &LlmSettings) -> Result<(), ConfigError> {
        spec.cache_markers = settings.cache_markers.unwrap_or(MOST_CACHE_MARKERS);
        if spec.cache_markers > MOST_CACHE_MARKERS {
            let problem = format!("is {}: use a number from 0 to {MOST_CACHE_MARKERS}", spec.cache_markers);
            return Err(ConfigError::new("llm.cache_markers", problem));
        }
        let version = claude_version(&spec.wire_name);
        let default = if version >= Some((4, 0)) { CLAUDE_OUTPUT_TOKENS } else { OTHER_OUTPUT_TOKENS };
        let output_tokens = *spec.max_output_tokens.get_or_insert(default);

        let Some(effort) = spec.reasoning_effort.take_if(|effort| effort != "none") else { return Ok(()) };
        if spec.temperature.is_some() {
            let problem =
                "cannot be combined with llm.reasoning_effort in the Messages API: remove one of them";
            return Err(ConfigError::new("llm.temperature", problem));
        }
        if version >= Some(ADAPTIVE_SINCE) {
            spec.reasoning_effort = Some(if effort == "minimal" { "low".to_owned() } else { effort });
        } else {
            spec.thinking_budget = Some(thinking_budget(&effort, output_tokens)?);
        }
        Ok(())
    }

    fn accepts_id(&self, id: &str, _is_own: bool) -> bool {
        is_identifier(id)
    }

    fn encode(
        &self,
        spec: &ModelSpec,
        request: &Request,
        history: &[Message<'_>],
    ) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&encode::Body::new(spec, request, history))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Draft>::default()
    }
}

/// The version in a name such as `claude-opus-4-5-20251101` or `claude-3-7-sonnet`.
/// A Claude without one is taken to be the newest.
fn claude_version(name: &str) -> Option<(u32, u32)> {
    let (_, rest) = name.split_once("claude-")?;
    let mut numbers =
        rest.split(['-', '.', '@']).filter(|word| word.len() <= 2).filter_map(|word| word.parse().ok());
    Some((numbers.next().unwrap_or(u32::MAX), numbers.next().unwrap_or(0)))
}

fn thinking_budget(effort: &str, output_tokens: u32) -> Result<u32, ConfigError> {
    let wanted = match effort {
        "minimal" => SMALLEST_THINKING_BUDGET,
        "low" => 2_048,
        "medium" => 8_192,
        "high" => 16_384,
        _ => u32::MAX,
    };
    // Thinking counts towards the output limit, and the answer needs room too.
    let budget = wanted.min(output_tokens - output_tokens / 4);
    if budget < SMALLEST_THINKING_BUDGET {
        let problem = format!("is {output_tokens}, which leaves no room to think: raise it to 2048 or more");
        return Err(ConfigError::new("llm.max_output_tokens", problem));
    }
    Ok(budget)
}
