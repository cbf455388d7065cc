//! From settings to a model: which name, format, address and key.

use std::sync::Arc;
use std::time::Duration;

use ironhand_events::ModelSpec;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::adapt::Adapter;
use crate::endpoint::{self, Endpoint};
use crate::format::{self, Chat, FORMATS, Format};
use crate::hosts::{HOSTS, Host};
use crate::model::Backend;
use crate::provider::Provider;
use crate::settings::{Env, trimmed, variable};
use crate::transport::Transport;
use crate::{Actions, ConfigError, Facts, LlmSettings, Model, catalogue};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const DEFAULT_RETRIES: u32 = 10;
/// A reasoning model may think for minutes before its first byte.
const HOSTED_IDLE_SECS: u64 = 600;
/// A CPU may take far longer still to read a long prompt.
const LOCAL_IDLE_SECS: u64 = 3600;

impl Model {
    /// Checks the settings and fills in what they leave open. Nothing is sent yet.
    ///
    /// `env` supplies vendors' keys and proxies. The `LLM_` variables are already in `settings`.
    pub fn resolve(
        settings: &LlmSettings,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let custom_url = trimmed(settings.base_url.as_deref()).map(endpoint::parse).transpose()?;
        let named_key = settings.key_variable().and_then(|name| variable(env, name));
        let given_key =
            trimmed(settings.api_key.as_ref().map(ExposeSecret::expose_secret)).or(named_key.as_deref());
        let (name, given_key) = match trimmed(settings.model.as_deref()) {
            Some(name) => (name.to_owned(), given_key),
            // The given key could be anyone's, so the vendor that is picked gets only its own.
            None => (default_model(custom_url.as_ref(), env)?, None),
        };
        let (named_host, wire_name) = Host::split(&name);
        if wire_name.is_empty() {
            return Err(ConfigError::new(ConfigError::MODEL, format!("is `{name}`: add the model's name")));
        }

        let url = match custom_url {
            Some(url) => url,
            None => vendor_url(named_host, &name)?,
        };
        let host = Host::at(&url);
        let format = choose_format(settings, &url, host.or(named_host))?;
        let key = choose_key(given_key, host, env)?;

        let listed = catalogue::lookup(&name)
            .or_else(|| catalogue::lookup(&format!("{}/{name}", Host::of_family(&name)?.prefix)));
        let facts = listed.unwrap_or_default().overlaid(settings)?;
        let mut spec = options(settings, &facts)?;
        spec.wire_name = wire_name.to_owned();
        spec.name = name;
        spec.api = format.name().to_owned();
        spec.uses_max_completion_tokens = host.is_some_and(|host| host.uses_max_completion_tokens);
        format.complete(&mut spec, settings)?;

        let endpoint = Endpoint::new(url, format, key);
        let idle = idle_timeout(settings, &endpoint)?;
        let transport = Transport::new(endpoint, format, idle, env)?;
        Ok(Self::new(spec, facts, Backend::Http(Box::new(transport)), settings))
    }

    /// A model that `provider` answers for. Of `settings`, those about addresses and credentials do not apply.
    pub fn custom(
        name: impl Into<String>,
        provider: Arc<dyn Provider>,
        settings: &LlmSettings,
    ) -> Result<Self, ConfigError> {
        let name = name.into();
        let facts = catalogue::lookup(&name).unwrap_or_default().overlaid(settings)?;
        let mut spec = options(settings, &facts)?;
        spec.wire_name.clone_from(&name);
        spec.name = name;
        spec.api = format::neutral::NAME.to_owned();
        Ok(Self::new(spec, facts, Backend::Custom(provider), settings))
    }

    fn new(spec: ModelSpec, facts: Facts, backend: Backend, settings: &LlmSettings) -> Self {
        let max_retries = settings.max_retries.unwrap_or(DEFAULT_RETRIES);
        Self { spec, facts, backend, adapter: Adapter::default(), max_retries }
    }
}

fn default_model(custom_url: Option<&Url>, env: Env<'_>) -> Result<String, ConfigError> {
    if custom_url.is_some() {
        let problem = "is not set: name the model that the server at llm.base_url (LLM_BASE_URL) should run";
        return Err(ConfigError::new(ConfigError::MODEL, problem));
    }
    let host = HOSTS.iter().find(|host| variable(env, host.key_variable).is_some());
    host.map(|host| format!("{}/{}", host.prefix, host.default_model)).ok_or(ConfigError::NoModel)
}

fn vendor_url(named_host: Option<&Host>, name: &str) -> Result<Url, ConfigError> {
    let Some(host) = named_host.or_else(|| Host::of_family(name)) else {
        let known: Vec<_> = HOSTS.iter().map(|host| format!("{}/NAME", host.prefix)).collect();
        let problem = format!(
            "is `{name}`, which names no known provider: use {}, \
             or set LLM_BASE_URL to the server that runs it",
            known.join(" or ")
        );
        return Err(ConfigError::new(ConfigError::MODEL, problem));
    };
    endpoint::parse(&format!("{}{}", host.origin, host.base_path))
}

fn choose_format(
    settings: &LlmSettings,
    url: &Url,
    host: Option<&Host>,
) -> Result<&'static dyn Format, ConfigError> {
    let in_url = FORMATS.iter().copied().find(|format| url.path().ends_with(format.path()));
    let Some(api) = trimmed(settings.api.as_deref()) else {
        return Ok(in_url.or(host.map(|host| host.format)).unwrap_or(&Chat));
    };
    let Some(format) = format::named(api) else {
        let known: Vec<_> = FORMATS.iter().map(|format| format.name()).collect();
        return Err(ConfigError::new("llm.api", format!("is `{api}`: use {}", known.join(" or "))));
    };
    match in_url {
        Some(other) if other.name() != api => {
            let problem =
                format!("is `{api}`, but the base URL ends in {}: change one of them", other.path());
            Err(ConfigError::new("llm.api", problem))
        }
        _ => Ok(format),
    }
}

/// `host` is who the URL belongs to, whatever the model's name says: a vendor's key goes only to that vendor.
fn choose_key(
    given: Option<&str>,
    host: Option<&Host>,
    env: Env<'_>,
) -> Result<Option<SecretString>, ConfigError> {
    match (given, host) {
        (Some(key), _) => Ok(Some(key.into())),
        (None, None) => Ok(None),
        (None, Some(Host { key_variable, origin, .. })) => match variable(env, key_variable) {
            Some(key) => Ok(Some(key.into())),
            None => {
                let problem = format!("is not set, and {origin} needs a key: set it, or {key_variable}");
                Err(ConfigError::new(ConfigError::API_KEY, problem))
            }
        },
    }
}

/// The options that every format has.
fn options(settings: &LlmSettings, facts: &Facts) -> Result<ModelSpec, ConfigError> {
    if settings.max_output_tokens == Some(0) {
        return Err(ConfigError::new("llm.max_output_tokens", "is 0: raise it, or remove it"));
    }
    if let Some(temperature) = settings.temperature.filter(|value| !(0.0..=2.0).contains(value)) {
        return Err(ConfigError::new(
            "llm.temperature",
            format!("is {temperature}: use a number from 0 to 2"),
        ));
    }
    let effort = trimmed(settings.reasoning_effort.as_deref());
    if let Some(effort) = effort.filter(|effort| !EFFORTS.contains(effort)) {
        let problem = format!("is `{effort}`: use one of {}", EFFORTS.join(", "));
        return Err(ConfigError::new("llm.reasoning_effort", problem));
    }
    let mut spec = ModelSpec::default();
    spec.max_output_tokens = settings.max_output_tokens;
    spec.temperature = settings.temperature;
    spec.reasoning_effort = effort.map(str::to_owned);
    spec.lacks_vision = facts.vision == Some(false);
    spec.text_actions =
        settings.actions.map_or(facts.tools == Some(false), |actions| actions == Actions::Text);
    Ok(spec)
}

fn idle_timeout(settings: &LlmSettings, endpoint: &Endpoint) -> Result<Duration, ConfigError> {
    let default = if endpoint.is_local() { LOCAL_IDLE_SECS } else { HOSTED_IDLE_SECS };
    match settings.idle_timeout_secs.unwrap_or(default) {
        0 => Err(ConfigError::new("llm.idle_timeout_secs", "is 0: raise it, or remove it")),
        seconds => Ok(Duration::from_secs(seconds)),
    }
}
