//! The user's secrets, kept encrypted and apart from the settings.

use crate::{Config, Result};

/// Stores a secret, replacing any of that name.
pub fn set(_config: &Config, _name: &str, _value: &str) -> Result<()> {
    Err(crate::Error::config("secrets are not built yet"))
}
