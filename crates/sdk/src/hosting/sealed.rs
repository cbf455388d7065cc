//! A file of a front end's own in the data folder, or in one person's part of it. It is encrypted as the secrets are.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::Folders;
use crate::{Config, Error, ErrorKind, Result, secrets};

#[derive(Clone)]
pub struct SealedFile {
    folders: Folders,
    path: PathBuf,
}

impl SealedFile {
    /// It is alone in a folder of this name.
    pub fn new(config: &Config, name: &str) -> Self {
        Self { folders: config.folders.clone(), path: config.own_data().join(name).join("sealed") }
    }

    pub fn read<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let unreadable =
            |_| self.failed("it is damaged, or `secrets.key` is not its key. Restore that, or delete this");
        match std::fs::read(&self.path) {
            Ok(sealed) => secrets::unseal(&self.folders, &sealed).map_err(unreadable),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            Err(error) => Err(self.failed(error)),
        }
    }

    /// Waits for the right to change it, which lasts until the result is dropped.
    pub async fn lock(&self) -> Result<File> {
        let file = self.clone();
        tokio::task::spawn_blocking(move || file.wait_for_lock()).await.map_err(Error::internal)?
    }

    pub(super) fn wait_for_lock(&self) -> Result<File> {
        ironhand_mcp::lock_beside(&self.path).map_err(|error| self.failed(error))
    }

    pub fn write(&self, _lock: &File, value: &impl Serialize) -> Result<()> {
        ironhand_mcp::write_private(&self.path, &secrets::seal(&self.folders, value)?)
            .map_err(|error| self.failed(error))
    }

    fn failed(&self, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Storage, format!("{} cannot be used: {why}", self.path.display()))
    }
}
