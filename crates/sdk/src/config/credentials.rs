//! Where keys and secrets come from, and who gets which.

use std::collections::BTreeMap;

use ironhand_llm::LlmSettings;
use ironhand_tools::Masker;
use secrecy::ExposeSecret;

use super::Config;
use crate::secrets::{check_name, check_value};
use crate::{Error, Result};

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
        names.filter_map(|name| Some((name.clone(), self.secret_for_commands(name).ok()?))).collect()
    }

    /// Fails unless commands can get every secret that the settings name.
    pub(crate) fn check_secrets(&self) -> Result<()> {
        self.settings.secrets.iter().try_for_each(|name| self.secret_for_commands(name).map(drop))
    }

    fn secret_for_commands(&self, name: &str) -> Result<String> {
        check_name(name)?;
        let refused =
            || Error::config(format!("{name} is or holds a model's key, and commands never get one"));
        if self.is_key_variable(name) {
            return Err(refused());
        }
        let Some(value) = self.exported(name).or_else(|| self.stored(name)) else {
            self.stored.as_ref().map_err(Error::clone)?;
            return Err(Error::config(format!(
                "there is no secret {name}: export it, or store it with `ironhand secret set {name}`"
            )));
        };
        check_value(name, &value)?;
        if Masker::new(self.model_keys()).finds_secret(&value) { Err(refused()) } else { Ok(value) }
    }

    /// Masks every key and secret in sight, whether or not it is in use.
    pub(crate) fn masker(&self) -> Masker {
        let exported =
            self.settings.secrets.iter().filter_map(|name| Some((name.clone(), self.exported(name)?)));
        let stored = self.stored.iter().flatten().map(|(name, value)| (name.clone(), value.clone()));
        let secrets = exported.chain(stored).map(|(name, value)| (name, value.trim().to_owned()));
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
            [self.exported(name), self.stored(name)].iter().flatten().for_each(|key| add(name, key));
        }
        self.model_secrets.iter().for_each(|key| add("MODEL_CREDENTIAL", key.expose_secret()));
        for source in &self.sources {
            let entries = source.entries.iter().filter(|entry| entry.key().ends_with(".api_key"));
            let entries = entries.filter_map(|entry| Some(("MODEL_CREDENTIAL", entry.value.as_str()?)));
            let variables = source.variables.iter().filter(|variable| variable.holds_key(self));
            let all = variables.map(|variable| (&*variable.name, &*variable.value)).chain(entries);
            // A key is one word. Otherwise a repository could have any sentence blotted out.
            all.filter_map(|(name, key)| Some((name, key.split_whitespace().next()?)))
                .for_each(|(name, key)| add(name, key));
        }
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
