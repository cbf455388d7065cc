//! Every setting with its origin, fit to be shown.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{Entry, flatten};
use super::source::Source;
use super::{Config, schema};

pub(super) const HIDDEN: &str = "(hidden)";

/// What [`Config::overview`] finds. It holds no key or secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Overview {
    /// Every setting, whether or not it is set.
    pub settings: Vec<Setting>,
    /// The files that were found, the weakest first.
    pub files: Vec<SettingsFile>,
}

/// One setting in an [`Overview`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Setting {
    /// Such as `sandbox.network`.
    pub key: String,
    /// Null if it is not set and has no fixed default.
    pub value: Value,
    /// Where it was set, in words. A default has none, and a list can have several.
    pub origins: Vec<String>,
}

/// One file in an [`Overview`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SettingsFile {
    /// Where it is.
    pub path: PathBuf,
    /// Whether the user trusts its present content. `None` if it is their own.
    pub is_trusted: Option<bool>,
    /// Its settings that wait for trust, in words.
    pub waiting: Vec<String>,
    /// Its keys that Ironhand has no use for.
    pub unsupported: Vec<String>,
    /// Why nothing in it is used.
    pub problem: Option<String>,
}

impl Config {
    /// Each setting's value and where it came from.
    pub fn overview(&self) -> Overview {
        let (given, masker) = (flatten(&self.given), self.masker());
        let describe = |entry: &Entry| {
            let mut value = shown(entry);
            masker.mask_json(&mut value);
            // A flag can set a whole table.
            let mut keys = (1..=entry.path.len()).rev().map(|length| entry.path[..length].join("."));
            let origins = keys.find_map(|key| self.origins.get(&key)).into_iter().flatten();
            Setting { key: entry.key(), value, origins: origins.map(ToString::to_string).collect() }
        };
        let mut settings = Vec::new();
        for known in schema::keys() {
            if known.key == "profiles" {
                settings.extend(given.iter().filter(|entry| entry.path[0] == known.key).map(describe));
            } else if !known.is_table {
                let set = given.iter().find(|entry| entry.key() == known.key).map(describe);
                settings.push(set.unwrap_or(Setting {
                    key: known.key,
                    value: known.default,
                    origins: Vec::new(),
                }));
            }
        }
        let file = |source: &Source| SettingsFile {
            path: source.path.clone(),
            is_trusted: source.digest.as_ref().map(|_| source.is_trusted),
            waiting: source.waiting_in_words(),
            unsupported: source.unsupported.clone(),
            problem: source.problem.clone(),
        };
        self.censor(Overview { settings, files: self.sources.iter().map(file).collect() })
    }
}

pub(super) fn in_words(entry: &Entry) -> String {
    match shown(entry) {
        value if value == HIDDEN => HIDDEN.into(),
        value => value.to_string(),
    }
}

/// With all that it would get, and none of the values.
pub(super) fn server_in_words(server: &ironhand_mcp::Entry) -> String {
    let names = |key: &str| -> Vec<_> {
        let fields = server.fields[key].as_object().into_iter().flatten();
        fields.map(|(name, _)| name.escape_debug().to_string()).collect()
    };
    let written = server.fields.to_string();
    let reference = |rest: &str| {
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        format!("${{{name}}}")
    };
    let lists = [
        ("variables", names("env")),
        ("headers", names("headers")),
        ("gets your", written.split("${").skip(1).map(reference).collect()),
    ];
    let place = if server.is_remote() { "is contacted from" } else { "runs" };
    let details = lists.iter().filter(|(_, names)| !names.is_empty());
    let details: String = details.map(|(what, names)| format!("; {what} {}", names.join(", "))).collect();
    format!("{:?} ({place} outside the sandbox{details})", server.target())
}

/// Whether it is written as variables' names are, and keys are not.
pub(super) fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

fn shown(entry: &Entry) -> Value {
    match (entry.path.last().map(String::as_str), entry.value.as_str()) {
        (Some("api_key"), _) => HIDDEN.into(),
        // People put the key itself there.
        (Some("api_key_env"), Some(text)) if !is_name(text) => HIDDEN.into(),
        (Some(name), Some(url))
            if name == "base_url" || entry.key() == "store.url" || name.starts_with(char::is_uppercase) =>
        {
            without_login(url).into()
        }
        _ => json!(entry.value),
    }
}

/// An address can have a password before its host, and a key in its query.
fn without_login(url: &str) -> String {
    let (url, query) = url.split_once('?').map_or((url, ""), |(url, _)| (url, "?…"));
    let is_scheme = |at: &usize| url[..*at].chars().all(|c| c.is_ascii_alphabetic());
    let (scheme, rest) = url.split_at(url.find("://").filter(is_scheme).map_or(0, |at| at + 3));
    let authority = rest.split(['/', '\\', '#']).next().unwrap_or_default();
    match authority.rfind('@') {
        Some(at) => format!("{scheme}…{}{query}", &rest[at..]),
        None => format!("{url}{query}"),
    }
}
