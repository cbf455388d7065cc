//! An append-only log of numbered records for each conversation, with blobs and notes beside it, and the
//! [`Objects`] that conversations share, in SQLite or PostgreSQL.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows what a record means.

/// Does the same on whichever database it is.
macro_rules! either {
    ($backend:expr, $it:ident => $work:expr) => {
        match $backend {
            crate::Backend::Sqlite($it) => $work,
            crate::Backend::Postgres($it) => Box::pin(async { $work }).await,
        }
    };
}

mod error;
mod lease;
mod model;
mod objects;
mod postgres;
mod sqlite;
#[cfg(test)]
mod tests;
mod transfer;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::error::StoreError;
pub use self::lease::{Fence, Holder, Lease};
pub use self::model::{Batch, Durability, Filter, Lineage, Portion, Record, Summary, SummaryChange};
pub use self::objects::{Hold, Id, Objects};
use self::postgres::Postgres;
pub use self::postgres::{BucketAccess, Database, Fellowship, password_in};
use self::sqlite::Sqlite;
pub use self::transfer::Transfer;

/// A handle to the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    backend: Backend<Sqlite>,
    objects: Objects,
}

#[derive(Clone)]
enum Backend<S> {
    Sqlite(S),
    Postgres(Arc<Postgres>),
}

impl Store {
    /// Opens the store in `folder`, creating or upgrading it as needed.
    pub async fn open(folder: PathBuf, durability: Durability) -> Result<Self, StoreError> {
        let objects = Objects(Backend::Sqlite(sqlite::ObjectFile::new(&folder, durability)));
        Ok(Self { backend: Backend::Sqlite(Sqlite::open(folder, durability).await?), objects })
    }

    /// Opens a store in PostgreSQL, creating or upgrading its tables as needed.
    pub async fn connect(database: Database) -> Result<Self, StoreError> {
        let postgres = Arc::new(Box::pin(Postgres::connect(database)).await?);
        Ok(Self {
            objects: Objects(Backend::Postgres(postgres.clone())),
            backend: Backend::Postgres(postgres),
        })
    }

    /// Where it is, with no password.
    pub fn place(&self) -> String {
        match &self.backend {
            Backend::Sqlite(it) => it.folder.display().to_string(),
            Backend::Postgres(it) => it.place().into(),
        }
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// `None` if it cannot be shared between machines.
    pub fn fellowship(&self) -> Option<Fellowship> {
        match &self.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(it) => Some(Fellowship(it.clone())),
        }
    }

    /// Becomes the one writer of a conversation, which need not exist yet.
    pub async fn lease(&self, id: &str) -> Result<Lease, StoreError> {
        if !lease::is_id(id) {
            return Err(StoreError::NotAnId(id.into()));
        }
        either!(&self.backend, it => it.lease(id).await)
    }

    /// Those of the conversations whose lease some living process holds.
    pub async fn leased(&self, ids: Vec<String>) -> Result<HashSet<String>, StoreError> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        either!(&self.backend, it => it.leased(ids).await)
    }

    /// The first batch creates the conversation.
    pub async fn append(&self, lease: &Lease, batch: Batch) -> Result<(), StoreError> {
        either!(&self.backend, it => it.append(lease, batch).await)
    }

    /// Fails unless there is room to record what comes of the next piece of work.
    pub async fn ensure_room(&self) -> Result<(), StoreError> {
        match &self.backend {
            Backend::Sqlite(it) => it.ensure_room().await,
            Backend::Postgres(_) => Ok(()),
        }
    }

    /// Up to `limit` records with ids above `after`. Those that cannot be read are left out.
    pub async fn read(&self, id: &str, after: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        either!(&self.backend, it => it.read(id, after, limit).await)
    }

    pub async fn blob(&self, id: &str, blob: &str) -> Result<Option<Vec<u8>>, StoreError> {
        either!(&self.backend, it => it.blob(id, blob).await)
    }

    pub async fn blob_ids(&self, id: &str) -> Result<Vec<String>, StoreError> {
        either!(&self.backend, it => it.blob_ids(id).await)
    }

    /// The most recently changed come first.
    pub async fn list(&self, filter: Filter) -> Result<Vec<Summary>, StoreError> {
        either!(&self.backend, it => it.list(filter).await)
    }

    /// Erases a conversation, and gives its space back.
    pub async fn delete(&self, lease: Lease) -> Result<(), StoreError> {
        either!(&self.backend, it => it.delete(lease).await)
    }

    /// Named bytes beside a conversation's log. Unlike the log they can change, and need no lease.
    pub async fn note(&self, id: &str, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        either!(&self.backend, it => it.note(id, name).await)
    }

    /// `None` erases it.
    pub async fn set_note(&self, id: &str, name: &str, bytes: Option<Vec<u8>>) -> Result<(), StoreError> {
        either!(&self.backend, it => it.set_note(id, name, bytes).await)
    }

    /// Every conversation's note of this name, in the order that they were last written.
    pub async fn notes(&self, name: &str) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        either!(&self.backend, it => it.notes(name).await)
    }

    /// The notes under one id, which need not be a conversation's, by falling name from just before `before`.
    pub async fn notes_of(
        &self,
        id: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        either!(&self.backend, it => it.notes_of(id, before, limit).await)
    }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
