//! The files that a task brings along. A link among them stays a link, so a task can name nothing else on this machine.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use ironhand_sdk::events::BlobId;
use serde::Serialize;
use walkdir::WalkDir;

/// By relative path. A folder sorts before what is in it.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Files(pub BTreeMap<String, Entry>);

#[derive(Debug, Serialize)]
pub(crate) enum Entry {
    Text(String),
    File {
        #[serde(skip)]
        source: PathBuf,
        digest: BlobId,
        is_executable: bool,
    },
    Link(String),
    Folder,
}

impl Files {
    pub(crate) fn of_texts(texts: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let mut files = BTreeMap::new();
        for (path, text) in texts {
            let parts: PathBuf =
                Path::new(&path).components().filter(|it| *it != Component::CurDir).collect();
            let is_inside = parts.components().all(|part| matches!(part, Component::Normal(_)));
            if !is_inside || parts == Path::new("") || path.contains('\0') {
                return Err(format!("names {path:?}; give a path from the workspace's root, without `..`"));
            }
            files.insert(parts.to_string_lossy().into_owned(), Entry::Text(text));
        }
        let above = |path: &'_ String| {
            let mut folders = Path::new(path).ancestors().skip(1).map(|it| it.to_string_lossy().into_owned());
            folders.find(|folder| files.contains_key(folder))
        };
        match files.keys().find_map(above) {
            Some(path) => Err(format!("names {path:?} both as a file and as a folder")),
            None => Ok(Self(files)),
        }
    }

    pub(crate) fn of_folder(folder: &Path) -> Result<Self, String> {
        if folder.is_symlink() {
            return Err(format!("{} is a link; put the folder itself there", folder.display()));
        }
        let mut files = BTreeMap::new();
        for found in WalkDir::new(folder).min_depth(1) {
            let found = found.map_err(|error| error.to_string())?;
            let unreadable = |error| format!("{} cannot be read: {error}", found.path().display());
            let path =
                text_of(found.path().strip_prefix(folder).unwrap_or(found.path())).map_err(unreadable)?;
            files.insert(path, Entry::at(found.path()).map_err(unreadable)?);
        }
        Ok(Self(files))
    }

    /// Fills an empty folder on this machine.
    pub(crate) fn write_to(&self, folder: &Path) -> io::Result<()> {
        for (path, entry) in &self.0 {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            match entry {
                Entry::Text(text) => fs::write(&path, text)?,
                Entry::File { source, .. } => fs::copy(source, &path).map(drop)?,
                Entry::Link(target) => symlink(target, &path)?,
                Entry::Folder => fs::create_dir(&path)?,
            }
            entry.mode().map_or(Ok(()), |mode| fs::set_permissions(&path, Permissions::from_mode(mode)))?;
        }
        Ok(())
    }
}

impl Entry {
    fn at(path: &Path) -> io::Result<Self> {
        let metadata = path.symlink_metadata()?;
        match metadata.file_type() {
            kind if kind.is_dir() => Ok(Self::Folder),
            kind if kind.is_symlink() => Ok(Self::Link(text_of(&fs::read_link(path)?)?)),
            kind if kind.is_file() => Ok(Self::File {
                source: path.into(),
                digest: BlobId::of(&fs::read(path)?),
                is_executable: metadata.permissions().mode() & 0o100 != 0,
            }),
            _ => Err(io::Error::other("it is no file, folder or link")),
        }
    }

    /// A file's permissions. Text that starts as a script does can be run.
    pub(crate) fn mode(&self) -> Option<u32> {
        let is_executable = match self {
            Self::Text(text) => text.starts_with("#!"),
            Self::File { is_executable, .. } => *is_executable,
            Self::Link(_) | Self::Folder => return None,
        };
        Some(if is_executable { 0o755 } else { 0o644 })
    }
}

fn text_of(path: &Path) -> io::Result<String> {
    path.to_str().map(String::from).ok_or_else(|| io::Error::other("its path is not UTF-8; rename it"))
}
