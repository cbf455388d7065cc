//! Anthropic's Messages API.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};

use super::{Decoder, Format};
use crate::history::{Message, is_identifier};
use crate::{ConfigError, LlmSettings};

const MOST_CACHE_MARKERS: u8 = 4;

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
        let name = spec.wire_name.clone();
        super::claude::complete(spec, &name, None)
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
