//! The program that runs inside a sandbox, and the protocol that a host speaks to it.
//!
//! The executor runs shells and commands, and reads and writes files. It knows nothing of models, keys or
//! conversations, and the host does not trust what it says.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod confine;
mod container;
mod daemon;
mod exec;
mod fetch;
mod files;
mod guest;
mod home;
mod launch;
mod limits;
mod listen;
mod mirror;
mod piped;
mod processes;
pub mod protocol;
mod search;
mod serve;
mod shell;
mod sockets;
mod tree;

pub use confine::{LandlockPolicy, LandlockSupport};
pub use container::Container;
pub use launch::{LAUNCH_VARIABLE, Launch, PRELOAD_VARIABLE, run};
pub use listen::Listener;
pub use serve::serve;

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
