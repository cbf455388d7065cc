//! What one person on a team's server has saved. All of it is treated as a client's request, and none as the server's word.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::administration::check_name;
use super::{Brief, Change, Host, SealedFile};
use crate::conversation::check_start;
use crate::knowledge::check_skill;
use crate::{Config, Error, ErrorKind, Result, mcp, secrets};

/// They are read for every conversation.
const LARGEST_MB: usize = 4;

/// It is stored, encrypted, so it only gains fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Belongings {
    pub settings: BTreeMap<String, Value>,
    pub profiles: BTreeMap<String, BTreeMap<String, Value>>,
    pub secrets: BTreeMap<String, String>,
    pub mcp_servers: BTreeMap<String, Value>,
    pub skills: BTreeMap<String, String>,
}

impl Belongings {
    pub(crate) fn file(config: &Config) -> SealedFile {
        SealedFile::new(config, "belongings")
    }

    pub(crate) fn skill_file(name: &str) -> String {
        format!("{name}/SKILL.md")
    }
}

impl Host {
    pub(super) fn change_belongings(&self, config: &Config, change: Change) -> Result<()> {
        let file = Belongings::file(config);
        let (lock, mut own) = (file.wait_for_lock()?, file.read::<Belongings>()?);
        let with =
            |own: &Belongings| self.admit(config.clone().with_belongings(own.clone()), &Brief::default());
        let before = with(&own)?;
        match change {
            Change::Setting(key, value) => {
                value.iter().try_for_each(|value| config.vet(&key, value).map(drop))?;
                put(&mut own.settings, "setting", key, value.clone())?;
                // Settings that cannot start a conversation yet are being set up, in whatever order.
                if value.is_some() && check_start(before).is_ok() {
                    check_start(with(&own)?)?;
                }
            }
            Change::Profile(name, _) if config.settings.profiles.contains_key(&name) => {
                return Err(Error::new(
                    ErrorKind::Forbidden,
                    format!("the profile `{name}` is the server's"),
                ));
            }
            Change::Profile(name, None) => {
                if let Some(key) = before.setting_that_names(&name) {
                    return Err(Error::config(format!("`{key}` names this profile; change that first")));
                }
                put(&mut own.profiles, "profile", name, None)?;
            }
            Change::Profile(name, Some(fields)) => {
                check_name(&name)?;
                config.clients_profile(&fields)?;
                own.profiles.insert(name.clone(), fields);
                with(&own)?.named_model("the profile", &name, &BTreeMap::new())?;
            }
            Change::Secret(name, value) => {
                secrets::check_name(&name)?;
                value.iter().try_for_each(|value| secrets::check_value(&name, value))?;
                put(&mut own.secrets, "secret", name, value)?;
            }
            Change::McpServer(name, fields) => {
                check_name(&name)?;
                fields.iter().try_for_each(|fields| mcp::check_reach(config, &mcp::of_client(fields)?))?;
                put(&mut own.mcp_servers, "MCP server", name, fields)?;
            }
            Change::Skill(name, text) => {
                check_name(&name)?;
                let checked = text
                    .iter()
                    .try_for_each(|text| check_skill(Path::new(&Belongings::skill_file(&name)), text));
                checked.map_err(|why| Error::config(format!("the skill {why}")))?;
                put(&mut own.skills, "skill", name, text)?;
            }
        }
        with(&own)?;
        if serde_json::to_vec(&own).map_err(Error::internal)?.len() > LARGEST_MB << 20 {
            return Err(Error::config(format!(
                "your settings, secrets and skills would be over {LARGEST_MB} MiB together; remove some"
            )));
        }
        file.write(&lock, &own)
    }

    /// Erases a person's settings, secrets and accounts on forges.
    pub fn erase_belongings(&self, person: &str) -> Result<()> {
        let folder = self.terms.folders.person(person);
        crate::copies::remove(&folder).map_err(|error| {
            Error::new(ErrorKind::Storage, format!("{} cannot be erased: {error}", folder.display()))
        })
    }
}

fn put<T>(all: &mut BTreeMap<String, T>, kind: &str, name: String, value: Option<T>) -> Result<()> {
    let absent = || Error::not_found(format!("you have no {kind} `{name}` of your own"));
    match value {
        Some(value) => drop(all.insert(name, value)),
        None => drop(all.remove(&name).ok_or_else(absent)?),
    }
    Ok(())
}
