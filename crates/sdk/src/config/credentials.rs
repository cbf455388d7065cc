//! Where keys and secrets come from, and who gets which.

use std::collections::BTreeMap;

use ironhand_llm::{LlmSettings, Model};
use ironhand_tools::Masker;
use ironhand_workspace::protocol::websocket::TOKEN_VARIABLE;
use secrecy::{ExposeSecret, SecretString};

use super::{Config, Providers};
use crate::secrets::{check_name, check_value};
use crate::{Error, Result};

pub(super) const AWS_VARIABLES: [&str; 3] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
const SERVERS_SECRETS: [&str; 9] = [
    TOKEN_VARIABLE,
    "IRONHAND_FORGE_SECRET",
    "IRONHAND_JIRA_SECRET",
    "IRONHAND_JIRA_TOKEN",
    "IRONHAND_OIDC_SECRET",
    "IRONHAND_SLACK_SECRET",
    "IRONHAND_SLACK_TOKEN",
    "IRONHAND_WEBHOOK_SECRET",
    "SESSION_API_KEY",
];
/// A shorter word in mixed case is more likely a name than a key.
const SHORTEST_KEY_OF_LETTERS: usize = 20;

impl Config {
    /// A variable as models and MCP servers see it: from the environment, a trusted `.env`, or the stored secrets.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let in_file = || {
            let files = self.sources.iter().filter(|source| source.is_in_force());
            let found = files.flat_map(|source| &source.variables).rfind(|variable| variable.name == name);
            found.map(|variable| variable.value.clone()).filter(|value| !value.is_empty())
        };
        let blank = || self.environment.get(name).cloned();
        self.exported(name).or_else(in_file).or_else(|| self.stored(name)).or_else(blank)
    }

    /// A variable of the environment, unless it is blank.
    pub(super) fn exported(&self, name: &str) -> Option<String> {
        self.environment.get(name).filter(|value| !value.trim().is_empty()).cloned()
    }

    pub(super) fn stored(&self, name: &str) -> Option<String> {
        self.stored.as_ref().ok()?.get(name).cloned()
    }

    /// The secrets that commands get, by name. [`check_secrets`](Self::check_secrets) says why one is left out.
    pub(crate) fn passed_secrets(&self) -> BTreeMap<String, String> {
        let names = self.settings.secrets.iter();
        let own = names.filter_map(|name| Some((name.clone(), self.secret_for_commands(name).ok()?)));
        own.chain(self.clients_secrets()).collect()
    }

    pub(crate) fn clients_secrets(&self) -> impl Iterator<Item = (String, String)> {
        self.hosting.iter().flat_map(|hosting| hosting.secrets.clone())
    }

    /// A variable as models see it. A stored secret can be a key, but never says where a key goes.
    pub(super) fn model_variable(&self, name: &str) -> Option<String> {
        let value = self.variable(name)?;
        let is_stored = self.exported(name).is_none() && self.stored(name).as_ref() == Some(&value);
        (!is_stored || self.is_key_variable(name)).then_some(value)
    }

    /// Fails unless commands can get every secret that the settings name.
    pub(crate) fn check_secrets(&self) -> Result<()> {
        self.settings.secrets.iter().try_for_each(|name| self.secret_for_commands(name).map(drop))
    }

    pub(super) fn secret_for_commands(&self, name: &str) -> Result<String> {
        check_name(name)?;
        let refused =
            || Error::config(format!("{name} is or holds a model's key, and commands never get one"));
        if self.serves_a_model(name) {
            return Err(refused());
        }
        let Some(value) = self.exported(name).or_else(|| self.stored(name)) else {
            self.stored.as_ref().map_err(Error::clone)?;
            return Err(Error::config(format!(
                "there is no secret {name}: export it, or store it with `ironhand secret set {name}`"
            )));
        };
        check_value(name, &value)?;
        let others = self.model_keys().into_iter().filter(|(other, _)| other != name);
        if Masker::new(others).finds_secret(&value) { Err(refused()) } else { Ok(value) }
    }

    /// A vendor's variable does so only if a model in the settings takes its key from there.
    fn serves_a_model(&self, name: &str) -> bool {
        if name == "LLM_API_KEY" || self.model_tables().any(|(_, llm)| llm.key_variable() == Some(name)) {
            return true;
        }
        let together = if AWS_VARIABLES.contains(&name) { &AWS_VARIABLES[..] } else { &[name] };
        let values: Vec<_> = together.iter().filter_map(|name| self.variable(name)).collect();
        let is_among = |key: &SecretString| values.iter().any(|value| value.trim() == key.expose_secret());
        self.is_key_variable(name) && self.models().any(|model| model.secrets().iter().any(is_among))
    }

    /// Those that the settings name, as far as they are usable.
    fn models(&self) -> impl Iterator<Item = Model> {
        let (settings, roles) = (&self.settings, &self.settings.roles);
        let roles = [&roles.summary, &roles.delegate, &roles.vision, &roles.judge].into_iter().flatten();
        let names =
            roles.chain(settings.profiles.keys()).chain(&settings.fallback).chain(&settings.attempts.models);
        let named = names.filter_map(|name| self.named_model("", name, &Providers::new()).ok());
        self.agent_model(&Providers::new()).into_iter().chain(named)
    }

    /// Masks every key and secret in sight, whether or not it is in use.
    pub(crate) fn masker(&self) -> Masker {
        let exported =
            self.settings.secrets.iter().filter_map(|name| Some((name.clone(), self.exported(name)?)));
        let stored = self.stored.iter().flatten().map(|(name, value)| (name.clone(), value.clone()));
        let secrets = exported
            .chain(stored)
            .chain(self.clients_secrets())
            .chain(self.belongings().into_iter().flat_map(|own| own.secrets.clone()))
            .map(|(name, value)| (name, value.trim().to_owned()));
        Masker::new(self.model_keys().into_iter().chain(secrets).chain(crate::mcp::secrets(self)))
    }

    /// Each with the name that it is masked by.
    fn model_keys(&self) -> Vec<(String, String)> {
        let mut keys = Vec::new();
        let mut add = |name: &str, key: &str| keys.push((name.to_owned(), key.trim().to_owned()));
        for (name, llm) in self.model_tables() {
            llm.api_key.iter().for_each(|key| add(&name, key.expose_secret()));
        }
        for name in self.key_variables() {
            // Emulators of AWS take any word. Credentials that a model does use are in `model_secrets`.
            let exported =
                self.exported(name).filter(|key| !AWS_VARIABLES.contains(&name) || looks_random(key));
            [exported, self.stored(name)].iter().flatten().for_each(|key| add(name, key));
        }
        for name in SERVERS_SECRETS {
            self.variable(name).iter().for_each(|token| add(name, token));
        }
        self.store_secrets().iter().for_each(|(name, secret)| add(name, secret));
        self.model_secrets.iter().for_each(|key| add("MODEL_CREDENTIAL", key.expose_secret()));
        self.forge_tokens.iter().for_each(|token| add("FORGE_TOKEN", token.expose_secret()));
        self.sources.iter().flat_map(|source| source.keys(self)).for_each(|(name, key)| add(name, key));
        keys
    }

    pub(crate) fn is_key_variable(&self, name: &str) -> bool {
        self.key_variables().any(|variable| variable == name)
    }

    pub(super) fn key_variables(&self) -> impl Iterator<Item = &str> {
        let named = self.settings.profiles.values().chain([&self.settings.llm]);
        let mut variables: Vec<&str> = ironhand_llm::key_variables().collect();
        variables.extend(named.filter_map(LlmSettings::key_variable));
        variables.into_iter()
    }

    pub(super) fn has_way_to_a_model(&self) -> bool {
        ["llm.model", "roles.agent"].iter().any(|key| self.is_set(key))
            || self.key_variables().any(|name| self.exported(name).or_else(|| self.stored(name)).is_some())
    }

    fn model_tables(&self) -> impl Iterator<Item = (String, &LlmSettings)> {
        let profiles =
            self.settings.profiles.iter().map(|(name, llm)| (format!("profiles.{name}.api_key"), llm));
        [("LLM_API_KEY".into(), &self.settings.llm)].into_iter().chain(profiles)
    }
}

/// Vendors' keys are random. A template's `your-key-here` must not be blotted out of every text that has it.
pub(super) fn looks_random(value: &str) -> bool {
    let has = |is_kind: fn(char) -> bool| value.contains(is_kind);
    has(char::is_numeric)
        || value.len() >= SHORTEST_KEY_OF_LETTERS && has(char::is_uppercase) && has(char::is_lowercase)
}
