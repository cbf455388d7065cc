//! Reads stored trees.

use std::collections::{BTreeMap, HashSet};

use ironhand_store::{Id, Objects};
use ironhand_workspace::protocol::tree::{MAX_DEPTH, decode_folder};

use crate::{CheckpointError, Item, Kind, ObjectId, Result};

/// All the checkpoints in one store.
#[derive(Clone)]
pub struct Trees(pub Objects);

/// One path that differs between two trees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: Vec<u8>,
    pub before: Option<Item>,
    pub after: Option<Item>,
}

impl Change {
    /// Whether both sides are known, which they are not where either was left out.
    pub fn is_known(&self) -> bool {
        self.before.iter().chain(&self.after).all(|item| item.kind.is_captured())
    }

    /// Its two sides, as far as they are files or links.
    pub fn files(&self) -> [Option<Item>; 2] {
        [self.before, self.after].map(|side| side.filter(|item| item.kind != Kind::Folder))
    }

    /// Whether an ignored path would have to give way to a recorded one.
    pub(crate) fn is_ignored_in_the_way(&self) -> bool {
        self.before.is_some_and(|item| item.kind == Kind::Ignored)
            && self.after.is_some_and(|item| item.kind.is_captured())
    }

    pub fn changes_a_file(&self) -> bool {
        self.is_known() && self.files() != [None, None]
    }
}

impl Trees {
    /// Every difference, each folder before what it holds. Folders that are the same are not read.
    pub async fn changes(&self, from: ObjectId, to: ObjectId) -> Result<Vec<Change>> {
        let folder = |id| Some(Item { kind: Kind::Folder, mode: 0, id });
        let (mut changes, mut waiting) =
            (Vec::new(), vec![Change { path: Vec::new(), before: folder(from), after: folder(to) }]);
        while let Some(change) = waiting.pop() {
            let folders = [change.before, change.after]
                .map(|side| side.filter(|item| item.kind == Kind::Folder).map(|item| item.id));
            if change.is_known() && folders[0] != folders[1] {
                let mut sides = BTreeMap::<Vec<u8>, [Option<Item>; 2]>::new();
                for (side, id) in folders.into_iter().enumerate().filter_map(|(side, id)| Some((side, id?))) {
                    for (name, item) in self.folder(id, &change.path).await? {
                        sides.entry(name).or_default()[side] = Some(item);
                    }
                }
                let differing = sides.into_iter().rev().filter(|(_, [before, after])| before != after);
                waiting.extend(differing.map(|(name, [before, after])| Change {
                    path: join(&change.path, &name),
                    before,
                    after,
                }));
            }
            changes.extend((!change.path.is_empty()).then_some(change));
        }
        Ok(changes)
    }

    /// `None` if it was never stored, or is damaged.
    pub async fn object(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(id.0).await?.filter(|bytes| ObjectId::of(bytes) == id))
    }

    /// Every object that these trees are made of, once.
    pub async fn reachable(&self, roots: impl IntoIterator<Item = ObjectId>) -> Result<Vec<ObjectId>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        let mut waiting: Vec<_> = roots.into_iter().map(|root| (root.0, true)).collect();
        while let Some((id, is_folder)) = waiting.pop() {
            if seen.insert((id, is_folder)) {
                all.extend((!seen.contains(&(id, !is_folder))).then_some(ObjectId(id)));
                if is_folder {
                    waiting.extend(children(&self.object(ObjectId(id)).await?.unwrap_or_default()));
                }
            }
        }
        Ok(all)
    }

    /// Erases what only this conversation's checkpoints needed.
    pub async fn release(&self, conversation: &str) -> Result<()> {
        Ok(self.0.release(conversation, children).await?)
    }

    /// What a tree has at the end of these names. Links are not followed.
    pub async fn find(&self, root: ObjectId, names: &[&[u8]]) -> Result<Option<Item>> {
        let (mut item, mut path) = (Item { kind: Kind::Folder, mode: 0, id: root }, Vec::new());
        for name in names {
            let entries =
                if item.kind == Kind::Folder { self.folder(item.id, &path).await? } else { Vec::new() };
            let Some((_, inner)) = entries.into_iter().find(|(own, _)| own == name) else { return Ok(None) };
            (item, path) = (inner, join(&path, name));
        }
        Ok(Some(item))
    }

    /// Its entries, in order of name. `path` is for errors.
    pub async fn folder(&self, id: ObjectId, path: &[u8]) -> Result<Vec<(Vec<u8>, Item)>> {
        let bytes = self.object(id).await?.filter(|_| path.split(|&byte| byte == b'/').count() < MAX_DEPTH);
        let entries = bytes.as_deref().and_then(decode_folder);
        let lost = || {
            CheckpointError::Lost(if path.is_empty() {
                "the workspace".into()
            } else {
                String::from_utf8_lossy(path).into()
            })
        };
        Ok(entries.ok_or_else(lost)?.into_iter().map(|(name, item)| (name.to_vec(), item)).collect())
    }
}

fn children(folder: &[u8]) -> Vec<(Id, bool)> {
    let items = decode_folder(folder).into_iter().flatten().map(|(_, item)| item);
    items.filter(|item| item.kind.is_captured()).map(|item| (item.id.0, item.kind == Kind::Folder)).collect()
}

fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat() }
}
