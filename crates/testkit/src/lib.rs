//! A scripted model provider for tests.
//!
//! A [`Provider`] is a real HTTP server that speaks Chat Completions and Messages from one script of
//! [`Answer`]s. It refuses what the real providers refuse, and fails the test if that goes unnoticed.
//! It shares no code with the adapters that it tests.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a panic is how a test helper fails its test")]

mod answer;
mod http;
mod provider;
mod received;
mod render;
mod rules;

pub use answer::Answer;
pub use provider::Provider;
pub use received::Received;

/// The one key that a [`Provider`] accepts.
pub const API_KEY: &str = "sk-test-dummy-0123456789abcdef";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Api {
    Chat,
    Messages,
}
