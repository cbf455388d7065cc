//! Keeps each key with the address that it was given for, as the layers are laid.

use ironhand_llm::provider_of;
use toml::Value;

use super::Config;
use super::document::Entry;
use super::layers::VARIABLES;
use super::models::KEY_KEYS;
use super::source::{Kind, Origin, Source};

impl Config {
    /// Removes the weaker keys that `entry` replaces, or would send to a place that they were not meant for.
    pub(super) fn displace_keys(&mut self, entry: &Entry, origin: &Origin) {
        let Some((name, table)) = entry.path.split_last() else { return };
        let table_name = table.join(".");
        if KEY_KEYS.contains(&name.as_str()) {
            self.keys_left_out.remove(&table_name);
        }
        // `api_key` comes before `api_key_env`, so a weaker layer's would still be used.
        if name == "api_key_env" && self.is_from_elsewhere(table, "api_key", origin) {
            self.remove_key(table, "api_key");
        }
        if !self.is_move(table, name, &entry.value) {
            return;
        }
        for key in KEY_KEYS {
            if !self.is_from_elsewhere(table, key, origin) || self.follows(table, key, origin) {
                continue;
            }
            let is_borrowed = table == ["llm"] && self.borrowed.has(key);
            if !is_borrowed && !self.keys_left_out.contains_key(&table_name) {
                let from = self.origins_in(table, key).first().map(ToString::to_string).unwrap_or_default();
                let fix = if table == ["llm"] { "export LLM_API_KEY, or " } else { "" };
                let text = format!(
                    "The key from {from} is not sent where {origin} leads. If a key is needed there, {fix}set \
                     {table_name}.api_key_env beside {}.",
                    entry.key()
                );
                self.keys_left_out.insert(table_name.clone(), text);
            }
            self.remove_key(table, key);
        }
        // A stronger key that was there all along is still in use.
        if KEY_KEYS.iter().any(|key| self.value_in(table, key).is_some()) {
            self.keys_left_out.remove(&table_name);
        }
    }

    /// The variable whose value would be mixed with the model, key and address in a project's file. They are then
    /// all left out.
    pub(super) fn rival_variable(&self, source: &Source) -> Option<&'static str> {
        let has_address = source.entries.iter().any(|entry| entry.in_llm() == Some("base_url"));
        let is_at_risk = has_address && source.digest.is_some() && self.exported("LLM_API_KEY").is_some();
        if source.kind != Kind::Dotenv && !is_at_risk {
            return None;
        }
        source.entries.iter().find_map(|entry| {
            let variable = variable_over(entry)?;
            let exported = self.exported(variable)?;
            let written = entry.value.as_str()?;
            let meant = if entry.in_llm() == Some("api_key_env") { self.variable(written) } else { None };
            (exported != meant.as_deref().unwrap_or(written)).then_some(variable)
        })
    }

    /// Whether requests would go somewhere else with this value. `[llm]`'s provider is minded when it is used.
    fn is_move(&self, table: &[String], name: &str, value: &Value) -> bool {
        let old = self.value_in(table, name);
        match name {
            "base_url" => old != Some(value),
            "model" if table != ["llm"] && self.value_in(table, "base_url").is_none() => old
                .and_then(Value::as_str)
                .is_some_and(|old| Some(provider_of(old)) != value.as_str().map(provider_of)),
            _ => false,
        }
    }

    /// The user's own flag or variable takes along a key from the same shell, or one that was given for no place.
    fn follows(&self, table: &[String], key: &str, origin: &Origin) -> bool {
        if matches!(origin, Origin::File(..)) {
            return false;
        }
        let variable = self.value_in(table, key).and_then(Value::as_str).filter(|_| key == "api_key_env");
        table != ["llm"]
            || matches!(self.origins_in(table, key), [Origin::Variable(_) | Origin::Flag])
            || variable.is_some_and(|name| self.exported(name).is_some())
            || self.key_owner.is_none() && !self.is_set("llm.base_url")
    }

    fn is_from_elsewhere(&self, table: &[String], name: &str, origin: &Origin) -> bool {
        let is_same = |other: &Origin| match (origin, other) {
            (Origin::File(one, _), Origin::File(other, _)) => one == other,
            _ => origin == other,
        };
        self.value_in(table, name).is_some() && !self.origins_in(table, name).iter().any(is_same)
    }

    /// It stays masked.
    fn remove_key(&mut self, table: &[String], name: &str) {
        let written = self.value_in(table, name).and_then(Value::as_str);
        let key = written.and_then(|it| if name == "api_key" { Some(it.into()) } else { self.variable(it) });
        self.model_secrets.extend(key.map(Into::into));
        let inner = table.iter().try_fold(&mut self.given, |outer, name| outer.get_mut(name)?.as_table_mut());
        inner.map(|inner| inner.remove(name));
    }

    fn value_in(&self, table: &[String], name: &str) -> Option<&Value> {
        table.iter().try_fold(&self.given, |outer, name| outer.get(name)?.as_table())?.get(name)
    }

    fn origins_in(&self, table: &[String], name: &str) -> &[Origin] {
        self.origins.get(&format!("{}.{name}", table.join("."))).map_or(&[], Vec::as_slice)
    }
}

/// The variable that overrides `entry`.
pub(super) fn variable_over(entry: &Entry) -> Option<&'static str> {
    let key = entry.key();
    let key = key.strip_suffix("_env").unwrap_or(&key);
    VARIABLES.into_iter().find(|(_, overridden)| *overridden == key).map(|(variable, _)| variable)
}
