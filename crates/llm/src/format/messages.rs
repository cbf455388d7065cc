//! Anthropic's Messages API.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};
use serde_json::Value;

use super::{Decoder, Format, claude};
use crate::catalogue::Known;
use crate::history::{Message, Rules, is_identifier};
use crate::{ConfigError, LlmSettings};

pub(crate) struct Messages;

impl Rules for Messages {
    fn accepts_id(&self, id: &str, _is_own: bool) -> bool {
        is_identifier(id)
    }

    fn replays(&self, raw: &Value) -> bool {
        raw["signature"].is_string() || raw["data"].is_string()
    }
}

impl Format for Messages {
    fn name(&self) -> &'static str {
        "messages"
    }

    fn suffix(&self) -> &'static str {
        "/messages"
    }

    fn path(&self, base: &str, _model: &str) -> String {
        // Hosts publish base URLs without the version, because Anthropic's SDKs add it.
        format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base))
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        // The version that compatible servers implement. Its successor drops `temperature`.
        &[("anthropic-version", "2023-06-01")]
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.to_owned())
    }

    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        settings: &LlmSettings,
    ) -> Result<(), ConfigError> {
        spec.cache_markers = claude::cache_markers(settings)?;
        claude::complete(spec, known)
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
