//! Bringing a model of your own: implement [`Provider`].
//!
//! ```ignore
//! struct Parrot;
//!
//! #[async_trait]
//! impl Provider for Parrot {
//!     async fn reply(&self, request: Request, deltas: Deltas<'_>) -> Result<Reply, Failure> {
//!         let text = format!("I have read {} messages.", request.messages.len());
//!         deltas.text(&text);
//!         Ok(Reply::new(vec![Block::text(text)], Stop::Complete, None))
//!     }
//! }
//! ```

use std::time::Duration;

pub use async_trait::async_trait;
use ironhand_events::Delta;
pub use ironhand_events::{Block, Reply, Stop, ToolCall, ToolSpec, Usage};
use serde::{Deserialize, Serialize};

pub use crate::ErrorKind;
use crate::error::Fault;
use crate::format::OnDelta;
use crate::retry::Hint;

/// Something that answers as a model does. Retries, condensing, costs and the log are not its concern.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Makes one attempt to answer. The future is dropped if the user interrupts.
    ///
    /// Build the answer with [`Reply::new`]. Whatever a block holds in `raw` comes back in later requests
    /// to the same model.
    async fn reply(&self, request: Request, deltas: Deltas<'_>) -> Result<Reply, Failure>;
}

/// What a [`Provider`] is asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// The name that the model was given.
    pub model: String,
    /// The most tokens that the reply may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u32>,
    /// The sampling temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// How hard to think: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    /// The system prompt.
    pub system: String,
    /// The tools on offer.
    pub tools: Vec<ToolSpec>,
    /// The history, oldest first. No message is empty.
    pub messages: Vec<Message>,
}

/// One message of the history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// Words in the user's role.
    User(Vec<Part>),
    /// An earlier reply. Each call has a unique id and a JSON object for arguments. Reasoning is present
    /// only if this model wrote it and gave it `raw` data.
    Assistant(Vec<Block>),
    /// What a call returned. Each call's result follows its reply at once, in order.
    ToolResult(ToolResult),
}

/// What one call returned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// The name of the tool.
    pub tool: String,
    /// The text and images.
    pub content: Vec<Part>,
    /// Whether the call failed, or never ran.
    pub is_error: bool,
}

/// One part of a user's message or of a tool's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Plain text.
    Text(String),
    /// A PNG, JPEG, GIF or WebP image.
    #[non_exhaustive]
    Image {
        /// Such as `image/png`.
        media_type: String,
        /// The image file.
        #[serde(with = "as_base64")]
        bytes: Vec<u8>,
    },
}

/// Shows a reply to whoever is watching while it is being written. Using it is optional.
#[derive(Clone, Copy)]
pub struct Deltas<'a>(pub(crate) OnDelta<'a>);

impl<'a> Deltas<'a> {
    /// Passes each delta to `receive`, as a test of a provider may want to.
    pub fn new(receive: &'a (dyn Fn(Delta) + Send + Sync)) -> Self {
        Self(receive)
    }

    /// More words for the user.
    pub fn text(self, text: &str) {
        if !text.is_empty() {
            self.0(Delta::Text { text: text.to_owned() });
        }
    }

    /// More of the model's thinking.
    pub fn reasoning(self, text: &str) {
        if !text.is_empty() {
            self.0(Delta::Reasoning { text: text.to_owned() });
        }
    }
}

/// Why a [`Provider`] gave no reply. Its kind decides whether the call is tried again.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
}

impl Failure {
    /// `message` is shown and logged, so it must hold no credential.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    /// Asks for this wait before the next attempt, as a `Retry-After` header does.
    #[must_use]
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    pub(crate) fn into_fault(self) -> Fault {
        Fault::new(self.kind, self.message).with_hint(self.retry_after.map_or(Hint::None, Hint::After))
    }
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
