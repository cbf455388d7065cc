//! The user's secrets, kept encrypted and apart from the settings.
//!
//! All are masked in every conversation. Commands get those that the setting `secrets` names, and one that is
//! named like a model's key, such as `ANTHROPIC_API_KEY`, serves as that key. A [`Config`] has the secrets of the
//! time when it was loaded.

mod prompt;
mod vault;

use std::collections::BTreeMap;

use ironhand_tools::Masker;

#[doc(hidden)]
pub use self::prompt::read_unseen;
pub(crate) use self::vault::{read, seal, unseal};
use crate::{Config, Error, Result};

/// Values by name.
pub(crate) type Secrets = BTreeMap<String, String>;

/// Linux allows one variable 128 KiB.
const MAX_BYTES: usize = 64 << 10;
/// The shell and the sandbox need these for themselves.
const RESERVED: [&str; 6] = ["HOME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR"];

/// Stores a secret, replacing any of that name.
pub fn set(config: &Config, name: &str, value: &str) -> Result<()> {
    check_name(name)?;
    // A local server's key may be a word such as `none`, and may be stored before `api_key_env` names it.
    let is_for_model = name.starts_with("LLM_") || config.is_key_variable(name);
    let is_stand_in = is_for_model && !value.trim().is_empty() && !Masker::can_mask(value.trim());
    if !is_stand_in {
        check_value(name, value)?;
    }
    vault::edit(&config.folders, |secrets| {
        secrets.insert(name.into(), value.into());
        Ok(())
    })
}

/// The names of the stored secrets, in order.
pub fn list(config: &Config) -> Result<Vec<String>> {
    let all = config.belongings().map_or_else(|| read(&config.folders), |own| Ok(own.secrets.clone()));
    Ok(all?.into_keys().collect())
}

/// Erases a secret.
pub fn remove(config: &Config, name: &str) -> Result<()> {
    check_name(name)?;
    let unknown =
        || Error::not_found(format!("there is no secret {name}; `ironhand secret list` shows them all"));
    vault::edit(&config.folders, |secrets| secrets.remove(name).map(drop).ok_or_else(unknown))
}

/// Fails unless a secret can have this name. A wrong one is not repeated, since it may be the secret itself.
pub fn check_name(name: &str) -> Result<()> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.chars().all(is_legal) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Err(Error::config(
            "a secret's name is that of a variable, such as DEPLOY_TOKEN: letters, digits and _, with no value after it",
        ));
    }
    if RESERVED.contains(&name) {
        return Err(Error::config(format!("{name} cannot be a secret, because commands need their own")));
    }
    Ok(())
}

pub(crate) fn check_value(name: &str, value: &str) -> Result<()> {
    let problem = match value.trim() {
        "" => "is empty".into(),
        _ if value.contains('\0') => "holds a zero byte, which no variable can: encode it first".into(),
        _ if value.len() > MAX_BYTES => format!("is larger than {} KiB", MAX_BYTES >> 10),
        trimmed if !Masker::can_mask(trimmed) => format!(
            "is too short or too common to be masked: it needs 8 characters. To pass a variable unmasked, use \
             --set sandbox.env={name}"
        ),
        _ => return Ok(()),
    };
    Err(Error::config(format!("the secret {name} {problem}")))
}
