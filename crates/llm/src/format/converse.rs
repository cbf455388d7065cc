//! Amazon Bedrock's Converse API.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};
use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use super::{Decoder, Format, Framing, RESERVED, claude, string};
use crate::catalogue::Known;
use crate::history::{Message, Rules, is_identifier};
use crate::quirk::Quirk;
use crate::{ConfigError, LlmSettings};

const ID_LIMIT: usize = 64;

pub(crate) struct Converse;

impl Rules for Converse {
    fn accepts_id(&self, id: &str, is_own: bool) -> bool {
        // Bedrock allows two more characters than Claude does, and some models use them.
        id.len() <= ID_LIMIT && (is_identifier(id) || is_own && is_identifier(&id.replace(['.', ':'], "_")))
    }

    fn takes_result_images(&self, spec: &ModelSpec) -> bool {
        Quirk::Claude.is_in(spec)
    }

    /// Models that do not sign their reasoning may refuse to read it.
    fn replays(&self, raw: &Value) -> bool {
        ["signature", "redactedContent"].iter().any(|name| !string(&raw[name]).is_empty())
    }
}

impl Format for Converse {
    fn name(&self) -> &'static str {
        "converse"
    }

    fn suffix(&self) -> &'static str {
        "/converse-stream"
    }

    fn path(&self, base: &str, model: &str) -> String {
        format!("{base}/model/{}{}", utf8_percent_encode(model, RESERVED), self.suffix())
    }

    fn framing(&self) -> Framing {
        Framing::Frames
    }

    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        settings: &LlmSettings,
    ) -> Result<(), ConfigError> {
        let is_nova = known.name.contains("amazon.nova");
        if known.is_claude() || is_nova {
            spec.cache_markers = claude::cache_markers(settings)?;
        }
        if known.is_claude() {
            Quirk::Claude.add_to(spec);
            return claude::complete(spec, known);
        }
        Quirk::NoUserAfterResults.add_to(spec);
        if is_nova {
            Quirk::ReasoningConfig.add_to(spec);
        } else if known.name.contains("openai.gpt-") && !known.name.contains("gpt-oss") {
            Quirk::NestedEffort.add_to(spec);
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
