//! Finding a model in the catalogue, under whichever name it has there.

use ironhand_events::ModelSpec;

use super::{Facts, lookup};
use crate::adapt::{OUTPUT_SHARE, SMALLEST_ALLOWANCE};
use crate::hosts::Host;
use crate::quirk::Quirk;
use crate::settings::trimmed;
use crate::{ConfigError, LlmSettings};

/// What the catalogue and the settings say about a model.
pub(crate) struct Known {
    /// The name that shows its family and version, in lowercase.
    pub name: String,
    pub facts: Facts,
    pub is_listed: bool,
}

impl Known {
    /// `name` is what `host` calls the model.
    pub(crate) fn find(host: Option<&Host>, name: &str, settings: &LlmSettings) -> Result<Self, ConfigError> {
        let base_model = trimmed(settings.base_model.as_deref());
        let name = base_model.unwrap_or(name);
        let at_host = host.and_then(|host| lookup(&format!("{}/{name}", host.prefix())));
        let listed = at_host.or_else(|| match host.filter(|_| base_model.is_none()) {
            None => lookup(name).or_else(|| at_maker(name)),
            // Gateways charge what the maker does. Other hosts have prices of their own, or none.
            Some(host) => at_maker(name).filter(|_| host.quirks.contains(&Quirk::Gateway)),
        });
        if base_model.is_some() && listed.is_none() {
            let problem = format!(
                "is `{name}`, which the catalogue does not list: write it like anthropic/claude-sonnet-5-5, \
                 or set llm.context_window and the prices instead"
            );
            return Err(ConfigError::new("llm.base_model", problem));
        }
        let facts = listed.unwrap_or_default().overlaid(settings)?;
        Ok(Self { name: name.to_lowercase(), facts, is_listed: listed.is_some() })
    }

    pub(crate) fn is_claude(&self) -> bool {
        self.name.contains("claude")
    }

    /// Whether replies to `spec` are likely to have reasoning.
    pub(crate) fn reasons(&self, spec: &ModelSpec) -> bool {
        spec.reasoning_effort.as_ref().map_or(self.facts.reasoning == Some(true), |effort| effort != "none")
    }

    /// Lowers a default output limit to what the model can write, and to what leaves its window room for a history.
    pub(crate) fn fit_allowance(&self, default: u32) -> u32 {
        let share = self.facts.context_window.and_then(|window| u32::try_from(window / OUTPUT_SHARE).ok());
        let limits = [self.facts.max_output_tokens, share.map(|share| share.max(SMALLEST_ALLOWANCE))];
        limits.into_iter().flatten().fold(default, u32::min)
    }
}

/// Goes by the last part of a name such as `google/gemini-3.8-flash` or `anthropic/claude-sonnet-5.5`.
fn at_maker(name: &str) -> Option<Facts> {
    let last = name.rsplit('/').next()?;
    let listed = format!("{}/{last}", Host::of_family(last)?.prefix());
    lookup(&listed).or_else(|| lookup(&listed.replace('.', "-")))
}
