//! A scripted model provider for tests.
//!
//! A [`Provider`] is a real HTTP server that speaks all the [`FORMATS`] from one script of
//! [`Answer`]s. It refuses what the real providers refuse, and fails the test if that goes unnoticed.
//! It shares no code with the adapters that it tests.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a panic is how a test helper fails its test")]

mod answer;
mod formats;
mod fuzz;
mod http;
mod provider;
mod received;
mod refusal;
mod render;
pub mod rigs;
mod route;
mod rules;
mod stand_in;

pub use answer::{Answer, Tokens};
pub use formats::{FORMATS, Format};
pub use fuzz::fuzz;
pub use provider::Provider;
pub use received::Received;
pub use render::frame as aws_frame;
pub use rules::check;
pub use stand_in::stand_in;

/// The one key that a [`Provider`] accepts. It also serves as an access token, and as AWS's secret key.
pub const API_KEY: &str = "sk-test-dummy-0123456789abcdef";

/// The one AWS access key id that a [`Provider`] accepts.
pub const AWS_KEY_ID: &str = "AKIDDUMMYFORTESTS";
