//! The operations that keep a directory and its copy elsewhere alike. None of them follows a link.
//!
//! Unlike [a checkpoint](super::tree), they cover git's own files and files of any size.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::tree::{Kind, ObjectId};

/// A path from the root, as its bytes.
pub type Name = Vec<u8>;
/// Every file, link and empty folder that is not ignored, and what could not be read.
pub type Manifest = BTreeMap<Name, Entry>;
/// What differs from an earlier manifest. `None` is gone.
pub type Differences = Vec<(Name, Option<Entry>)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    /// A file's permission bits.
    pub mode: u16,
    pub size: u64,
    /// Of a file's bytes or a link's target.
    pub id: ObjectId,
}

impl Entry {
    pub fn without_content(kind: Kind) -> Self {
        Self { kind, mode: 0, size: 0, id: ObjectId::default() }
    }
}

/// Looks at the whole workspace. The payloads are in postcard: [`Forced`] paths in, and [`Differences`] out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Survey {
    /// The number of the last survey that the host has taken in.
    pub since: Option<u64>,
}

/// The paths to take in even if they are ignored.
pub type Forced = BTreeSet<Name>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Surveyed {
    pub number: u64,
    /// Whether the differences are from nothing, because `since` was not the last.
    pub is_whole: bool,
    pub identity: Identity,
}

/// Names a copy, and its repository. A name changes when that has been removed and begun again, so that the host
/// does not take all that it had for deleted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub copy: String,
    pub repository: Option<String>,
}

/// Reads parts of files and the targets of links. One object for each comes [packed](super::tree::pack) as the
/// payload, and the output says which failed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Collect {
    pub pieces: Vec<Piece>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Piece {
    pub name: Name,
    pub offset: u64,
    pub length: u64,
}

/// Makes changes in order. The payload holds an object for each write, and the output says which failed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Deliver {
    pub changes: Vec<(Name, Change)>,
}

/// A change fails as stale unless `expected` is there, so that nothing goes which the host has not seen.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Remove {
        expected: ObjectId,
    },
    /// Does nothing unless it is empty.
    RemoveFolder,
    MakeFolder,
    /// One piece of a file or link. The last puts it in place, all at once.
    Write {
        expected: Option<ObjectId>,
        entry: Entry,
        offset: u64,
    },
}
