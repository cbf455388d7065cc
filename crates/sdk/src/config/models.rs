//! From a name to a model. A name is a profile, or else a model as `provider/name`.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironhand_llm::provider::Provider;
use ironhand_llm::{LlmSettings, Model, is_self_hosted, provider_of};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use super::Config;
use super::mistakes::validate;
use super::tenant::place_of;
use crate::{Error, Result};

/// The settings that say where a provider is and how to get in, as opposed to describing one model.
const ENDPOINT_KEYS: [&str; 12] = [
    "api_key",
    "api_key_env",
    "base_url",
    "api",
    "ca_file",
    "region",
    "project",
    "api_version",
    "aws_profile",
    "credentials_file",
    "idle_timeout",
    "max_retries",
];
/// Where OpenHands sends the models that it names `openhands/NAME`. It is a LiteLLM proxy.
const OPENHANDS_PROXY: &str = "https://llm-proxy.app.all-hands.dev/";
pub(super) const KEY_KEYS: [&str; 2] = ["api_key", "api_key_env"];

/// Which model or profile does what.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Roles {
    /// Takes every step, unless `llm.model` is set.
    pub agent: Option<String>,
    /// Writes summaries.
    pub summary: Option<String>,
    /// Takes the steps of delegates.
    pub delegate: Option<String>,
    /// Describes the images that the agent's model cannot see.
    pub vision: Option<String>,
    /// Chooses among attempts.
    pub judge: Option<String>,
}

/// The providers that a program has brought, by the name of their model.
pub(crate) type Providers = BTreeMap<String, Arc<dyn Provider>>;

impl Config {
    /// These settings, with the `delegate` role as the agent.
    pub(crate) fn for_delegate(&self) -> Result<Self> {
        match &self.settings.roles.delegate {
            Some(name) => self.with_agent(name),
            None => Ok(self.clone()),
        }
    }

    /// These settings with another agent. Of what was said about the present one, only what a role would
    /// inherit carries over.
    pub(crate) fn with_agent(&self, name: &str) -> Result<Self> {
        let (mut config, table) = (self.clone(), self.table_for(name)?);
        config.loaded_llm = self.home_table();
        (config.llm_overrides, config.key_owner, config.borrowed, config.distrusts_ports) =
            Default::default();
        config.given.insert("llm".into(), table.into());
        config.settings = validate(&config.given)?;
        Ok(config)
    }

    pub(crate) fn agent_model(&self, providers: &Providers) -> Result<Model> {
        let profile = self.agent_name().filter(|name| self.profile(name).is_some());
        self.resolve(self.agent_table()?, providers).map_err(|problem| {
            let problem = profile.map(|name| in_profile(name, &problem)).unwrap_or(problem);
            Error::config([vec![problem], self.reasons_for_no_model()].concat().join("\n"))
        })
    }

    /// `setting` is where the name was given.
    pub(crate) fn named_model(&self, setting: &str, name: &str, providers: &Providers) -> Result<Model> {
        self.resolve(self.table_for(name)?, providers).map_err(|problem| match self.profile(name) {
            Some(_) => Error::config(in_profile(name, &problem)),
            None => Error::config(format!(
                "{setting} names `{name}`, which is no profile, and as a model it fails: {problem}. \
                 [profiles.NAME] can give a model an address and a key of its own"
            )),
        })
    }

    fn resolve(&self, table: Table, providers: &Providers) -> Result<Model, String> {
        let mut settings: LlmSettings =
            table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?;
        let place = place_of(&settings);
        if let Some(name) = settings.model.as_deref().and_then(|name| name.trim().strip_prefix("openhands/"))
        {
            // Otherwise it would get the key of the user's own proxy.
            if settings.api_key.is_none() && settings.key_variable().is_none() {
                return Err(
                    "llm.api_key (LLM_API_KEY) is not set, and an `openhands/` model needs one".into()
                );
            }
            settings.model = Some(format!("litellm_proxy/{name}"));
            settings.base_url.get_or_insert_with(|| OPENHANDS_PROXY.into());
        }
        let model = match settings.model.as_ref().and_then(|name| providers.get_key_value(name)) {
            Some((name, provider)) => Model::custom(name, provider.clone(), &settings),
            None => Model::resolve(&settings, &|name| self.model_variable(name)),
        };
        let model = model.map_err(|error| error.to_string())?;
        self.check_model(&model, place).map(|()| model).map_err(|error| error.to_string())
    }

    /// The agent's profile, if an exported `LLM_API_KEY` can only be meant for it, and is not its key.
    pub(super) fn profile_without_exported_key(&self) -> Option<&str> {
        let exported = self.exported("LLM_API_KEY")?;
        let name = self.agent_name().filter(|name| self.profile(name).is_some())?;
        let loaded = self.loaded_llm.get("model").and_then(Value::as_str);
        let table = self.agent_table().ok()?;
        let text = |key: &str| table.get(key).and_then(Value::as_str);
        let key = text("api_key").map(String::from).or_else(|| self.variable(text("api_key_env")?));
        (loaded.is_none_or(|model| self.profile(model).is_some()) && key != Some(exported)).then_some(name)
    }

    pub(super) fn agent_name(&self) -> Option<&str> {
        self.settings.llm.model.as_deref().or(self.settings.roles.agent.as_deref()).map(str::trim)
    }

    fn agent_table(&self) -> Result<Table> {
        let Some(name) = self.agent_name().filter(|name| self.profile(name).is_some()) else {
            return Ok(self.home_table());
        };
        let mut table = self.table_for(name)?;
        if self.llm_overrides.contains_key("api_key_env") {
            table.remove("api_key");
        }
        table.extend(self.llm_overrides.clone().into_iter().filter(|(key, _)| key != "model"));
        Ok(table)
    }

    /// `[llm]`, with the model that it describes. Choosing a profile instead does not change whose key it holds.
    fn home_table(&self) -> Table {
        let mut table = self.get("llm").and_then(Value::as_table).cloned().unwrap_or_default();
        match self.agent_name() {
            Some(name) if self.profile(name).is_some() => table = self.loaded_llm.clone(),
            Some(name) => _ = table.insert("model".into(), name.into()),
            None => {}
        }
        self.without_foreign_key(table)
    }

    /// A key stays with its provider when another's model is chosen. With an address, it goes there either way.
    fn without_foreign_key(&self, mut table: Table) -> Table {
        let name = table.get("model").and_then(Value::as_str);
        let is_foreign = name.map_or(self.owning_model().is_some(), |name| self.is_foreign(name));
        if is_foreign && !table.contains_key("base_url") {
            table.retain(|key, _| !KEY_KEYS.contains(&key));
        }
        table
    }

    /// Whether the key in `[llm]` was not meant for this model.
    pub(super) fn is_foreign(&self, model: &str) -> bool {
        match self.owning_model() {
            Some(owner) => provider_of(owner) != provider_of(model.trim()),
            None => self.distrusts_ports && is_self_hosted(model.trim()),
        }
    }

    pub(super) fn owning_model(&self) -> Option<&str> {
        self.key_owner.as_deref().filter(|name| self.profile(name).is_none())
    }

    fn table_for(&self, name: &str) -> Result<Table> {
        let home = self.home_table();
        if let Some(profile) = self.profile(name) {
            let mut table = profile.clone();
            if !table.contains_key("model") {
                return Err(Error::config(format!(
                    "profiles.{name}.model is not set: name the profile's model"
                )));
            }
            // A key goes only where it was meant to go.
            let is_same_place =
                provider(&table) == provider(&home) && table.get("base_url") == home.get("base_url");
            if is_same_place && KEY_KEYS.iter().all(|key| !table.contains_key(*key)) {
                table.extend(pick(&home, &KEY_KEYS));
            }
            return Ok(table);
        }
        let mut table = Table::from_iter([("model".into(), name.into())]);
        let known = [self.agent_table()?, home, self.without_foreign_key(self.loaded_llm.clone())];
        if let Some(same) = known.iter().find(|known| known.get("model") == table.get("model")) {
            return Ok(same.clone());
        }
        // Names without a prefix at an address of the user's are all that server's.
        let is_bare = |table: &Table| {
            table.get("model").and_then(Value::as_str).is_some_and(|name| !name.contains('/'))
        };
        let is_sibling = |known: &&Table| {
            provider(known) == provider(&table)
                || known.contains_key("base_url") && is_bare(known) && is_bare(&table)
        };
        let sibling = known.iter().find(is_sibling);
        table.extend(sibling.into_iter().flat_map(|sibling| pick(sibling, &ENDPOINT_KEYS)));
        Ok(table)
    }

    pub(super) fn profile(&self, name: &str) -> Option<&Table> {
        self.get("profiles")?.get(name)?.as_table()
    }
}

fn provider(table: &Table) -> Option<&str> {
    Some(provider_of(table.get("model")?.as_str()?.trim()))
}

fn pick<'a>(table: &'a Table, keys: &'a [&str]) -> impl Iterator<Item = (String, Value)> + 'a {
    keys.iter().filter_map(|key| Some((key.to_string(), table.get(*key)?.clone())))
}

/// The adapters know only `[llm]` and its variables.
fn in_profile(name: &str, problem: &str) -> String {
    let variables = [" (LLM_MODEL)", " (LLM_API_KEY)", " (LLM_BASE_URL)"];
    let problem =
        variables.iter().fold(problem.to_owned(), |problem, variable| problem.replace(variable, ""));
    problem.replace("LLM_BASE_URL", "llm.base_url").replace("llm.", &format!("profiles.{name}."))
}
