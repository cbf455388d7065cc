//! The model that a conversation talks to.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// Everything about a model that shapes the bytes of a request.
///
/// It is logged so that past requests can be rebuilt, and therefore holds no key and no address.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelSpec {
    /// The name as the user gave it, such as `openai/gpt-4o`.
    pub name: String,
    /// The wire format, such as `chat` or `messages`.
    pub api: String,
    /// The name that the provider knows.
    pub wire_name: String,
    /// The most tokens that one reply may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u32>,
    /// The sampling temperature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// How hard the model is asked to think, in the provider's word for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    /// Tokens set aside for thinking, for models that take a budget instead of an effort.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking_budget: Option<u32>,
    /// The most cache markers that one request may carry, in formats that have them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_markers: u8,
    /// Whether Chat Completions calls the output limit `max_completion_tokens` instead of `max_tokens`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uses_max_completion_tokens: bool,
}

impl ModelSpec {
    /// Names the writer of a reply. Provider data goes back only to a model with the same author.
    pub fn author(&self) -> String {
        format!("{}:{}", self.api, self.name)
    }
}
