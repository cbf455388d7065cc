//! Adapters for model providers.
//!
//! [`Model::resolve`] turns settings into a model. A step then [`encode`]s a request, makes one attempt with
//! [`Model::call`] and, if that fails, asks [`Model::retry_after`] whether and when to make another.
//! Encoding is pure, so that any past request can be rebuilt from the log.
//!
//! A new wire format implements `format::Format`. A new host of a known format is a row in `hosts`.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows of tools or storage.

mod adapt;
mod auth;
mod catalogue;
mod endpoint;
mod error;
mod format;
mod frames;
mod history;
mod hosts;
mod model;
mod network;
pub mod provider;
mod quirk;
mod reader;
mod resolve;
mod retry;
mod settings;
mod sse;
mod transport;

pub use bytes::Bytes;
pub use catalogue::{Facts, Prices};
pub use error::{ErrorKind, LlmError};
pub use format::{EncodeError, encode};
pub use history::Images;
pub use hosts::{is_self_hosted, key_variables, provider_of};
pub use model::Model;
pub use settings::{Actions, ConfigError, LlmSettings};
