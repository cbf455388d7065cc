//! The client for MCP servers.
//!
//! An [`Entry`] of an `mcpServers` file becomes a [`Definition`]. A [`Server`] is that plus the [`Place`] where
//! it runs, and [`offer`] turns servers into tools.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Errors are sentences for people.

mod definition;
mod files;
mod link;
mod listing;
mod names;
mod oauth;
mod offer;
mod output;
mod schema;
mod server;

pub use self::definition::{Definition, Entry, Program, Remote, entries, parse_document};
pub use self::files::{lock_beside, write_private};
pub use self::link::{Host, Place};
pub use self::listing::{ListedTool, forget_listing};
pub use self::oauth::{Tokens, await_browser, login};
pub use self::offer::offer;
pub use self::server::{Server, Timeouts};

/// Hexadecimal digits that stand for `text`, the same in every run.
fn digest(text: &str, length: usize) -> String {
    ironhand_events::BlobId::of(text.as_bytes()).as_str().chars().take(length).collect()
}

/// At most `most` bytes of `text`, and a mark if there was more.
fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(most)]) }
}

/// Locks a mutex whose data stays valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
