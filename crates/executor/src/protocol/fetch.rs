//! Fetching a URL from inside the sandbox.

use serde::{Deserialize, Serialize};

use super::Operation;

/// Makes a GET request, and follows redirects. The body comes as the payload, whatever the status.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetch {
    pub url: String,
    pub max_bytes: usize,
    /// For all of it, from looking up the host to the last byte.
    pub timeout_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fetched {
    /// Where the redirects led.
    pub url: String,
    pub status: u16,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    /// Why the body stops short, if it does.
    pub cut: Option<String>,
}

impl Operation for Fetch {
    const METHOD: &'static str = "fetch";
    type Output = Fetched;
}
