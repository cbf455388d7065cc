//! Bytes by their digest, shared by all conversations.
//!
//! They have a database of their own, so that storing a large project holds up no log.

use std::collections::HashSet;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use crate::error::Fault;
use crate::{Durability, StoreError, blocking, queries, schema};

const LOCK: &str = "lock";
/// Beyond this, a stored size is damage.
const LARGEST_OBJECT: usize = 64 << 20;

pub type Id = [u8; 32];

/// A handle to the objects. The database is opened at its first use.
#[derive(Clone)]
pub struct Objects {
    folder: Arc<Path>,
    durability: Durability,
    connection: Arc<Mutex<Option<Connection>>>,
}

/// While one lives, no object is erased, so those that have no root yet are safe.
pub struct Hold {
    _lock: File,
}

impl Objects {
    pub(crate) fn new(folder: PathBuf, durability: Durability) -> Self {
        Self { folder: folder.into(), durability, connection: Arc::default() }
    }

    pub async fn hold(&self) -> Result<Hold, StoreError> {
        self.lock(File::lock_shared).await
    }

    pub async fn put(&self, _: &Hold, objects: Vec<(Id, Vec<u8>)>) -> Result<(), StoreError> {
        self.with(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (id, bytes) in &objects {
                if !has(&transaction, id)? {
                    let mut insert = transaction.prepare_cached("INSERT INTO objects VALUES (?, ?)")?;
                    insert.execute(params![id, lz4_flex::compress_prepend_size(bytes)])?;
                }
            }
            Ok(transaction.commit()?)
        })
        .await
    }

    pub async fn get(&self, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        self.with(move |connection| get(connection, &id)).await
    }

    pub async fn missing(&self, ids: Vec<Id>) -> Result<HashSet<Id>, StoreError> {
        self.with(move |connection| {
            ids.into_iter()
                .filter_map(|id| has(connection, &id).map(|has| (!has).then_some(id)).transpose())
                .collect()
        })
        .await
    }

    /// Keeps all that these lead to, until the conversation is released.
    pub async fn pin(&self, _: &Hold, conversation: &str, roots: Vec<Id>) -> Result<(), StoreError> {
        let conversation = conversation.to_owned();
        self.with(move |connection| {
            let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO roots VALUES (?, ?)")?;
            roots.iter().try_for_each(|root| Ok(insert.execute(params![conversation, root]).map(drop)?))
        })
        .await
    }

    /// The conversation must have pinned `root`.
    pub async fn save_index(
        &self,
        directory: &str,
        conversation: &str,
        root: Id,
        bytes: Vec<u8>,
    ) -> Result<(), StoreError> {
        let (directory, conversation) = (directory.to_owned(), conversation.to_owned());
        self.with(move |connection| {
            let values = params![directory, conversation, root, bytes];
            Ok(connection.execute("INSERT OR REPLACE INTO indexes VALUES (?, ?, ?, ?)", values).map(drop)?)
        })
        .await
    }

    pub async fn index(&self, _: &Hold, directory: &str) -> Result<Option<(Id, Vec<u8>)>, StoreError> {
        let directory = directory.to_owned();
        self.with(move |connection| {
            let query = "SELECT root, bytes FROM indexes WHERE directory = ?";
            Ok(connection.query_row(query, [directory], |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
        })
        .await
    }

    /// Erases what only this conversation needed, and gives the space back.
    ///
    /// `children` lists the objects that a root leads to, each with whether it leads further.
    pub async fn release(
        &self,
        conversation: &str,
        children: fn(&[u8]) -> Vec<(Id, bool)>,
    ) -> Result<(), StoreError> {
        if !self.folder.exists() {
            return Ok(());
        }
        let (conversation, _alone) = (conversation.to_owned(), self.lock(File::lock).await?);
        self.with(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute("DELETE FROM indexes WHERE conversation = ?", [&conversation])?;
            transaction.execute("DELETE FROM roots WHERE conversation = ?", [&conversation])?;
            let needed = reachable(&transaction, children)?;
            for id in ids(&transaction, "SELECT id FROM objects")?.iter().filter(|id| !needed.contains(*id)) {
                transaction.prepare_cached("DELETE FROM objects WHERE id = ?")?.execute([id])?;
            }
            transaction.commit()?;
            queries::give_space_back(connection)
        })
        .await
    }

    async fn lock(&self, take: fn(&File) -> std::io::Result<()>) -> Result<Hold, StoreError> {
        blocking(self.folder.clone(), move |folder| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let lock = File::options().append(true).create(true).open(folder.join(LOCK))?;
            take(&lock)?;
            Ok(Hold { _lock: lock })
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (slot, durability) = (self.connection.clone(), self.durability);
        blocking(self.folder.clone(), move |folder| {
            match &mut *slot.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(connection) => work(connection),
                closed => {
                    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
                    work(closed.insert(schema::open(folder, schema::OBJECTS, durability)?))
                }
            }
        })
        .await
    }
}

fn has(connection: &Connection, id: &Id) -> Result<bool, Fault> {
    Ok(connection.prepare_cached("SELECT 1 FROM objects WHERE id = ?")?.exists([id])?)
}

/// One that cannot be unpacked counts as missing.
fn get(connection: &Connection, id: &Id) -> Result<Option<Vec<u8>>, Fault> {
    let mut query = connection.prepare_cached("SELECT bytes FROM objects WHERE id = ?")?;
    let packed: Option<Vec<u8>> = query.query_row([id], |row| row.get(0)).optional()?;
    Ok(packed.and_then(|packed| {
        let (size, block) =
            lz4_flex::block::uncompressed_size(&packed).ok().filter(|(size, _)| *size <= LARGEST_OBJECT)?;
        lz4_flex::decompress(block, size).ok()
    }))
}

fn ids(connection: &Connection, query: &str) -> Result<Vec<Id>, Fault> {
    Ok(connection.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn reachable(connection: &Connection, children: fn(&[u8]) -> Vec<(Id, bool)>) -> Result<HashSet<Id>, Fault> {
    // Kept apart, because a file can have the very bytes of a folder.
    let (mut leaves, mut visited) = (HashSet::new(), HashSet::new());
    let mut waiting = ids(connection, "SELECT DISTINCT id FROM roots")?;
    while let Some(id) = waiting.pop() {
        if visited.insert(id) {
            for (child, leads_further) in children(&get(connection, &id)?.unwrap_or_default()) {
                if leads_further { waiting.push(child) } else { _ = leaves.insert(child) }
            }
        }
    }
    leaves.extend(visited);
    Ok(leaves)
}
