//! Lists what a directory has. It ignores what checkpoints ignore, and reads a file only if it has changed.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, Dir, FileType};

use super::{identify, open_file};
use crate::files::UNFINISHED;
use crate::protocol::mirror::{Differences, Entry, Forced, Identity, Name, Survey, Surveyed};
use crate::protocol::tree::{Kind, MAX_DEPTH, ObjectId, ScanRules};
use crate::protocol::{Failure, Hello};
use crate::tree::ignores::{Ignores, MARKERS, Matchers};
use crate::tree::index::{self, Stamp};
use crate::tree::scan::open_folder;

const REPOSITORY_MARKER: &str = "ironhand-copy";

type Found = BTreeMap<Name, (Entry, Option<Stamp>)>;

#[derive(Default)]
pub(crate) struct Surveyor {
    number: u64,
    last: Found,
    matchers: Matchers,
}

struct Walk<'a> {
    ignores: Ignores<'a>,
    forced: &'a Forced,
    last: &'a Found,
    found: Found,
    now: i64,
}

/// Which rules hold in a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Region {
    Project,
    /// Nothing in git's own folder is ignored.
    Git,
    /// Everything is, unless it is forced.
    Ignored,
}

impl Surveyor {
    pub(crate) fn survey(
        &mut self,
        setup: &Hello,
        request: &Survey,
        payload: &[u8],
    ) -> Result<(Surveyed, Vec<u8>), Failure> {
        let (root, is_copy) = (&*setup.root, setup.guest.is_some_and(|guest| guest.is_copy));
        let (forced, rules) = (
            postcard::from_bytes(payload).map_err(Failure::other)?,
            ScanRules { is_copy, ..ScanRules::default() },
        );
        let identity = if is_copy { identity_of(root)? } else { Identity::default() };
        let (ignores, now) = (Ignores::new(root, &rules, &mut self.matchers), index::now());
        let mut walk = Walk { ignores, forced: &forced, last: &self.last, found: Found::new(), now };
        open_folder(CWD, root)
            .and_then(|folder| walk.folder(folder.as_fd(), &[], Region::Project, 0))
            .map_err(|error| Failure::other(format!("{} cannot be read: {error}", root.display())))?;
        if is_copy && identity_of(root)? != identity {
            return Err(Failure::other("the copy was replaced just now"));
        }
        let found = walk.found;
        let mut last = std::mem::replace(&mut self.last, found);

        let is_whole = request.since != Some(self.number);
        if is_whole {
            last.clear();
        }
        let mut differences = Differences::new();
        for (name, (entry, _)) in &self.last {
            if last.remove(name).is_none_or(|(before, _)| before != *entry) {
                differences.push((name.clone(), Some(*entry)));
            }
        }
        differences.extend(last.into_keys().map(|name| (name, None)));
        // By the clock, so that a number from another executor matches nothing.
        self.number = self.number.max(now.cast_unsigned()) + 1;
        Ok((
            Surveyed { number: self.number, is_whole, identity },
            postcard::to_stdvec(&differences).map_err(Failure::other)?,
        ))
    }
}

fn identity_of(root: &Path) -> io::Result<Identity> {
    let name_in = |marker: PathBuf, is_new: bool| {
        let known = fs::read_to_string(&marker).ok().filter(|name| !is_new && !name.is_empty());
        let name = known.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        known.map_or_else(|| fs::write(marker, &name), |_| Ok(())).map(|()| name)
    };
    let (is_new, git) = (!root.is_dir(), root.join(".git"));
    fs::create_dir_all(root)?;
    let name = name_in(
        root.with_file_name(format!(".{}.copy", root.file_name().unwrap_or_default().display())),
        is_new,
    )?;
    // The marker is beside the root, and so survives its being removed and made again. Its inode and birth do not.
    let folder = root.metadata()?;
    let repository = git.is_dir().then(|| name_in(git.join(REPOSITORY_MARKER), false)).transpose()?;
    Ok(Identity { copy: format!("{name} {} {:?}", folder.ino(), folder.created().ok()), repository })
}

impl Walk<'_> {
    fn folder(
        &mut self,
        folder: BorrowedFd<'_>,
        path: &[u8],
        mut region: Region,
        depth: usize,
    ) -> io::Result<()> {
        let names = Dir::read_from(folder)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec()));
        let mut names: Vec<Name> = names.collect::<io::Result<_>>()?;
        names.retain(|name| {
            !matches!(&name[..], b"." | b"..")
                && !name.starts_with(UNFINISHED.as_bytes())
                && name != REPOSITORY_MARKER.as_bytes()
        });
        let holds = |wanted: &[u8]| names.iter().any(|name| name == wanted);
        if depth > 0 && names.is_empty() && (region != Region::Ignored || self.forced.contains(path)) {
            self.found.insert(path.into(), (Entry::without_content(Kind::Folder), None));
        }
        let is_cache = depth > 0 && region == Region::Project && MARKERS.into_iter().any(holds);
        if is_cache && self.ignores.verdict(path, true).is_none() {
            region = Region::Ignored;
        }

        let outer = self.ignores.enter(folder, path, holds(b".git"), holds(b".gitignore"));
        for name in &names {
            let path = if depth == 0 { name.clone() } else { [path, b"/", name].concat() };
            match self.child(folder, name, &path, region, depth + 1) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    self.found.insert(path, (Entry::without_content(Kind::Unreadable), None));
                }
                _ => {}
            }
        }
        self.ignores.leave(outer);
        Ok(())
    }

    fn child(
        &mut self,
        parent: BorrowedFd<'_>,
        name: &[u8],
        path: &[u8],
        region: Region,
        depth: usize,
    ) -> io::Result<()> {
        let stat = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let (file_type, stamp) = (FileType::from_raw_mode(stat.st_mode), Stamp::of(&stat, self.now));
        let region = match region {
            Region::Project if name == b".git" => Region::Git,
            Region::Project if self.ignores.verdict(path, file_type.is_dir()) == Some(true) => {
                Region::Ignored
            }
            same => same,
        };
        if region == Region::Ignored && !self.leads_to_forced(path) {
            return Ok(());
        }
        let known = self.last.get(path).filter(|(_, before)| stamp.is_some() && *before == stamp);
        let entry = match (file_type, known) {
            (FileType::Directory, _) if depth >= MAX_DEPTH => {
                return Err(rustix::io::Errno::NAMETOOLONG.into());
            }
            (FileType::Directory, _) => {
                return self.folder(open_folder(parent, name)?.as_fd(), path, region, depth);
            }
            (_, Some((entry, _))) => *entry,
            (FileType::Symlink, None) => {
                let target = rustix::fs::readlinkat(parent, name, Vec::new())?.into_bytes();
                Entry { kind: Kind::Link, mode: 0, size: target.len() as u64, id: ObjectId::of(&target) }
            }
            (FileType::RegularFile, None) => {
                let (id, size) = identify(open_file(parent, name)?)?;
                Entry { kind: Kind::File, mode: (stat.st_mode & 0o777) as u16, size, id }
            }
            _ => return Ok(()),
        };
        self.found.insert(path.into(), (entry, stamp));
        Ok(())
    }

    fn leads_to_forced(&self, path: &[u8]) -> bool {
        let inside = [path, b"/"].concat();
        self.forced.contains(path)
            || self.forced.range(inside.clone()..).next().is_some_and(|it| it.starts_with(&inside))
    }
}
