//! What a server's client may write to the user's file, where it also holds for the command line.

use serde_json::Value as Json;
use toml::Value;

use super::harmless::is_harmless;
use super::hosted::not_for_clients;
use super::models::KEY_KEYS;
use super::source::Origin;
use super::{Config, read_value};
use crate::{Error, ErrorKind, Result};

/// These would also decide what the user's own runs do without a sandbox.
const FOR_ONE_CONVERSATION: [&str; 5] =
    ["approvals.allow", "confirm", "forge.base", "forge.repository", "verify.command"];
/// A client can add to the user's, and take nothing away.
const RESTRICTING_LISTS: [&str; 2] = ["approvals.deny", "knowledge.disabled"];
const NAMING_MODELS: [&str; 8] = [
    "attempts.models",
    "fallback",
    "llm.model",
    "roles.agent",
    "roles.delegate",
    "roles.judge",
    "roles.summary",
    "roles.vision",
];

impl Config {
    /// Fails unless a client may save this. `None` takes it out.
    pub(crate) fn vet_lasting(&self, key: &str, value: Option<&Json>) -> Result<()> {
        let is_free = self.is_free(key) && !FOR_ONE_CONVERSATION.contains(&key);
        let is_allowed = match value {
            _ if RESTRICTING_LISTS.contains(&key) => {
                let items = value.and_then(Json::as_array).map_or(&[][..], Vec::as_slice);
                self.users_items(key).all(|own| items.iter().any(|item| item == own))
            }
            Some(value) => {
                let entry = read_value(key, &self.vet(key, value)?, None)?;
                // What only a flag or a project allows must not become the rule.
                let is_within_own = (key == "tools" || self.has(key, value)) && !self.is_set_elsewhere(key);
                is_free || is_harmless(&entry, &self.settings) || is_within_own
            }
            None => is_free || !self.is_set(key) && !key.starts_with("profiles.") && !key.contains("api_key"),
        };
        if is_allowed { Ok(()) } else { Err(not_for_clients(key)) }
    }

    /// The model in the file owns the key in `[llm]`, so saving another provider's would send the key there.
    pub(crate) fn vet_saved_model(&self, model: &str) -> Result<()> {
        let has_loose_key = KEY_KEYS.iter().any(|name| self.loaded_llm.contains_key(*name))
            && !self.loaded_llm.contains_key("base_url");
        let mut config = self.clone();
        config.for_clients();
        match has_loose_key && config.profile(model.trim()).is_none() && config.is_foreign(model) {
            true => Err(Error::new(
                ErrorKind::Forbidden,
                "that model would get the server's key, which may be another provider's. Make a profile for it, and \
                 save the profile's name",
            )),
            false => Ok(()),
        }
    }

    /// A setting that names this profile.
    pub(crate) fn setting_that_names(&self, profile: &str) -> Option<&'static str> {
        let is_it = |value: &Value| value.as_str().is_some_and(|name| name.trim() == profile);
        let has_it =
            |value: &Value| is_it(value) || value.as_array().is_some_and(|all| all.iter().any(is_it));
        NAMING_MODELS.into_iter().find(|key| self.get(key).is_some_and(has_it))
    }

    pub(crate) fn has_profile_elsewhere(&self, name: &str) -> bool {
        let own = format!("profiles.{name}");
        let is_its =
            |key: &&String| ["profiles", &own].contains(&key.as_str()) || key.starts_with(&format!("{own}."));
        self.origins.keys().filter(is_its).any(|key| self.is_set_elsewhere(key))
    }

    /// Whether anything but the user's own file sets it.
    fn is_set_elsewhere(&self, key: &str) -> bool {
        self.origins_of(key)
            .iter()
            .any(|origin| !matches!(origin, Origin::File(path, _) if **path == *self.file()))
    }

    fn users_items(&self, key: &str) -> impl Iterator<Item = &str> {
        let entries =
            self.sources.iter().filter(|source| source.path == self.file()).flat_map(|it| &it.entries);
        let lists = entries.filter(move |entry| entry.key() == key);
        lists.filter_map(|entry| entry.value.as_array()).flatten().filter_map(Value::as_str)
    }
}
