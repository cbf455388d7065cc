//! What the last scan found, with enough about each file to tell that it is unchanged without reading it.

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use crate::protocol::tree::{Item, ObjectId};

/// Rises with any change to these types. An index in another format is not used.
pub(super) const FORMAT: u32 = 1;
const SECOND: i64 = 1_000_000_000;
/// How far a file's clock can lag: a few of the kernel's ticks, or seconds where it has no fractions.
const TICK: i64 = 30_000_000;
const COARSE_TICK: i64 = 3 * SECOND;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Folder {
    pub id: ObjectId,
    /// While this holds, the folder has the same names.
    pub stamp: Option<Stamp>,
    /// A hash of the rules that its children were judged by.
    pub rules: u64,
    /// In order of name.
    pub children: Vec<Child>,
    pub has_git: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Child {
    pub name: Box<[u8]>,
    pub item: Item,
    pub stamp: Option<Stamp>,
    pub folder: Option<Box<Folder>>,
    /// Whether the rules leave it out.
    pub is_ruled_out: bool,
}

/// No program can change a file and keep its change time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    size: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    /// `None` if the file changed so shortly before `now` that another change could leave the same stamp.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub(crate) fn of(stat: &Stat, now: i64) -> Option<Self> {
        let time = |seconds: i64, nanoseconds: i64| seconds.wrapping_mul(SECOND).wrapping_add(nanoseconds);
        let stamp = Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        };
        let tick = if stat.st_ctime_nsec == 0 { COARSE_TICK } else { TICK };
        (stamp.changed < now - tick).then_some(stamp)
    }
}

pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64)
}
