//! From settings to a model: which name, format, address and key.

mod choice;
mod locate;

use std::sync::Arc;
use std::time::Duration;

use ironhand_events::ModelSpec;

use self::choice::Choice;
use self::locate::Locator;
use crate::adapt::Adapter;
use crate::catalogue::Known;
use crate::endpoint::{self, Endpoint};
use crate::hosts::{Address, Host};
use crate::model::Backend;
use crate::provider::Provider;
use crate::quirk::Quirk;
use crate::settings::trimmed;
use crate::transport::Transport;
use crate::{Actions, ConfigError, Facts, LlmSettings, Model, format};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const DEFAULT_RETRIES: u32 = 10;
/// A reasoning model may think for minutes before its first byte.
const HOSTED_IDLE_SECS: u64 = 600;
/// A CPU may take far longer still to read a long prompt.
const LOCAL_IDLE_SECS: u64 = 3600;

impl Model {
    /// Checks the settings and fills in what they leave open. Nothing is sent yet.
    ///
    /// `env` supplies vendors' keys, addresses, proxies and `HOME`. The `LLM_` variables are already in `settings`.
    pub fn resolve(
        settings: &LlmSettings,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let choice = Choice::new(settings, env)?;
        let known = Known::find(choice.host, &choice.wire_name, settings)?;
        let format = choice.format(&known, settings)?;

        let mut spec = options(settings, &known.facts)?;
        spec.name.clone_from(&choice.name);
        spec.wire_name.clone_from(&choice.wire_name);
        spec.api = format.name().to_owned();
        if let Some(host) = choice.host {
            adopt_quirks(&mut spec, host, choice.is_genuine);
        }
        format.complete(&mut spec, &known, settings)?;
        let facts =
            Facts { context_window: spec.context_window.or(known.facts.context_window), ..known.facts };

        let (url, auth) = Locator { choice: &choice, format, settings, env }.locate()?;
        let endpoint = Endpoint::new(url, auth, settings, env)?;
        let idle = idle_timeout(settings, &endpoint);
        Ok(Self::new(spec, facts, Backend::Http(Box::new(Transport::new(endpoint, format, idle))), settings))
    }

    /// A model that `provider` answers for. Of `settings`, those about addresses and credentials do not apply.
    pub fn custom(
        name: impl Into<String>,
        provider: Arc<dyn Provider>,
        settings: &LlmSettings,
    ) -> Result<Self, ConfigError> {
        let name = name.into();
        let facts = Known::find(None, &name, settings)?.facts;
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

fn adopt_quirks(spec: &mut ModelSpec, host: &Host, is_genuine: bool) {
    if spec.api == "chat" {
        // `openai/` also names any compatible server, and many of those know only `max_tokens`.
        spec.uses_max_completion_tokens = host.uses_max_completion_tokens && is_genuine;
        spec.omits_stream_options = host.omits_stream_options;
        host.quirks.iter().for_each(|quirk| _ = quirk.add_to(spec));
    }
    if spec.api == "messages" && host.address == Address::Vertex {
        Quirk::VertexBody.add_to(spec);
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
        settings.actions.map_or(facts.tools == Some(false), |actions| actions != Actions::Tools);
    spec.code_actions = settings.actions == Some(Actions::Code);
    Ok(spec)
}

fn idle_timeout(settings: &LlmSettings, endpoint: &Endpoint) -> Duration {
    let default = if endpoint::is_local(&endpoint.url) { LOCAL_IDLE_SECS } else { HOSTED_IDLE_SECS };
    settings.idle_timeout.map_or(Duration::from_secs(default), |limit| limit.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::Auth;

    #[test]
    fn a_local_model_gets_longer_to_answer() {
        let settings = LlmSettings::default();
        let seconds = ["http://localhost:11434/v1", "https://models.example.org/v1"].map(|url| {
            let endpoint = Endpoint::new(url.parse().unwrap(), Auth::None, &settings, &|_| None).unwrap();
            idle_timeout(&settings, &endpoint).as_secs()
        });
        assert_eq!(seconds, [3600, 600]);
    }
}
