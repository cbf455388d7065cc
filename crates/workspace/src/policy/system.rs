//! The parts of the operating system that commands may see.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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

/// What root could read under `/etc` and an ordinary user could not, such as password hashes and host keys.
pub(crate) fn secrets() -> Vec<PathBuf> {
    let mut found = Vec::new();
    if rustix::process::geteuid().is_root() {
        collect_unshared(Path::new("/etc"), 3, &mut found);
    }
    found
}

fn collect_unshared(folder: &Path, depth: u32, found: &mut Vec<PathBuf>) {
    const READABLE_BY_OTHERS: u32 = 0o004;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let Some(metadata) = (!is_link).then(|| entry.metadata().ok()).flatten() else { continue };
        if metadata.mode() & READABLE_BY_OTHERS == 0 {
            found.extend((metadata.len() > 0).then(|| entry.path()));
        } else if metadata.is_dir() && depth > 1 {
            collect_unshared(&entry.path(), depth - 1, found);
        }
    }
}
