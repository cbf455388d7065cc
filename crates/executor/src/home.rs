//! Furnishes the sandbox's home folder.
//!
//! Commands can plant links there, so this is done from inside the sandbox and never by the host.

use std::path::Path;
use std::{fs, io};

use crate::protocol::{Hello, HomeEntry};

/// Returns a warning for each entry that could not be made.
pub(crate) fn furnish(hello: &Hello) -> Vec<String> {
    let Some(home) = hello.environment.get("HOME") else { return Vec::new() };
    let failures = hello.home.iter().filter_map(|(relative, entry)| {
        let path = Path::new(home).join(relative);
        let error = place(&path, entry).err()?;
        Some(format!("{} could not be set up in the sandbox: {error}", path.display()))
    });
    failures.collect()
}

fn place(path: &Path, entry: &HomeEntry) -> io::Result<()> {
    match entry {
        HomeEntry::Link(_) if path.symlink_metadata().is_ok() => return Ok(()),
        HomeEntry::File(text) if path.is_file() && fs::read(path)? == text.as_bytes() => return Ok(()),
        HomeEntry::Link(_) | HomeEntry::File(_) => {}
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let placed = match entry {
        HomeEntry::Link(target) => std::os::unix::fs::symlink(target, path),
        HomeEntry::File(text) => {
            let _ = fs::remove_file(path);
            fs::write(path, text)
        }
    };
    // Another conversation in the same project may have been quicker.
    placed.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}
