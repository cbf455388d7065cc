//! One writer for each conversation.

use crate::postgres::{LeaseRow, Standing};
use crate::sqlite::LockFile;

/// The right to append to one conversation, until this is dropped or lost.
pub struct Lease {
    pub(crate) id: String,
    pub(crate) proof: Proof,
}

pub(crate) enum Proof {
    File { _lock: LockFile },
    Row(LeaseRow),
}

/// Tells whether a lease still holds. A lock on a file always does; one in a database is lost by a process that stalls.
#[derive(Clone)]
pub struct Fence(Option<tokio::sync::watch::Receiver<Standing>>);

/// A process that has leases in a database.
#[derive(Debug, Clone)]
pub struct Holder {
    pub id: i32,
    pub name: String,
    /// Where other servers reach it, if it is one.
    pub address: Option<String>,
}

impl Lease {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn fence(&self) -> Fence {
        Fence(self.row().map(LeaseRow::standing))
    }

    pub(crate) fn row(&self) -> Option<&LeaseRow> {
        match &self.proof {
            Proof::File { .. } => None,
            Proof::Row(row) => Some(row),
        }
    }
}

impl Fence {
    /// At once while the lease is fresh, and otherwise when the database has answered.
    pub async fn holds(&self) -> bool {
        match &self.0 {
            Some(standing) => Standing::is_good(standing.clone()).await,
            None => true,
        }
    }

    /// Whether that is known already.
    pub fn is_broken(&self) -> bool {
        self.0.as_ref().is_some_and(|standing| *standing.borrow() == Standing::Lost)
    }
}

pub(crate) fn is_id(id: &str) -> bool {
    !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
