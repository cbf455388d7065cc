//! The Agent Client Protocol: a front end on the SDK, for editors.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

use std::path::Path;

use ironhand_sdk::Config;

/// Reads the settings for a directory, and lays the flags over them.
pub type Settings = Box<dyn Fn(&Path) -> ironhand_sdk::Result<Config> + Send + Sync>;

/// Serves one editor on standard input and output, until it leaves.
pub async fn serve(_settings: Settings) -> std::io::Result<()> {
    Err(std::io::Error::other("the protocol is not built yet"))
}
