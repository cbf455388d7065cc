//! Confinement on Linux.

use std::io;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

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
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    seccomp::restrict_thread(seccomp::Sockets {
        network: policy.network,
        unix: support.guards_named_sockets(),
    })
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
