//! Which files of which projects the user trusts, and with what content.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use ironhand_events::BlobId;

use super::source::Source;
use super::{Config, project};
use crate::{Error, ErrorKind, Result};

/// Each file's digest, by its path.
type Trusted = BTreeMap<PathBuf, String>;

impl Config {
    /// The project's files with settings that wait for [`trust`](Self::trust), each with those settings in words.
    pub fn untrusted_files(&self) -> Vec<(PathBuf, Vec<String>)> {
        self.sources_to_ask_about().map(|source| (source.path.clone(), source.waiting_in_words())).collect()
    }

    /// Trusts a file of the project for as long as its content stays the same. Load the settings again afterwards.
    pub fn trust(&self, file: &Path) -> Result<()> {
        let content = project::read_named(file)
            .map_err(|error| Error::config(format!("{} cannot be trusted: {error}", file.display())))?;
        let (names, digest) = (names(file), digest(&content));
        // What the user was shown is what was loaded.
        let loaded = self.sources.iter().find(|source| names.contains(&source.path));
        if loaded.and_then(|source| source.digest.as_ref()).is_some_and(|loaded| *loaded != digest) {
            return Err(Error::config(format!("{} has just changed: look at it again", file.display())));
        }
        self.edit_trusted(|trusted| trusted.extend(names.into_iter().map(|name| (name, digest.clone()))))
    }

    /// Withdraws [`trust`](Self::trust) from a file, or from all below a folder. Returns those that had it.
    pub fn untrust(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let names: Vec<_> = names(path).into_iter().chain(path.canonicalize()).collect();
        let is_meant = |file: &PathBuf, _: &mut String| names.iter().any(|name| file.starts_with(name));
        self.edit_trusted(|trusted| trusted.extract_if(.., is_meant).map(|(file, _)| file).collect())
    }

    /// Whether the user has trusted the file at this absolute path, with this content.
    pub(crate) fn trusts(&self, file: &Path, content: &[u8]) -> bool {
        self.trusted().is_ok_and(|trusted| trusted.get(file).is_some_and(|known| *known == digest(content)))
    }

    /// A file that may be another program's is of interest only to a user who has no model otherwise.
    pub(super) fn sources_to_ask_about(&self) -> impl Iterator<Item = &Source> {
        let waiting = self.sources.iter().filter(|source| !source.waiting.is_empty());
        waiting.filter(|source| !source.is_incidental || !self.has_way_to_a_model())
    }

    fn trusted(&self) -> io::Result<Trusted> {
        match std::fs::read(self.folders.trusted()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Trusted::new()),
            bytes => Ok(serde_json::from_slice(&bytes?)?),
        }
    }

    fn edit_trusted<T>(&self, change: impl FnOnce(&mut Trusted) -> T) -> Result<T> {
        let file = self.folders.trusted();
        let edit = || -> io::Result<T> {
            let _lock = ironhand_mcp::lock_beside(&file)?;
            let mut trusted = self.trusted()?;
            let outcome = change(&mut trusted);
            ironhand_mcp::write_private(&file, &serde_json::to_vec_pretty(&trusted)?).map(|()| outcome)
        };
        edit().map_err(|error| {
            let fix = "If it is damaged, delete it and trust your files again";
            Error::new(ErrorKind::Storage, format!("{} cannot be changed: {error}. {fix}", file.display()))
        })
    }
}

impl Source {
    pub(super) fn waiting_in_words(&self) -> Vec<String> {
        self.waiting
            .iter()
            .chain(&self.shadowed)
            .map(|(name, value)| format!("{} = {value}", name.escape_debug()))
            .collect()
    }
}

pub(super) fn digest(content: &[u8]) -> String {
    BlobId::of(content).as_str().into()
}

/// The path as it is written, and in its real folder. A file that is a link is trusted where the link is.
fn names(file: &Path) -> Vec<PathBuf> {
    let written = std::path::absolute(file).ok();
    let real = written.as_ref().and_then(|it| Some(it.parent()?.canonicalize().ok()?.join(it.file_name()?)));
    written.into_iter().chain(real).collect()
}
