//! Reads the files that people write for the agent. The project's come through its executor, and never directly.

use std::path::{Component, Path, PathBuf};

use ironhand_workspace::Workspace;
use ironhand_workspace::protocol::{EntryKind, FailureKind, ListDirectory};

use crate::{Config, decode_text, read_at_most};

const MOST_ENTRIES: usize = 20_000;
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Project(&'a Workspace),
    User,
}

pub(crate) struct Entry {
    pub path: PathBuf,
    /// In lower case.
    pub name: String,
    /// A link may be one too.
    pub may_be_folder: bool,
}

impl Source<'_> {
    /// In order of name. What is no folder has nothing in it.
    pub(crate) async fn list(self, folder: &Path) -> Vec<Entry> {
        let mut names: Vec<(String, bool)> = match self {
            Self::Project(workspace) => {
                let listed = workspace
                    .call(&ListDirectory { path: folder.into(), max_entries: MOST_ENTRIES }, &[])
                    .await;
                let entries = listed.into_iter().flat_map(|(listing, _)| listing.entries);
                entries.map(|entry| (entry.name, entry.kind != EntryKind::File)).collect()
            }
            Self::User => {
                let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
                entries
                    .filter_map(|it| Some((it.file_name().into_string().ok()?, it.path().is_dir())))
                    .collect()
            }
        };
        names.sort();
        let entry = |(name, may_be_folder): (String, _)| Entry {
            path: folder.join(&name),
            name: name.to_lowercase(),
            may_be_folder,
        };
        names.into_iter().map(entry).collect()
    }

    /// `None` if there is no such file. The error completes a sentence about it.
    pub(crate) async fn bytes(self, path: &Path) -> Result<Option<Vec<u8>>, String> {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        match self {
            Self::Project(workspace) => match workspace.read_file(path, LARGEST_FILE).await {
                Ok((_, bytes)) => Ok(Some(bytes)),
                Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
                Err(failure) => Err(format!("cannot be read: {failure}")),
            },
            Self::User => match std::fs::File::open(path).and_then(|file| read_at_most(file, LARGEST_FILE)) {
                Ok(bytes) => Ok(Some(bytes)),
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
                Err(error) => Err(format!("cannot be read: {error}")),
            },
        }
    }

    /// The text of a file that a listing has named.
    pub(crate) async fn text(self, path: &Path) -> Result<String, String> {
        let bytes =
            self.bytes(path).await?.ok_or("is a link to something that is missing or out of reach")?;
        decode_text(&bytes).map_err(|error| error.to_string())
    }

    /// `path` as people and the model know it.
    pub(crate) fn show(self, path: &Path) -> String {
        match self {
            Self::Project(workspace) => path.strip_prefix(&workspace.description().root).unwrap_or(path),
            Self::User => path,
        }
        .display()
        .to_string()
    }
}

impl Entry {
    /// A Markdown file that is meant for the agent.
    pub(crate) fn is_definition(&self) -> bool {
        self.name.ends_with(".md") && self.name != "readme.md" && !self.name.starts_with('.')
    }
}

/// Takes `..` as it is spelled, with no look at the disk.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = tidy.pop(),
            other => tidy.push(other),
        }
    }
    tidy
}

pub(crate) fn user_home(config: &Config) -> Option<&Path> {
    config.environment.get("HOME").map(Path::new).filter(|home| home.is_absolute())
}

/// Without a sandbox, a project's file is run only if the user trusts it. The error is a warning for them.
pub(crate) fn require_trust(
    config: &Config,
    workspace: &Workspace,
    file: &str,
    content: &[u8],
) -> Result<(), String> {
    let description = workspace.description();
    if description.confinement.is_some() || config.trusts(&description.directory.join(file), content) {
        return Ok(());
    }
    Err(format!(
        "{file} is not used, because there is no sandbox to run it in. If you trust it: ironhand config trust {file}"
    ))
}
