//! Tells a full disk and a damaged file from other faults.

use std::io;
use std::path::Path;

use rusqlite::ErrorCode;

use super::schema::FILE;
use crate::StoreError;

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
