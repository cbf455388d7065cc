//! One side of a directory that is kept alike with a copy: what it has, reading that, and changing it.
//!
//! The host runs this on the user's own directory too, with what a sandbox has said. So no link is followed, and
//! nothing is replaced unless it is what the host expects.

mod survey;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

pub(crate) use self::survey::Surveyor;
use crate::files::{UNFINISHED, piece_of};
use crate::protocol::mirror::{Change, Collect, Deliver, Entry, Piece};
use crate::protocol::tree::{Kind, ObjectId, pack, unpack};
use crate::protocol::{Failure, FailureKind};
use crate::tree::scan::open_folder;

const CLASH: &str = "one side has a folder where the other has a file. Rename one of them";
const PLAIN: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

pub(crate) fn collect(root: &Path, request: &Collect) -> (Vec<Option<Failure>>, Vec<u8>) {
    let mut payload = Vec::new();
    let read = |Piece { name, offset, length }: &Piece| {
        let (parent, name) = open_parent(root, name, false)?;
        match rustix::fs::readlinkat(&parent, name, Vec::new()) {
            Ok(target) => Ok(target.into_bytes()),
            Err(_) => piece_of(&open_file(parent.as_fd(), name)?, *offset, *length),
        }
    };
    let failures = request.pieces.iter().map(|piece| {
        let bytes = read(piece);
        pack(&mut payload, bytes.as_deref().unwrap_or_default());
        bytes.err().map(|error| if error.kind() == io::ErrorKind::NotFound { stale() } else { error.into() })
    });
    (failures.collect(), payload)
}

pub(crate) fn deliver(root: &Path, request: &Deliver, payload: &[u8]) -> Vec<Option<Failure>> {
    let mut objects = unpack(payload);
    let mut make = |path: &[u8], change: Change| -> Result<(), Failure> {
        let bytes = if matches!(change, Change::Write { .. }) { objects.next() } else { None };
        let is_removal = matches!(change, Change::Remove { .. } | Change::RemoveFolder);
        let (parent, name) = match open_parent(root, path, !is_removal) {
            Err(error) if is_removal && error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        match change {
            Change::Remove { expected } => match present(parent.as_fd(), name)? {
                None => Ok(()),
                Some(id) if id == expected => Ok(rustix::fs::unlinkat(parent, name, AtFlags::empty())?),
                Some(_) => Err(stale()),
            },
            Change::RemoveFolder => Ok(_ = rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)),
            Change::MakeFolder => Ok(_ = enter(parent.as_fd(), name, true)?),
            Change::Write { expected, entry, offset } => {
                write(parent.as_fd(), name, expected, entry, offset, bytes.ok_or(Errno::INVAL)?)
                    .inspect_err(|_| _ = rustix::fs::unlinkat(&parent, UNFINISHED, AtFlags::empty()))
            }
        }
    };
    request.changes.iter().map(|(path, change)| make(path, *change).err()).collect()
}

fn write(
    parent: BorrowedFd<'_>,
    name: &[u8],
    expected: Option<ObjectId>,
    entry: Entry,
    offset: u64,
    bytes: &[u8],
) -> Result<(), Failure> {
    if offset == 0 {
        let _ = rustix::fs::unlinkat(parent, UNFINISHED, AtFlags::empty());
    }
    if entry.kind == Kind::Link {
        rustix::fs::symlinkat(bytes, parent, UNFINISHED)?;
    } else {
        let fresh = if offset == 0 { OFlags::CREATE | OFlags::EXCL } else { OFlags::empty() };
        let flags = OFlags::WRONLY | PLAIN | fresh;
        let file = File::from(rustix::fs::openat(parent, UNFINISHED, flags, Mode::RUSR | Mode::WUSR)?);
        file.write_all_at(bytes, offset)?;
        if offset.saturating_add(bytes.len() as u64) < entry.size {
            return Ok(());
        }
        rustix::fs::fchmod(file, Mode::from_raw_mode((entry.mode & 0o777).into()))?;
    }
    let arrived =
        if offset == 0 { Some(ObjectId::of(bytes)) } else { present(parent, UNFINISHED.as_bytes())? };
    if arrived != Some(entry.id) || present(parent, name)? != expected {
        return Err(stale());
    }
    Ok(rustix::fs::renameat(parent, UNFINISHED, parent, name)?)
}

/// The id of the file or link that is there, if one is.
fn present(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<Option<ObjectId>> {
    match rustix::fs::readlinkat(parent, name, Vec::new()) {
        Ok(target) => Ok(Some(ObjectId::of(target.as_bytes()))),
        Err(Errno::NOENT) => Ok(None),
        Err(_) => Ok(Some(identify(open_file(parent, name)?)?.0)),
    }
}

/// A file's id and size.
fn identify(mut file: File) -> io::Result<(ObjectId, u64)> {
    let (mut hasher, mut size, mut buffer) = (Sha256::new(), 0, [0; 64 << 10]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
        size += count as u64;
    }
    Ok((ObjectId(hasher.finalize().into()), size))
}

fn open_file(parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<File> {
    let file = File::from(rustix::fs::openat(parent, name, OFlags::RDONLY | PLAIN, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other(CLASH)) }
}

fn open_parent<'a>(root: &Path, path: &'a [u8], creates: bool) -> io::Result<(OwnedFd, &'a [u8])> {
    let mut names = path.split(|&byte| byte == b'/');
    if names.clone().any(|name| matches!(name, b"" | b"." | b"..")) {
        return Err(Errno::INVAL.into());
    }
    let last = names.next_back().unwrap_or_default();
    Ok((names.try_fold(open_folder(CWD, root)?, |folder, name| enter(folder.as_fd(), name, creates))?, last))
}

fn enter(parent: BorrowedFd<'_>, name: &[u8], creates: bool) -> io::Result<OwnedFd> {
    match open_folder(parent, name) {
        Err(error) if creates && error.kind() == io::ErrorKind::NotFound => {
            rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o777))?;
            open_folder(parent, name)
        }
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Err(io::Error::other(CLASH)),
        opened => opened,
    }
}

fn stale() -> Failure {
    Failure::new(FailureKind::Stale, "it has just been changed")
}
