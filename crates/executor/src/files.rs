//! Reading and changing files.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::protocol::{
    AppendFile, DirectoryEntry, EntryKind, Expect, Failure, FailureKind, FileInfo, ListDirectory, Listing,
    Locate, MAX_PAYLOAD, ReadFile, ReadPiece, RemoveFile, WriteFile, WritePiece,
};

/// The kernel's own bound on a chain of links.
const MAX_LINKS: usize = 40;
/// Starts the name of a file that is still arriving.
pub(crate) const UNFINISHED: &str = ".ironhand-receiving";

pub(crate) fn read(root: &Path, request: &ReadFile) -> Result<(FileInfo, Vec<u8>), Failure> {
    let path = root.join(&request.path).canonicalize()?;
    let bytes = read_regular(&path, request.max_bytes.min(MAX_PAYLOAD as u64))?;
    Ok((FileInfo { path, digest: digest(&bytes) }, bytes))
}

pub(crate) fn write(root: &Path, request: &WriteFile, bytes: &[u8]) -> Result<FileInfo, Failure> {
    let path = follow_links(root.join(&request.path))?;
    check(&path, &request.expect)?;
    match fs::metadata(&path) {
        Ok(old) => {
            // A rename would get around a read-only file, so ask for the right to write it first.
            let file = open_regular(&path, OpenOptions::new().write(true))?;
            // A new inode would part the file from its other names, and needs a writable folder.
            let replaced = old.nlink() == 1 && replace(&path, bytes, Some(&old))?;
            if !replaced {
                overwrite(&file, old.len(), bytes)?;
            }
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            create_parent(&path)?;
            replace(&path, bytes, None)?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(FileInfo { path: path.canonicalize()?, digest: digest(bytes) })
}

pub(crate) fn append(root: &Path, request: &AppendFile, bytes: &[u8]) -> Result<(), Failure> {
    let path = root.join(&request.path);
    create_parent(&path)?;
    Ok(open_regular(&path, OpenOptions::new().append(true).create(true).mode(0o600))?.write_all(bytes)?)
}

pub(crate) fn read_piece(root: &Path, request: &ReadPiece) -> Result<(u32, Vec<u8>), Failure> {
    let file = open_regular(&root.join(&request.path), OpenOptions::new().read(true))?;
    Ok((file.metadata()?.mode() & 0o777, piece_of(&file, request.offset, request.max_bytes)?))
}

pub(crate) fn piece_of(mut file: &File, offset: u64, max_bytes: u64) -> io::Result<Vec<u8>> {
    let most = max_bytes.min(MAX_PAYLOAD as u64);
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn write_piece(root: &Path, request: &WritePiece, bytes: &[u8]) -> Result<(), Failure> {
    let path = follow_links(root.join(&request.path))?;
    let name = digest(path.as_os_str().as_encoded_bytes());
    let (unfinished, is_first) =
        (path.with_file_name(format!("{UNFINISHED}-{}", &name[..16])), request.offset == 0);
    create_parent(&path)?;
    let write = || {
        let file = open_regular(
            &unfinished,
            OpenOptions::new().write(true).create(is_first).truncate(is_first).mode(0o600),
        )?;
        file.write_all_at(bytes, request.offset)?;
        if let Some(mode) = request.final_mode {
            file.set_permissions(Permissions::from_mode(mode & 0o777))?;
            fs::rename(&unfinished, &path)?;
        }
        Ok(())
    };
    write().inspect_err(|_| _ = fs::remove_file(&unfinished))
}

pub(crate) fn remove(root: &Path, request: &RemoveFile) -> Result<(), Failure> {
    let path = root.join(&request.path);
    check(&path, &request.expect)?;
    Ok(fs::remove_file(path)?)
}

pub(crate) fn list(root: &Path, request: &ListDirectory) -> Result<Listing, Failure> {
    let mut found = fs::read_dir(root.join(&request.path))?.collect::<io::Result<Vec<_>>>()?;
    found.sort_by_cached_key(fs::DirEntry::file_name);
    let describe = |entry: &fs::DirEntry| {
        let kind = match entry.file_type() {
            Ok(kind) if kind.is_dir() => EntryKind::Directory,
            Ok(kind) if kind.is_symlink() => EntryKind::Link {
                target: fs::read_link(entry.path()).unwrap_or_default().to_string_lossy().into(),
            },
            _ => EntryKind::File,
        };
        DirectoryEntry { name: entry.file_name().to_string_lossy().into(), kind }
    };
    Ok(Listing {
        entries: found.iter().take(request.max_entries).map(describe).collect(),
        total: found.len(),
    })
}

pub(crate) fn locate(root: &Path, Locate(path): &Locate) -> Result<PathBuf, Failure> {
    let (mut existing, mut missing) = (root.join(path), Vec::new());
    let real = loop {
        existing = follow_links(existing)?;
        match (existing.canonicalize(), existing.file_name()) {
            (Err(error), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
                missing.push(name.to_owned());
                existing.pop();
            }
            (real, _) => break real?,
        }
    };
    if !real.starts_with(root.canonicalize()?) {
        return Err(Failure::new(FailureKind::Denied, "it leads out of the workspace"));
    }
    Ok(missing.iter().rev().fold(real, |path, name| path.join(name)))
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn check(path: &Path, expect: &Expect) -> Result<(), Failure> {
    let stale = |message| Err(Failure::new(FailureKind::Stale, message));
    match expect {
        Expect::Nothing if path.exists() => stale("the file already exists"),
        Expect::Anything | Expect::Nothing => Ok(()),
        Expect::Digest(expected) => match read_regular(path, MAX_PAYLOAD as u64) {
            Ok(bytes) if digest(&bytes) == *expected => Ok(()),
            Ok(_) => stale("the file changed after it was read"),
            Err(failure) if failure.kind == FailureKind::NotFound => {
                stale("the file was deleted after it was read")
            }
            Err(failure) => Err(failure),
        },
    }
}

/// Opens without blocking, since the path may name a pipe or a device.
fn open_regular(path: &Path, options: &mut OpenOptions) -> Result<File, Failure> {
    let file = options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(Failure::new(FailureKind::IsDirectory, "it is a directory")),
        _ => Err(Failure::other("it is a device, pipe or socket, not a regular file")),
    }
}

fn read_regular(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Failure> {
    let file = open_regular(path, OpenOptions::new().read(true))?;
    let mut bytes = Vec::new();
    let mut size = file.metadata()?.len();
    if size <= max_bytes {
        size = file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64;
    }
    if size > max_bytes {
        return Err(Failure::new(
            FailureKind::TooLarge,
            format!("it has {size} bytes, and the limit is {max_bytes}"),
        ));
    }
    Ok(bytes)
}

/// Like `canonicalize` for the last component, except that the target need not exist.
fn follow_links(mut path: PathBuf) -> Result<PathBuf, Failure> {
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Renames a finished copy into place. Returns false where a copy cannot stand in for `old`.
fn replace(path: &Path, bytes: &[u8], old: Option<&Metadata>) -> io::Result<bool> {
    let folder = path.parent().unwrap_or(path);
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut copy = match tempfile::Builder::new().prefix(".ironhand-").permissions(mode).tempfile_in(folder) {
        Ok(copy) => copy,
        Err(error) if old.is_some() && error.kind() == io::ErrorKind::PermissionDenied => return Ok(false),
        // The library's message names the copy, which would only confuse.
        Err(error) => return Err(error.kind().into()),
    };
    copy.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        let new = copy.as_file().metadata()?;
        let same_owner = (new.uid(), new.gid()) == (old.uid(), old.gid());
        if !same_owner && fchown(copy.as_file(), Some(old.uid()), Some(old.gid())).is_err() {
            return Ok(false);
        }
        copy.as_file().set_permissions(old.permissions())?;
    }
    copy.as_file().sync_data()?;
    match copy.persist(path) {
        Ok(_) => Ok(true),
        // The file is a mount point.
        Err(failed) if old.is_some() && failed.error.kind() == io::ErrorKind::ResourceBusy => Ok(false),
        Err(failed) => Err(failed.error),
    }
}

/// Writes the part beyond the old end first, so that a full disk leaves the old content whole.
fn overwrite(file: &File, old_size: u64, bytes: &[u8]) -> io::Result<()> {
    let (within, beyond) = bytes.split_at(bytes.len().min(old_size as usize));
    if let Err(error) = file.write_all_at(beyond, old_size) {
        file.set_len(old_size)?;
        return Err(error);
    }
    file.write_all_at(within, 0)?;
    file.set_len(bytes.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(root: &Path, path: &str, expect: Expect, text: &str) -> Result<FileInfo, Failure> {
        write(root, &WriteFile { path: path.into(), expect }, text.as_bytes())
    }

    #[test]
    fn a_write_reaches_every_name_of_the_file() {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        put(root.path(), "a/real", Expect::Nothing, "long old text").unwrap();
        fs::hard_link(at("a/real"), at("hard")).unwrap();
        std::os::unix::fs::symlink("a/real", at("soft")).unwrap();
        for text in ["short", "text longer than either"] {
            put(root.path(), "soft", Expect::Anything, text).unwrap();
            assert_eq!(fs::read_to_string(at("hard")).unwrap(), text);
        }
        assert!(at("soft").is_symlink());
        assert_eq!(fs::read_dir(at("a")).unwrap().count(), 1);
    }

    #[test]
    fn a_stale_write_changes_nothing() {
        let root = tempfile::tempdir().unwrap();
        let first = put(root.path(), "f", Expect::Nothing, "one").unwrap();
        put(root.path(), "f", Expect::Digest(first.digest.clone()), "two").unwrap();
        for expect in [Expect::Nothing, Expect::Digest(first.digest)] {
            assert_eq!(put(root.path(), "f", expect, "three").unwrap_err().kind, FailureKind::Stale);
        }
        assert_eq!(fs::read(root.path().join("f")).unwrap(), b"two");
    }

    #[test]
    fn no_way_out_of_the_workspace_is_located() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("root");
        fs::create_dir_all(root.join("a")).unwrap();
        for (link, target) in [("in", "a"), ("up", ".."), ("dangling", "../new"), ("loop", "loop")] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let found = |path: &str| locate(&root, &Locate(path.into())).ok();
        assert_eq!(found("in/b/c"), Some(root.join("a/b/c")));
        assert_eq!(found("up/root/a"), Some(root.join("a")));
        assert_eq!(found(""), Some(root.clone()));
        for path in ["..", "/", "up/x", "dangling", "dangling/x", "loop", "missing/../../x", "../root-two"] {
            assert_eq!(found(path), None, "{path}");
        }
    }

    #[test]
    fn a_pipe_is_refused_without_blocking() {
        let root = tempfile::tempdir().unwrap();
        assert!(
            std::process::Command::new("mkfifo").arg(root.path().join("pipe")).status().unwrap().success()
        );
        let failure = read(root.path(), &ReadFile { path: "pipe".into(), max_bytes: 10 }).unwrap_err();
        assert!(failure.message.contains("not a regular file"), "{failure}");
        put(root.path(), "pipe", Expect::Anything, "x").unwrap_err();
    }
}
