//! Disk space kept back, so that when a command fills the disk its result can still be recorded.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::Fault;

const SIZE: usize = 512 << 10;

pub(crate) struct Reserve {
    path: PathBuf,
    is_set_aside: bool,
    was_spent: bool,
}

impl Reserve {
    pub(crate) fn at(folder: &Path) -> Self {
        Self { path: folder.join("reserve"), is_set_aside: false, was_spent: false }
    }

    pub(crate) fn is_set_aside(&self) -> bool {
        self.is_set_aside
    }

    pub(crate) fn set_aside(&mut self) -> Result<(), Fault> {
        if !fs::metadata(&self.path).is_ok_and(|file| file.len() == SIZE as u64) {
            // A file of zeros may take no space.
            fs::write(&self.path, vec![0x5a; SIZE]).inspect_err(|_| _ = fs::remove_file(&self.path))?;
        }
        self.is_set_aside = true;
        Ok(())
    }

    /// Tries `work` once more with the reserve freed, if it failed for lack of space.
    pub(crate) fn spend_if_full<T>(
        &mut self,
        mut work: impl FnMut() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match work() {
            Err(fault) if fault.is_full() => {
                (self.is_set_aside, self.was_spent) = (false, true);
                fs::remove_file(&self.path).map_or(Err(fault), |()| work())
            }
            outcome => outcome,
        }
    }
}

/// Closing the database frees its write-ahead log. Keeping that space lets `list` and `delete` work later.
impl Drop for Reserve {
    fn drop(&mut self) {
        if self.was_spent {
            let _ = self.set_aside();
        }
    }
}
