//! Google's `generateContent`, as the Gemini API and Vertex AI speak it.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};
use serde_json::Value;

use super::{Decoder, Format, string, thinking_budget};
use crate::catalogue::Known;
use crate::history::{Message, Rules, is_identifier};
use crate::quirk::Quirk;
use crate::{ConfigError, LlmSettings};

const SIGNATURE: &str = "thoughtSignature";
/// The largest budget that every Gemini 2.5 takes.
const LARGEST_BUDGET: u32 = 24_576;
/// Gemini 2.5 Pro cannot think less.
const SMALLEST_PRO_BUDGET: u32 = 128;

pub(crate) struct Gemini;

impl Rules for Gemini {
    fn accepts_id(&self, id: &str, is_own: bool) -> bool {
        is_own || is_identifier(id)
    }

    fn takes_result_images(&self, _spec: &ModelSpec) -> bool {
        // Only some models do, and not of every type.
        false
    }

    fn replays(&self, raw: &Value) -> bool {
        !string(&raw[SIGNATURE]).is_empty()
    }
}

impl Format for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn suffix(&self) -> &'static str {
        ":streamGenerateContent"
    }

    fn path(&self, base: &str, model: &str) -> String {
        let has_version = base.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
        let version = if has_version { "" } else { "/v1beta" };
        let collection = if model.contains('/') { "" } else { "models/" };
        format!("{base}{version}/{collection}{model}{}", self.suffix())
    }

    fn query(&self) -> Option<(&'static str, &'static str)> {
        Some(("alt", "sse"))
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.to_owned())
    }

    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        _settings: &LlmSettings,
    ) -> Result<(), ConfigError> {
        spec.shows_reasoning = known.reasons(spec);
        let is_old = ["gemini-1.", "gemini-2."].iter().any(|old| known.name.contains(old));
        let is_pro = known.name.contains("-pro");
        if is_old {
            Quirk::UncheckedCalls.add_to(spec);
        }
        let Some(effort) = spec.reasoning_effort.take() else { return Ok(()) };
        if is_old {
            let smallest = if is_pro { SMALLEST_PRO_BUDGET } else { 0 };
            spec.thinking_budget = Some(thinking_budget(&effort).clamp(smallest, LARGEST_BUDGET));
            return Ok(());
        }
        // From version 3 on, thinking cannot be turned off.
        let level = match effort.as_str() {
            "none" | "minimal" if !is_pro => "MINIMAL",
            "none" | "minimal" | "low" => "LOW",
            "medium" => "MEDIUM",
            _ => "HIGH",
        };
        spec.reasoning_effort = Some(level.to_owned());
        Ok(())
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
