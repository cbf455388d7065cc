//! The folders that conversations may work in.

use std::fs::DirEntry;
use std::io;
use std::path::{Component, Path, PathBuf};

use ironhand_sdk::wire::Code;
use ironhand_sdk::{Error, ErrorKind, Summary};

use crate::problem::{Problem, Result};

/// Where a person on a team works unless they name a project.
const USUAL_PROJECT: &str = "scratch";

#[derive(Clone)]
pub(crate) struct Roots {
    /// Real paths. There is at least one.
    paths: Vec<PathBuf>,
    /// Whether only the folders directly in it are workspaces. No command can then swap one for a link to another's.
    is_persons: bool,
}

impl Roots {
    pub(super) fn new(named: &[PathBuf], directory: &Path, home: Option<&str>) -> Result<Self, Error> {
        let real = |root: &Path| {
            let path = match (root.strip_prefix("~"), home) {
                (Ok(rest), Some(home)) => Path::new(home).join(rest),
                _ => directory.join(root),
            };
            path.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(|| {
                Error::new(
                    ErrorKind::Config,
                    format!("the root {} is not a directory; make it, or name another", path.display()),
                )
            })
        };
        let roots = named.iter().map(PathBuf::as_path).chain(named.is_empty().then_some(Path::new("")));
        roots.map(real).collect::<Result<_, _>>().map(|paths| Self { paths, is_persons: false })
    }

    pub(super) fn of_person(folder: PathBuf) -> Self {
        Self { paths: vec![folder], is_persons: true }
    }

    pub(crate) fn all(&self) -> &[PathBuf] {
        &self.paths
    }

    pub(crate) fn first(&self) -> &Path {
        &self.paths[0]
    }

    /// The outermost root that a real path is in.
    pub(crate) fn holding(&self, real: &Path) -> Option<&Path> {
        self.paths.iter().filter(|root| real.starts_with(root)).min().map(PathBuf::as_path)
    }

    /// The real path of what a client has named, which need not exist. It is relative to the first root.
    pub(crate) fn resolve(&self, named: &Path) -> Result<PathBuf> {
        let path = self.first().join(named);
        let is_missing = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
        let existing =
            path.ancestors().find(|above| !above.symlink_metadata().is_err_and(|error| is_missing(&error)));
        let real = existing.and_then(|existing| {
            let rest = path.strip_prefix(existing).ok()?.components();
            let is_plain = rest.clone().all(|part| matches!(part, Component::Normal(_)));
            is_plain.then_some(rest.fold(existing.canonicalize().ok()?, |real, part| real.join(part)))
        });
        real.filter(|real| self.holding(real).is_some()).ok_or_else(|| {
            let roots: Vec<_> = self.paths.iter().map(|root| root.to_string_lossy()).collect();
            Problem::new(
                Code::Forbidden,
                format!("{} is not in the server's roots: {}", named.display(), roots.join(", ")),
            )
        })
    }

    /// Like [`resolve`](Self::resolve), for a folder to put a sandbox around.
    pub(crate) fn workspace(&self, named: &Path) -> Result<PathBuf> {
        let real = match self.resolve(named)? {
            real if !self.is_persons || real.parent() == Some(self.first()) => real,
            real if real == self.first() => real.join(USUAL_PROJECT),
            _ => {
                return Err(Problem::new(
                    Code::Forbidden,
                    "on a team's server, a project is a folder directly in your own; name one such as `app`",
                ));
            }
        };
        // A sandbox keeps commands from git's hooks only where it sees the repository around them.
        match real.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            true => Err(Problem::new(Code::Forbidden, "git's own folder is no place to work in")),
            false => Ok(real),
        }
    }

    /// The folder to put a sandbox around, for a real path that is no conversation's.
    pub(crate) fn around(&self, real: &Path) -> Result<PathBuf> {
        match real.ancestors().find(|folder| folder.parent() == Some(self.first())) {
            project if self.is_persons => self.workspace(project.unwrap_or(real)),
            _ => Ok(self.holding(real).unwrap_or(self.first()).into()),
        }
    }

    /// Whether a conversation is in them. The forks and worktrees of a root lie beside it, named after their ids.
    pub(crate) fn show(&self, summary: &Summary) -> bool {
        let (id, directory) = (&summary.id, summary.project());
        let own_end = format!("-{}", id.get(..8).unwrap_or(id));
        let is_beside = |root: &PathBuf, folder: &Path| {
            let ids = folder.to_str().zip(root.to_str()).and_then(|(folder, root)| folder.strip_prefix(root));
            ids.is_some_and(|ids| {
                ids.starts_with('-')
                    && ids.ends_with(&own_end)
                    && ids.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
            })
        };
        self.holding(directory).is_some()
            || directory.ancestors().any(|folder| self.paths.iter().any(|root| is_beside(root, folder)))
    }

    /// The real path of a folder to choose from, and the workspaces in it by name, without hidden ones and links.
    pub(crate) fn browse(&self, named: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
        let real = match self.resolve(named)? {
            real if real == self.first() => real,
            real if self.is_persons => return Ok((self.workspace(&real)?, Vec::new())),
            real => self.workspace(&real)?,
        };
        let unreadable = |error| Problem::not_found(format!("{} cannot be listed: {error}", real.display()));
        let entries = real.read_dir().map_err(unreadable)?.flatten();
        let is_shown = |entry: &DirEntry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                && entry.file_name().to_str().is_some_and(|name| !name.starts_with('.'))
        };
        let mut folders: Vec<_> = entries.filter(is_shown).map(|entry| entry.path()).collect();
        folders.sort();
        Ok((real, folders))
    }

    /// Fails if a worktree of this directory would hold more than the roots do.
    pub(crate) fn require_repository_inside(&self, directory: &Path) -> Result<()> {
        if self.is_persons {
            let why =
                "a team's server makes no worktrees, since git would run outside a container; do without one";
            return Err(Problem::new(Code::Forbidden, why));
        }
        match directory.ancestors().find(|folder| folder.join(".git").exists()) {
            Some(top) if self.holding(directory).is_some() && self.holding(top).is_none() => {
                Err(Problem::new(
                    Code::Forbidden,
                    "its repository begins above the server's roots, so it can have no worktree",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Fails if a directory that was checked earlier has since been swapped for a link.
pub(super) fn require_unmoved(directory: &Path) -> Result<()> {
    match directory.ancestors().any(Path::is_symlink) {
        true => Err(Problem::new(
            Code::Forbidden,
            format!("{} has become a link to another place", directory.display()),
        )),
        false => Ok(()),
    }
}

pub(super) fn cannot_make(directory: &Path) -> impl FnOnce(io::Error) -> Problem {
    move |error| Problem::invalid(format!("{} cannot be made: {error}", directory.display()))
}

pub(super) fn can_become_repository(directory: &Path) -> bool {
    directory.read_dir().map_or(true, |mut entries| entries.next().is_none())
        && directory.ancestors().all(|folder| !folder.join(".git").exists())
}

/// The least that git takes for a repository. Running git itself would take as long as the rest of a start.
pub(super) fn make_repository(directory: &Path) -> io::Result<()> {
    let git = directory.join(".git");
    ["", "objects", "refs"].iter().try_for_each(|folder| std::fs::create_dir(git.join(folder)))?;
    std::fs::write(git.join("config"), "[core]\n\trepositoryformatversion = 0\n\tbare = false\n")?;
    std::fs::write(git.join("HEAD"), "ref: refs/heads/main\n")
}
