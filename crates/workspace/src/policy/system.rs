//! The parts of the operating system that commands may see.

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::lock;

/// `/run`, `/tmp` and most of `/var` are left out: they hold daemons' sockets and state.
pub(crate) const READABLE: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/run/current-system",
    // Often links into /run.
    "/etc/resolv.conf",
    "/etc/hosts",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/cache/fontconfig",
];

/// Whether a folder is shared by too much else to be granted just for being named in a variable.
pub(crate) fn is_too_wide(path: &Path) -> bool {
    let shared = ["/", "/home", "/tmp", "/var", "/var/lib", "/var/tmp", "/run", "/mnt", "/media", "/srv"];
    let holds_sockets = ["/dev", "/proc", "/run/user"];
    shared.iter().any(|folder| path == Path::new(folder))
        || holds_sockets.iter().any(|folder| path.starts_with(folder))
}

/// A search for what root could read and an ordinary user could not, such as password hashes and host keys.
///
/// It is the slowest part of making a policy, so another thread begins it, and whoever needs the outcome joins in.
#[derive(Default)]
pub(super) struct SecretSearch {
    queue: Arc<Mutex<Vec<DirEntry>>>,
    helper: Option<JoinHandle<Vec<PathBuf>>>,
}

impl SecretSearch {
    pub(super) fn begin() -> Self {
        if rustix::process::geteuid().is_root() { Self::begin_in(Path::new("/etc")) } else { Self::default() }
    }

    fn begin_in(folder: &Path) -> Self {
        let queue = Arc::new(Mutex::new(entries_of(folder).collect::<Vec<_>>()));
        let shared = queue.clone();
        // If there is no thread to be had, `finish` searches it all.
        Self { queue, helper: thread::Builder::new().spawn(move || search(&shared)).ok() }
    }

    pub(super) fn finish(self) -> Vec<PathBuf> {
        let mut found = search(&self.queue);
        if let Some(helper) = self.helper {
            found.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        found
    }
}

fn search(queue: &Mutex<Vec<DirEntry>>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    std::iter::from_fn(|| lock(queue).pop()).for_each(|entry| collect_unshared(&entry, 3, &mut found));
    found
}

fn entries_of(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_symlink()))
}

fn collect_unshared(entry: &DirEntry, depth: u32, found: &mut Vec<PathBuf>) {
    const READABLE_BY_OTHERS: u32 = 0o004;
    let Ok(metadata) = entry.metadata() else { return };
    if metadata.mode() & READABLE_BY_OTHERS == 0 {
        found.extend((metadata.len() > 0).then(|| entry.path()));
    } else if metadata.is_dir() && depth > 1 {
        entries_of(&entry.path()).for_each(|inner| collect_unshared(&inner, depth - 1, found));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn whatever_others_cannot_read_is_found_once() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        let allow =
            |name: &str, mode| fs::set_permissions(at(name), fs::Permissions::from_mode(mode)).unwrap();
        let write = |name: &str, text: &str, mode| {
            fs::write(at(name), text).unwrap();
            allow(name, mode);
        };
        for (name, mode) in [("ssh", 0o755), ("ssh/more", 0o755), ("private", 0o700)] {
            fs::create_dir(at(name)).unwrap();
            allow(name, mode);
        }
        let keys = (0..200).map(|number| format!("key{number}"));
        let secrets: Vec<_> = keys.chain(["ssh/key".into(), "ssh/more/key".into()]).collect();
        secrets.iter().for_each(|name| write(name, "secret", 0o640));
        write("private/key", "inside a secret", 0o600);
        write("ssh/config", "for all", 0o644);
        write("lock", "", 0o600);
        symlink("ssh", at("link")).unwrap();

        let mut found = SecretSearch::begin_in(scratch.path()).finish();
        let mut expected: Vec<_> = secrets.iter().map(|name| at(name)).chain([at("private")]).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
    }
}
