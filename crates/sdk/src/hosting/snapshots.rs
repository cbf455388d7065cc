//! A workspace's files as they were after a step. They come from the checkpoints, so no sandbox is needed.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use ironhand_checkpoints::{Item, Kind, Trees};
use ironhand_events::Moment;
use ironhand_events::timeline::{end_of_step, files_at};

use super::{Directory, DirectoryEntry, EntryKind, Host, MOST_ENTRIES, State};
use crate::conversation::checkpoints::tree;
use crate::conversation::rewind::{no_checkpoint, no_such_step};
use crate::{Error, ErrorKind, Result, log};

impl Host {
    /// What checkpoints leave out is not listed.
    pub async fn list_at(&self, id: &str, step: u64, path: &Path) -> Result<Directory> {
        let folder = self.recorded(id, step, path, Kind::Folder).await?;
        let mut items = self.trees().folder(folder.id, path.as_os_str().as_bytes()).await?;
        items.retain(|(_, item)| item.kind.is_captured());
        let (total, mut entries) = (items.len(), Vec::new());
        for (name, item) in items.into_iter().take(MOST_ENTRIES) {
            let kind = match item.kind {
                Kind::Folder => EntryKind::Directory,
                Kind::Link => {
                    EntryKind::Link { target: String::from_utf8_lossy(&self.content(item).await?).into() }
                }
                _ => EntryKind::File,
            };
            entries.push(DirectoryEntry { name: String::from_utf8_lossy(&name).into(), kind });
        }
        Ok(Directory { entries, total })
    }

    pub async fn read_at(&self, id: &str, step: u64, path: &Path) -> Result<Vec<u8>> {
        self.content(self.recorded(id, step, path, Kind::File).await?).await
    }

    async fn recorded(&self, id: &str, step: u64, path: &Path, kind: Kind) -> Result<Item> {
        let events = log::load(&self.store, id, 0).await?.events;
        end_of_step(&events, step).ok_or_else(|| no_such_step(step, &State::of(&events)))?;
        let root = tree(files_at(&events, step, Moment::After).ok_or_else(|| no_checkpoint(step))?)?;
        let names: Vec<_> = path
            .components()
            .filter(|part| *part != Component::CurDir)
            .map(|part| part.as_os_str().as_bytes())
            .collect();
        self.trees().find(root, &names).await?.filter(|item| item.kind == kind).ok_or_else(|| {
            let what = if kind == Kind::Folder { "folder" } else { "file" };
            Error::not_found(format!("the checkpoint of step {step} has no {what} `{}`", path.display()))
        })
    }

    async fn content(&self, item: Item) -> Result<Vec<u8>> {
        let absent = || {
            Error::new(ErrorKind::NotFound, "its content was not stored, as it held a secret, or is damaged")
        };
        self.trees().object(item.id).await?.ok_or_else(absent)
    }

    fn trees(&self) -> Trees {
        Trees(self.store.objects().clone())
    }
}
