//! Settings: defaults, the user's files, the project's, the environment, then what the caller sets.

mod credentials;
mod directions;
mod document;
mod dotenv;
mod folders;
mod forge;
mod harmless;
mod hosted;
mod lasting;
mod layers;
mod mistakes;
mod models;
mod openhands;
mod overview;
mod pairing;
mod project;
mod save;
mod schema;
mod server;
mod settings;
mod source;
mod store;
mod team;
mod tenant;
#[cfg(test)]
mod tests;
mod text_file;
mod trust;
mod warnings;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ironhand_workspace::Progress;
use secrecy::SecretString;
use toml::{Table, Value};

use self::document::Entry;
pub(crate) use self::folders::Folders;
pub use self::forge::ForgeSettings;
use self::hosted::Hosting;
use self::layers::Borrowed;
use self::mistakes::{check_rules, validate};
pub(crate) use self::models::Providers;
pub use self::overview::{Overview, Setting, SettingsFile};
pub use self::server::{ScheduleSettings, ServerSettings};
pub(crate) use self::settings::{Settings, VerifySettings};
use self::source::{Origin, Source};
pub use self::team::{OrganisationSettings, TeamSettings};
use self::tenant::Tenant;
pub(crate) use self::text_file::read_text;
pub use self::text_file::{decode_text, read_at_most};
use crate::remote::Link;
use crate::secrets::Secrets;
use crate::{Error, Result};

/// Validated settings. Their keys are those of `config.toml`, such as `llm.model` and `sandbox.network`.
#[derive(Clone)]
pub struct Config {
    /// What was set, as opposed to left at its default.
    given: Table,
    /// Where each of those came from. A list can have several origins.
    origins: BTreeMap<String, Vec<Origin>>,
    /// The files that were read, the weakest first.
    sources: Vec<Source>,
    /// `[llm]` as the files and the environment have it, and what has been set over that since.
    loaded_llm: Table,
    llm_overrides: Table,
    /// The model that the key in `[llm]` was given together with.
    key_owner: Option<String>,
    /// Whether a key with no owner is kept from self-hosted models, whose port a client's command could have taken.
    distrusts_ports: bool,
    /// Why a table of a model, by its name, no longer has a weaker layer's key.
    keys_left_out: BTreeMap<String, String>,
    /// What the caller has set, in order and as they wrote it.
    choices: Vec<(String, String)>,
    borrowed: Borrowed,
    /// The secrets of `ironhand secret`, or why they cannot be read.
    stored: Result<Secrets>,
    directory: Option<PathBuf>,
    pub(crate) settings: Settings,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) folders: Folders,
    /// Keys that the settings may no longer show: replaced ones, and those read from credential files.
    pub(crate) model_secrets: Vec<SecretString>,
    forge_tokens: Vec<SecretString>,
    /// Those that a front end has added.
    pub(crate) tools: Vec<Arc<dyn ironhand_tools::Tool>>,
    /// The deny rules that the caller set, which a conversation keeps.
    pub(crate) own_deny_rules: Vec<String>,
    /// The MCP servers that the caller added.
    pub(crate) own_servers: Vec<ironhand_mcp::Entry>,
    /// What commands get besides their usual variables.
    pub(crate) task_variables: BTreeMap<String, String>,
    pub(crate) progress: Progress,
    /// The image that a resumed conversation had.
    pub(crate) earlier_image: Option<String>,
    /// The server that conversations are on.
    pub(crate) link: Option<Link>,
    /// Set if this process is that server.
    pub(crate) hosting: Option<Arc<Hosting>>,
    /// Set if that has a team, and these are one person's.
    tenant: Option<Arc<Tenant>>,
}

impl Config {
    /// Reads the user's files and this process's environment, and no project's files.
    pub fn load() -> Result<Self> {
        Self::with_environment(process_environment())
    }

    /// Like [`load`](Self::load), with the files of the project in `directory`. `None` is WORKSPACE_BASE, or else
    /// the current directory.
    pub fn load_in(directory: Option<&Path>) -> Result<Self> {
        Self::of_project(process_environment(), directory)
    }

    /// Like [`load`](Self::load), but with no settings if they have a mistake, so that it can be repaired.
    #[doc(hidden)]
    pub fn load_to_repair() -> Result<Self> {
        Self::load().or_else(|_| Self::empty(process_environment()))
    }

    /// Like [`load`](Self::load), as if these were all the environment's variables.
    pub fn with_environment(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self> {
        let environment = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self::empty(environment)?.with_layers(Vec::new())
    }

    fn of_project(environment: BTreeMap<String, String>, directory: Option<&Path>) -> Result<Self> {
        let mut config = Self::empty(environment)?;
        let mut sources = project::read(&config, directory.unwrap_or(Path::new(".")))?;
        config.directory = directory.map(PathBuf::from);
        if directory.is_none()
            && let Some(base) = project::workspace_base(&config, &sources)?
        {
            let mut more = project::read(&config, &base)?;
            more.retain(|source| sources.iter().all(|known| known.path != source.path));
            sources.extend(more);
            config.directory = Some(base);
        }
        let mut config = config.with_layers(sources)?;
        let keys = project::keys_above(&config, config.directory().unwrap_or(Path::new(".")));
        config.model_secrets.extend(keys.into_iter().map(SecretString::from));
        Ok(config)
    }

    fn empty(environment: BTreeMap<String, String>) -> Result<Self> {
        let folders = Folders::find(&environment)?;
        Ok(Self {
            given: Table::new(),
            origins: BTreeMap::new(),
            sources: Vec::new(),
            loaded_llm: Table::new(),
            llm_overrides: Table::new(),
            key_owner: None,
            distrusts_ports: false,
            keys_left_out: BTreeMap::new(),
            choices: Vec::new(),
            borrowed: Borrowed::default(),
            stored: crate::secrets::read(&folders),
            directory: None,
            settings: Settings::default(),
            environment,
            folders,
            model_secrets: Vec::new(),
            forge_tokens: Vec::new(),
            tools: Vec::new(),
            own_deny_rules: Vec::new(),
            own_servers: Vec::new(),
            task_variables: BTreeMap::new(),
            progress: Arc::new(|_| {}),
            earlier_image: None,
            link: None,
            hosting: None,
            tenant: None,
        })
    }

    /// The directory that [`load_in`](Self::load_in) settled on, if it was not left to the current one.
    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// Sets one key, as `--set KEY=VALUE` does. The value is TOML, or else plain text. For a list, a single
    /// item is added to it, while `[...]` replaces it.
    pub fn set(mut self, key: &str, value: impl ToString) -> Result<Self> {
        let (key, text) = (key.trim(), value.to_string());
        let entry = read_value(key, &text, self.get(key))?;
        if let ["llm", name] = key.split('.').collect::<Vec<_>>()[..] {
            self.llm_overrides.insert(name.into(), entry.value.clone());
            self.key_owner.take_if(|_| name.starts_with("api_key"));
        }
        if !entry.value.is_array() || text.starts_with('[') {
            self.origins.remove(key);
        }
        self.put(entry, Origin::Flag);
        self.choices.push((key.into(), text.clone()));
        self.settle()?;
        match (key, &self.settings.approvals.deny) {
            ("secrets", _) => self.check_secrets()?,
            ("approvals.deny", all) if text.starts_with('[') => self.own_deny_rules.clone_from(all),
            ("approvals.deny", all) => self.own_deny_rules.extend(all.last().cloned()),
            _ => {}
        }
        Ok(self)
    }

    /// Has `show` called with a line now and then while a sandbox takes long: to pull an image, or to reconnect.
    #[must_use]
    pub fn on_progress(self, show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(show), ..self }
    }

    /// Has conversations and their [`History`](crate::History) be those of the `ironhand serve` at `url`.
    ///
    /// The server's settings apply there, with what you [`set`](Self::set) as far as it allows that. Paths are the server's.
    pub fn on_server(self, url: &str, token: &str) -> Result<Self> {
        Ok(Self { link: Some(Link::new(url, token)?), ..self })
    }

    /// The address given to [`on_server`](Self::on_server).
    pub fn server(&self) -> Option<&str> {
        self.link.as_ref().map(Link::address)
    }

    pub(crate) fn require_local(&self, what: &str) -> Result<()> {
        match self.link {
            Some(_) => Err(Error::config(format!(
                "{what} cannot be had on a server; leave that out, or work locally"
            ))),
            None => Ok(()),
        }
    }

    /// Where the user's settings are read from. The file need not exist.
    pub fn file(&self) -> PathBuf {
        self.folders.config_file()
    }

    /// Puts top-level settings back to their defaults, from the next [`set`](Self::set) on.
    pub(crate) fn forget(&mut self, keys: &[&str]) {
        self.given.retain(|key, _| !keys.contains(&key));
    }

    pub(crate) fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether the caller set it, as opposed to a file or a variable. Only that can loosen a resumed conversation.
    pub(crate) fn is_chosen(&self, key: &str) -> bool {
        self.origins_of(key).contains(&Origin::Flag)
    }

    fn get(&self, key: &str) -> Option<&Value> {
        document::get(&self.given, key)
    }
}

/// Shows no settings, because some are keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("file", &self.file()).finish_non_exhaustive()
    }
}

fn process_environment() -> BTreeMap<String, String> {
    let unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(unicode).collect()
}

/// The first reading of `text` that suits the setting. A single item is added to the `present` list.
fn read_value(key: &str, text: &str, present: Option<&Value>) -> Result<Entry> {
    let mut items = present.and_then(Value::as_array).cloned().unwrap_or_default();
    match key {
        // As `--tools` takes them.
        "tools" => items.extend(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Value::from)),
        _ => items.push(text.into()),
    }
    let switch = ["on", "off"].contains(&text).then(|| (text == "on").into());
    let readings = [text.parse::<Value>().ok(), Some(text.into()), switch, Some(items.into())];

    let mut first_mistake = None;
    for entry in readings.into_iter().flatten().map(|value| Entry::new(key, value, None)) {
        match validate(&entry.alone()) {
            Ok(_) => return Ok(check_rules(&entry).map(|()| entry)?),
            Err(mistake) => _ = first_mistake.get_or_insert(mistake.message),
        }
    }
    Err(Error::config(first_mistake.unwrap_or_default()))
}
