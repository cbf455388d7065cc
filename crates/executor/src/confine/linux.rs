//! Confinement on Linux.

use std::io;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::thread::{self, CapabilitySet, CapabilitySets, Gid, Uid};

use super::{LandlockPolicy, LandlockSupport, seccomp};

/// The newest ABI whose rights have been reviewed here. Older kernels enforce the part that they know.
const REVIEWED: ABI = ABI::V9;

/// Confines the calling thread, and all that it starts, for good.
pub(crate) fn restrict_thread(policy: &LandlockPolicy) -> io::Result<()> {
    let support = LandlockSupport::detect().map_err(|why| io::Error::other(format!("Landlock: {why}")))?;
    leave_keyring();
    if restrict_files(policy).map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        return Err(io::Error::other("the kernel did not enforce the Landlock rules"));
    }
    // With no_new_privs, which Landlock has just set, root does not get these back by running a program.
    hold_only(CapabilitySet::empty())?;
    seccomp::restrict_thread(seccomp::Sockets {
        network: policy.network,
        unix: support.guards_named_sockets(),
    })
}

/// Changes who the calling thread is. If it keeps its capabilities, so do all the programs that it starts.
pub(crate) fn become_user(user: u32, group: u32, keeps_capabilities: bool) -> io::Result<()> {
    let kept =
        if keeps_capabilities { thread::capabilities(None)?.permitted } else { CapabilitySet::empty() };
    if user != 0 {
        let (user, group) = (Uid::from_raw(user), Gid::from_raw(group));
        thread::set_keep_capabilities(true)?;
        thread::set_thread_groups(&[group])?;
        thread::set_thread_res_gid(group, group, group)?;
        thread::set_thread_res_uid(user, user, user)?;
    }
    hold_only(kept)?;
    for capability in kept.iter().filter(|_| user != 0) {
        thread::configure_capability_in_ambient_set(capability, true).map_err(|error| {
            io::Error::other(format!(
                "this runtime cannot pass capabilities on to a user ({error}). Set docker.sudo to false"
            ))
        })?;
    }
    Ok(())
}

fn hold_only(kept: CapabilitySet) -> io::Result<()> {
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: kept },
    )?)
}

fn restrict_files(policy: &LandlockPolicy) -> Result<RulesetStatus, RulesetError> {
    let ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(REVIEWED))?
        .scope(Scope::from_all(REVIEWED))?
        .create()?
        .add_rules(path_beneath_rules(&policy.list, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&policy.read, AccessFs::from_read(REVIEWED)))?
        .add_rules(path_beneath_rules(&policy.write, AccessFs::from_all(REVIEWED)))?;
    Ok(ruleset.restrict_self()?.ruleset)
}

/// Closes what namespaces leave open: the session keyring, and the abstract sockets of a shared network.
pub(crate) fn seal_namespace() {
    leave_keyring();
    // The host reports kernels that cannot do this.
    let _ =
        Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(|rules| rules.create()?.restrict_self());
}

/// Keeps commands from tracing the executor, or opening its pipes through `/proc`.
pub(crate) fn shield_from_commands() {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

pub(super) fn abi() -> i64 {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    #[expect(unsafe_code)]
    // SAFETY: with this flag the call takes a null pointer, and creates nothing.
    unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_FOR_VERSION)
    }
}

/// The user's session keyring can hold Kerberos tickets and other keys. This joins a new, empty one.
fn leave_keyring() {
    #[expect(unsafe_code)]
    // SAFETY: a null name is allowed, and means an anonymous keyring.
    unsafe {
        libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, std::ptr::null::<u8>())
    };
}
