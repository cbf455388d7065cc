//! Enforces a policy with namespaces.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::policy::{Access, Policy, placeholder, source_of};
use crate::{OpenError, Options};

/// Where the private temp folder appears.
pub(super) const TEMP: &str = "/tmp";
/// What the sandbox has its own of.
const PRIVATE: [&str; 4] = [TEMP, "/var/tmp", "/proc", "/dev"];

pub(super) fn command(program: &Path, policy: &Policy, options: &Options) -> Result<Command, OpenError> {
    let mut bwrap = Command::new(program);
    bwrap.args(["--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    bwrap.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    bwrap.args((!options.sandbox.has_own_network()).then_some("--unshare-net"));

    // Where more is mounted under /tmp, bubblewrap has to make folders in the private temp folder.
    clear_planted_links(policy);
    let rules = policy.rules.iter().filter(|(path, _)| **path != policy.temp);
    let mut mounts: Vec<_> = rules.map(|(path, access)| (path.as_path(), Some(*access))).collect();
    mounts.extend(PRIVATE.map(|path| (Path::new(path), None)));
    // Bubblewrap reads the whole table of mounts after each one, and /sys can bring a dozen with it.
    mounts.sort_by_key(|&(path, access)| (path.starts_with("/sys"), path, access.is_some()));

    let mut sealed = Vec::new();
    for (path, access) in mounts {
        let Some(source) = source_of(path, options) else { continue };
        match access {
            None if path == "/proc" => bwrap.arg("--proc"),
            None if path == "/dev" => bwrap.arg("--dev"),
            None => bwrap.arg("--bind").arg(&policy.temp),
            Some(Access::Read) => bwrap.arg("--ro-bind-try").arg(source),
            Some(Access::Write) if path.starts_with("/dev") => bwrap.arg("--dev-bind").arg(path),
            Some(Access::Write) => bwrap.arg("--bind").arg(source),
            Some(Access::Hidden) if path.is_dir() => {
                sealed.push(path);
                bwrap.arg("--tmpfs")
            }
            Some(Access::Hidden) if path.exists() => bwrap.arg("--ro-bind").arg(placeholder(options)?),
            Some(Access::Hidden) => continue,
        }
        .arg(path);
    }
    for (link, real) in &policy.links {
        // Inside a mounted tree, the link is there already.
        let is_absent = policy.inherited(link).is_none_or(|access| access == Access::Hidden);
        if is_absent && !link.starts_with("/proc") && !PRIVATE.iter().any(|path| link == Path::new(path)) {
            bwrap.arg("--symlink").args([real, link]);
        }
    }
    // Root needs no capability to write /proc/sys, where some settings name programs that the kernel runs.
    if rustix::process::geteuid().is_root() {
        sealed.push(Path::new("/proc"));
    }
    // Without this, a write outside the workspace would seem to work, and then vanish.
    if !policy.rules.contains_key(Path::new("/")) {
        sealed.push(Path::new("/"));
    }
    for path in sealed {
        bwrap.arg("--remount-ro").arg(path);
    }
    bwrap.args(["--chdir", "/", "--"]).arg(&options.executor).arg("executor");
    Ok(bwrap)
}

/// Removes links that an earlier command left on the way to a mount point, which bubblewrap would follow.
fn clear_planted_links(policy: &Policy) {
    for path in policy.rules.keys().chain(policy.links.keys()) {
        let Ok(relative) = path.strip_prefix(TEMP).or_else(|_| path.strip_prefix("/var/tmp")) else {
            continue;
        };
        let mut on_host = policy.temp.clone();
        for name in relative {
            on_host.push(name);
            if on_host.is_symlink() {
                let _ = fs::remove_file(&on_host);
            }
        }
    }
}

/// An X server listens on an abstract socket, which belongs to the network and not to any folder.
pub(super) fn exposed_desktop(options: &Options) -> Option<String> {
    options.environment.contains_key("DISPLAY").then(|| {
        "Before Linux 6.12, a sandbox that has the network can reach abstract sockets, such as your X server's. \
         `--network off` prevents that."
            .into()
    })
}
