//! OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it.

mod decode;
mod encode;
mod reasoning;

use ironhand_events::{ModelSpec, Request};

use super::{Decoder, Format, claude};
use crate::catalogue::Known;
use crate::history::{Message, Rules};
use crate::quirk::Quirk;
use crate::{ConfigError, LlmSettings};

const OPENAI_ID_LIMIT: usize = 40;

pub(crate) struct Chat;

impl Rules for Chat {
    fn accepts_id(&self, id: &str, is_own: bool) -> bool {
        // Some servers issue longer ids than OpenAI takes, and expect them back.
        is_own || id.len() <= OPENAI_ID_LIMIT
    }

    fn takes_result_images(&self, _spec: &ModelSpec) -> bool {
        false
    }
}

impl Format for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn suffix(&self) -> &'static str {
        "/chat/completions"
    }

    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        settings: &LlmSettings,
    ) -> Result<(), ConfigError> {
        // Claude caches nothing unless told to, and only gateways that are known to pass markers on get them unasked.
        if known.is_claude() && (Quirk::Gateway.is_in(spec) || settings.cache_markers.is_some()) {
            spec.cache_markers = claude::cache_markers(settings)?;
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
