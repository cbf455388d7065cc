//! What a process can do to confine itself: Landlock, seccomp and dropping capabilities.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod seccomp;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(crate) use linux::{become_user, restrict_thread, seal_namespace, shield_from_commands};

/// What a Landlock sandbox may reach. Everything else is denied. Missing paths are skipped.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LandlockPolicy {
    /// Trees that can be read and run.
    pub read: Vec<PathBuf>,
    /// Trees whose names can be listed, but whose files cannot be opened.
    pub list: Vec<PathBuf>,
    /// Trees that can be changed as well.
    pub write: Vec<PathBuf>,
    pub network: bool,
}

/// What this kernel's Landlock can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LandlockSupport {
    pub abi: i64,
}

impl LandlockSupport {
    /// Asks the kernel. The error says why Landlock will not do.
    pub fn detect() -> Result<Self, String> {
        #[cfg(target_os = "linux")]
        let abi = linux::abi();
        #[cfg(not(target_os = "linux"))]
        let abi = 0;
        match abi {
            ..=0 => Err("this kernel does not have it, or has it turned off".into()),
            1..=2 => Err("before Linux 6.2 it cannot stop a file from being truncated".into()),
            _ => Ok(Self { abi }),
        }
    }

    /// Whether it can keep signals and abstract sockets inside the sandbox.
    pub fn has_scopes(self) -> bool {
        self.abi >= 6
    }

    /// Whether it can tell the sandbox's own named sockets from the host's.
    pub fn guards_named_sockets(self) -> bool {
        self.abi >= 9
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn restrict_thread(_: &LandlockPolicy) -> std::io::Result<()> {
    Err(std::io::Error::other("Landlock needs Linux"))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn become_user(_: u32, _: u32, _: bool) -> std::io::Result<()> {
    Err(std::io::Error::other("a container needs Linux"))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn seal_namespace() {}

#[cfg(not(target_os = "linux"))]
pub(crate) fn shield_from_commands() {}
