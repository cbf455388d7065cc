//! What the user has sent before, kept in a file that only they can read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// The file is cut back to this many entries once it has twice as many.
const KEPT: usize = 1000;

/// One file serves every directory, and each sees its own entries.
pub(crate) struct Recall {
    file: PathBuf,
    directory: String,
}

impl Recall {
    pub(crate) fn new(data_folder: &Path, directory: &Path) -> Self {
        Self { file: data_folder.join("input-history.jsonl"), directory: directory.to_string_lossy().into() }
    }

    /// Oldest first. A damaged line costs only itself.
    pub(crate) fn load(&self) -> io::Result<Vec<String>> {
        let bytes = match fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => bytes?,
        };
        let mut lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        if lines.len() > 2 * KEPT {
            lines.drain(..lines.len() - KEPT);
            let shorter = self.file.with_extension(std::process::id().to_string());
            append(&shorter, &lines.concat())?;
            fs::rename(shorter, &self.file)?;
        }
        let entries = lines.into_iter().filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        let own = entries.filter(|entry| entry["directory"] == self.directory);
        Ok(own.filter_map(|entry| Some(entry["text"].as_str()?.to_owned())).collect())
    }

    pub(crate) fn add(&self, text: &str) -> io::Result<()> {
        append(&self.file, format!("{}\n", json!({ "directory": self.directory, "text": text })).as_bytes())
    }

    pub(crate) fn file(&self) -> &Path {
        &self.file
    }
}

/// In one write, so that two interfaces cannot mix their lines.
fn append(file: &Path, bytes: &[u8]) -> io::Result<()> {
    file.parent().map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    File::options().append(true).create(true).mode(0o600).open(file)?.write_all(bytes)
}
