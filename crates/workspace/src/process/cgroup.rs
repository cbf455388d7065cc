//! A cap on root's processes, to which the kernel's per-user limit does not apply.
//!
//! It needs the version 1 `pids` controller. In version 2 a group with processes cannot have capped children.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const PREFIX: &str = "ironhand-";
/// Room above the limit, so that the executor's watchdog sees it passed and can say so.
const SLACK: u64 = 80;

/// While it lives, the thread that made it and that thread's new children are in a capped group.
pub(super) struct ProcessCap(PathBuf);

impl ProcessCap {
    pub(super) fn enter(most: u64) -> Option<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        if !rustix::process::getuid().is_root() {
            return None;
        }
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = Path::new("/sys/fs/cgroup/pids")
            .join(memberships.lines().find_map(|l| l.split_once(":pids:/"))?.1);
        remove_leftovers(&own);
        let group =
            own.join(format!("{PREFIX}{}-{}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir_all(&group).ok()?;
        let cap = Self(group);
        fs::write(cap.0.join("pids.max"), most.saturating_add(SLACK).to_string()).ok()?;
        // Moving one thread is quick. Moving a process takes a system-wide lock, for many milliseconds.
        fs::write(cap.0.join("tasks"), "0").ok()?;
        Some(cap)
    }
}

impl Drop for ProcessCap {
    fn drop(&mut self) {
        let _ = fs::write(self.0.with_file_name("tasks"), "0");
        let _ = fs::remove_dir(&self.0);
    }
}

/// Removes the empty groups that killed hosts left. A young one may be about to be entered.
fn remove_leftovers(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && age() > Some(Duration::from_secs(60)) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
