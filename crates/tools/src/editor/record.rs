//! What the editor remembers about a file, across restarts: what the agent saw, and how to undo.

use ironhand_events::BlobId;
use ironhand_workspace::protocol::FileInfo;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::difference::changed_bytes;
use super::document::Document;
use super::secrets::touches_secret;
use crate::Host;

const MAX_UNDOS: usize = 10;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// The content that the agent last viewed, with its own edits since.
    #[serde(skip_serializing_if = "Option::is_none")]
    known: Option<Version>,
    /// False while the agent has seen only the surroundings of its edits.
    viewed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    undos: Vec<Undo>,
}

/// What the agent knows of a file's present content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Knowledge {
    Unseen,
    Outdated,
    Current,
}

/// The start of a digest. Every change to a record is logged, so it is kept short.
#[derive(PartialEq, Serialize, Deserialize)]
struct Version(String);

#[derive(PartialEq, Serialize, Deserialize)]
struct Undo {
    of: Version,
    by: Reversal,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reversal {
    /// The edit made the file.
    Remove,
    /// The edit put the bytes from one offset to the other in place of the blob's, or of none.
    Splice(usize, usize, Option<BlobId>),
    /// The edit took out a secret, which may not be stored.
    Impossible,
}

impl Record {
    pub(super) fn load(host: &dyn Host, file: &FileInfo) -> Self {
        host.state(&key(file)).and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    pub(super) fn save(&self, host: &dyn Host, file: &FileInfo) {
        if *self != Self::load(host, file) {
            let value = serde_json::to_value(self).ok().filter(|_| *self != Self::default());
            host.set_state(&key(file), value.unwrap_or(Value::Null));
        }
    }

    pub(super) fn created(file: &FileInfo) -> Self {
        let undo = Undo { of: Version::of(file), by: Reversal::Remove };
        Self { known: Some(Version::of(file)), viewed: true, undos: vec![undo] }
    }

    pub(super) fn knowledge(&self, file: &FileInfo) -> Knowledge {
        match &self.known {
            Some(known) if *known != Version::of(file) => Knowledge::Outdated,
            Some(_) if self.viewed => Knowledge::Current,
            _ => Knowledge::Unseen,
        }
    }

    pub(super) fn note_view(&mut self, file: &FileInfo) {
        (self.known, self.viewed) = (Some(Version::of(file)), true);
    }

    /// A write does not show the agent what someone else changed, so outdated knowledge stays so.
    pub(super) fn note_write(&mut self, before: &FileInfo, after: &FileInfo) {
        if self.knowledge(before) != Knowledge::Outdated {
            self.known = Some(Version::of(after));
        }
    }

    pub(super) fn push_undo(&mut self, after: &FileInfo, by: Reversal) {
        if by == Reversal::Impossible {
            self.undos.clear();
        }
        self.undos.push(Undo { of: Version::of(after), by });
        self.undos.drain(..self.undos.len().saturating_sub(MAX_UNDOS));
    }

    /// The way back from the last edit, if that edit left the file as it is now.
    pub(super) fn pop_undo(&mut self, file: &FileInfo) -> Result<Reversal, String> {
        match self.undos.pop() {
            Some(undo) if undo.of == Version::of(file) => Ok(undo.by),
            Some(_) => {
                Err("it has changed since the last edit, and an undo would lose that change. View it, \
                            then edit it."
                    .into())
            }
            None => {
                Err(format!("there is no edit to undo. This tool keeps its last {MAX_UNDOS} for each file."))
            }
        }
    }
}

impl Reversal {
    /// Stores only the bytes that the edit took out, so that a secret elsewhere in the file is no obstacle.
    pub(super) fn of(host: &dyn Host, before: &Document, after: &Document) -> Self {
        let (removed, added) = changed_bytes(before.bytes(), after.bytes());
        if removed.is_empty() {
            return Self::Splice(added.start, added.end, None);
        }
        if touches_secret(host.masker(), before, &removed) {
            return Self::Impossible;
        }
        Self::Splice(added.start, added.end, Some(host.save_blob(before.bytes()[removed].to_vec())))
    }

    /// The file's earlier content, or `None` if there was no file.
    pub(super) async fn apply(
        &self,
        host: &dyn Host,
        present: &[u8],
    ) -> Result<Option<Vec<u8>>, &'static str> {
        const LOST: &str = "its earlier content is no longer stored. Edit it back instead.";
        match self {
            Self::Remove => Ok(None),
            Self::Impossible => {
                Err("the last edit cannot be undone, because what it replaced held a secret.")
            }
            Self::Splice(start, end, blob) => {
                let removed = match blob {
                    Some(blob) => host.load_blob(blob).await.ok_or(LOST)?,
                    None => Vec::new(),
                };
                let (head, tail) = present.get(..*start).zip(present.get(*end..)).ok_or(LOST)?;
                Ok(Some([head, &removed, tail].concat()))
            }
        }
    }
}

impl Version {
    fn of(file: &FileInfo) -> Self {
        Self(file.digest.chars().take(16).collect())
    }
}

/// The path is resolved, so every spelling of it and every link to it share one record.
fn key(file: &FileInfo) -> String {
    format!("file_editor:{}", file.path.display())
}
