//! What the benchmarks share.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ironhand_testkit::{API_KEY, Provider};

/// `ironhand` against a scripted model. `IRONHAND` names another binary than the one just built.
pub(crate) fn ironhand(home: &Path, directory: &Path, provider: &Provider) -> Command {
    let mut ironhand =
        Command::new(std::env::var_os("IRONHAND").unwrap_or(env!("CARGO_BIN_EXE_ironhand").into()));
    ironhand.current_dir(directory).env_clear().env("HOME", home);
    ironhand.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "DOCKER_HOST"));
    ironhand.env("LLM_MODEL", "scripted").env("LLM_API_KEY", API_KEY).env("LLM_BASE_URL", provider.url());
    ironhand
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
