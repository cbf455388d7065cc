//! Notices changes to git's hooks and config that the sandbox could not prevent.
//!
//! It looks from the host, where commands cannot mislead it. It reports the names of files, never their content.

mod config;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::git::Repository;
use super::{MAX_SMALL_FILE, read_small};

const MAX_HOOKS: usize = 200;
const MAX_NAMED: usize = 5;

/// What must stay the same about a file.
#[derive(PartialEq, Eq)]
enum Mark {
    /// Its inode and change time, which no program can set back.
    Stamp(u64, i64, i64),
    /// The settings that matter. Git rewrites its config for much else, even to delete a branch.
    Settings(Vec<String>),
}

pub(crate) struct Tripwire {
    root: PathBuf,
    repository: Option<Repository>,
    last: Mutex<BTreeMap<PathBuf, Mark>>,
}

impl Tripwire {
    pub(crate) fn new(root: PathBuf, repository: Option<Repository>) -> Self {
        let mut tripwire = Self { root, repository, last: Mutex::default() };
        tripwire.last = Mutex::new(tripwire.marks());
        tripwire
    }

    pub(crate) fn check(&self) -> Vec<String> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.marks();
        let changed = now.iter().filter(|(path, mark)| last.get(*path) != Some(mark));
        let names: Vec<_> = changed
            .map(|(path, _)| path.strip_prefix(&self.root).unwrap_or(path).display().to_string())
            .collect();
        *last = now;
        if names.is_empty() {
            return Vec::new();
        }
        let more = if names.len() > MAX_NAMED {
            format!(" and {} more", names.len() - MAX_NAMED)
        } else {
            String::new()
        };
        vec![format!(
            "Git's hooks or config changed ({}{more}). Git runs those outside the sandbox, so check them before you use git here.",
            names[..names.len().min(MAX_NAMED)].join(", ")
        )]
    }

    fn marks(&self) -> BTreeMap<PathBuf, Mark> {
        // A command can also start a new repository in the workspace, or replace the one that was there.
        let current = Repository::around(&self.root, self.root.parent())
            .filter(|now| Some(now) != self.repository.as_ref());
        let mut paths: BTreeSet<_> =
            self.repository.iter().chain(&current).flat_map(Repository::sensitive_paths).collect();
        // Where `.git` is a link, no repository is recognised.
        paths.extend([".git/config", ".git/hooks"].map(|name| self.root.join(name)));
        let hooks: Vec<_> = paths.iter().flat_map(|folder| hooks_in(folder)).collect();
        paths.extend(hooks.into_iter().chain([self.root.join(".git")]));
        paths.into_iter().filter_map(|path| mark(&path, &self.root).map(|mark| (path, mark))).collect()
    }
}

fn hooks_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()));
    files
        .map(|hook| hook.path())
        .filter(|hook| hook.extension().is_none_or(|end| end != "sample"))
        .take(MAX_HOOKS)
}

/// `None` if the file can make git run nothing.
fn mark(path: &Path, root: &Path) -> Option<Mark> {
    let entry = path.symlink_metadata().ok().filter(|entry| !entry.is_dir())?;
    let text = || (entry.is_file() && entry.len() <= MAX_SMALL_FILE).then(|| read_small(path)).flatten();
    if (path.ends_with("config") || path.ends_with("config.worktree"))
        && let Some(text) = text()
    {
        let mut lines = config::risky_lines(&text);
        lines.retain(|line| !names_submodule_tree(line, path, root));
        return (!lines.is_empty()).then_some(Mark::Settings(lines));
    }
    // This is how `git worktree add` points back at the repository.
    let is_of_worktree = path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("worktrees"));
    if path.ends_with("commondir") && is_of_worktree && text().as_deref() == Some("../..\n") {
        return None;
    }
    // A hook is often a link to a script in the working tree.
    let entry = fs::metadata(path).ok().filter(fs::Metadata::is_file).unwrap_or(entry);
    Some(Mark::Stamp(entry.ino(), entry.ctime(), entry.ctime_nsec()))
}

/// Whether the line is a submodule's pointer to its files, and those are in the workspace.
fn names_submodule_tree(line: &str, config: &Path, root: &Path) -> bool {
    let is_plain = |tree: &&str| !tree.contains(['"', '\\', '#', ';', '\n']);
    let tree = line.strip_prefix("[core] worktree = ").filter(is_plain);
    let real = tree.and_then(|tree| config.with_file_name(tree).canonicalize().ok());
    real.is_some_and(|real| real.starts_with(root) && !real.iter().any(|name| name == ".git"))
}
