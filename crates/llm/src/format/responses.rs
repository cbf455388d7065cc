//! OpenAI's Responses API. Nothing is stored at the server, so each request holds the whole history.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};
use serde_json::Value;

use super::{Decoder, Format, list, string};
use crate::catalogue::Known;
use crate::history::{Message, Rules, is_identifier};
use crate::{ConfigError, LlmSettings};

const ID_LIMIT: usize = 64;

pub(crate) struct Responses;

impl Rules for Responses {
    fn accepts_id(&self, id: &str, is_own: bool) -> bool {
        id.len() <= ID_LIMIT && (is_own || is_identifier(id))
    }

    /// An item with neither is a bare reference to something that the server did not keep.
    fn replays(&self, raw: &Value) -> bool {
        !string(&raw["encrypted_content"]).is_empty() || !list(&raw["content"]).is_empty()
    }
}

impl Format for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn suffix(&self) -> &'static str {
        "/responses"
    }

    fn complete(
        &self,
        spec: &mut ModelSpec,
        known: &Known,
        _settings: &LlmSettings,
    ) -> Result<(), ConfigError> {
        spec.shows_reasoning = known.reasons(spec);
        // A model that is too new for the catalogue probably reasons, and says so if it does not.
        spec.encrypts_reasoning = spec.shows_reasoning || !known.is_listed;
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
