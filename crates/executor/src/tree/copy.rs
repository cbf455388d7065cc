//! Copies a workspace so that what is installed in it still works, and uses the copy's own code.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::protocol::Failure;
use crate::protocol::tree::{CopyTree, MAX_DEPTH, Problem, replace_path};

const LARGEST_SCRIPT: u64 = 1 << 20;

pub(crate) fn copy(root: &Path, request: &CopyTree) -> Result<Vec<Problem>, Failure> {
    let takes_git = root.join(".git").is_dir() && !request.skip.iter().any(|path| path == Path::new(".git"));
    let mut copier = Copier { root, request, takes_git, problems: Vec::new() };
    copier.folder(Path::new(""), false)?;
    Ok(copier.problems)
}

struct Copier<'a> {
    root: &'a Path,
    request: &'a CopyTree,
    takes_git: bool,
    problems: Vec<Problem>,
}

impl Copier<'_> {
    /// `is_installed` says that it lies in a Python environment or in `node_modules`.
    fn folder(&mut self, path: &Path, is_installed: bool) -> io::Result<()> {
        let source = self.root.join(path);
        let is_installed =
            is_installed || path.ends_with("node_modules") || source.join("pyvenv.cfg").is_file();
        for entry in fs::read_dir(source)? {
            let path = path.join(entry?.file_name());
            match self.entry(&path, is_installed) {
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
                {
                    return Err(error);
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    self.problems.push(Problem::new(path.as_os_str().as_bytes(), error))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path, is_installed: bool) -> io::Result<()> {
        let (from, to) = (self.root.join(path), self.request.to.join(path));
        let metadata = from.symlink_metadata()?;
        if self.request.skip.iter().any(|skipped| skipped == path)
            || self.belongs_to_original(path, &metadata)
        {
            return Ok(());
        }
        if metadata.is_symlink() {
            let target = fs::read_link(&from)?;
            let inside = target.strip_prefix(self.root).ok().filter(|_| self.request.relocate);
            return symlink(inside.map_or(target.clone(), |inside| self.request.to.join(inside)), to);
        }
        if metadata.is_dir() {
            if path.components().count() >= MAX_DEPTH {
                return Err(rustix::io::Errno::NAMETOOLONG.into());
            }
            fs::create_dir(&to)?;
            self.folder(path, is_installed)?;
        } else if !metadata.is_file() {
            return Ok(());
        } else if self.request.relocate
            && metadata.len() <= LARGEST_SCRIPT
            && (is_installed && names_paths(path) || is_git_config(path))
        {
            fs::write(&to, self.relocated(fs::read(&from)?))?;
            return fs::set_permissions(&to, metadata.permissions());
        } else {
            // This shares the blocks where the file system can.
            fs::copy(&from, &to)?;
        }
        // Build tools take an unchanged time for an unchanged file.
        File::open(&to)?.set_modified(metadata.modified()?)?;
        fs::set_permissions(&to, metadata.permissions())
    }

    /// Pointers between git's folders would make the copy share the original's index and branch.
    fn belongs_to_original(&self, path: &Path, metadata: &Metadata) -> bool {
        let leads_into_copy = || {
            self.takes_git
                && metadata.is_file()
                && metadata.len() <= LARGEST_SCRIPT
                && fs::read(self.root.join(path)).is_ok_and(|text| text.starts_with(b"gitdir: ."))
        };
        self.request.relocate
            && (path.ends_with(".git/worktrees")
                || path.ends_with(".git") && !metadata.is_dir() && !leads_into_copy())
    }

    fn relocated(&self, bytes: Vec<u8>) -> Vec<u8> {
        let (Ok(text), Some(old), Some(new)) =
            (str::from_utf8(&bytes), self.root.to_str(), self.request.to.to_str())
        else {
            return bytes;
        };
        replace_path(text, old, new).into()
    }
}

/// Whether installers write absolute paths into such a file: launchers, and the records of editable installs.
fn names_paths(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"))
        || [".pth", ".egg-link", "pyvenv.cfg", "direct_url.json"].iter().any(|end| name.ends_with(end))
        || name.ends_with(".py") && name.contains("editable")
}

/// `core.worktree` there would make git in the copy act on the original.
fn is_git_config(path: &Path) -> bool {
    (path.ends_with("config") || path.ends_with("config.worktree")) && path.iter().any(|name| name == ".git")
}
