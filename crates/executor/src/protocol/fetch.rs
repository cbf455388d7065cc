//! Fetching a URL from inside the sandbox.
