//! A scratch home with a project beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use secrecy::ExposeSecret;
use serde_json::Value;

use crate::config::{Config, Providers};
use crate::{Result, secrets};

pub(super) const USERS: &str = "home/.config/ironhand/config.toml";
pub(super) const PROJECTS: &str = "work/.ironhand/config.toml";

pub(super) struct Rig {
    pub environment: BTreeMap<String, String>,
    scratch: tempfile::TempDir,
}

impl Rig {
    pub(super) fn with(files: &[(&str, &str)]) -> Self {
        let mut rig = Self { environment: BTreeMap::new(), scratch: tempfile::tempdir().unwrap() };
        rig.export("HOME", rig.path("home").to_str().unwrap());
        fs::create_dir(rig.path("work")).unwrap();
        files.iter().for_each(|(path, text)| rig.write(path, text));
        rig
    }

    pub(super) fn path(&self, path: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(path)
    }

    pub(super) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(super) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(super) fn export(&mut self, name: &str, value: &str) {
        self.environment.insert(name.into(), value.into());
    }

    pub(super) fn store(&self, name: &str, value: &str) {
        secrets::set(&self.config(), name, value).unwrap();
    }

    pub(super) fn load(&self) -> Result<Config> {
        Config::of_project(self.environment.clone(), Some(&self.path("work")))
    }

    #[track_caller]
    pub(super) fn config(&self) -> Config {
        self.load().unwrap()
    }

    #[track_caller]
    pub(super) fn trusting(&self, path: &str) -> Config {
        self.config().trust(&self.path(path)).unwrap();
        self.config()
    }
}

/// The settings that are not at their defaults, as `ironhand config` shows them.
pub(super) fn given(config: &Config) -> Value {
    let settings = config.overview().settings.into_iter().filter(|setting| !setting.origins.is_empty());
    settings.map(|setting| (setting.key, setting.value)).collect()
}

/// Where the agent's requests would go, and with which key.
#[track_caller]
pub(super) fn assert_sends(config: &Config, host: &str, key: Option<&str>) {
    let model = config.agent_model(&Providers::new()).unwrap();
    assert_holds(&model.endpoint().to_string(), host);
    assert_eq!(model.api_key().map(ExposeSecret::expose_secret), key);
}

#[track_caller]
pub(super) fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
