//! The first process of a Docker container. It starts as root, so that it can make commands run as the user.
//!
//! Files in the workspace then belong to the user. So that packages can still be installed, commands keep the
//! container's few capabilities, and `sudo` and the package managers are scripts that use those to become root.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::launch::{LAUNCH_VARIABLE, Launch, own_command_line};
use crate::processes;
use crate::shell::driver::quote;

const SCRIPTS: &str = "/.ironhand-bin";
const PACKAGE_MANAGERS: [&str; 9] =
    ["apk", "apt", "apt-get", "dnf", "dpkg", "microdnf", "pacman", "yum", "zypper"];
/// Understands those of sudo's arguments that scripts commonly have.
const SUDO: &str = r#"as=()
while [[ ${1-} == -* ]]; do
    case $1 in
        -u) [[ $2 == root ]] || as=(runuser -u "$2" --); shift ;;
        --) shift; break ;;
    esac
    shift
done
while [[ ${1-} == [A-Za-z_]*=* ]]; do export "$1"; shift; done
(($#)) || exit 0
set -- "${as[@]}" "$@"
"#;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Container {
    /// A mounted folder of the user's. Its owner, as the container sees that, is who commands run as.
    pub users_folder: Option<PathBuf>,
    pub may_become_root: bool,
    /// The mounted trees in which what root makes is handed over to the user.
    pub users_trees: Vec<PathBuf>,
}

impl Container {
    /// Sets the container up, and leaves this thread, and so the `executor` that it starts, as the user.
    pub(crate) fn prepare(&self, executor: &mut Command) -> io::Result<()> {
        let owner = self.users_folder.as_ref().map(fs::metadata).transpose()?;
        let (user, group) = owner.map_or((0, 0), |owner| (owner.uid(), owner.gid()));
        let (path, home) =
            (std::env::var("PATH").unwrap_or_default(), std::env::var("HOME").unwrap_or_default());
        let find = |name: &str| std::env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
        let bash = find("bash")
            .ok_or_else(|| io::Error::other("the image has no bash on its PATH; use one that has"))?;

        add_entry("/etc/passwd", user, &format!("ironhand:x:{user}:{group}::{home}:{}", bash.display()));
        add_entry("/etc/group", group, &format!("ironhand:x:{group}:"));
        if !Path::new("/tmp").exists() {
            fs::create_dir("/tmp")?;
            fs::set_permissions("/tmp", std::os::unix::fs::PermissionsExt::from_mode(0o1777))?;
        }
        if self.may_become_root {
            let launch = Launch::AsRoot { users_trees: self.users_trees.clone() }.encode()?;
            let words: Vec<_> =
                own_command_line().iter().map(|word| quote(word.as_encoded_bytes())).collect();
            let as_root = format!("{LAUNCH_VARIABLE}={} exec {}", quote(launch.as_bytes()), words.join(" "));
            write_script("sudo", &bash, &format!("{SUDO}{as_root} \"$@\""))?;
            for (name, real) in PACKAGE_MANAGERS.iter().filter_map(|name| Some((name, find(name)?))) {
                write_script(
                    name,
                    &bash,
                    &format!("{as_root} {} \"$@\"", quote(real.as_os_str().as_encoded_bytes())),
                )?;
            }
            executor.env("PATH", format!("{SCRIPTS}:{path}"));
        }
        crate::confine::become_user(user, group, self.may_become_root)
    }
}

/// Programs such as git and ssh fail for an id without a name. One that the image knows stays as it is.
fn add_entry(table: &str, id: u32, entry: &str) {
    let known = fs::read_to_string(table).unwrap_or_default();
    if !known.lines().any(|line| line.split(':').nth(2) == Some(&id.to_string())) {
        let start = if known.is_empty() || known.ends_with('\n') { "" } else { "\n" };
        let _ = OpenOptions::new()
            .append(true)
            .create(true)
            .open(table)
            .map(|mut it| writeln!(it, "{start}{entry}"));
    }
}

fn write_script(name: &str, bash: &Path, body: &str) -> io::Result<()> {
    fs::create_dir_all(SCRIPTS)?;
    let mut file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o755)
        .open(Path::new(SCRIPTS).join(name))?;
    writeln!(file, "#!{}\n{body}", bash.display())
}

/// Runs this process's further arguments as root, and returns their exit status.
pub(crate) fn run_as_root(users_trees: &[PathBuf]) -> io::Result<i32> {
    let (user, group) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    let mut arguments = std::env::args_os().skip(2);
    let program = arguments.next().unwrap_or_default();
    let began = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed() - 1);
    let mut command = Command::new(&program);
    command.args(arguments).env_remove(LAUNCH_VARIABLE).uid(0).gid(0);
    let mut child =
        command.spawn().map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    #[expect(unsafe_code)]
    // SAFETY: ignoring a signal installs no handler. Ctrl-C reaches the child too, and its files must still be handed over.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_IGN)
    };
    let status = child.wait()?;
    for tree in users_trees.iter().filter(|_| user != 0) {
        for entry in ignore::WalkBuilder::new(tree).standard_filters(false).build().flatten() {
            if entry.metadata().is_ok_and(|it| it.uid() == 0 && it.ctime() >= began) {
                let _ = lchown(entry.path(), Some(user), Some(group));
            }
        }
    }
    Ok(processes::exit_code(status))
}
