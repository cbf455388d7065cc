//! Lays what a server's client asks for over the server's settings. It can never widen the sandbox, nor bring a
//! key of the server's together with an address of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironhand_store::Store;
use ironhand_workspace::BackendKind;
use serde_json::Value as Json;
use toml::{Table, Value};

use super::document::Entry;
use super::harmless::is_harmless;
use super::models::KEY_KEYS;
use super::source::Origin;
use super::{Config, read_value, schema};
use crate::hosting::{Brief, NO_KEY};
use crate::sandbox::Place;
use crate::secrets::{check_name, check_value};
use crate::{Error, ErrorKind, Result, mcp};

/// The profile that `llm.*` becomes when it comes with an address or a key.
const OWN_PROFILE: &str = "client";
/// A client can approve whatever is asked, so asking less gives it nothing new.
const FREE: [&str; 12] = [
    "approvals.allow",
    "approvals.deny",
    "attempts.",
    "condenser.",
    "confirm",
    "fallback",
    "forge.base",
    "forge.repository",
    "knowledge.disabled",
    "roles.",
    "stuck.",
    "verify.",
];
/// Where the server sets one of these, a client can only be stricter.
const FREE_UNLESS_SET: [&str; 7] =
    ["checkpoints.enabled", "delegation.max_depth", "max_cost", "max_steps", "max_time", "plan", "tools"];
/// What describes a model, and says neither where it is nor who pays.
const OF_MODEL: [&str; 14] = [
    "actions",
    "api",
    "api_version",
    "cache_markers",
    "context_window",
    "idle_timeout",
    "max_output_tokens",
    "max_retries",
    "model",
    "project",
    "reasoning_effort",
    "region",
    "temperature",
    "vision",
];
/// False ones would get around the server's `max_cost`, and a team's budgets.
const PRICES: [&str; 5] =
    ["base_model", "cache_read_price", "cache_write_price", "input_price", "output_price"];

/// What a server adds to the settings of each conversation.
pub(crate) struct Hosting {
    /// All conversations share one connection.
    pub store: Store,
    pub brief: Brief,
    /// The client's secrets, which only the sandbox gets.
    pub secrets: BTreeMap<String, String>,
}

impl Config {
    pub(crate) fn brief(&self) -> Option<&Brief> {
        self.hosting.as_ref().map(|hosting| &hosting.brief)
    }

    /// These settings for a conversation that a client has asked for.
    pub(crate) fn hosting(mut self, store: &Store, brief: &Brief) -> Result<Self> {
        // A log may lead back to another backend, and only a choice overrules that.
        if self.backend().is_sandbox() {
            let name = self.backend().name();
            self = self.set("workspace", name)?;
        }
        let server = self.for_clients().clone();
        let brief = &server.with_own(brief);
        let mut profiles = BTreeMap::<String, BTreeMap<String, Json>>::new();
        let mut settings = brief.settings.clone();
        settings.retain(|key, value| {
            !value.is_null() && (key != "llm.base_url" || !server.has(key, value) || brief.has_key())
        });
        let has_own_model = settings.contains_key("llm.base_url") || brief.has_key();
        self.keep_key_flags_at_home(has_own_model);

        for (key, value) in settings {
            match key.split('.').collect::<Vec<_>>()[..] {
                ["llm", name] if has_own_model => {
                    _ = profiles.entry(OWN_PROFILE.into()).or_default().insert(name.into(), value)
                }
                ["profiles", profile, name] => {
                    _ = profiles.entry(profile.into()).or_default().insert(name.into(), value)
                }
                ["llm", "api_key"] => {}
                _ => self = self.choose(&server, &key, &value)?,
            }
        }
        for (name, fields) in profiles {
            self = self.with_profile(&name, server.clients_profile(&fields)?)?;
        }
        if has_own_model {
            self = self.set("llm.model", OWN_PROFILE)?;
        }
        if self.agent_name() != server.agent_name() {
            self.forget_servers_prices(brief)?;
        }
        if let Some(name) = &brief.switched_to {
            self = self.with_agent(name)?;
        }

        let servers =
            brief.mcp_servers.iter().map(|(name, fields)| Ok(mcp::of_client(fields)?.named(name.clone())));
        self.own_servers = servers.collect::<Result<_>>()?;
        let secrets = brief
            .secrets
            .iter()
            .map(|(name, value)| Ok((name.clone(), server.clients_secret(name, value.as_deref())?)));
        let secrets = secrets.collect::<Result<_>>()?;
        self.hosting = Some(Arc::new(Hosting { store: store.clone(), brief: brief.clone(), secrets }));
        Ok(self)
    }

    /// They are those of its own model, and would make another look as cheap.
    fn forget_servers_prices(&mut self, brief: &Brief) -> Result<()> {
        let tables = self.given.get_mut("llm").and_then(Value::as_table_mut);
        for table in tables.into_iter().chain([&mut self.llm_overrides]) {
            table.retain(|name, _| {
                !PRICES.contains(&name) || brief.settings.contains_key(&format!("llm.{name}"))
            });
        }
        self.settle()
    }

    /// From here on, whatever names a model is a client's choice, and the server's key has its owner.
    pub(super) fn for_clients(&mut self) -> &Self {
        if self.owning_model().is_none() {
            self.key_owner = self.agent_name().map(String::from);
        }
        self.distrusts_ports = true;
        self
    }

    pub(crate) fn with_profile(mut self, name: &str, table: Table) -> Result<Self> {
        let entry = Entry::new(&format!("profiles.{name}"), Table::new(), None);
        self.put(Entry { value: table.into(), ..entry }, Origin::Flag);
        self.settle().map(|()| self)
    }

    /// A server has checked the directory that it named, and not where a link may lead by now.
    pub(crate) fn check_place(&self, place: &Place) -> Result<()> {
        match self.directory().filter(|_| self.hosting.is_some()) {
            Some(named) if named != place.directory() && named != place.root => Err(Error::new(
                ErrorKind::Forbidden,
                format!("{} has become a link to another place", named.display()),
            )),
            _ => Ok(()),
        }
    }

    /// Fails unless a client may give `key` this value. Returns that as [`set`](Self::set) takes it.
    pub(crate) fn vet(&self, key: &str, value: &Json) -> Result<String> {
        let text = value.to_string();
        if value.is_object() || value.is_null() {
            return Err(Error::config(format!(
                "`{key}` takes one value. Give a table's keys one by one, as in `llm.model`"
            )));
        }
        let entry = read_value(key, &text, None)?;
        let is_among_tools = || {
            let (own, wanted) =
                (self.settings.tools.iter().flatten(), entry.value.as_array().into_iter().flatten());
            key == "tools" && wanted.filter_map(Value::as_str).all(|name| own.clone().any(|own| own == name))
        };
        let is_allowed = self.is_free(key)
            || is_harmless(&entry, &self.settings)
            || is_among_tools()
            || self.is_offered_image(key, value)
            || self.has(key, value);
        if is_allowed { Ok(text) } else { Err(not_for_clients(key)) }
    }

    /// Whether any value of it is a client's to choose.
    pub(super) fn is_free(&self, key: &str) -> bool {
        FREE.iter().any(|free| key == *free || free.ends_with('.') && key.starts_with(free))
            || FREE_UNLESS_SET.contains(&key) && !self.is_set(key)
            || key.strip_prefix("llm.").is_some_and(|name| self.describes_model(name))
    }

    /// A whole profile, which takes nothing from another. With an address it has a key, so that none is looked for.
    pub(crate) fn clients_profile(&self, fields: &BTreeMap<String, Json>) -> Result<Table> {
        let mut table = Table::new();
        let address =
            fields.get("base_url").and_then(Json::as_str).map(str::trim).filter(|it| !it.is_empty());
        for (name, value) in fields {
            let is_own_price =
                PRICES.contains(&name.as_str()) && address.is_some_and(|it| self.may_price(name, it));
            if !self.describes_model(name)
                && !is_own_price
                && !["api_key", "base_url"].contains(&name.as_str())
            {
                read_value(&format!("llm.{name}"), &value.to_string(), None)?;
                return Err(not_for_clients(name));
            }
            if !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()) {
                table.insert(
                    name.clone(),
                    read_value(&format!("llm.{name}"), &value.to_string(), None)?.value,
                );
            }
        }
        if !table.contains_key("model") {
            return Err(Error::config("a profile, a key or an address needs `model` beside it"));
        }
        if table.contains_key("base_url") {
            table.entry("api_key").or_insert(NO_KEY.into());
        }
        Ok(table)
    }

    /// What the caller has set, as a server takes it.
    pub(crate) fn choices_for_server(&self) -> BTreeMap<String, Json> {
        let keys = self.choices.iter().map(|(key, _)| key).filter(|key| *key != "secrets");
        keys.filter_map(|key| Some((key.clone(), serde_json::json!(self.get(key)?)))).collect()
    }

    /// The secrets that the caller has named, as opposed to a file of this machine's.
    pub(crate) fn secrets_for_server(&self) -> BTreeMap<String, Option<String>> {
        let is_chosen = |name: &str| {
            self.choices.iter().any(|(key, text)| {
                key == "secrets"
                    && text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
            })
        };
        self.passed_secrets()
            .into_iter()
            .filter(|(name, _)| is_chosen(name))
            .map(|(name, value)| (name, Some(value)))
            .collect()
    }

    fn choose(self, server: &Self, key: &str, value: &Json) -> Result<Self> {
        let text = server.vet(key, value)?;
        match value.as_array() {
            // One at a time, they are added to the server's.
            Some(rules) if key == "approvals.deny" => {
                rules.iter().filter_map(Json::as_str).try_fold(self, |config, rule| {
                    if rule.starts_with('[') {
                        Err(Error::config("a rule starts with a tool's name"))
                    } else {
                        config.set(key, rule)
                    }
                })
            }
            _ if server.is_offered_image(key, value) && self.backend() != BackendKind::Kubernetes => {
                self.set("workspace", "docker")?.set(key, text)
            }
            _ => self.set(key, text),
        }
    }

    fn is_offered_image(&self, key: &str, value: &Json) -> bool {
        key == "image.name" && self.settings.server.images.iter().any(|image| value == image)
    }

    pub(super) fn has(&self, key: &str, value: &Json) -> bool {
        match self.get(key) {
            // The answer would tell a right guess from a wrong one.
            _ if key.ends_with("api_key") => false,
            Some(own) => serde_json::json!(own) == *value,
            None => schema::keys().iter().any(|known| known.key == key && known.default == *value),
        }
    }

    fn describes_model(&self, name: &str) -> bool {
        OF_MODEL.contains(&name)
            || PRICES.contains(&name) && self.settings.max_cost.is_none() && !self.is_tenants()
    }

    /// Fails if [`keep_key_flags_at_home`](Self::keep_key_flags_at_home) would leave the server's own model keyless.
    pub(crate) fn check_key_flags(&self) -> Result<()> {
        let has_flag = |name: &str| self.llm_overrides.contains_key(name);
        match self.agent_name().filter(|name| self.profile(name).is_some()) {
            Some(name) if KEY_KEYS.into_iter().any(has_flag) && !has_flag("base_url") => {
                Err(Error::config(format!(
                    "a server's flag gives no key to a profile, since clients can rewrite those. Set profiles.{name}.api_key_env"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The server's flags hold for whichever profile is the agent's, and a client can write profiles.
    fn keep_key_flags_at_home(&mut self, has_own_model: bool) {
        let has_address = self.llm_overrides.contains_key("base_url");
        let is_kept = |name: &str| has_own_model || KEY_KEYS.contains(&name) && !has_address;
        let (kept, rest): (Table, Table) =
            std::mem::take(&mut self.llm_overrides).into_iter().partition(|(name, _)| is_kept(name));
        self.loaded_llm.extend(kept);
        self.llm_overrides = rest;
    }

    /// Without a value it is the stored one, and never a variable of the server's.
    pub(crate) fn clients_secret(&self, name: &str, value: Option<&str>) -> Result<String> {
        check_name(name)?;
        let absent = || Error::config(format!("there is no stored secret {name}"));
        let value = match (value, self.belongings()) {
            (Some(value), _) => value.to_owned(),
            (None, Some(own)) => own.secrets.get(name).cloned().ok_or_else(absent)?,
            _ if self.is_key_variable(name) || self.is_servers_own(name) || name.starts_with("LLM_") => {
                return Err(Error::new(
                    ErrorKind::Forbidden,
                    format!("{name} is a key of the server's, and commands never get one"),
                ));
            }
            _ => self.stored(name).ok_or_else(absent)?,
        };
        check_value(name, &value).map(|()| value)
    }

    /// Whether a secret of this name steers something that runs outside the sandbox.
    pub(crate) fn is_servers_own(&self, name: &str) -> bool {
        ["IRONHAND_", "OTEL_"].iter().any(|prefix| name.starts_with(prefix))
            || ["SESSION_API_KEY", "OH_MAX_CONCURRENT_RUNS"].contains(&name)
            || mcp::uses_variable(self, name)
    }
}

pub(super) fn not_for_clients(key: &str) -> Error {
    let fix = "Only the server's own configuration can";
    Error::new(ErrorKind::Forbidden, format!("a client cannot set `{key}` to that. {fix}"))
}
