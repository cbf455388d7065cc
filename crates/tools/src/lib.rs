//! The [`Tool`] trait, and the tools that come with Ironhand.
//!
//! A tool reaches its conversation only through a [`Host`], and files and processes only through the
//! workspace's executor.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod basic;
mod context;
mod editor;
mod mask;
pub mod picture;
pub mod project;
mod python;
mod recall;
mod terminal;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod tool;

pub use basic::{finish, think};
pub use context::{Context, Host};
pub use editor::FileEditor;
pub use mask::Masker;
pub use python::Python;
pub use recall::recall;
pub use terminal::{Terminal, plain_text};
pub use tool::{Tool, ToolError, ToolOutput, ToolSet, parse_arguments, read_only, spec_of, tool};
