//! Bytes by their digest, shared by all conversations.

use std::collections::HashSet;
use std::fs::File;

use crate::sqlite::ObjectFile;
use crate::{Backend, Lease, StoreError};

/// Beyond this, a stored size is damage.
const LARGEST_OBJECT: usize = 64 << 20;

pub type Id = [u8; 32];
/// Lists the objects that one leads to, each with whether it leads further.
pub(crate) type Children = fn(&[u8]) -> Vec<(Id, bool)>;

#[derive(Clone)]
pub struct Objects(pub(crate) Backend<ObjectFile>);

/// While one lives, no object is erased, so those that have no root yet are safe.
pub struct Hold {
    pub(crate) _lock: Option<File>,
    pub(crate) lease: Option<Lease>,
}

/// Finds all that some roots lead to.
#[derive(Default)]
pub(crate) struct Marker {
    waiting: Vec<Id>,
    /// Kept apart, because a file can have the very bytes of a folder.
    visited: HashSet<Id>,
    leaves: HashSet<Id>,
}

impl Objects {
    pub async fn hold(&self) -> Result<Hold, StoreError> {
        either!(&self.0, it => it.hold().await)
    }

    pub async fn put(&self, _: &Hold, objects: Vec<(Id, Vec<u8>)>) -> Result<(), StoreError> {
        either!(&self.0, it => it.put(objects).await)
    }

    pub async fn get(&self, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        either!(&self.0, it => it.get(id).await)
    }

    pub async fn missing(&self, ids: Vec<Id>) -> Result<HashSet<Id>, StoreError> {
        either!(&self.0, it => it.missing(ids).await)
    }

    /// Keeps all that these lead to, until the conversation is released.
    pub async fn pin(&self, hold: &Hold, conversation: &str, roots: Vec<Id>) -> Result<(), StoreError> {
        either!(&self.0, it => it.pin(hold, conversation, roots).await)
    }

    /// The conversation must have pinned `root`.
    pub async fn save_index(
        &self,
        directory: &str,
        conversation: &str,
        root: Id,
        bytes: Vec<u8>,
    ) -> Result<(), StoreError> {
        either!(&self.0, it => it.save_index(directory, conversation, root, bytes).await)
    }

    pub async fn index(&self, _: &Hold, directory: &str) -> Result<Option<(Id, Vec<u8>)>, StoreError> {
        either!(&self.0, it => it.index(directory).await)
    }

    /// Erases what only this conversation needed, and gives the space back.
    pub async fn release(&self, conversation: &str, children: Children) -> Result<(), StoreError> {
        either!(&self.0, it => it.release(conversation, children).await)
    }
}

impl Marker {
    pub(crate) fn add_roots(&mut self, roots: impl IntoIterator<Item = Id>) {
        self.waiting.extend(roots);
    }

    /// For those that were not stored when they were visited.
    pub(crate) fn visit_again(&mut self, ids: Vec<Id>) {
        ids.iter().for_each(|id| _ = self.visited.remove(id));
        self.add_roots(ids);
    }

    /// One whose children have yet to be added.
    pub(crate) fn next(&mut self) -> Option<Id> {
        std::iter::from_fn(|| self.waiting.pop()).find(|id| self.visited.insert(*id))
    }

    pub(crate) fn add(&mut self, children: Vec<(Id, bool)>) {
        for (child, leads_further) in children {
            if leads_further { self.waiting.push(child) } else { _ = self.leaves.insert(child) }
        }
    }

    pub(crate) fn is_needed(&self, id: &Id) -> bool {
        self.visited.contains(id) || self.leaves.contains(id)
    }
}

pub(crate) fn pack(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::compress_prepend_size(bytes)
}

/// One that cannot be unpacked counts as missing.
pub(crate) fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let (size, block) =
        lz4_flex::block::uncompressed_size(packed).ok().filter(|(size, _)| *size <= LARGEST_OBJECT)?;
    lz4_flex::decompress(block, size).ok()
}
