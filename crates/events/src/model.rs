//! The model that a conversation talks to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Everything about a model that shapes the bytes of a request.
///
/// It is logged so that past requests can be rebuilt, and therefore holds no key and no address.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Whether tools are described and called in plain text, for a model without tool calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text_actions: bool,
    /// Whether, with `text_actions`, the model acts only by writing blocks of Python.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code_actions: bool,
    /// Whether each image is replaced by a note, because the model cannot see.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_vision: bool,
    /// Whether Chat Completions leaves out `stream_options`, which some hosts refuse.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omits_stream_options: bool,
    /// Whether the provider is asked for a readable summary of the reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shows_reasoning: bool,
    /// Whether Responses asks for reasoning in encrypted form, to send it back later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub encrypts_reasoning: bool,
    /// The context window to ask for, from a server that lets the client choose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// The ways in which the host or the model departs from its wire format, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quirks: Vec<String>,
}

impl ModelSpec {
    /// Names the writer of a reply. Provider data goes back only to a model with the same author.
    pub fn author(&self) -> String {
        format!("{}:{}", self.api, self.name)
    }
}
