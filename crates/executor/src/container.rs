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
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::launch::{LAUNCH_VARIABLE, Launch, own_command_line};
use crate::processes;
use crate::shell::driver::quote;

const SCRIPTS: &str = "/.ironhand-bin";
const PACKAGE_MANAGERS: [&str; 9] =
    ["apk", "apt", "apt-get", "dnf", "dpkg", "microdnf", "pacman", "yum", "zypper"];
/// Understands those of sudo's arguments that scripts commonly have.
const SUDO: &str = r#"user=root shell=()
while [[ ${1-} == -* ]]; do
    case $1 in
        --) shift; break ;;
        --user=*) user=${1#*=} ;;
        --preserve-env* | --non-interactive) ;;
        *)
            [[ $1 =~ ^-([EHKknisv]*)(u(.*))?$ ]] || { echo "sudo: $1 is not supported in this sandbox" >&2; exit 1; }
            [[ ${BASH_REMATCH[1]} == *s* ]] && shell=(bash)
            [[ ${BASH_REMATCH[1]} == *i* ]] && shell=(bash -l)
            [[ ${BASH_REMATCH[2]} ]] && { user=${BASH_REMATCH[3]}; [[ $user ]] || { user=$2; shift; }; } ;;
    esac
    shift
done
while [[ ${1-} == [A-Za-z_]*=* ]]; do export "$1"; shift; done
((${#shell[@]})) && set -- "${shell[@]}" ${1+-c "$*"}
(($#)) || exit 0
[[ $user == root ]] || set -- runuser -u "$user" -- "$@"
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
        let (user, group) = self.user()?;
        let (path, home) =
            (std::env::var("PATH").unwrap_or_default(), std::env::var("HOME").unwrap_or_default());
        let find = |name: &str| std::env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
        let bash = find("bash")
            .ok_or_else(|| io::Error::other("the image has no bash on its PATH; use one that has"))?;

        add_entry("/etc/passwd", user, &format!("ironhand:x:{user}:{group}::{home}:{}", bash.display()));
        add_entry("/etc/group", group, &format!("ironhand:x:{group}:"));
        // Git and others ask whether they may enter it, and that question leaves capabilities out.
        if home != "/" && fs::metadata(&home).is_ok_and(|home| home.uid() == 0) {
            let _ = lchown(&home, Some(user), Some(group));
        }
        if !Path::new("/tmp").exists() {
            fs::create_dir("/tmp")?;
            fs::set_permissions("/tmp", std::os::unix::fs::PermissionsExt::from_mode(0o1777))?;
        }
        if self.may_become_root {
            let launch = Launch::AsRoot { users_trees: self.users_trees.clone() }.encode()?;
            let words: Vec<_> =
                own_command_line().iter().map(|word| quote(word.as_encoded_bytes())).collect();
            let as_root = format!(
                "LD_PRELOAD= {LAUNCH_VARIABLE}={} exec {}",
                quote(launch.as_bytes()),
                words.join(" ")
            );
            write_script("sudo", &bash, &format!("{SUDO}{as_root} \"$@\""))?;
            for (name, real) in PACKAGE_MANAGERS.iter().filter_map(|name| Some((name, find(name)?))) {
                write_script(
                    name,
                    &bash,
                    &format!("{as_root} {} \"$@\"", quote(real.as_os_str().as_encoded_bytes())),
                )?;
            }
            // A login shell sets its PATH afresh.
            let _ = fs::write("/etc/profile.d/zz-ironhand.sh", format!("PATH={SCRIPTS}:$PATH\n"));
            executor.env("PATH", format!("{SCRIPTS}:{path}"));
        }
        crate::confine::become_user(user, group, self.may_become_root)
    }

    /// What to do when the last command has ended. `cp -p` and `tar` can make a file another's without `sudo`.
    pub(crate) fn ending(&self) -> io::Result<impl Fn() + Send + Sync + use<>> {
        let (user, began) = (self.user()?, SystemTime::now());
        let trees = if self.may_become_root { self.users_trees.clone() } else { Vec::new() };
        Ok(move || hand_over(&trees, user, began))
    }

    fn user(&self) -> io::Result<(u32, u32)> {
        let owner = self.users_folder.as_ref().map(fs::metadata).transpose()?;
        Ok(owner.map_or((0, 0), |owner| (owner.uid(), owner.gid())))
    }
}

/// Gives the user what has been made for another since `began`. An older folder of another's, such as a database's,
/// is left alone with all that is in it.
fn hand_over(trees: &[PathBuf], (user, group): (u32, u32), began: SystemTime) {
    // A file's clock lags a little.
    let (began, mut waiting) =
        (began - Duration::from_millis(50), if user == 0 { Vec::new() } else { trees.to_vec() });
    while let Some(folder) = waiting.pop() {
        for (path, entry) in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| Some((it.path(), it.metadata().ok()?)))
        {
            let changed =
                UNIX_EPOCH + Duration::new(entry.ctime().cast_unsigned(), entry.ctime_nsec() as u32);
            let is_set_id = entry.is_file() && entry.mode() & 0o6000 != 0;
            let is_new = entry.created().ok().filter(|_| !is_set_id).unwrap_or(changed) >= began;
            let is_users = entry.uid() == user && !(is_set_id && is_new)
                || is_new && lchown(&path, Some(user), Some(group)).is_ok();
            waiting.extend((is_users && entry.is_dir()).then_some(path));
        }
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
    let began = SystemTime::now();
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
    hand_over(users_trees, (user, group), began);
    Ok(processes::exit_code(status))
}
