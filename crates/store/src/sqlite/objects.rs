//! The objects have a database of their own, so that storing a large project holds up no log.

use std::collections::HashSet;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::error::Fault;
use super::{blocking, queries, schema};
use crate::objects::{Children, Marker, pack, unpack};
use crate::{Durability, Hold, Id, StoreError, lock};

const LOCK: &str = "lock";

/// The database is opened at its first use.
#[derive(Clone)]
pub(crate) struct ObjectFile {
    folder: Arc<Path>,
    durability: Durability,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl ObjectFile {
    pub(crate) fn new(store: &Path, durability: Durability) -> Self {
        Self { folder: store.join("checkpoints").into(), durability, connection: Arc::default() }
    }

    pub(crate) async fn hold(&self) -> Result<Hold, StoreError> {
        self.lock(File::lock_shared).await
    }

    pub(crate) async fn put(&self, mut objects: Vec<(Id, Vec<u8>)>) -> Result<(), StoreError> {
        self.with(move |connection| {
            // In any other order, an index that has outgrown the cache is read and written again for each one.
            objects.sort_unstable_by_key(|(id, _)| *id);
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (id, bytes) in &objects {
                if !has(&transaction, id)? {
                    let mut insert = transaction.prepare_cached("INSERT INTO objects VALUES (?, ?)")?;
                    insert.execute(params![id, pack(bytes)])?;
                }
            }
            Ok(transaction.commit()?)
        })
        .await
    }

    pub(crate) async fn get(&self, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        self.with(move |connection| get(connection, &id)).await
    }

    pub(crate) async fn missing(&self, ids: Vec<Id>) -> Result<HashSet<Id>, StoreError> {
        self.with(move |connection| {
            ids.into_iter()
                .filter_map(|id| has(connection, &id).map(|has| (!has).then_some(id)).transpose())
                .collect()
        })
        .await
    }

    pub(crate) async fn pin(&self, _: &Hold, conversation: &str, roots: Vec<Id>) -> Result<(), StoreError> {
        let conversation = conversation.to_owned();
        self.with(move |connection| {
            let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO roots VALUES (?, ?)")?;
            roots.iter().try_for_each(|root| Ok(insert.execute(params![conversation, root]).map(drop)?))
        })
        .await
    }

    pub(crate) async fn save_index(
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

    pub(crate) async fn index(&self, directory: &str) -> Result<Option<(Id, Vec<u8>)>, StoreError> {
        let directory = directory.to_owned();
        self.with(move |connection| {
            let query = "SELECT root, bytes FROM indexes WHERE directory = ?";
            Ok(connection.query_row(query, [directory], |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
        })
        .await
    }

    pub(crate) async fn release(&self, conversation: &str, children: Children) -> Result<(), StoreError> {
        if !self.folder.exists() {
            return Ok(());
        }
        let (conversation, _alone) = (conversation.to_owned(), self.lock(File::lock).await?);
        self.with(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute("DELETE FROM indexes WHERE conversation = ?", [&conversation])?;
            transaction.execute("DELETE FROM roots WHERE conversation = ?", [&conversation])?;
            let mut marker = Marker::default();
            marker.add_roots(ids(&transaction, "SELECT DISTINCT id FROM roots")?);
            while let Some(id) = marker.next() {
                marker.add(children(&get(&transaction, &id)?.unwrap_or_default()));
            }
            for id in ids(&transaction, "SELECT id FROM objects")?.iter().filter(|id| !marker.is_needed(id)) {
                transaction.prepare_cached("DELETE FROM objects WHERE id = ?")?.execute([id])?;
            }
            transaction.commit()?;
            queries::give_space_back(connection)
        })
        .await
    }

    pub(crate) async fn all(&self) -> Result<Vec<Id>, StoreError> {
        self.with(|connection| ids(connection, "SELECT id FROM objects")).await
    }

    pub(crate) async fn roots(&self, conversation: &str) -> Result<Vec<Id>, StoreError> {
        let conversation = conversation.to_owned();
        self.with(move |connection| {
            let mut query = connection.prepare_cached("SELECT id FROM roots WHERE conversation = ?")?;
            Ok(query.query_map([conversation], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn lock(&self, take: fn(&File) -> std::io::Result<()>) -> Result<Hold, StoreError> {
        blocking(self.folder.clone(), move |folder| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let lock = File::options().append(true).create(true).open(folder.join(LOCK))?;
            take(&lock)?;
            Ok(Hold { _lock: Some(lock), lease: None })
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (slot, durability) = (self.connection.clone(), self.durability);
        blocking(self.folder.clone(), move |folder| match &mut *lock(&slot) {
            Some(connection) => work(connection),
            closed => {
                DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
                work(closed.insert(schema::open(folder, schema::OBJECTS, durability)?))
            }
        })
        .await
    }
}

fn has(connection: &Connection, id: &Id) -> Result<bool, Fault> {
    Ok(connection.prepare_cached("SELECT 1 FROM objects WHERE id = ?")?.exists([id])?)
}

fn get(connection: &Connection, id: &Id) -> Result<Option<Vec<u8>>, Fault> {
    let mut query = connection.prepare_cached("SELECT bytes FROM objects WHERE id = ?")?;
    let packed: Option<Vec<u8>> = query.query_row([id], |row| row.get(0)).optional()?;
    Ok(packed.as_deref().and_then(unpack))
}

fn ids(connection: &Connection, query: &str) -> Result<Vec<Id>, Fault> {
    Ok(connection.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}
