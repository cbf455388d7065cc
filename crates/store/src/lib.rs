//! An append-only log of numbered records for each conversation, with blobs beside it, and the
//! [`Objects`] that conversations share, in SQLite.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows what a record means.

mod error;
mod lease;
mod notes;
mod objects;
mod queries;
mod reserve;
mod schema;
#[cfg(test)]
mod tests;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;

use self::error::Fault;
pub use self::error::StoreError;
pub use self::lease::Lease;
pub use self::objects::{Hold, Id, Objects};
use self::reserve::Reserve;

/// A handle to the database. Clones share one connection.
#[derive(Clone)]
pub struct Store {
    folder: Arc<Path>,
    inner: Arc<Mutex<Inner>>,
    objects: Objects,
}

struct Inner {
    connection: Connection,
    /// After the connection, so that it is dropped after it.
    reserve: Reserve,
}

/// One stored event. Its bytes may be damaged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub id: u64,
    pub bytes: Vec<u8>,
}

/// Things that are stored together, or not at all.
#[derive(Debug, Default)]
pub struct Batch {
    /// Their ids must run on from the conversation's last.
    pub records: Vec<Record>,
    pub blobs: Vec<(String, Vec<u8>)>,
    pub summary: SummaryChange,
}

/// What a batch changes in the conversation's [`Summary`].
#[derive(Debug, Default)]
pub struct SummaryChange {
    pub directory: Option<String>,
    /// It changes together with `directory`.
    pub copy_of: Option<String>,
    pub parent: Option<String>,
    /// Only the first title counts.
    pub title: Option<String>,
    /// Replaces the title.
    pub new_title: Option<String>,
    pub status: Option<String>,
    pub steps: Option<u64>,
    /// The inner `None` is a cost that is not known.
    pub cost: Option<Option<f64>>,
    pub updated_ms: i64,
}

/// What a list shows of a conversation.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: String,
    pub last_event: u64,
    pub directory: String,
    pub copy_of: Option<String>,
    pub title: String,
    pub status: String,
    pub steps: u64,
    pub cost: Option<f64>,
    pub updated_ms: i64,
}

/// Which conversations to list.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub id_prefix: String,
    pub directory: Option<String>,
    pub lineage: Lineage,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone, Default)]
pub enum Lineage {
    #[default]
    Any,
    WithoutParent,
    ChildOf(String),
}

/// What a commit survives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The death of the process. A power cut can lose the latest commits, and damages nothing.
    Crash,
    /// A power cut too, at the price of waiting for the disk.
    PowerCut,
}

impl Store {
    /// Opens the store in `folder`, creating or upgrading it as needed.
    pub async fn open(folder: PathBuf, durability: Durability) -> Result<Self, StoreError> {
        let folder: Arc<Path> = folder.into();
        let inner = blocking(folder.clone(), move |folder| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(lease::FOLDER))?;
            let mut reserve = Reserve::at(folder);
            let connection = reserve.spend_if_full(|| schema::open(folder, schema::LOG, durability))?;
            Ok(Inner { connection, reserve })
        });
        let objects = Objects::new(folder.join("checkpoints"), durability);
        Ok(Self { inner: Arc::new(Mutex::new(inner.await?)), objects, folder })
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Becomes the one writer of a conversation, which need not exist yet.
    pub async fn lease(&self, id: &str) -> Result<Lease, StoreError> {
        let id = id.to_owned();
        blocking(self.folder.clone(), move |folder| Lease::take(folder, id)).await
    }

    /// Whether some living process holds the conversation's lease.
    pub fn is_leased(&self, id: &str) -> bool {
        lease::is_held(&self.folder, id)
    }

    /// The first batch creates the conversation.
    pub async fn append(&self, lease: &Lease, batch: Batch) -> Result<(), StoreError> {
        let id = lease.id().to_owned();
        self.with(move |inner| {
            inner.reserve.spend_if_full(|| queries::append(&mut inner.connection, &id, &batch))
        })
        .await
    }

    /// Fails unless there is room to record what comes of the next piece of work.
    pub async fn ensure_room(&self) -> Result<(), StoreError> {
        if self.inner.try_lock().is_ok_and(|inner| inner.reserve.is_set_aside()) {
            return Ok(());
        }
        self.with(|inner| inner.reserve.set_aside()).await
    }

    /// Up to `limit` records with ids above `after`. Those that cannot be read are left out.
    pub async fn read(&self, id: &str, after: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        let id = id.to_owned();
        self.with(move |inner| queries::read(&inner.connection, &id, after, limit)).await
    }

    pub async fn blob(&self, id: &str, blob: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (id, blob) = (id.to_owned(), blob.to_owned());
        self.with(move |inner| queries::blob(&inner.connection, &id, &blob)).await
    }

    pub async fn blob_ids(&self, id: &str) -> Result<Vec<String>, StoreError> {
        let id = id.to_owned();
        self.with(move |inner| queries::blob_ids(&inner.connection, &id)).await
    }

    /// The most recently changed come first.
    pub async fn list(&self, filter: Filter) -> Result<Vec<Summary>, StoreError> {
        self.with(move |inner| queries::list(&inner.connection, &filter)).await
    }

    /// Erases a conversation, and gives its space back.
    pub async fn delete(&self, lease: Lease) -> Result<(), StoreError> {
        self.with(move |inner| inner.reserve.spend_if_full(|| queries::delete(&inner.connection, lease.id())))
            .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Inner) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let inner = self.inner.clone();
        blocking(self.folder.clone(), move |_| {
            work(&mut inner.lock().unwrap_or_else(PoisonError::into_inner))
        })
        .await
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
