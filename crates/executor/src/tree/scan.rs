//! One look at the whole workspace. A file costs one `stat` unless it has changed, and an unchanged folder is
//! not even listed.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::Memory;
use super::ignores::{Ignores, MARKERS};
use super::index::{self, Child, Folder, Stamp};
use crate::protocol::Failure;
use crate::protocol::tree::{
    BATCH_BYTES, Item, Kind, LeftOut, MAX_DEPTH, ObjectId, ScanRules, Scanned, encode_folder, is_legal_name,
    pack,
};

const MOST_PATHS_NAMED: usize = 5;

/// `send` takes each full batch of objects, and says whether to go on. The last batch is returned.
pub(super) fn scan(
    root: &Path,
    rules: &ScanRules,
    memory: &mut Memory,
    send: &mut dyn FnMut(Vec<u8>) -> bool,
) -> Result<(Scanned, Vec<u8>), Failure> {
    let mut walk = Walk {
        rules,
        ignores: Ignores::new(root, rules, &mut memory.matchers),
        now: index::now(),
        path: Vec::new(),
        bytes_left: rules.max_bytes,
        found: Scanned::default(),
        batch: Vec::new(),
        send,
        is_wanted: true,
    };
    let folder = open_folder(CWD, root)
        .map_err(|error| Failure::other(format!("the workspace cannot be opened: {error}")))?;
    let names = walk.names(folder.as_fd(), &mut memory.index)?;
    walk.fill(folder.as_fd(), &mut memory.index, names, 0);
    walk.found.root = memory.index.id;
    Ok((walk.found, walk.batch))
}

struct Walk<'a> {
    rules: &'a ScanRules,
    ignores: Ignores<'a>,
    now: i64,
    /// Of the entry in hand, from the root.
    path: Vec<u8>,
    bytes_left: u64,
    found: Scanned,
    batch: Vec<u8>,
    send: &'a mut dyn FnMut(Vec<u8>) -> bool,
    is_wanted: bool,
}

/// What listing a folder showed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Names {
    /// Nothing has been added, removed or replaced.
    Untouched,
    Same,
    Fewer,
}

impl Walk<'_> {
    /// Brings the folder's list of children up to date. New ones have no id yet.
    fn names(&mut self, fd: BorrowedFd<'_>, folder: &mut Folder) -> io::Result<Names> {
        let stamp = Stamp::of(&rustix::fs::fstat(fd)?, self.now);
        if stamp.is_some() && stamp == folder.stamp {
            return Ok(Names::Untouched);
        }
        let entries = Dir::read_from(fd)?.map(|entry| Ok(entry?.file_name().to_bytes().into()));
        let mut names: Vec<Box<[u8]>> = entries.collect::<io::Result<_>>()?;
        (folder.stamp, folder.has_git) = (stamp, names.iter().any(|name| **name == *b".git"));
        names.retain(|name| is_legal_name(name));
        names.sort_unstable();

        let count = folder.children.len();
        folder.children.retain(|child| names.binary_search(&child.name).is_ok());
        let outcome = if folder.children.len() < count { Names::Fewer } else { Names::Same };
        let mut old = std::mem::take(&mut folder.children).into_iter().peekable();
        let unknown = |name| Child {
            name,
            item: Item::left_out(Kind::File),
            stamp: None,
            folder: None,
            is_ruled_out: false,
        };
        folder.children = names
            .into_iter()
            .map(|name| old.next_if(|old| old.name == name).unwrap_or_else(|| unknown(name)))
            .collect();
        Ok(outcome)
    }

    fn fill(&mut self, fd: BorrowedFd<'_>, folder: &mut Folder, names: Names, depth: usize) {
        let outer = self.ignores.enter(fd, &self.path, folder.has_git, holds(folder, b".gitignore"));
        let same_rules = std::mem::replace(&mut folder.rules, self.ignores.hash()) == self.ignores.hash();
        let (start, mut has_changed) =
            (self.path.len(), names == Names::Fewer || folder.id == ObjectId::default());
        folder.children.retain_mut(|child| {
            self.path.extend((start > 0).then_some(b'/').iter().chain(&child.name));
            let before = child.item;
            let is_settled = !self.is_wanted || same_rules && names == Names::Untouched && child.is_ruled_out;
            let exists = is_settled || self.update(fd, child, same_rules, depth);
            if exists {
                self.note(child.item.kind);
            }
            self.path.truncate(start);
            has_changed |= !exists || child.item != before;
            exists
        });
        self.ignores.leave(outer);
        if has_changed {
            let bytes = encode_folder(folder.children.iter().map(|child| (&*child.name, child.item)));
            folder.id = self.emit(&bytes, folder.id);
        }
    }

    /// Returns false if it has just been removed.
    fn update(&mut self, parent: BorrowedFd<'_>, child: &mut Child, same_rules: bool, depth: usize) -> bool {
        let outcome = rustix::fs::statat(parent, &*child.name, AtFlags::SYMLINK_NOFOLLOW)
            .map_err(io::Error::from)
            .and_then(|stat| self.examine(parent, child, &stat, same_rules, depth));
        match outcome {
            Ok(item) => child.item = item,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return false,
            Err(_) => (child.item, child.stamp) = (Item::left_out(Kind::Unreadable), None),
        }
        child.folder.take_if(|_| child.item.kind != Kind::Folder);
        true
    }

    fn examine(
        &mut self,
        parent: BorrowedFd<'_>,
        child: &mut Child,
        stat: &Stat,
        same_rules: bool,
        depth: usize,
    ) -> io::Result<Item> {
        let (file_type, stamp) = (FileType::from_raw_mode(stat.st_mode), Stamp::of(stat, self.now));
        let is_folder = file_type == FileType::Directory;
        let is_unchanged = !is_folder && stamp.is_some() && stamp == child.stamp;
        let was_judged = same_rules && if is_folder { child.folder.is_some() } else { is_unchanged };
        child.is_ruled_out = !was_judged && self.ignores.verdict(&self.path, is_folder) == Some(true);
        child.stamp = stamp.filter(|_| !child.is_ruled_out);
        if child.is_ruled_out {
            return Ok(Item::left_out(Kind::Ignored));
        }
        if is_unchanged && (same_rules || child.item.kind.is_captured()) {
            return Ok(child.item);
        }
        let mode = (stat.st_mode & 0o7777) as u16;
        match file_type {
            FileType::Directory => self.descend(parent, child, mode, depth + 1),
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(parent, &*child.name, Vec::new())?;
                Ok(Item { kind: Kind::Link, mode: 0, id: self.emit(target.as_bytes(), child.item.id) })
            }
            FileType::RegularFile => {
                // What is captured already stays so, however much else a step has added.
                let budget = if child.item.id == ObjectId::default() { self.bytes_left } else { u64::MAX };
                let most = self.rules.max_file_bytes.min(budget);
                let bytes =
                    if stat.st_size as u64 <= most { read_file(parent, &child.name, most)? } else { None };
                let Some(bytes) = bytes else { return Ok(Item::left_out(Kind::TooLarge)) };
                self.bytes_left = self.bytes_left.saturating_sub(bytes.len() as u64);
                self.found.files_read += 1;
                Ok(Item { kind: Kind::File, mode, id: self.emit(&bytes, child.item.id) })
            }
            _ => Ok(Item::left_out(Kind::Special)),
        }
    }

    fn descend(
        &mut self,
        parent: BorrowedFd<'_>,
        child: &mut Child,
        mode: u16,
        depth: usize,
    ) -> io::Result<Item> {
        if depth >= MAX_DEPTH {
            return Err(Errno::NAMETOOLONG.into());
        }
        let (fd, folder) = (open_folder(parent, &*child.name)?, child.folder.get_or_insert_default());
        let names = self.names(fd.as_fd(), folder)?;
        if MARKERS.iter().any(|marker| holds(folder, marker))
            && self.ignores.verdict(&self.path, true).is_none()
        {
            return Ok(Item::left_out(Kind::Ignored));
        }
        self.fill(fd.as_fd(), folder, names, depth);
        Ok(Item { kind: Kind::Folder, mode, id: folder.id })
    }

    /// Names an object, and sends it unless it is the one that the host has for this path.
    fn emit(&mut self, bytes: &[u8], known: ObjectId) -> ObjectId {
        let id = ObjectId::of(bytes);
        if id != known {
            pack(&mut self.batch, bytes);
        }
        if self.batch.len() >= BATCH_BYTES {
            self.is_wanted &= (self.send)(std::mem::take(&mut self.batch));
        }
        id
    }

    fn note(&mut self, kind: Kind) {
        if kind.is_captured() {
            return;
        }
        let all = &mut self.found.left_out;
        let position = all.iter().position(|group| group.kind == kind).unwrap_or_else(|| {
            all.push(LeftOut { kind, count: 0, paths: Vec::new() });
            all.len() - 1
        });
        let group = &mut all[position];
        group.count += 1;
        if group.paths.len() < MOST_PATHS_NAMED {
            group.paths.push(String::from_utf8_lossy(&self.path).into());
        }
    }
}

fn holds(folder: &Folder, name: &[u8]) -> bool {
    folder.children.binary_search_by(|child| (*child.name).cmp(name)).is_ok()
}

pub(crate) fn open_folder(parent: BorrowedFd<'_>, name: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat(
        parent,
        name,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// `None` if it has more than `most` bytes.
pub(super) fn read_file(parent: BorrowedFd<'_>, name: &[u8], most: u64) -> io::Result<Option<Vec<u8>>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = std::fs::File::from(rustix::fs::openat(parent, name, flags, Mode::empty())?);
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize + 1);
    Ok((file.take(most + 1).read_to_end(&mut bytes)? as u64 <= most).then_some(bytes))
}
