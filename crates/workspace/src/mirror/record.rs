//! What a directory and its copy last had in common. It is kept on the host, so that a killed run can be resumed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use ironhand_executor::protocol::mirror::{Entry, Identity, Manifest, Name};
use serde::{Deserialize, Serialize};

use super::git::TOP;

/// Rises with any change to [`Record`]. One in another format counts as empty, which loses no file.
const FORMAT: u32 = 1;
const RECORD: &str = "record";
const OUTDATED: &str = "outdated";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    identity: Identity,
    pub common: Manifest,
}

/// Has the directory's files overrule whatever a copy that was left behind has. `folder` is the mirror's.
pub fn outdate_copy(folder: &Path) -> io::Result<()> {
    if folder.join(RECORD).exists() { fs::write(folder.join(OUTDATED), "") } else { Ok(()) }
}

pub(super) fn outdated_mark(folder: &Path) -> PathBuf {
    folder.join(OUTDATED)
}

impl Record {
    pub(super) fn load(folder: &Path) -> Option<Self> {
        let (format, record) =
            postcard::from_bytes::<(u32, Self)>(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        (format == FORMAT).then_some(record)
    }

    pub(super) fn save(&self, folder: &Path) -> io::Result<()> {
        let unfinished = folder.join(RECORD).with_extension("new");
        fs::create_dir_all(folder)?;
        fs::write(&unfinished, postcard::to_stdvec(&(FORMAT, self)).map_err(io::Error::other)?)?;
        fs::rename(unfinished, folder.join(RECORD))
    }

    pub(super) fn remove(folder: &Path) {
        let _ = fs::remove_file(folder.join(RECORD));
        let _ = fs::remove_dir(folder);
    }

    pub(super) fn note(&mut self, name: Name, entry: Option<Entry>) {
        match entry {
            Some(entry) => self.common.insert(name, entry),
            None => self.common.remove(&name),
        };
    }

    /// What is missing from a copy or a repository that has been begun again has not been deleted, so it is
    /// forgotten. Returns whether anything is new, and the names that are forgotten.
    pub(super) fn meet(&mut self, identity: &Identity) -> Option<Vec<Name>> {
        let earlier = std::mem::replace(&mut self.identity, identity.clone());
        let is_replaced = earlier.repository != identity.repository;
        let is_lost = |name: &Name, _: &mut Entry| {
            earlier.copy != identity.copy || is_replaced && name.starts_with(TOP)
        };
        (earlier != *identity).then(|| self.common.extract_if(.., is_lost).map(|(name, _)| name).collect())
    }
}
