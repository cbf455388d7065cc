//! Enforces a policy with Landlock, which can only add rights: nothing inside a granted tree can be withheld.

use std::fs;
use std::path::{Path, PathBuf};

use ironhand_executor::{LandlockPolicy, LandlockSupport};

use crate::Options;
use crate::policy::{Access, Policy};

/// Terminals and shared memory cannot be made private without namespaces, and much breaks without them.
const DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

pub(super) fn rules(policy: &Policy, options: &Options) -> LandlockPolicy {
    let (read, write) = (vec!["/proc".into()], DEVICES.map(PathBuf::from).into());
    let mut rules = LandlockPolicy { read, write, list: Vec::new(), network: options.sandbox.network };
    for (path, access) in &policy.rules {
        match access {
            // The rule for the copy covers all that is in it.
            _ if options.copy.is_some() && path.starts_with(&options.root) => {
                if options.read_only { &mut rules.read } else { &mut rules.write }
                    .push(options.directory().into())
            }
            Access::Read => allow_reading(path, policy, &mut rules),
            Access::Write => rules.write.push(path.clone()),
            Access::Hidden => {}
        }
    }
    rules
}

/// Grants a tree with something hidden in it piece by piece, around what is hidden.
fn allow_reading(path: &Path, policy: &Policy, rules: &mut LandlockPolicy) {
    if !policy.hidden().any(|hidden| hidden.starts_with(path)) {
        return rules.read.push(path.into());
    }
    rules.list.push(path.into());
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A rule on a link would grant its target.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) && !policy.rules.contains_key(&entry.path())
        {
            allow_reading(&entry.path(), policy, rules);
        }
    }
}

/// What the policy asks for and Landlock cannot give, beyond what holds on every system.
pub(super) fn shortfalls(policy: &Policy, support: LandlockSupport) -> Vec<String> {
    let is_writable = |folder: &Path| policy.rules.get(folder) == Some(&Access::Write);
    let exposed = policy.hidden().filter(|path| path.ancestors().any(is_writable)).map(|path| {
        format!(
            "{} holds credentials, and Landlock cannot hide it from commands. Move it, or install bubblewrap.",
            path.display()
        )
    });
    let signals = (!support.has_scopes()).then(|| {
        "Before Linux 6.12, Landlock cannot stop commands from signalling your other processes.".into()
    });
    let sockets = (!support.guards_named_sockets()).then(|| {
        "This kernel's Landlock cannot tell your Unix sockets from the sandbox's, so commands can open none.".into()
    });
    exposed.chain(signals).chain(sockets).collect()
}
