//! What the user says about the model.

use std::fmt;
use std::path::PathBuf;

use ironhand_events::TimeLimit;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

/// Looks up an environment variable.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A model, and how to reach it.
#[derive(Deserialize, JsonSchema, Default, Clone)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LlmSettings {
    /// The model, as `provider/name`.
    pub model: Option<String>,
    /// The key for the endpoint.
    #[schemars(with = "Option<String>")]
    pub api_key: Option<SecretString>,
    /// The environment variable that holds the key, if `api_key` is not set.
    pub api_key_env: Option<String>,
    /// The address of a server other than the vendor's.
    pub base_url: Option<String>,
    /// The wire format: `chat`, `responses`, `messages`, `gemini`, `ollama` or `converse`.
    pub api: Option<String>,
    /// The most tokens that one reply may have.
    pub max_output_tokens: Option<u32>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// How hard the model thinks, from `none` to `max`.
    pub reasoning_effort: Option<String>,
    /// The most cache markers in one request, from 0 to 4.
    pub cache_markers: Option<u8>,
    /// How long the server may stay silent before the attempt fails.
    pub idle_timeout: Option<TimeLimit>,
    /// How often a failed call is tried again.
    pub max_retries: Option<u32>,
    /// The catalogue's name for the model, where `model` is a deployment or an alias.
    pub base_model: Option<String>,
    /// The most tokens in a request.
    pub context_window: Option<u64>,
    /// US dollars for a million input tokens.
    pub input_price: Option<f64>,
    /// US dollars for a million output tokens.
    pub output_price: Option<f64>,
    /// US dollars for a million tokens read from the provider's cache.
    pub cache_read_price: Option<f64>,
    /// US dollars for a million tokens written to the provider's cache.
    pub cache_write_price: Option<f64>,
    /// Whether the model can see images.
    pub vision: Option<bool>,
    /// How the model calls tools.
    pub actions: Option<Actions>,
    /// A PEM file of certificate authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The region of Bedrock, or the location of Vertex AI.
    pub region: Option<String>,
    /// The Google Cloud project of Vertex AI.
    pub project: Option<String>,
    /// The dated version of Azure OpenAI's API, in place of `v1`.
    pub api_version: Option<String>,
    /// The profile in the shared AWS files.
    pub aws_profile: Option<String>,
    /// A Google service-account or application-default JSON file.
    pub credentials_file: Option<PathBuf>,
}

/// How a model calls tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Actions {
    /// Through the provider's own tool calls.
    Tools,
    /// By writing calls in its text.
    Text,
    /// By writing Python, in which the tools are functions.
    Code,
}

impl LlmSettings {
    /// The variable that `api_key_env` names.
    pub fn key_variable(&self) -> Option<&str> {
        trimmed(self.api_key_env.as_deref())
    }
}

impl fmt::Debug for LlmSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The base URL is left out because it may hold a password.
        f.debug_struct("LlmSettings")
            .field("model", &self.model)
            .field("api", &self.api)
            .field("max_output_tokens", &self.max_output_tokens)
            .field("temperature", &self.temperature)
            .field("reasoning_effort", &self.reasoning_effort)
            .field("cache_markers", &self.cache_markers)
            .field("idle_timeout", &self.idle_timeout)
            .field("max_retries", &self.max_retries)
            .finish_non_exhaustive()
    }
}

/// Why the settings do not give a usable model.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// Neither a model nor a vendor's key is set.
    #[error(
        "no model is set. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY to use that vendor's default model,\n\
         or name one: LLM_MODEL=anthropic/claude-opus-5-5 LLM_API_KEY=...\n\
         or use a local server: LLM_MODEL=ollama/qwen3-coder, or LLM_MODEL=NAME LLM_BASE_URL=http://localhost:8080/v1"
    )]
    NoModel,
    /// One setting is wrong or missing. `problem` ends with the fix.
    #[error("{setting} {problem}")]
    Setting { setting: &'static str, problem: String },
}

impl ConfigError {
    pub(crate) const MODEL: &str = "llm.model (LLM_MODEL)";
    pub(crate) const API_KEY: &str = "llm.api_key (LLM_API_KEY)";
    pub(crate) const BASE_URL: &str = "llm.base_url (LLM_BASE_URL)";

    pub(crate) fn new(setting: &'static str, problem: impl Into<String>) -> Self {
        Self::Setting { setting, problem: problem.into() }
    }
}

pub(crate) fn variable(env: Env<'_>, name: &str) -> Option<String> {
    trimmed(env(name).as_deref()).map(str::to_owned)
}

pub(crate) fn first_variable(env: Env<'_>, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| variable(env, name))
}

/// A setting, or else the first of the variables that stand in for it.
pub(crate) fn setting_or(setting: &Option<String>, env: Env<'_>, names: &[&str]) -> Option<String> {
    trimmed(setting.as_deref()).map(str::to_owned).or_else(|| first_variable(env, names))
}

pub(crate) fn in_home(env: Env<'_>, path: &str) -> Option<PathBuf> {
    variable(env, "HOME").map(|home| PathBuf::from(home).join(path))
}

/// The value without surrounding whitespace, unless that leaves nothing.
pub(crate) fn trimmed(value: Option<&str>) -> Option<&str> {
    value.map(str::trim).filter(|value| !value.is_empty())
}
