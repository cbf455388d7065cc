//! OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it.

mod decode;
mod encode;

use ironhand_events::{ModelSpec, Request};

use super::{Decoder, Format};
use crate::history::Message;

/// Where servers put reasoning. It goes back in the field that it came in.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
const OPENAI_ID_LIMIT: usize = 40;

pub(crate) struct Chat;

impl Format for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn lacks_version(&self, base_path: &str) -> bool {
        // Hosts publish base URLs with the version in them, and spell it in many ways.
        base_path.is_empty()
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    fn accepts_id(&self, id: &str, is_own: bool) -> bool {
        // Some servers issue longer ids than OpenAI takes, and expect them back.
        is_own || id.len() <= OPENAI_ID_LIMIT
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
