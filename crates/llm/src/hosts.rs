//! The hosts that are known by name.

use reqwest::Url;

use crate::format::{Chat, Format, Messages};

/// A service that hosts models.
pub(crate) struct Host {
    /// The `provider` of `provider/name`.
    pub prefix: &'static str,
    pub format: &'static dyn Format,
    /// Scheme and host. The host's own key goes nowhere else.
    pub origin: &'static str,
    pub base_path: &'static str,
    pub key_variable: &'static str,
    /// The model for a user who has set only the key.
    pub default_model: &'static str,
    /// How its models' names begin, so that they need no prefix.
    pub families: &'static [&'static str],
    pub uses_max_completion_tokens: bool,
}

/// In order of preference, for a user who has several keys and names no model.
pub(crate) static HOSTS: &[Host] = &[
    Host {
        prefix: "anthropic",
        format: &Messages,
        origin: "https://api.anthropic.com",
        base_path: "/v1",
        key_variable: "ANTHROPIC_API_KEY",
        default_model: "claude-sonnet-5-6",
        families: &["claude-"],
        uses_max_completion_tokens: false,
    },
    Host {
        prefix: "openai",
        format: &Chat,
        origin: "https://api.openai.com",
        base_path: "/v1",
        key_variable: "OPENAI_API_KEY",
        // Later models refuse tools in Chat Completions unless their reasoning is switched off.
        default_model: "gpt-5.5",
        families: &["gpt-", "o1", "o3", "o4"],
        uses_max_completion_tokens: true,
    },
];

/// Every environment variable that may hold a model key.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    ["LLM_API_KEY"].into_iter().chain(HOSTS.iter().map(|host| host.key_variable))
}

impl Host {
    /// Splits a known `provider/` off a name. Any other `org/` is part of the model's own name.
    pub(crate) fn split(name: &str) -> (Option<&'static Self>, &str) {
        let known =
            HOSTS.iter().find_map(|host| Some((host, name.strip_prefix(host.prefix)?.strip_prefix('/')?)));
        known.map_or((None, name), |(host, rest)| (Some(host), rest))
    }

    pub(crate) fn of_family(name: &str) -> Option<&'static Self> {
        HOSTS.iter().find(|host| host.families.iter().any(|family| name.starts_with(family)))
    }

    pub(crate) fn at(url: &Url) -> Option<&'static Self> {
        let origin = url.origin().ascii_serialization();
        HOSTS.iter().find(|host| host.origin == origin)
    }
}
