//! Furnishes the sandbox's home folder.
//!
//! Commands can plant links there, so this is done from inside the sandbox and never by the host.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::protocol::{Hello, HomeEntry};

/// Lists the entries of the last start, so that a link goes when the grant behind it does.
const RECORD: &str = ".ironhand-entries.json";

type Entries = BTreeMap<PathBuf, HomeEntry>;

/// Returns a warning for each entry that could not be made.
pub(crate) fn furnish(hello: &Hello) -> Vec<String> {
    // A host that sends no entries may have named the user's real home.
    let Some(home) = hello.environment.get("HOME").filter(|_| !hello.home.is_empty()).map(Path::new) else {
        return Vec::new();
    };
    remove_outdated(home, &hello.home);
    let failures = hello.home.iter().filter_map(|(relative, entry)| {
        let path = home.join(relative);
        let error = place(&path, entry).err()?;
        Some(format!("{} could not be set up in the sandbox: {error}", path.display()))
    });
    failures.collect()
}

fn remove_outdated(home: &Path, wanted: &Entries) {
    let record = home.join(RECORD);
    let text = record.is_file().then(|| fs::read(&record).ok()).flatten().unwrap_or_default();
    let earlier: Entries = serde_json::from_slice(&text).unwrap_or_default();
    if earlier == *wanted {
        return;
    }
    for (relative, entry) in &earlier {
        if wanted.get(relative) != Some(entry) && is_in_place(&home.join(relative), entry) {
            let _ = fs::remove_file(home.join(relative));
            // Emptied folders would stand in the way of a later link.
            for folder in relative.ancestors().skip(1).filter(|folder| folder.file_name().is_some()) {
                let _ = fs::remove_dir(home.join(folder));
            }
        }
    }
    let _ = serde_json::to_string(wanted).map(|text| place(&record, &HomeEntry::File(text)));
}

fn is_in_place(path: &Path, entry: &HomeEntry) -> bool {
    match entry {
        HomeEntry::Link(target) => fs::read_link(path).is_ok_and(|found| found == *target),
        HomeEntry::File(text) => path.is_file() && fs::read(path).is_ok_and(|found| found == text.as_bytes()),
    }
}

fn place(path: &Path, entry: &HomeEntry) -> io::Result<()> {
    if is_in_place(path, entry) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match entry {
        HomeEntry::Link(target) => {
            let _ = fs::remove_dir(path);
            match std::os::unix::fs::symlink(target, path) {
                // Another conversation in the same project may have been quicker.
                Err(_) if is_in_place(path, entry) => Ok(()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(io::Error::other(format!(
                    "an earlier command made it. Remove it, and tools will find {} there.",
                    target.display()
                ))),
                linked => linked,
            }
        }
        HomeEntry::File(text) => {
            let _ = fs::remove_file(path);
            fs::write(path, text)
        }
    }
}
