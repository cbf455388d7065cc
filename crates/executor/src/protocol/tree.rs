//! The workspace as a tree of objects that are named by their content, and the operations on it.
//!
//! An object is a file's bytes, a link's target, or a [folder](encode_folder). Hosts store them, so their
//! encoding cannot change.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The most folders on a path. It bounds recursion on both sides.
pub const MAX_DEPTH: usize = 200;
/// The largest file that fits in a frame beside others.
pub const MAX_FILE_BYTES: u64 = 50 << 20;
/// A batch of objects is sent once it is this large.
pub const BATCH_BYTES: usize = 2 << 20;

/// The SHA-256 of an object.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(pub [u8; 32]);

impl ObjectId {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ObjectId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let byte = |at: usize| u8::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok();
        let bytes: Option<Vec<_>> = (0..32).map(byte).collect();
        bytes
            .filter(|_| text.len() == 64)
            .and_then(|bytes| bytes.try_into().ok())
            .map(Self)
            .ok_or("it is no SHA-256")
    }
}

/// What a name in a folder stands for. Of the kinds that are left out, only the name is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File = 1,
    Link = 2,
    Folder = 3,
    Ignored = 4,
    TooLarge = 5,
    Unreadable = 6,
    /// A socket, pipe or device.
    Special = 7,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::File,
        Self::Link,
        Self::Folder,
        Self::Ignored,
        Self::TooLarge,
        Self::Unreadable,
        Self::Special,
    ];

    pub fn is_captured(self) -> bool {
        matches!(self, Self::File | Self::Link | Self::Folder)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub kind: Kind,
    /// The permission bits of a file or folder.
    pub mode: u16,
    pub id: ObjectId,
}

impl Item {
    pub fn left_out(kind: Kind) -> Self {
        Self { kind, mode: 0, id: ObjectId::default() }
    }
}

/// For each entry in order of name: the kind, the mode in two big-endian bytes, the id, the name, and a zero.
pub fn encode_folder<'a>(entries: impl IntoIterator<Item = (&'a [u8], Item)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, item) in entries {
        for part in [&[item.kind as u8][..], &item.mode.to_be_bytes(), &item.id.0, name, &[0]] {
            bytes.extend_from_slice(part);
        }
    }
    bytes
}

/// Refuses names that could lead out of the folder or into git's own files, since it may come from anywhere.
pub fn decode_folder(mut bytes: &[u8]) -> Option<Vec<(&[u8], Item)>> {
    let mut entries: Vec<(&[u8], Item)> = Vec::new();
    while let Some((&kind, rest)) = bytes.split_first() {
        let (mode, rest) = rest.split_first_chunk()?;
        let (id, rest) = rest.split_first_chunk()?;
        let (name, rest) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
        if !is_legal_name(name) || entries.last().is_some_and(|(last, _)| *last >= name) {
            return None;
        }
        let kind = Kind::ALL.into_iter().find(|known| *known as u8 == kind)?;
        entries.push((name, Item { kind, mode: u16::from_be_bytes(*mode), id: ObjectId(*id) }));
        bytes = &rest[1..];
    }
    Some(entries)
}

pub fn is_legal_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git") && !name.contains(&b'/')
}

/// Adds an object to a payload.
pub fn pack(payload: &mut Vec<u8>, object: &[u8]) {
    payload.extend_from_slice(&(object.len() as u32).to_be_bytes());
    payload.extend_from_slice(object);
}

pub fn unpack(mut payload: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = payload.split_first_chunk()?;
        let (object, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        payload = rest;
        Some(object)
    })
}

/// Looks at the whole workspace, and reads what has changed. The objects that `base` lacks come [packed](pack)
/// in the payloads of this and of [`ScanMore`]. It fails as stale unless `base` is the executor's last result.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scan {
    pub base: Option<ObjectId>,
    pub rules: ScanRules,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ScanRules {
    /// Lines as in `.gitignore`, which overrule those files.
    pub exclude: Vec<String>,
    /// Paths that count as ignored whatever else says.
    pub hidden: BTreeSet<Vec<u8>>,
    /// Paths to capture even if they are ignored, unless by `exclude`.
    pub forced: BTreeSet<Vec<u8>>,
    /// Whether the root is a copy, to which the rules of the folders around it do not apply.
    pub is_copy: bool,
    pub max_file_bytes: u64,
    /// The most that one scan reads.
    pub max_bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScanMore;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScanProgress {
    More,
    Done(Scanned),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scanned {
    pub root: ObjectId,
    pub files_read: u64,
    pub left_out: Vec<LeftOut>,
}

/// The paths of one kind that a scan did not capture.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub kind: Kind,
    pub count: u64,
    /// The first few.
    pub paths: Vec<String>,
}

/// Returns, as the payload, what lets another executor scan the same directory without reading it all again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SaveIndex;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadIndex;

/// Makes changes in order, following no link. The payload holds the [packed](pack) objects of the writes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Restore {
    pub changes: Vec<(Vec<u8>, Operation)>,
}

/// `expected` is what must be there for it to go ahead, so that nothing goes which is not stored.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// A folder goes only if it is empty.
    Remove {
        expected: Item,
    },
    /// Puts a file or link in place, all at once.
    Write {
        expected: Option<Item>,
        kind: Kind,
        mode: u16,
    },
    MakeFolder,
    SetFolderMode(u16),
}

/// A path that had to stay as it was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub path: String,
    pub why: String,
}

impl Problem {
    pub fn new(path: &[u8], why: impl ToString) -> Self {
        Self { path: String::from_utf8_lossy(path).into(), why: why.to_string() }
    }
}

/// Copies everything in the workspace, ignored files too, into a folder that exists.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CopyTree {
    pub to: PathBuf,
    /// Paths to leave behind, from the workspace root.
    pub skip: Vec<PathBuf>,
    /// Whether the copy will be seen at its own path. What names the old one is then adjusted.
    pub relocate: bool,
}

/// `text`, with the path `new` wherever it has the path `old`, and not a longer one that holds it.
pub fn replace_path(text: &str, old: &str, new: &str) -> String {
    let is_in_a_name = |c: char| c.is_alphanumeric() || "-_.~".contains(c);
    let (mut replaced, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(old) {
        // A full stop may end the sentence.
        let after = text[at + old.len()..].trim_start_matches('.');
        if !text[..at].ends_with(is_in_a_name) && !after.starts_with(is_in_a_name) {
            replaced.extend([&text[done..at], new]);
            done = at + old.len();
        }
    }
    replaced + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_path_itself_is_replaced() {
        let text = "cd /app; cat /app/a src/app.py /application /app.old ./app '/app' in /app.";
        assert_eq!(
            replace_path(text, "/app", "/b"),
            "cd /b; cat /b/a src/app.py /application /app.old ./app '/b' in /b."
        );
    }

    #[test]
    fn a_folder_with_a_name_that_leads_elsewhere_is_refused() {
        let folder = |name: &str| encode_folder([(name.as_bytes(), Item::left_out(Kind::File))]);
        assert!(decode_folder(&folder("fine")).is_some());
        assert!(["..", "a/b", ".GIT", ""].iter().all(|name| decode_folder(&folder(name)).is_none()));
    }
}
