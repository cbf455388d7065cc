//! One writer for each conversation, through a file lock that the kernel releases when its holder dies.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::Fault;
use crate::StoreError;
use crate::lease::is_id;

pub(crate) const FOLDER: &str = "locks";
/// [`is_held`] holds the lock for an instant, which must not pass for a writer.
const ATTEMPTS: u32 = 20;

pub(crate) struct LockFile {
    path: PathBuf,
    _lock: File,
}

impl LockFile {
    pub(super) fn take(folder: &Path, id: &str) -> Result<Self, Fault> {
        let path = folder.join(FOLDER).join(id);
        for _ in 0..ATTEMPTS {
            let mut lock = File::options().write(true).create(true).truncate(false).open(&path)?;
            match lock.try_lock() {
                // The last holder removes the file, so the one just locked may no longer be the one at `path`.
                Ok(())
                    if fs::metadata(&path)
                        .is_ok_and(|now| lock.metadata().is_ok_and(|own| own.ino() == now.ino())) =>
                {
                    let _ = lock.set_len(0).and_then(|()| write!(lock, "{}", std::process::id()));
                    return Ok(Self { path, _lock: lock });
                }
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let process = fs::read_to_string(&path).ok().and_then(|text| text.parse::<u32>().ok());
        Err(StoreError::InUse {
            id: id.into(),
            holder: process.map_or("another process".into(), |id| format!("process {id}")),
        }
        .into())
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub(crate) fn is_held(folder: &Path, id: &str) -> bool {
    let lock = is_id(id).then(|| File::open(folder.join(FOLDER).join(id)).ok()).flatten();
    lock.is_some_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
