//! Files that may hold credentials, and that several processes change.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Replaces a file all at once, with one that only its owner can read. A link to it stays a link.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let mut file = tempfile::NamedTempFile::new_in(create_parent(&path)?)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// Waits for the right to change `path`, which lasts until the result is dropped.
pub fn lock_beside(path: &Path) -> io::Result<File> {
    // The file itself is replaced by each change, so the lock is on its folder.
    let folder = File::open(create_parent(path)?)?;
    folder.lock()?;
    Ok(folder)
}

pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_private(folder).map(|()| folder)
}
