//! What can go wrong, and how to say it.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::schema::FILE;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the disk that holds {} is full. All that was recorded is safe: free some space, then go on", .0.display())]
    Full(PathBuf),
    #[error("conversation {id} is in use by {holder}. Wait for that to end, or stop it")]
    InUse { id: String, holder: String },
    #[error("{} was written by a newer Ironhand (schema {found}, and this one knows {known}). Upgrade Ironhand", path.display())]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("{} is damaged ({cause}). Restore it from a backup, salvage it with sqlite3's `.recover`, or move it away", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("the conversations in {} cannot be used: {cause}. Fix that, or set IRONHAND_HOME to another folder", folder.display())]
    Unusable { folder: PathBuf, cause: String },
}

/// An error that does not know yet where it happened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Explained(#[from] StoreError),
}

impl Fault {
    pub(crate) fn is_full(&self) -> bool {
        match self {
            // Where SQLite fails to grow its shared-memory file, it does not say why.
            Self::Sqlite(error) => error.sqlite_error().is_some_and(|error| {
                error.code == ErrorCode::DiskFull
                    || error.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE
            }),
            Self::Io(error) => {
                matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Explained(_) => false,
        }
    }

    pub(crate) fn is_damage(&self) -> bool {
        let damage = [Some(ErrorCode::DatabaseCorrupt), Some(ErrorCode::NotADatabase)];
        matches!(self, Self::Sqlite(error) if damage.contains(&error.sqlite_error_code()))
    }

    pub(crate) fn explain(self, folder: &Path) -> StoreError {
        match self {
            Self::Explained(error) => error,
            fault if fault.is_full() => StoreError::Full(folder.into()),
            fault if fault.is_damage() => {
                StoreError::Damaged { path: folder.join(FILE), cause: fault.to_string() }
            }
            fault => StoreError::Unusable { folder: folder.into(), cause: fault.to_string() },
        }
    }
}
