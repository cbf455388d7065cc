//! Puts stored files back. No link is followed, and nothing goes unless it is what the host has stored.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::scan::{open_folder, read_file};
use crate::protocol::tree::{
    Item, Kind, MAX_FILE_BYTES, ObjectId, Operation, Problem, Restore, is_legal_name, unpack,
};

/// Where a file is written before it takes its place. One name, so that a kill leaves at most one behind.
const UNFINISHED: &str = ".ironhand-restoring";

pub(crate) fn restore(root: &Path, request: &Restore, payload: &[u8]) -> Vec<Problem> {
    let mut objects = unpack(payload);
    let problem = |(path, operation): &(Vec<u8>, Operation)| {
        let content =
            if matches!(operation, Operation::Write { .. }) { objects.next() } else { Some(&[][..]) };
        let outcome = content.ok_or(Errno::INVAL.into()).and_then(|content| {
            let (parent, name) = open_parent(root, path)?;
            with_write_access(parent.as_fd(), || carry_out(parent.as_fd(), name, *operation, content))
        });
        outcome.err().map(|error| Problem::new(path, error))
    };
    request.changes.iter().filter_map(problem).collect()
}

fn open_parent<'a>(root: &Path, path: &'a [u8]) -> io::Result<(OwnedFd, &'a [u8])> {
    let mut names = path.split(|&byte| byte == b'/');
    if !names.clone().all(is_legal_name) {
        return Err(Errno::INVAL.into());
    }
    let last = names.next_back().unwrap_or_default();
    Ok((names.try_fold(open_folder(CWD, root)?, |folder, name| open_folder(folder.as_fd(), name))?, last))
}

/// Opens a read-only folder to its owner for as long as `work` takes.
fn with_write_access(folder: BorrowedFd<'_>, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mode = Mode::from_raw_mode(rustix::fs::fstat(folder)?.st_mode);
    let is_opened = !mode.contains(Mode::RWXU) && rustix::fs::fchmod(folder, mode | Mode::RWXU).is_ok();
    let outcome = work();
    if is_opened {
        rustix::fs::fchmod(folder, mode)?;
    }
    outcome
}

fn carry_out(parent: BorrowedFd<'_>, name: &[u8], operation: Operation, content: &[u8]) -> io::Result<()> {
    match operation {
        Operation::Remove { expected: Item { kind: Kind::Folder, .. } } => {
            match rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
                Err(Errno::NOTEMPTY | Errno::EXIST) => {
                    Err(io::Error::other("it stays, because it holds something that is not recorded"))
                }
                Err(Errno::NOENT) => Ok(()),
                outcome => Ok(outcome?),
            }
        }
        Operation::Remove { expected } => {
            if check(parent, name, Some(expected))? {
                rustix::fs::unlinkat(parent, name, AtFlags::empty())?;
            }
            Ok(())
        }
        Operation::Write { expected, kind, mode } => {
            let _ = rustix::fs::unlinkat(parent, UNFINISHED, AtFlags::empty());
            let outcome = create(parent, kind, mode, content)
                .and_then(|()| check(parent, name, expected))
                .and_then(|_| Ok(rustix::fs::renameat(parent, UNFINISHED, parent, name)?));
            outcome.inspect_err(|_| _ = rustix::fs::unlinkat(parent, UNFINISHED, AtFlags::empty()))
        }
        Operation::MakeFolder => match rustix::fs::mkdirat(parent, name, Mode::RWXU) {
            Err(Errno::EXIST) => open_folder(parent, name).map(drop),
            outcome => Ok(outcome?),
        },
        Operation::SetFolderMode(mode) => {
            Ok(rustix::fs::fchmod(open_folder(parent, name)?, Mode::from_raw_mode(mode.into()))?)
        }
    }
}

fn create(parent: BorrowedFd<'_>, kind: Kind, mode: u16, content: &[u8]) -> io::Result<()> {
    if kind == Kind::Link {
        return Ok(rustix::fs::symlinkat(content, parent, UNFINISHED)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(parent, UNFINISHED, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(content)?;
    Ok(rustix::fs::fchmod(file, Mode::from_raw_mode(mode.into()))?)
}

/// Fails if something other than `expected` is there. Returns whether anything is.
fn check(parent: BorrowedFd<'_>, name: &[u8], expected: Option<Item>) -> io::Result<bool> {
    let content = match rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)
        .map(|stat| FileType::from_raw_mode(stat.st_mode))
    {
        Err(Errno::NOENT) => return Ok(false),
        Ok(FileType::Symlink) => Some(rustix::fs::readlinkat(parent, name, Vec::new())?.into_bytes()),
        Ok(FileType::RegularFile) => read_file(parent, name, MAX_FILE_BYTES)?,
        Ok(FileType::Directory) => {
            return Err(io::Error::other("a folder with files that are not recorded is in its place"));
        }
        other => other.map(|_| None)?,
    };
    match content.zip(expected) {
        Some((content, expected)) if ObjectId::of(&content) == expected.id => Ok(true),
        _ => Err(io::Error::other("it has just been changed")),
    }
}
