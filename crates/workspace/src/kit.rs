//! The executor with all that it needs to run on a system that has none of its libraries.
//!
//! A dynamically linked one travels with this machine's loader and C library, and is started through that loader.
//! Nothing is installed, and the programs that it starts use their own system's libraries.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use elf::ElfStream;
use elf::endian::AnyEndian;

use crate::options::create_private;
use crate::{OpenError, Options, process, short_digest};

const PROGRAM: &str = "ironhand";
const LOADER: &str = "loader";
/// Before version 2.34, glibc opens these by itself to look up a name.
const LOADED_LATER: [&str; 3] = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"];
/// A cached kit goes once it has not been used for this long.
pub(crate) const LIFETIME_DAYS: u64 = 14;

pub(crate) struct Kit {
    /// Changes whenever a file does.
    pub key: String,
    /// Each with its name in the kit.
    pub files: Vec<(String, PathBuf)>,
}

impl Kit {
    /// `os` and `architecture` are as Docker, bash or Rust words them.
    pub(crate) fn for_system(options: &Options, os: &str, architecture: &str) -> Result<Self, OpenError> {
        let (platform, own) =
            (platform(os, architecture), platform(std::env::consts::OS, std::env::consts::ARCH));
        let program = match options.executors.get(&platform) {
            Some(program) => options.expand_home(program),
            None if platform == own => process::executor_file(options),
            None => shipped(&options.executor, &platform).ok_or_else(|| {
                OpenError::Settings(format!(
                    "that system is {platform}, and this Ironhand is built for {own}. \
                     Get an `ironhand` of the same version for {platform}, and name it in the setting executors.{platform}"
                ))
            })?,
        };
        let unusable = |error| {
            OpenError::Settings(format!("the executor {} cannot be used: {error}", program.display()))
        };
        let mut files = vec![(PROGRAM.to_owned(), program.clone())];
        // One for another system cannot be asked what it needs, so it must be static or find its libraries there.
        if platform == own && os.starts_with("linux") {
            files.extend(libraries(&program, options).map_err(unusable)?);
        }
        let stamp = |(name, path): &(String, PathBuf)| {
            path.metadata()
                .map(|file| format!("{name} {} {} {}\n", file.len(), file.mtime(), file.mtime_nsec()))
        };
        let stamps = files.iter().map(stamp).collect::<io::Result<String>>().map_err(unusable)?;
        Ok(Self { key: short_digest(stamps), files })
    }

    /// How to start the executor, once the kit is in `folder`.
    pub(crate) fn command_line(&self, folder: &str) -> Vec<String> {
        let through_loader = [format!("{folder}/{LOADER}"), "--library-path".into(), folder.into()];
        let has_loader = self.files.iter().any(|(name, _)| name == LOADER);
        through_loader
            .into_iter()
            .filter(|_| has_loader)
            .chain([format!("{folder}/{PROGRAM}"), "executor".into()])
            .collect()
    }

    /// A folder on this machine that holds just the kit.
    pub(crate) fn in_cache(&self, options: &Options) -> Result<PathBuf, OpenError> {
        let kits = create_private(&options.cache.join("executors"))?;
        let folder = kits.join(&self.key);
        if File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now())).is_err() {
            remove_old_kits(&kits);
            let copy = || {
                let unfinished = tempfile::tempdir_in(&kits)?;
                for (name, path) in &self.files {
                    fs::copy(path, unfinished.path().join(name))?;
                    fs::set_permissions(unfinished.path().join(name), Permissions::from_mode(0o755))?;
                }
                fs::set_permissions(unfinished.path(), Permissions::from_mode(0o755))?;
                // Another conversation may have been quicker.
                fs::rename(unfinished.path(), &folder)
                    .or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
            };
            copy().map_err(|error| OpenError::cannot_create(&folder, &error))?;
        }
        Ok(folder)
    }

    /// The kit as an archive, in a folder of this name.
    pub(crate) fn archive(&self, folder: &str) -> io::Result<File> {
        let mut archive = tar::Builder::new(tempfile::tempfile()?);
        for (name, path) in &self.files {
            let (file, mut header) = (File::open(path)?, tar::Header::new_gnu());
            header.set_size(file.metadata()?.len());
            header.set_mode(0o755);
            archive.append_data(&mut header, Path::new(folder).join(name), file)?;
        }
        let mut file = archive.into_inner()?;
        io::Seek::rewind(&mut file).map(|()| file)
    }
}

/// The executor for another system that a release's archive has beside the program.
fn shipped(program: &Path, platform: &str) -> Option<PathBuf> {
    let beside = program.canonicalize().ok()?.with_file_name(format!("ironhand-executor-{platform}"));
    // The other system has named its platform.
    (beside.is_file() && !platform.contains('/')).then_some(beside)
}

fn platform(os: &str, architecture: &str) -> String {
    let os = os
        .split(|c: char| !c.is_ascii_alphabetic())
        .next()
        .map(|os| if os == "darwin" { "macos" } else { os });
    let architecture = match architecture {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        other => other,
    };
    format!("{}-{architecture}", os.unwrap_or_default())
}

/// The loader, and what it says that the program needs. A static program has neither.
fn libraries(program: &Path, options: &Options) -> io::Result<Vec<(String, PathBuf)>> {
    let elf = ElfStream::<AnyEndian, _>::open_stream(File::open(program)?)
        .map_err(|_| io::Error::other("it is not a Linux program"))?;
    let Some(segment) = elf.segments().iter().find(|segment| segment.p_type == elf::abi::PT_INTERP) else {
        return Ok(Vec::new());
    };
    let mut loader = vec![0; segment.p_filesz.min(4096) as usize];
    std::os::unix::fs::FileExt::read_exact_at(&File::open(program)?, &mut loader, segment.p_offset)?;
    let loader = PathBuf::from(String::from_utf8_lossy(&loader).trim_end_matches('\0'));

    let mut list = Command::new(&loader);
    list.arg("--list")
        .arg(program)
        .env_clear()
        .envs(process::library_path(options).map(|paths| ("LD_LIBRARY_PATH", paths)));
    let listed = list.stdin(Stdio::null()).output()?;
    if !listed.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&listed.stderr).trim()));
    }
    let mut files = vec![(LOADER.to_owned(), loader)];
    for line in String::from_utf8_lossy(&listed.stdout).lines() {
        let Some((name, path)) = line.trim().split_once(" => ").filter(|(name, _)| !name.contains('/'))
        else {
            continue;
        };
        let path = Path::new(path.rsplit_once(" (0x").map_or(path, |(path, _)| path));
        files.push((name.into(), path.into()));
        let beside = LOADED_LATER.map(|other| (other.to_owned(), path.with_file_name(other)));
        files.extend(beside.into_iter().filter(|(_, other)| name == "libc.so.6" && other.exists()));
    }
    files.sort();
    files.dedup_by(|one, other| one.0 == other.0);
    Ok(files)
}

fn remove_old_kits(kits: &Path) {
    for kit in fs::read_dir(kits).into_iter().flatten().flatten() {
        let age = kit.metadata().ok().and_then(|kit| kit.modified().ok()?.elapsed().ok());
        if age > Some(Duration::from_secs(LIFETIME_DAYS * 24 * 3600)) {
            let _ = fs::remove_dir_all(kit.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_executor_for_another_system_is_found_beside_the_real_program() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().canonicalize().unwrap().join(name);
        fs::create_dir(at("real")).unwrap();
        ["real/ironhand", "real/ironhand-executor-linux-aarch64"]
            .iter()
            .for_each(|name| fs::write(at(name), "").unwrap());
        std::os::unix::fs::symlink(at("real/ironhand"), at("link")).unwrap();
        assert_eq!(shipped(&at("link"), "linux-aarch64"), Some(at("real/ironhand-executor-linux-aarch64")));
        assert_eq!(shipped(&at("link"), "linux-riscv64"), None);
    }

    #[test]
    fn a_system_has_one_name_whoever_words_it() {
        assert_eq!([platform("linux", "amd64"), platform("linux-musl", "x86_64")], ["linux-x86_64"; 2]);
        assert_eq!([platform("darwin24.0", "arm64"), platform("macos", "aarch64")], ["macos-aarch64"; 2]);
    }
}
