//! Whole-workspace operations: scanning for checkpoints, restoring them, and copying.

mod copy;
pub(crate) mod ignores;
pub(crate) mod index;
mod restore;
pub(crate) mod scan;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;

pub(crate) use self::copy::copy;
use self::ignores::Matchers;
use self::index::Folder;
pub(crate) use self::restore::restore;
use crate::lock;
use crate::protocol::tree::{Scan, ScanProgress};
use crate::protocol::{Failure, FailureKind};

type Batch = Result<(ScanProgress, Vec<u8>), Failure>;

/// Runs one scan at a time, as fast as the host takes its objects.
#[derive(Default)]
pub(crate) struct Scanner {
    /// Empty during a scan, and after one that was given up.
    memory: Arc<Mutex<Option<Memory>>>,
    batches: Mutex<Option<mpsc::Receiver<Batch>>>,
}

#[derive(Default)]
struct Memory {
    index: Folder,
    matchers: Matchers,
}

impl Scanner {
    pub(crate) async fn start(&self, root: PathBuf, Scan { base, rules }: Scan) -> Batch {
        lock(&self.batches).take();
        let known = lock(&self.memory).take().filter(|memory| Some(memory.index.id) == base);
        let stale = || Failure::new(FailureKind::Stale, "the executor does not know the last checkpoint");
        let mut memory = known.or_else(|| base.is_none().then(Memory::default)).ok_or_else(stale)?;

        let (slot, (sender, batches)) = (self.memory.clone(), mpsc::channel(1));
        tokio::task::spawn_blocking(move || {
            let mut send = |batch| sender.blocking_send(Ok((ScanProgress::More, batch))).is_ok();
            let outcome = scan::scan(&root, &rules, &mut memory, &mut send);
            if outcome.is_ok() && !sender.is_closed() {
                *lock(&slot) = Some(memory);
            }
            let _ =
                sender.blocking_send(outcome.map(|(scanned, batch)| (ScanProgress::Done(scanned), batch)));
        });
        *lock(&self.batches) = Some(batches);
        self.more().await
    }

    pub(crate) async fn more(&self) -> Batch {
        let none = || Failure::other("no scan is under way");
        let mut batches = lock(&self.batches).take().ok_or_else(none)?;
        let batch = batches.recv().await.ok_or_else(none)?;
        *lock(&self.batches) = Some(batches);
        batch
    }

    pub(crate) fn save_index(&self) -> Result<Vec<u8>, Failure> {
        let memory = lock(&self.memory);
        let memory = memory.as_ref().ok_or_else(|| Failure::other("there is no index"))?;
        postcard::to_stdvec(&(index::FORMAT, &memory.index)).map_err(Failure::other)
    }

    /// An index that cannot be read only makes the next scan stale.
    pub(crate) fn load_index(&self, bytes: &[u8]) {
        let is_known =
            postcard::take_from_bytes::<u32>(bytes).ok().filter(|(format, _)| *format == index::FORMAT);
        let index = is_known.and_then(|(_, rest)| postcard::from_bytes(rest).ok());
        *lock(&self.memory) = index.map(|index| Memory { index, matchers: Matchers::default() });
    }
}
