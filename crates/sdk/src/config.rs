//! Settings: defaults, then the user's file, then the environment, then what the caller sets.

mod folders;
mod limits;
mod models;
mod settings;
#[cfg(test)]
mod tests;
mod text_file;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use ironhand_store::{Durability, Store};
use ironhand_tools::Masker;
use secrecy::{ExposeSecret, SecretString};
use toml::{Table, Value};

pub(crate) use self::folders::Folders;
pub(crate) use self::models::Providers;
pub(crate) use self::settings::{Settings, VerifySettings};
pub use self::text_file::decode_text;
pub(crate) use self::text_file::read_text;
use crate::{Error, Result};

const VARIABLES: [(&str, &str); 3] =
    [("LLM_MODEL", "llm.model"), ("LLM_API_KEY", "llm.api_key"), ("LLM_BASE_URL", "llm.base_url")];

/// Validated settings. Their keys are those of `config.toml`, such as `llm.model` and `sandbox.network`.
#[derive(Clone)]
pub struct Config {
    /// What was set, as opposed to left at its default.
    given: Table,
    /// `[llm]` as the file and the environment have it, and what has been set over that since.
    loaded_llm: Table,
    llm_overrides: Table,
    /// The model that the key in `[llm]` was given together with.
    key_owner: Option<String>,
    pub(crate) settings: Settings,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) folders: Folders,
    /// Keys that the settings may no longer show: replaced ones, and those read from credential files.
    pub(crate) model_secrets: Vec<SecretString>,
}

impl Config {
    /// Reads the user's `config.toml`, if there is one, and this process's environment.
    pub fn load() -> Result<Self> {
        let unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self::with_environment(std::env::vars_os().filter_map(unicode))
    }

    /// Like [`load`](Self::load), with the files of the project in `directory`. `None` is WORKSPACE_BASE, or else
    /// the current directory.
    pub fn load_in(_directory: Option<&Path>) -> Result<Self> {
        Self::load()
    }

    /// The directory that [`load_in`](Self::load_in) settled on, if it was not left to the current one.
    pub fn directory(&self) -> Option<&Path> {
        None
    }

    /// What the user should know about how their files were read.
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The project's files with settings that wait for [`trust`](Self::trust), each with those settings in words.
    pub fn untrusted_files(&self) -> Vec<(PathBuf, Vec<String>)> {
        Vec::new()
    }

    /// Trusts a file of the project for as long as its content stays the same. Load the settings again afterwards.
    pub fn trust(&self, _file: &Path) -> Result<()> {
        Err(Error::config("trust is not built yet"))
    }

    /// Whether the user has trusted the file at this absolute path, with this content.
    pub(crate) fn trusts(&self, _file: &Path, _content: &[u8]) -> bool {
        false
    }

    /// Writes one key to the user's file, and keeps the rest of that as it is. The value is as for [`set`](Self::set).
    pub fn save(&self, _key: &str, _value: &str) -> Result<()> {
        Err(Error::config("saving is not built yet"))
    }

    /// The secrets that commands get, by name.
    pub(crate) fn passed_secrets(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// Like [`load`](Self::load), as if these were all the environment's variables.
    pub fn with_environment(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self> {
        let environment: BTreeMap<String, String> =
            variables.into_iter().map(|(n, v)| (n.into(), v.into())).collect();
        let folders = Folders::find(&environment)?;
        let file = folders.config_file();
        let mut given = read_text(&file)?.map_or(Ok(Table::new()), |text| parse_file(&file, &text))?;
        let in_file = |key| Some(given.get("llm")?.get(key)?.as_str()?.to_owned());
        let in_variable =
            |name: &str| environment.get(name).filter(|value| !value.trim().is_empty()).cloned();
        let key_owner = in_variable("LLM_API_KEY")
            .and(in_variable("LLM_MODEL"))
            .or(in_file("model"))
            .or(in_variable("LLM_MODEL"));
        let model_secrets = in_file("api_key")
            .into_iter()
            .chain(in_variable("LLM_API_KEY"))
            .map(SecretString::from)
            .collect();
        for (variable, key) in VARIABLES {
            if let Some(value) = in_variable(variable) {
                put(&mut given, key, value.into());
            }
        }
        let settings = validate(&given).map_err(Error::config)?;
        let loaded_llm = given.get("llm").and_then(Value::as_table).cloned().unwrap_or_default();
        Ok(Self {
            given,
            loaded_llm,
            llm_overrides: Table::new(),
            settings,
            environment,
            folders,
            key_owner,
            model_secrets,
        })
    }

    /// Sets one key, as `--set KEY=VALUE` does. The value is TOML, or else plain text. For a list, a single
    /// item is added to it, while `[...]` replaces it.
    pub fn set(mut self, key: &str, value: impl ToString) -> Result<Self> {
        let (key, text) = (key.trim(), value.to_string());
        let mut items = self.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
        items.push(text.as_str().into());
        let switch = [("on", true), ("off", false)]
            .into_iter()
            .find(|(word, _)| *word == text)
            .map(|(_, flag)| flag.into());
        let readings = [text.parse::<Value>().ok(), Some(text.as_str().into()), switch, Some(items.into())];

        let mut first_problem = None;
        for reading in readings.into_iter().flatten() {
            if let Some(key) = key.strip_prefix("llm.") {
                put(&mut self.llm_overrides, key, reading.clone());
                self.key_owner.take_if(|_| key.starts_with("api_key"));
            }
            put(&mut self.given, key, reading);
            match validate(&self.given) {
                Ok(settings) => return Ok(Self { settings, ..self }),
                Err(problem) => _ = first_problem.get_or_insert(problem),
            }
        }
        Err(Error::config(first_problem.unwrap_or_default()))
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

    fn get(&self, key: &str) -> Option<&Value> {
        let mut names = key.split('.');
        names.next().and_then(|first| names.try_fold(self.given.get(first)?, |value, name| value.get(name)))
    }

    /// Masks every model key in sight, whether or not it is in use.
    pub(crate) fn masker(&self) -> Masker {
        let profiles =
            self.settings.profiles.iter().map(|(name, llm)| (format!("profiles.{name}.api_key"), llm));
        let tables: Vec<_> =
            [("LLM_API_KEY".into(), &self.settings.llm)].into_iter().chain(profiles).collect();
        let written = tables
            .iter()
            .filter_map(|(name, llm)| Some((name.as_str(), llm.api_key.as_ref()?.expose_secret())));
        let mut variables: Vec<&str> = ironhand_llm::key_variables().collect();
        variables.extend(tables.iter().filter_map(|(_, llm)| llm.key_variable()));
        let in_variables =
            variables.into_iter().filter_map(|name| Some((name, self.environment.get(name)?.as_str())));
        let in_files = self.model_secrets.iter().map(|secret| ("MODEL_CREDENTIAL", secret.expose_secret()));
        Masker::new(
            written
                .chain(in_variables)
                .chain(in_files)
                .map(|(name, key)| (name.to_owned(), key.trim().to_owned()))
                .chain(crate::mcp::secrets(self)),
        )
    }

    pub(crate) async fn open_store(&self) -> Result<Store> {
        let durability = if self.settings.store.fsync { Durability::PowerCut } else { Durability::Crash };
        Ok(Store::open(self.folders.data.clone(), durability).await?)
    }
}

/// Shows no settings, because some are keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("file", &self.file()).finish_non_exhaustive()
    }
}

/// The library's own message would quote the line, which may hold a key.
fn parse_file(path: &Path, text: &str) -> Result<Table> {
    let at = |error: &toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| format!(", line {}", before.matches('\n').count() + 1));
        format!("{}{}", path.display(), line.unwrap_or_default())
    };
    let table: Table =
        text.parse().map_err(|error| Error::config(format!("{}: {}", at(&error), error.message())))?;
    validate(&table).map_err(|problem| {
        let place =
            toml::from_str::<Settings>(text).err().map_or(path.display().to_string(), |error| at(&error));
        Error::config(format!("{place}: {problem}"))
    })?;
    Ok(table)
}

fn validate(given: &Table) -> Result<Settings, String> {
    serde_path_to_error::deserialize(given.clone()).map_err(|error| {
        let (key, cause) = (error.path().to_string(), error.inner().message());
        match (
            cause.strip_prefix("unknown field ").and_then(|rest| rest.split_once(", expected ")),
            cause.rsplit_once(", expected "),
        ) {
            (Some((_, known)), _) => format!("there is no setting `{key}`; use {known}"),
            // The value is left out, because it may be a key that landed in the wrong place.
            (None, Some((_, wanted))) => format!("the setting `{key}` must be {}", in_plain_words(wanted)),
            (None, None) => format!("the setting `{key}` is wrong: {cause}"),
        }
    })
}

fn in_plain_words(wanted: &str) -> &str {
    match wanted {
        "a boolean" => "true or false",
        "a sequence" => "a list, such as [\"a\", \"b\"]",
        "a nonzero u64" | "a nonzero usize" => "a whole number from 1",
        "u8" => "a whole number from 0 to 255",
        "u32" | "u64" | "usize" => "a whole number that is not negative",
        "f64" => "a number",
        _ if wanted.starts_with("struct ") || wanted == "a map" => "a table",
        _ => wanted,
    }
}

fn put(table: &mut Table, key: &str, value: Value) {
    let Some((first, rest)) = key.split_once('.') else { return drop(table.insert(key.into(), value)) };
    let mut inner = table.remove(first).and_then(|old| old.try_into().ok()).unwrap_or_default();
    put(&mut inner, rest, value);
    table.insert(first.into(), Value::Table(inner));
}
