//! Where Ironhand keeps its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Short, because programs put sockets in the temp folder, and a socket's path is limited to 108 bytes.
const TEMP_NAME_LENGTH: usize = 13;

#[derive(Debug, Clone)]
pub(crate) struct Folders {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
    config_file: PathBuf,
}

impl Folders {
    pub(super) fn find(environment: &BTreeMap<String, String>) -> Result<Self> {
        let path_in = |name: &str| environment.get(name).filter(|value| !value.is_empty()).map(Path::new);
        if let Some(home) = path_in("IRONHAND_HOME") {
            let home = match (home.strip_prefix("~"), path_in("HOME")) {
                (Ok(rest), Some(user_home)) => user_home.join(rest),
                _ => std::path::absolute(home)
                    .map_err(|error| Error::config(format!("IRONHAND_HOME: {error}")))?,
            };
            return Self::new(home.clone(), home.join("data"), home.join("cache"));
        }
        let absolute = |name| path_in(name).filter(|path| path.is_absolute());
        let folder = |variable, usual| match (absolute(variable), absolute("HOME")) {
            (Some(base), _) => Ok(base.join("ironhand")),
            (None, Some(home)) => Ok(home.join(usual).join("ironhand")),
            (None, None) => Err(Error::config(
                "HOME is not set: set it, or set IRONHAND_HOME to a folder for Ironhand's files",
            )),
        };
        Self::new(
            folder("XDG_CONFIG_HOME", ".config")?,
            folder("XDG_DATA_HOME", ".local/share")?,
            folder("XDG_CACHE_HOME", ".cache")?,
        )
    }

    fn new(config: PathBuf, data: PathBuf, cache: PathBuf) -> Result<Self> {
        let config_file = settings_in(&config)?.unwrap_or_else(|| config.join("config.toml"));
        Ok(Self { config, data, cache, config_file })
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.config_file.clone()
    }

    pub(crate) fn secrets(&self) -> PathBuf {
        self.data.join("secrets/sealed")
    }

    pub(crate) fn secrets_key(&self) -> PathBuf {
        self.config.join("secrets.key")
    }

    pub(super) fn trusted(&self) -> PathBuf {
        self.data.join("trust/files.json")
    }

    pub(crate) fn prompts(&self) -> PathBuf {
        self.config.join("prompts")
    }

    /// What no command may reach. Settings are often links into a repository of dotfiles.
    pub(crate) fn private(&self) -> Vec<PathBuf> {
        let linked = [
            self.config_file(),
            self.secrets_key(),
            self.prompts(),
            self.config.join("mcp.json"),
            self.config.join("agents"),
        ]
        .into_iter()
        .filter(|path| path.is_symlink() && path.exists());
        [&self.config, &self.data, &self.cache].into_iter().cloned().chain(linked).collect()
    }

    /// Where an attempt keeps its copy of the workspace.
    pub(crate) fn copy(&self, conversation: &str) -> PathBuf {
        self.data.join("copies").join(conversation)
    }

    /// What a conversation's directory and its copy elsewhere last had in common.
    pub(crate) fn mirror(&self, conversation: &str) -> PathBuf {
        self.data.join("mirrors").join(conversation)
    }

    /// What one person on a team's server has saved.
    pub(crate) fn person(&self, id: &str) -> PathBuf {
        self.data.join("people").join(id)
    }

    pub(crate) fn homes(&self) -> PathBuf {
        self.cache.join("homes")
    }

    pub(crate) fn temps(&self) -> PathBuf {
        self.cache.join("tmp")
    }

    pub(crate) fn temp(&self, conversation: &str) -> PathBuf {
        // A server's clients choose ids, and theirs may differ only at the end.
        self.temps().join(&ironhand_events::BlobId::of(conversation.as_bytes()).as_str()[..TEMP_NAME_LENGTH])
    }
}

/// The file of settings in `folder`, in whichever format.
pub(super) fn settings_in(folder: &Path) -> Result<Option<PathBuf>> {
    let paths = ["config.toml", "config.yaml", "config.yml"].into_iter().map(|name| folder.join(name));
    let mut found = paths.filter(|path| path.symlink_metadata().is_ok());
    match (found.next(), found.next()) {
        (Some(one), Some(other)) => Err(Error::config(format!(
            "there are both {} and {}: keep one of them",
            one.display(),
            other.display()
        ))),
        (found, _) => Ok(found),
    }
}
