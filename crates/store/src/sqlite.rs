//! A store in files, for the processes of one machine.

mod error;
mod lease;
mod notes;
mod objects;
mod queries;
mod reserve;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::Connection;

use self::error::Fault;
pub(crate) use self::lease::LockFile;
pub(crate) use self::objects::ObjectFile;
use self::reserve::Reserve;
use crate::lease::Proof;
use crate::{Batch, Durability, Filter, Lease, Record, StoreError, Summary, lock};

/// Clones share one connection.
#[derive(Clone)]
pub(crate) struct Sqlite {
    pub folder: Arc<Path>,
    inner: Arc<Mutex<Inner>>,
}

struct Inner {
    connection: Connection,
    /// After the connection, so that it is dropped after it.
    reserve: Reserve,
}

impl Sqlite {
    pub(crate) async fn open(folder: PathBuf, durability: Durability) -> Result<Self, StoreError> {
        let folder: Arc<Path> = folder.into();
        let inner = blocking(folder.clone(), move |folder| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(lease::FOLDER))?;
            let mut reserve = Reserve::at(folder);
            let connection = reserve.spend_if_full(|| schema::open(folder, schema::LOG, durability))?;
            Ok(Inner { connection, reserve })
        });
        Ok(Self { inner: Arc::new(Mutex::new(inner.await?)), folder })
    }

    pub(crate) async fn lease(&self, id: &str) -> Result<Lease, StoreError> {
        let id = id.to_owned();
        blocking(self.folder.clone(), move |folder| {
            Ok(Lease { proof: Proof::File { _lock: LockFile::take(folder, &id)? }, id })
        })
        .await
    }

    pub(crate) async fn leased(&self, ids: Vec<String>) -> Result<HashSet<String>, StoreError> {
        blocking(self.folder.clone(), move |folder| {
            Ok(ids.into_iter().filter(|id| lease::is_held(folder, id)).collect())
        })
        .await
    }

    pub(crate) async fn append(&self, lease: &Lease, batch: Batch) -> Result<(), StoreError> {
        let id = lease.id().to_owned();
        self.with(move |inner| {
            inner.reserve.spend_if_full(|| queries::append(&mut inner.connection, &id, &batch))
        })
        .await
    }

    pub(crate) async fn ensure_room(&self) -> Result<(), StoreError> {
        if self.inner.try_lock().is_ok_and(|inner| inner.reserve.is_set_aside()) {
            return Ok(());
        }
        self.with(|inner| inner.reserve.set_aside()).await
    }

    pub(crate) async fn read(&self, id: &str, after: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        let id = id.to_owned();
        self.with(move |inner| queries::read(&inner.connection, &id, after, limit)).await
    }

    pub(crate) async fn blob(&self, id: &str, blob: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (id, blob) = (id.to_owned(), blob.to_owned());
        self.with(move |inner| queries::blob(&inner.connection, &id, &blob)).await
    }

    pub(crate) async fn blob_ids(&self, id: &str) -> Result<Vec<String>, StoreError> {
        let id = id.to_owned();
        self.with(move |inner| queries::blob_ids(&inner.connection, &id)).await
    }

    pub(crate) async fn list(&self, filter: Filter) -> Result<Vec<Summary>, StoreError> {
        self.with(move |inner| queries::list(&inner.connection, &filter)).await
    }

    pub(crate) async fn delete(&self, lease: Lease) -> Result<(), StoreError> {
        self.with(move |inner| inner.reserve.spend_if_full(|| queries::delete(&inner.connection, lease.id())))
            .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Inner) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let inner = self.inner.clone();
        blocking(self.folder.clone(), move |_| work(&mut lock(&inner))).await
    }
}

async fn blocking<T: Send + 'static>(
    folder: Arc<Path>,
    work: impl FnOnce(&Path) -> Result<T, Fault> + Send + 'static,
) -> Result<T, StoreError> {
    let done = tokio::task::spawn_blocking({
        let folder = folder.clone();
        move || work(&folder)
    });
    done.await.unwrap_or_else(|error| Err(Fault::Io(error.into()))).map_err(|fault| fault.explain(&folder))
}
