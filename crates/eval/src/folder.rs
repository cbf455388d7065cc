//! A run's folder: what the run is, and a journal of its attempts. All else in it can be made again from those.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ironhand_sdk::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::formats::Format;
use crate::record::Record;
use crate::{unwritable, usage};

const MANIFEST: &str = "run.json";
const JOURNAL: &str = "journal.jsonl";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub version: String,
    pub task_set: String,
    /// Its real path.
    pub source: String,
    pub format: Format,
    pub model: String,
    /// Those that could change a result, and so must stay the same for the whole run.
    pub settings: BTreeMap<String, Value>,
    pub attempts: u32,
    /// The id and digest of each task that was last asked for.
    pub tasks: Vec<(String, String)>,
}

/// The one writer of a run's folder.
pub(crate) struct Folder {
    pub path: PathBuf,
    journal: File,
}

impl Folder {
    pub(crate) fn open(path: &Path, manifest: &Manifest) -> Result<Self> {
        let journal = path.join(JOURNAL);
        if !journal.exists() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(usage(format!(
                "{} holds other files than a run's; name a new folder with --output",
                path.display()
            )));
        }
        fs::create_dir_all(path).map_err(unwritable(path))?;
        let file =
            OpenOptions::new().create(true).append(true).open(&journal).map_err(unwritable(&journal))?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::new(
                ErrorKind::Unavailable,
                format!("another `ironhand eval` is at work in {}", path.display()),
            ),
            TryLockError::Error(error) => unwritable(&journal)(error),
        })?;
        // A kill may have cut the last line short.
        let whole = fs::read(&journal).map(|bytes| whole_lines(&bytes).len());
        whole.and_then(|length| file.set_len(length as u64)).map_err(unwritable(&journal))?;
        if read_records(path)?.iter().any(|record| record.outcome.is_final()) {
            read_manifest(path)?.require_same(manifest, path)?;
        }
        write_json(&path.join(MANIFEST), manifest)?;
        Ok(Self { path: path.into(), journal: file })
    }

    pub(crate) fn append(&self, record: &Record) -> Result<()> {
        let line = serde_json::to_string(record).map_err(io::Error::from);
        let written = line.and_then(|line| (&self.journal).write_all((line + "\n").as_bytes()));
        written.and_then(|()| self.journal.sync_data()).map_err(unwritable(&self.path.join(JOURNAL)))
    }

    /// Keeps one of an attempt's files.
    pub(crate) fn save(&self, record: &Record, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let folder = self.path.join(record.folder());
        fs::create_dir_all(&folder).map_err(unwritable(&folder))?;
        write(&folder.join(name), content)
    }
}

impl Manifest {
    fn require_same(&self, wanted: &Self, path: &Path) -> Result<()> {
        let terms = |manifest: &Self| {
            let mut terms = manifest.settings.clone();
            terms.insert("the model".into(), manifest.model.as_str().into());
            terms.insert("the format".into(), manifest.format.name().into());
            terms
        };
        let (before, now) = (terms(self), terms(wanted));
        let Some(key) = before.keys().chain(now.keys()).rfind(|key| before.get(*key) != now.get(*key)) else {
            return Ok(());
        };
        let [before, now] =
            [&before, &now].map(|terms| terms.get(key).map_or("not set".into(), Value::to_string));
        Err(usage(format!(
            "{} holds a run in which {key} is {before}, and now it is {now}. Go on as before, or name another folder with --output",
            path.display()
        )))
    }
}

pub(crate) fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    let manifest = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    manifest.map_err(|error| {
        usage(format!("{} cannot be read: {error}. Name the folder of a run", path.display()))
    })
}

/// The last word on each attempt, in the order in which they began.
pub(crate) fn read_records(folder: &Path) -> Result<Vec<Record>> {
    let path = folder.join(JOURNAL);
    let bytes =
        fs::read(&path).map_err(|error| usage(format!("{} cannot be read: {error}", path.display())))?;
    let (mut records, mut places) = (Vec::new(), HashMap::new());
    let lines = whole_lines(&bytes).split(|&byte| byte == b'\n').zip(1_usize..);
    for (line, number) in lines.filter(|(line, _)| !line.trim_ascii().is_empty()) {
        let record: Record = serde_json::from_slice(line).map_err(|error| {
            usage(format!(
                "{}, line {number} is damaged ({error}); delete it, and that attempt is made again",
                path.display()
            ))
        })?;
        match *places.entry(record.id.clone()).or_insert(records.len()) {
            place if place < records.len() => records[place] = record,
            _ => records.push(record),
        }
    }
    Ok(records)
}

/// The record that counts for each task's digest and attempt's number. The digest covers the task's id.
pub(crate) fn latest(records: &[Record]) -> HashMap<(&str, u32), &Record> {
    records.iter().map(|record| ((record.digest.as_str(), record.attempt), record)).collect()
}

fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]
}

/// Replaces a file all at once.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let unfinished = path.with_added_extension(format!("{}.part", std::process::id()));
    fs::write(&unfinished, content).and_then(|()| fs::rename(&unfinished, path)).map_err(unwritable(path))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value).map_err(unwritable(path))? + "\n")
}
