//! Works out what the host could not know of an image or another machine.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::LAUNCH_VARIABLE;
use crate::protocol::{Failure, Guest, Hello, Welcome};

/// What describes the way that the executor was started, and not the machine.
const NOT_INHERITED: [&str; 8] =
    [LAUNCH_VARIABLE, "PWD", "OLDPWD", "SHLVL", "_", "SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION"];

/// Completes `hello`. `folder` is a daemon's own.
pub(crate) fn settle(hello: &mut Hello, guest: Guest, folder: Option<&Path>) -> Result<Welcome, Failure> {
    let own =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let own = own.filter(|(name, _)| !NOT_INHERITED.contains(&name.as_str()));
    for (name, value) in own.chain([("LANG".into(), "C.UTF-8".into())]) {
        hello.environment.entry(name).or_insert(value);
    }

    let temp = folder.map_or(PathBuf::from("/tmp"), |folder| folder.join("tmp"));
    fs::create_dir_all(&temp).map_err(|error| cannot_use(&temp, error))?;
    let mut home = PathBuf::from(hello.environment.get("HOME").map_or("/", String::as_str));
    if guest.is_contained && !is_writable(&home) {
        home = temp.join("home");
        fs::create_dir_all(&home).map_err(|error| cannot_use(&home, error))?;
        hello.environment.insert("HOME".into(), home.to_string_lossy().into());
    }

    let root = match hello.root.strip_prefix("~") {
        Ok(inside) => home.join(inside),
        Err(_) => folder.unwrap_or(Path::new("/")).join(&hello.root),
    };
    let copy_id =
        guest.is_copy.then(|| name_copy(&root)).transpose().map_err(|error| cannot_use(&root, error))?;
    hello.root = root.canonicalize().map_err(|error| cannot_use(&root, error))?;
    Ok(Welcome { temp, home, copy_id, ..Welcome::default() })
}

/// Capabilities count, as they do when a file is opened.
fn is_writable(folder: &Path) -> bool {
    folder != Path::new("/")
        && (rustix::fs::access(folder, Access::WRITE_OK).is_ok() || tempfile::tempfile_in(folder).is_ok())
}

/// The host takes what is missing from a copy for deleted, so a copy that is begun again must get a new name.
fn name_copy(root: &Path) -> io::Result<String> {
    let marker = root.with_file_name(format!(".{}.copy", root.file_name().unwrap_or_default().display()));
    let known = fs::read_to_string(&marker).ok().filter(|name| root.is_dir() && !name.is_empty());
    fs::create_dir_all(root)?;
    let name = known.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    fs::write(marker, &name)?;
    Ok(format!("{name}-{}", root.metadata()?.ino()))
}

fn cannot_use(path: &Path, error: io::Error) -> Failure {
    Failure::other(format!("{} cannot be used there: {error}", path.display()))
}
