//! What a server's clients may read and change in the user's own files, or on a team in their own belongings.
//! Each method takes the settings as they are now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use ironhand_llm::LlmSettings;
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::Value;
use toml::Table;

use super::{Belongings, Brief, Host, NO_KEY};
use crate::conversation::check_start;
use crate::knowledge::{Knowledge, check_skill};
use crate::sandbox::{self, Place};
use crate::{Config, Error, ErrorKind, Result, mcp, secrets};

/// Starts the names of the secrets that hold the keys of clients' profiles.
const KEY_PREFIX: &str = "LLM_KEY_";
const LONGEST_NAME: usize = 64;

/// A model by a name of the user's. It holds no key.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Profile {
    pub name: String,
    /// As under `[llm]`.
    pub settings: BTreeMap<String, Value>,
    /// Whether it has a key of its own.
    pub has_key: bool,
}

/// A skill or a microagent.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SkillInfo {
    pub name: String,
    pub description: String,
    pub file: String,
    /// Its instructions, without its settings.
    pub content: String,
    /// The words in a message that bring it in.
    pub triggers: Vec<String>,
    /// Whether it is in every request.
    pub is_always_on: bool,
    /// Whether the model is told that it can load it.
    pub is_listed: bool,
    /// Whether it is the user's own, as opposed to the project's.
    pub is_users: bool,
    /// The name by which a client can read, replace and remove its file, if one can.
    pub stored_as: Option<String>,
}

/// Each has a name, and `None` removes what has that name.
pub enum Change {
    Setting(String, Option<Value>),
    /// It replaces the whole profile, its key included, so that no earlier key meets a new address.
    Profile(String, Option<BTreeMap<String, Value>>),
    Secret(String, Option<String>),
    McpServer(String, Option<Value>),
    /// With its Markdown.
    Skill(String, Option<String>),
}

/// The settings without what clients have changed since the user last wrote to their file.
pub(super) struct UsersSettings {
    config: Config,
    /// Its content after the last change of a client's.
    file: Option<Vec<u8>>,
}

impl Host {
    /// It waits for a file's lock and for the disk.
    pub fn change(&self, config: &Config, change: Change) -> Result<()> {
        match change {
            _ if config.is_tenants() => self.change_belongings(config, change),
            Change::Setting(key, value) => self.save_setting(config, &key, value.as_ref()),
            Change::Profile(name, Some(fields)) => self.save_profile(config, &name, &fields),
            Change::Profile(name, None) => self.remove_profile(config, &name),
            Change::Secret(name, value) => Self::save_secret(config, &name, value.as_deref()),
            Change::McpServer(name, fields) => Self::save_mcp_server(config, &name, fields.as_ref()),
            Change::Skill(name, markdown) => Self::save_skill(config, &name, markdown.as_deref()),
        }
    }

    /// With all that its user has saved.
    pub fn as_saved(&self, config: Config) -> Result<Config> {
        if config.is_tenants() { self.admit(config, &Brief::default()) } else { Ok(config) }
    }

    fn save_setting(&self, config: &Config, key: &str, value: Option<&Value>) -> Result<()> {
        let key = key.trim();
        self.edit(config, |users| {
            users.vet_lasting(key, value)?;
            let Some(value) = value else { return config.unsave(key) };
            if let Some(model) = value.as_str().filter(|_| ["llm.model", "roles.agent"].contains(&key)) {
                // A client may have taken the key's owner out of the file.
                [users, config].into_iter().try_for_each(|config| config.vet_saved_model(model))?;
            }
            // Settings that cannot start a conversation yet are being set up, in whatever order.
            if check_start(config.clone()).is_ok() {
                check_start(config.clone().set(key, value)?)?;
            }
            config.save(key, &value.to_string())
        })
    }

    pub fn profiles(config: &Config) -> Vec<Profile> {
        let mut profiles = BTreeMap::<String, Profile>::new();
        for setting in config.overview().settings {
            let Some((name, field)) =
                setting.key.strip_prefix("profiles.").and_then(|rest| rest.rsplit_once('.'))
            else {
                continue;
            };
            let new = || Profile { name: name.into(), settings: BTreeMap::new(), has_key: false };
            let profile = profiles.entry(name.into()).or_insert_with(new);
            match field {
                "api_key" => {
                    let key = config.settings.profiles.get(name).and_then(|it| it.api_key.as_ref());
                    profile.has_key = key.is_some_and(|key| key.expose_secret() != NO_KEY);
                }
                "api_key_env" => {
                    let key = setting.value.as_str().and_then(|name| config.variable(name));
                    profile.has_key |= key.is_some_and(|key| key != NO_KEY);
                }
                _ => _ = profile.settings.insert(field.into(), setting.value),
            }
        }
        profiles.into_values().collect()
    }

    fn save_profile(&self, config: &Config, name: &str, fields: &BTreeMap<String, Value>) -> Result<()> {
        check_name(name)?;
        check_profile_is_clients(config, name)?;
        let mut table = config.clients_profile(fields)?;
        config.clone().with_profile(name, table.clone())?.named_model(
            "the profile",
            name,
            &BTreeMap::new(),
        )?;
        let key = table.remove("api_key").and_then(|key| key.as_str().map(String::from));
        let variable =
            format!("{KEY_PREFIX}{}", &uuid::Uuid::new_v4().simple().to_string()[..12]).to_uppercase();
        if let Some(key) = &key {
            secrets::set(config, &variable, key)?;
            table.insert("api_key_env".into(), variable.as_str().into());
        }
        let replaced = self
            .edit(config, |_| config.save_profile(name, &table))
            .inspect_err(|_| _ = secrets::remove(config, &variable))?;
        forget_key(config, replaced);
        Ok(())
    }

    fn remove_profile(&self, config: &Config, name: &str) -> Result<()> {
        let absent = || Error::not_found(format!("{} has no profile `{name}`", config.file().display()));
        check_name(name).map_err(|_| absent())?;
        check_profile_is_clients(config, name)?;
        if let Some(key) =
            config.setting_that_names(name).filter(|_| config.settings.profiles.contains_key(name))
        {
            return Err(Error::config(format!("`{key}` names this profile; change that first")));
        }
        let removed = self.edit(config, |_| config.save_profile(name, &Table::new()))?;
        forget_key(config, Some(removed.ok_or_else(absent)?));
        Ok(())
    }

    /// The names of the stored secrets that a client can have passed to commands.
    pub fn secrets_for_commands(config: &Config) -> Result<Vec<String>> {
        Ok(secrets::list(config)?
            .into_iter()
            .filter(|name| config.clients_secret(name, None).is_ok())
            .collect())
    }

    fn save_secret(config: &Config, name: &str, value: Option<&str>) -> Result<()> {
        secrets::check_name(name)?;
        // Those that the settings pass also reach the user's own hooks, outside the sandbox.
        if config.is_servers_own(name) || config.settings.secrets.iter().any(|own| own == name) {
            return Err(forbidden(format!(
                "{name} is used outside the sandbox, so only `ironhand secret` changes it"
            )));
        }
        match value {
            Some(value) => secrets::set(config, name, value),
            None => secrets::remove(config, name),
        }
    }

    /// A server that runs on the host is the user's, and stays as it is.
    fn save_mcp_server(config: &Config, name: &str, fields: Option<&Value>) -> Result<()> {
        let server = fields.map(mcp::of_client).transpose()?;
        match (mcp::list(config)?.into_iter().find(|listed| listed.name == name), server) {
            (Some(present), _) if !present.is_sandboxed => Err(forbidden(format!(
                "the MCP server `{name}` is not sandboxed, so only `ironhand mcp` changes it"
            ))),
            (_, None) => mcp::remove(config, name),
            (_, Some(server)) => check_name(name).and_then(|()| mcp::put(config, name, server)),
        }
    }

    /// The user's and the project's. On a team, a project's files are read only from inside a container.
    pub async fn skills(config: &Config, directory: &Path) -> Result<Vec<SkillInfo>> {
        if let Some(own) = config.belongings() {
            let with_name = |skill: SkillInfo| {
                let stored_as =
                    own.skills.keys().find(|name| Belongings::skill_file(name) == skill.file).cloned();
                SkillInfo { stored_as, is_users: true, ..skill }
            };
            return Ok(Knowledge::of_user(config).await.describe().into_iter().map(with_name).collect());
        }
        let place = Place::at(directory)?;
        config.check_place(&place)?;
        let workspace = sandbox::open_files(config, &place, "preview").await?;
        let knowledge = Knowledge::load(config, &workspace, "", &mut Vec::new()).await;
        workspace.stop().await;
        let with_name = |skill: SkillInfo| {
            let folder =
                Path::new(&skill.file).parent().and_then(Path::file_name).and_then(|name| name.to_str());
            let stored_as = folder
                .filter(|name| skill_file(config, name).is_ok_and(|file| file == Path::new(&skill.file)));
            SkillInfo { stored_as: stored_as.map(String::from), ..skill }
        };
        Ok(knowledge.describe().into_iter().map(with_name).collect())
    }

    /// The whole file of one of the user's skills.
    pub fn read_skill(config: &Config, name: &str) -> Result<String> {
        if let Some(own) = config.belongings() {
            return own.skills.get(name).cloned().ok_or_else(|| Error::not_found("you have no such skill"));
        }
        let file = skill_file(config, name)?;
        std::fs::read_to_string(&file)
            .map_err(|error| Error::not_found(format!("{} cannot be read: {error}", file.display())))
    }

    fn save_skill(config: &Config, name: &str, markdown: Option<&str>) -> Result<()> {
        let file = skill_file(config, name)?;
        let failed = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::NotFound => {
                Error::not_found(format!("there is no skill `{name}` among the user's own"))
            }
            _ => Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", file.display())),
        };
        let Some(markdown) = markdown else {
            std::fs::remove_file(&file).map_err(failed)?;
            file.parent().map(std::fs::remove_dir);
            return Ok(());
        };
        check_skill(&file, markdown).map_err(|why| Error::config(format!("the skill {why}")))?;
        ironhand_mcp::write_private(&file, markdown.as_bytes()).map_err(failed)
    }

    /// `edit` gets the settings as the user last left them, so that a client can undo only what clients have done.
    fn edit<T>(&self, config: &Config, edit: impl FnOnce(&Config) -> Result<T>) -> Result<T> {
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        if users.file != std::fs::read(config.file()).ok() {
            users.config = config.clone();
        }
        let outcome = edit(&users.config);
        users.file = std::fs::read(config.file()).ok();
        outcome
    }
}

impl UsersSettings {
    pub(super) fn new(config: &Config) -> Self {
        Self { config: config.clone(), file: std::fs::read(config.file()).ok() }
    }
}

fn skill_file(config: &Config, name: &str) -> Result<PathBuf> {
    check_name(name).map(|()| config.folders.config.join("skills").join(name).join("SKILL.md"))
}

fn check_profile_is_clients(config: &Config, name: &str) -> Result<()> {
    // Without the profile that names it, a key would be one more secret that commands can get.
    let variable = config.settings.profiles.get(name).and_then(LlmSettings::key_variable);
    if config.has_profile_elsewhere(name) || variable.is_some_and(|name| !name.starts_with(KEY_PREFIX)) {
        return Err(forbidden(format!(
            "the profile `{name}` is the server's, and only its own configuration changes it"
        )));
    }
    Ok(())
}

fn forget_key(config: &Config, profile: Option<Table>) {
    let variable = profile.as_ref().and_then(|profile| profile.get("api_key_env")?.as_str());
    variable.filter(|name| name.starts_with(KEY_PREFIX)).map(|name| secrets::remove(config, name));
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    match (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_legal) {
        true => Ok(()),
        false => Err(Error::config(format!("a name is 1 to {LONGEST_NAME} letters, digits, - or _"))),
    }
}

fn forbidden(message: String) -> Error {
    Error::new(ErrorKind::Forbidden, message)
}
