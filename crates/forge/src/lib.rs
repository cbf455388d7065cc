//! Forges: one interface over GitHub, GitLab, Gitea and Bitbucket, the agent's tools for it, and the resolver.
//!
//! A token stays on the host. Commits leave a sandbox as a bundle, and are pushed from a clone that no command can reach.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod account;
mod address;
mod client;
mod forges;
mod git;
mod marker;
mod model;
mod oauth;
mod project;
mod publish;
mod reading;
pub mod resolver;
mod tools;
pub mod webhook;

use ironhand_sdk::{Error, ErrorKind};

pub use self::account::{Account, Accounts, Kind, Listed};
pub use self::address::Address;
pub use self::model::{Person, Pull, Repository, Subject};
pub use self::oauth::{Application, SignIn};
pub use self::project::Project;
pub use self::publish::{Proposal, origin_of};
pub use self::tools::equip;

fn wrong(message: impl ToString) -> Error {
    Error::new(ErrorKind::Config, message)
}

fn failed(message: impl ToString) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

/// Text that can stand in a URL's path or query, whatever is in it.
fn escaped(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, KEPT).to_string()
}
