//! The hosts that are known by name.

mod table;

use reqwest::Url;

pub(crate) use self::table::HOSTS;
use crate::Facts;
use crate::format::{Format, Responses};
use crate::quirk::Quirk;

/// A service that hosts models.
pub(crate) struct Host {
    /// The `provider` of `provider/name`. The catalogue uses the first.
    pub prefixes: &'static [&'static str],
    pub address: Address,
    pub format: &'static dyn Format,
    /// Which models speak Responses instead.
    pub responses: Adoption,
    pub key_variables: &'static [&'static str],
    /// The model for a user who has set only the key.
    pub default_model: Option<&'static str>,
    /// How its models' names begin, so that they need no prefix.
    pub families: &'static [&'static str],
    /// What it wants before a name that has no slash.
    pub namespace: &'static str,
    pub quirks: &'static [Quirk],
    pub uses_max_completion_tokens: bool,
    pub omits_stream_options: bool,
}

/// Where a host is, unless `llm.base_url` says otherwise.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Address {
    /// The same for everyone. The host's own key goes to no other origin.
    Fixed {
        origin: &'static str,
        path: &'static str,
    },
    /// A server of the user's, which needs no key unless they gave it one.
    Own {
        variables: &'static [&'static str],
        default: &'static str,
    },
    Azure,
    Bedrock,
    Vertex,
}

#[derive(Clone, Copy)]
pub(crate) enum Adoption {
    /// Those that speak nothing else.
    Forced,
    /// Also OpenAI's reasoning models, which keep their reasoning only there.
    Reasoners,
    All,
}

/// Every environment variable that may hold a model's credential.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    let keys = HOSTS.iter().flat_map(|host| host.key_variables);
    ["LLM_API_KEY"].iter().chain(keys).chain(&crate::auth::aws::VARIABLES).copied()
}

impl Host {
    /// Splits a known `provider/` off a name. Any other `org/` is part of the model's own name.
    pub(crate) fn split(name: &str) -> (Option<&'static Self>, &str) {
        let known = name.split_once('/').and_then(|(prefix, rest)| {
            Some((HOSTS.iter().find(|host| host.prefixes.contains(&prefix))?, rest))
        });
        known.map_or((None, name), |(host, rest)| (Some(host), rest))
    }

    pub(crate) fn of_family(name: &str) -> Option<&'static Self> {
        HOSTS.iter().find(|host| host.families.iter().any(|family| name.starts_with(family)))
    }

    pub(crate) fn prefix(&self) -> &'static str {
        self.prefixes.first().copied().unwrap_or_default()
    }

    /// The host whose fixed address has the origin of `url`.
    pub(crate) fn at(url: &Url) -> Option<&'static Self> {
        let found = url.origin().ascii_serialization();
        HOSTS.iter().find(|host| matches!(host.address, Address::Fixed { origin, .. } if origin == found))
    }

    /// Whether a base URL at its origin means its usual API, and not one that imitates another vendor's.
    pub(crate) fn has_api_at(&self, url: &Url) -> bool {
        let below = |path: &str| url.path().strip_prefix(path).is_some_and(|rest| rest != "/openai");
        matches!(self.address, Address::Fixed { path, .. } if url.path() == "/" || below(path))
    }

    /// The format that the model `name` speaks at the host's own address.
    pub(crate) fn format_for(&self, name: &str, facts: &Facts) -> &'static dyn Format {
        let is_openai =
            Self::of_family(name).is_some_and(|maker| maker.prefix() == "openai") && !name.contains("-oss");
        let adopts = match self.responses {
            Adoption::Forced => false,
            Adoption::Reasoners => is_openai && facts.reasoning == Some(true),
            // The search models are the exception.
            Adoption::All => !name.contains("-search-"),
        };
        // A gateway translates for the models that need it.
        let can_be_forced = self.format.name() == "chat" && !self.quirks.contains(&Quirk::Gateway);
        if adopts || facts.responses_only && can_be_forced { &Responses } else { self.format }
    }
}

/// Whether a model's host is a server of the user's, which is on this machine unless they say otherwise.
pub fn is_self_hosted(name: &str) -> bool {
    Host::split(name).0.is_some_and(|host| matches!(host.address, Address::Own { .. }))
}

/// Whose model a name is: its prefix, or else the maker that its family belongs to. Empty if neither is known.
pub fn provider_of(name: &str) -> &str {
    match (Host::split(name).0, name.split_once('/')) {
        (Some(host), _) => host.prefix(),
        (None, Some((prefix, _))) => prefix,
        (None, None) => Host::of_family(name).map_or("", Host::prefix),
    }
}
