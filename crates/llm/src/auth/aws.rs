//! AWS access keys, from the environment or from a profile in the shared files.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::Url;
use secrecy::SecretString;

use super::sigv4::{self, Keys};
use crate::settings::{Env, in_home, trimmed, variable};
use crate::{ConfigError, LlmSettings};

pub(crate) const VARIABLES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub(crate) struct Signer {
    region: String,
    keys: Mutex<Keys>,
    /// Read before each request, because other programs renew temporary keys there during a long run.
    profile: Option<Profile>,
}

pub(crate) struct Profile {
    name: String,
    /// Whether the settings name it, which puts it before the keys in the environment.
    is_chosen: bool,
    config: Option<PathBuf>,
    credentials: Option<PathBuf>,
}

impl Signer {
    pub(crate) fn new(profile: Profile, region: String, env: Env<'_>) -> Result<Self, ConfigError> {
        let in_environment = keys(VARIABLES.map(|name| variable(env, name))).filter(|_| !profile.is_chosen);
        let (keys, profile) = match in_environment {
            Some(keys) => (keys, None),
            None => (profile.keys().ok_or_else(|| profile.lacks_keys())?, Some(profile)),
        };
        Ok(Self { region, keys: Mutex::new(keys), profile })
    }

    pub(super) fn headers(&self, url: &Url, body: &[u8]) -> Vec<(&'static str, String)> {
        let mut keys = self.keys();
        if let Some(renewed) = self.profile.as_ref().and_then(Profile::keys) {
            *keys = renewed;
        }
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
        sigv4::headers(&keys, &self.region, &time, url, body)
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        let keys = self.keys();
        [&keys.id, &keys.secret].into_iter().chain(&keys.token).cloned().collect()
    }

    fn keys(&self) -> MutexGuard<'_, Keys> {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Profile {
    pub(crate) fn new(settings: &LlmSettings, env: Env<'_>) -> Self {
        let chosen = trimmed(settings.aws_profile.as_deref()).map(str::to_owned);
        let file = |name, usual| variable(env, name).map(PathBuf::from).or_else(|| in_home(env, usual));
        Self {
            is_chosen: chosen.is_some(),
            name: chosen.or_else(|| variable(env, "AWS_PROFILE")).unwrap_or_else(|| "default".to_owned()),
            config: file("AWS_CONFIG_FILE", ".aws/config"),
            credentials: file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
        }
    }

    pub(crate) fn region(&self) -> Option<String> {
        self.files().into_iter().find_map(|mut values| values.remove("region"))
    }

    fn keys(&self) -> Option<Keys> {
        let in_file =
            |mut values: HashMap<_, _>| keys(VARIABLES.map(|name| values.remove(&name.to_lowercase())));
        self.files().into_iter().find_map(in_file)
    }

    /// Its values in each file, the one that counts most first. A file that cannot be read has none.
    fn files(&self) -> [HashMap<String, String>; 2] {
        [&self.credentials, &self.config].map(|path| {
            let text = path.as_ref().and_then(|path| fs::read_to_string(path).ok());
            section(&text.unwrap_or_default(), &self.name)
        })
    }

    fn lacks_keys(&self) -> ConfigError {
        let name = &self.name;
        let problem = format!(
            "is `{name}`, for which the shared AWS files have no access keys: set AWS_BEARER_TOKEN_BEDROCK, or \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For single sign-on or a role, remove llm.aws_profile and run \
             eval \"$(aws configure export-credentials --profile {name} --format env)\""
        );
        ConfigError::new("llm.aws_profile (AWS_PROFILE)", problem)
    }
}

fn keys([id, secret, token]: [Option<String>; 3]) -> Option<Keys> {
    Some(Keys { id: id?.into(), secret: secret?.into(), token: token.map(SecretString::from) })
}

/// The values under `[name]` or `[profile name]`.
fn section(text: &str, name: &str) -> HashMap<String, String> {
    let mut values = HashMap::new();
    let mut is_inside = false;
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            is_inside = heading.trim().trim_start_matches("profile ").trim() == name;
        } else if is_inside
            && let Some((key, value)) = line.split_once('=')
            && let Some(value) = trimmed(Some(value))
        {
            values.insert(key.trim().to_lowercase(), value.to_owned());
        }
    }
    values
}
