//! Finds and reads a project's files. A stranger or the agent may have written them, or put anything in their place.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::folders::settings_in;
use super::source::{Kind, Source};
use super::{Config, decode_text, dotenv, openhands, trust};
use crate::{Error, Result};

const MAX_BYTES: u64 = 256 << 10;
const FLAGS: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub(super) fn read(config: &Config, directory: &Path) -> Result<Vec<Source>> {
    // Whoever wants to work there reports a directory that is missing.
    let Ok(directory) = directory.canonicalize() else { return Ok(Vec::new()) };
    let mut found = Vec::new();

    if let Some((root, path)) = own_file(&directory)?.filter(|(_, path)| !is_users(config, path)) {
        // It may hold deny rules, so no run goes on without it.
        let failed = |problem: String| Error::config(format!("{} {problem}", path.display()));
        let bytes = read_inside(root, &path).map_err(|error| failed(format!("cannot be read: {error}")))?;
        let text = decode_text(&bytes).map_err(|error| failed(error.to_string()))?;
        found.push((Source::own(&path, &text)?, bytes));
    }
    let path = directory.join("config.toml");
    if let Ok(bytes) = read_inside(&directory, &path)
        && !is_users(config, &path)
    {
        found.extend(openhands::of_project(&path, &bytes).map(|source| (source, bytes)));
    }
    let path = directory.join(".env");
    match read_inside(&directory, &path) {
        Ok(bytes) => found.push((dotenv::read(&path, &bytes), bytes)),
        // A folder of that name is a Python environment.
        Err(error) if error.kind() == io::ErrorKind::NotFound || path.is_dir() => {}
        Err(error) => {
            let source = Source::failed(&path, Kind::Dotenv, format!("{}: {error}", path.display()));
            found.push((Source { is_incidental: true, ..source }, Vec::new()));
        }
    }

    let judge = |(source, bytes): (Source, Vec<u8>)| Source {
        is_trusted: config.trusts(&source.path, &bytes),
        digest: Some(trust::digest(&bytes)),
        ..source
    };
    Ok(found.into_iter().map(judge).collect())
}

/// The directory that the environment names, or else a trusted file.
pub(super) fn workspace_base(config: &Config, sources: &[Source]) -> Result<Option<PathBuf>> {
    let exported = config.exported("WORKSPACE_BASE").map(|base| (base, "the environment".into()));
    let mut in_force = sources.iter().rev().filter(|source| source.is_in_force());
    let in_file = in_force.find_map(|it| Some((it.workspace_base.clone()?, it.path.display().to_string())));
    let Some((base, origin)) = exported.or(in_file) else { return Ok(None) };
    let path = match (Path::new(&base).strip_prefix("~"), config.exported("HOME")) {
        (Ok(rest), Some(home)) => Path::new(&home).join(rest),
        _ => PathBuf::from(&base),
    };
    path.canonicalize().ok().filter(|path| path.is_dir()).map(Some).ok_or_else(|| {
        Error::config(format!(
            "{origin} has {base} as WORKSPACE_BASE, which is not a directory: correct that, or name one with -C"
        ))
    })
}

/// The models' keys in each `.env` above `directory` in its repository. They are not used, but commands could read
/// them.
pub(super) fn keys_above(config: &Config, directory: &Path) -> Vec<String> {
    let Ok(directory) = directory.canonicalize() else { return Vec::new() };
    let keys_in = |folder: &Path| {
        let path = folder.join(".env");
        let source = Source { is_trusted: false, ..dotenv::read(&path, &read_inside(folder, &path).ok()?) };
        Some(source.keys(config).into_iter().map(|(_, key)| key.to_owned()).collect::<Vec<_>>())
    };
    up_to_top(&directory).skip(1).filter_map(keys_in).flatten().collect()
}

/// `directory`, and the folders above it in its repository.
fn up_to_top(directory: &Path) -> impl Iterator<Item = &Path> {
    let top = directory.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(directory);
    directory.ancestors().take_while(move |folder| folder.starts_with(top))
}

/// The nearest `.ironhand/config.*`, from `directory` up to the top of its repository, and the folder that has it.
fn own_file(directory: &Path) -> Result<Option<(&Path, PathBuf)>> {
    for folder in up_to_top(directory) {
        if let Some(file) = settings_in(&folder.join(".ironhand"))? {
            return Ok(Some((folder, file)));
        }
    }
    Ok(None)
}

/// The user may be working in the folder of their own settings.
fn is_users(config: &Config, path: &Path) -> bool {
    config.folders.config.canonicalize().is_ok_and(|folder| path.parent() == Some(&folder))
}

/// `root` is a real path. Links are followed only if they stay below it.
fn read_inside(root: &Path, path: &Path) -> io::Result<Vec<u8>> {
    let real = path.canonicalize()?;
    let inside = real.strip_prefix(root).map_err(|_| io::Error::other("it is a link out of the project"))?;
    // One name at a time, so that no link can be put in the way after that check.
    let open =
        |folder, name: Component<'_>| rustix::fs::openat(folder, name.as_os_str(), FLAGS, Mode::empty());
    read_small(inside.components().try_fold(rustix::fs::open(root, FLAGS, Mode::empty())?, open)?.into())
}

/// Reads a file that the user has named.
pub(super) fn read_named(path: &Path) -> io::Result<Vec<u8>> {
    read_small(rustix::fs::open(path.canonicalize()?, FLAGS, Mode::empty())?.into())
}

fn read_small(file: File) -> io::Result<Vec<u8>> {
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than {} KiB", MAX_BYTES >> 10)));
    }
    Ok(bytes)
}
