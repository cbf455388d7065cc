//! Works out what the host could not know of an image or another machine.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::protocol::{Failure, Guest, Hello, Welcome};
use crate::{LAUNCH_VARIABLE, PRELOAD_VARIABLE};

/// What describes the way that the executor was started, and not the machine.
const NOT_INHERITED: [&str; 10] = [
    LAUNCH_VARIABLE,
    PRELOAD_VARIABLE,
    "LD_PRELOAD",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
];

/// Completes `hello`. `folder` is a daemon's own.
pub(crate) fn settle(hello: &mut Hello, guest: Guest, folder: Option<&Path>) -> Result<Welcome, Failure> {
    let own =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let own = own.filter(|(name, _)| !NOT_INHERITED.contains(&name.as_str()));
    let preload =
        std::env::var(PRELOAD_VARIABLE).ok().filter(|it| !it.is_empty()).map(|it| ("LD_PRELOAD".into(), it));
    for (name, value) in own.chain(preload).chain([("LANG".into(), "C.UTF-8".into())]) {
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
    if guest.is_copy {
        fs::create_dir_all(&root).map_err(|error| cannot_use(&root, error))?;
        // Git must not take a repository around the copy, such as one of dotfiles, for the project's.
        hello.environment.extend(
            root.parent().map(|above| ("GIT_CEILING_DIRECTORIES".into(), above.to_string_lossy().into())),
        );
    }
    hello.root = root.canonicalize().map_err(|error| cannot_use(&root, error))?;
    Ok(Welcome { temp, home, ..Welcome::default() })
}

fn is_writable(folder: &Path) -> bool {
    folder != Path::new("/") && rustix::fs::access(folder, Access::WRITE_OK).is_ok()
}

fn cannot_use(path: &Path, error: io::Error) -> Failure {
    Failure::other(format!("{} cannot be used there: {error}", path.display()))
}
