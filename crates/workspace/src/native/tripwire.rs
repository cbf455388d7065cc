//! Notices changes to git's hooks and config that the sandbox could not prevent.
//!
//! It looks from the host, where commands cannot mislead it, and at metadata only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::git::Repository;

const MAX_HOOKS: usize = 200;
const MAX_NAMED: usize = 5;

/// Each file's inode and change time, which no program can set back.
type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

pub(super) struct Tripwire {
    root: PathBuf,
    repository: Option<Repository>,
    last: Mutex<Stamps>,
}

impl Tripwire {
    pub(super) fn new(root: PathBuf, repository: Option<Repository>) -> Self {
        let mut tripwire = Self { root, repository, last: Mutex::default() };
        tripwire.last = Mutex::new(tripwire.stamps());
        tripwire
    }

    pub(super) fn check(&self) -> Vec<String> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.stamps();
        let changed = now.iter().filter(|(path, stamp)| last.get(*path) != Some(stamp));
        let names: Vec<_> = changed
            .map(|(path, _)| path.strip_prefix(&self.root).unwrap_or(path).display().to_string())
            .collect();
        *last = now;
        if names.is_empty() {
            return Vec::new();
        }
        let more = if names.len() > MAX_NAMED {
            format!(" and {} more", names.len() - MAX_NAMED)
        } else {
            String::new()
        };
        vec![format!(
            "Git's hooks or config changed ({}{more}). Git runs those outside the sandbox, so check them before you use git here.",
            names[..names.len().min(MAX_NAMED)].join(", ")
        )]
    }

    fn stamps(&self) -> Stamps {
        // A command can also start a new repository in the workspace, or replace the one that was there.
        let current = Repository::around(&self.root, self.root.parent())
            .filter(|now| Some(now) != self.repository.as_ref());
        let mut paths: BTreeSet<_> =
            self.repository.iter().chain(&current).flat_map(Repository::sensitive_paths).collect();
        let hooks =
            paths.iter().flat_map(|path| fs::read_dir(path).into_iter().flatten().flatten().take(MAX_HOOKS));
        let hooks: Vec<_> = hooks
            .map(|hook| hook.path())
            .filter(|hook| hook.extension().is_none_or(|end| end != "sample"))
            .collect();
        paths.extend(hooks.into_iter().chain([self.root.join(".git")]));

        let stamped = paths.into_iter().filter_map(|path| {
            let entry = path.symlink_metadata().ok().filter(|entry| !entry.is_dir())?;
            // A hook is often a link to a script in the working tree.
            let entry = fs::metadata(&path).ok().filter(fs::Metadata::is_file).unwrap_or(entry);
            Some((path, (entry.ino(), entry.ctime(), entry.ctime_nsec())))
        });
        stamped.collect()
    }
}
