//! Which model the settings name, and who serves it.

use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::catalogue::Known;
use crate::format::{self, Chat, FORMATS, Format, Messages};
use crate::hosts::{Address, HOSTS, Host};
use crate::settings::{Env, first_variable, trimmed, variable};
use crate::{ConfigError, LlmSettings, endpoint};

pub(super) struct Choice {
    /// As the user gave it.
    pub name: String,
    pub wire_name: String,
    /// Whose rules apply.
    pub host: Option<&'static Host>,
    /// Whether `host` itself is at the address, and not something that only imitates its API.
    pub is_genuine: bool,
    /// What `llm.base_url` says.
    pub base_url: Option<Url>,
    pub key: Option<SecretString>,
}

impl Choice {
    pub(super) fn new(settings: &LlmSettings, env: Env<'_>) -> Result<Self, ConfigError> {
        let base_url = trimmed(settings.base_url.as_deref()).map(endpoint::parse).transpose()?;
        let (name, given_key) = match trimmed(settings.model.as_deref()) {
            Some(name) => (name.to_owned(), given_key(settings, env)?),
            // The given key could be anyone's, so the vendor that is picked gets only its own.
            None => (default_model(base_url.as_ref(), env)?, None),
        };
        let (named, rest) = Host::split(&name);
        if rest.is_empty() {
            return Err(ConfigError::new(ConfigError::MODEL, format!("is `{name}`: add the model's name")));
        }
        // `owner` is who the address belongs to, whatever the name says: a vendor's key goes only to that vendor.
        let (host, owner) = match &base_url {
            None => {
                let host = named.or_else(|| Host::of_family(&name)).ok_or_else(|| unknown_provider(&name))?;
                (Some(host), Some(host))
            }
            Some(url) => {
                let found = Host::at(url);
                let movable = named.filter(|host| !matches!(host.address, Address::Fixed { .. }));
                (found.filter(|host| host.has_api_at(url)).or(named), found.or(movable))
            }
        };
        let prefix = |host: Option<&Host>| host.map(Host::prefix);
        // At OpenRouter's address, `deepseek/` is part of the name. `openai/` only ever says how to speak.
        let is_whole = prefix(named) != prefix(host) && prefix(named) != Some("openai");
        let wire_name = match (if is_whole { &name } else { rest }, host) {
            (short, Some(host)) if !short.contains('/') => [host.namespace, short].concat(),
            (routed, Some(Host { address: Address::Bedrock, .. })) => {
                routed.trim_start_matches("converse/").to_owned()
            }
            (other, _) => other.to_owned(),
        };
        let key = match (given_key, owner) {
            (None, Some(owner)) => owners_key(owner, env)?,
            (key, _) => key,
        };
        let is_genuine = prefix(host) == prefix(owner);
        Ok(Self { name, wire_name, host, is_genuine, base_url, key: key.map(SecretString::from) })
    }

    pub(super) fn format(
        &self,
        known: &Known,
        settings: &LlmSettings,
    ) -> Result<&'static dyn Format, ConfigError> {
        let path = self.base_url.as_ref().map_or("", Url::path);
        let in_url = FORMATS.iter().copied().find(|format| path.ends_with(format.suffix()));
        let Some(api) = trimmed(settings.api.as_deref()) else {
            return Ok(in_url.unwrap_or_else(|| match self.host {
                Some(Host { address: Address::Vertex, .. }) if known.is_claude() => &Messages,
                // Google, for one, imitates OpenAI below this path.
                Some(Host { address: Address::Fixed { .. }, .. }) if path.ends_with("/openai") => &Chat,
                Some(host) if self.is_genuine => host.format_for(Host::split(&known.name).1, &known.facts),
                Some(host) => host.format,
                None => &Chat,
            }));
        };
        let Some(format) = format::named(api) else {
            let known: Vec<_> = FORMATS.iter().map(|format| format.name()).collect();
            return Err(ConfigError::new("llm.api", format!("is `{api}`: use one of {}", known.join(", "))));
        };
        match in_url {
            Some(other) if other.name() != api => {
                let problem =
                    format!("is `{api}`, but the base URL ends in {}: change one of them", other.suffix());
                Err(ConfigError::new("llm.api", problem))
            }
            _ => Ok(format),
        }
    }
}

fn given_key(settings: &LlmSettings, env: Env<'_>) -> Result<Option<String>, ConfigError> {
    match (trimmed(settings.api_key.as_ref().map(ExposeSecret::expose_secret)), settings.key_variable()) {
        (None, Some(name)) => variable(env, name).map(Some).ok_or_else(|| {
            // The name is not repeated, in case it is the key itself.
            let problem = "names a variable that is not set: export it, or remove the setting";
            ConfigError::new("llm.api_key_env", problem)
        }),
        (key, _) => Ok(key.map(str::to_owned)),
    }
}

fn owners_key(owner: &Host, env: Env<'_>) -> Result<Option<String>, ConfigError> {
    let who = match (first_variable(env, owner.key_variables), owner.address) {
        (None, Address::Fixed { origin, .. }) => origin,
        (None, Address::Azure) => "Azure OpenAI",
        (key, _) => return Ok(key),
    };
    let problem =
        format!("is not set, and {who} needs a key: set it, or {}", owner.key_variables.join(" or "));
    Err(ConfigError::new(ConfigError::API_KEY, problem))
}

fn default_model(base_url: Option<&Url>, env: Env<'_>) -> Result<String, ConfigError> {
    if base_url.is_some() {
        let problem = "is not set: name the model that the server at llm.base_url (LLM_BASE_URL) should run";
        return Err(ConfigError::new(ConfigError::MODEL, problem));
    }
    let mut keyed = HOSTS.iter().filter(|host| first_variable(env, host.key_variables).is_some());
    keyed
        .find_map(|host| Some(format!("{}/{}", host.prefix(), host.default_model?)))
        .ok_or(ConfigError::NoModel)
}

fn unknown_provider(name: &str) -> ConfigError {
    let known: Vec<_> = HOSTS.iter().map(|host| format!("{}/", host.prefix())).collect();
    let problem = format!(
        "is `{name}`, which names no known provider: set LLM_BASE_URL to the server that runs it, \
         or begin it with one of {}",
        known.join(" ")
    );
    ConfigError::new(ConfigError::MODEL, problem)
}
