//! Ollama's own API. Unlike its Chat Completions, this lets the client choose the context window.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};

use super::{Decoder, Format, Framing};
use crate::catalogue::Known;
use crate::history::{Message, Rules};
use crate::quirk::Quirk;
use crate::{ConfigError, LlmSettings};

/// Enough for real work, in memory that most machines have. The server's own default may be 4,096.
const DEFAULT_WINDOW: u64 = 32_768;

pub(crate) struct Ollama;

impl Rules for Ollama {
    fn takes_result_images(&self, _spec: &ModelSpec) -> bool {
        // The API has room for them, but most models' templates do not.
        false
    }
}

impl Format for Ollama {
    fn name(&self) -> &'static str {
        "ollama"
    }

    fn suffix(&self) -> &'static str {
        "/api/chat"
    }

    fn path(&self, base: &str, _model: &str) -> String {
        let root = base.strip_suffix("/v1").or(base.strip_suffix("/api")).unwrap_or(base);
        [root, self.suffix()].concat()
    }

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        settings: &LlmSettings,
    ) -> Result<(), ConfigError> {
        // The server sets memory aside for the whole window, so the model's largest is no default.
        let default =
            known.facts.context_window.map_or(DEFAULT_WINDOW, |largest| largest.min(DEFAULT_WINDOW));
        spec.context_window = Some(settings.context_window.unwrap_or(default));
        if known.name.contains("gpt-oss") {
            Quirk::ThinkingLevels.add_to(spec);
        }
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
