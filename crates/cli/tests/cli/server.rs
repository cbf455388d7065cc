//! `ironhand serve`, through its own API, the SDK, and other people's clients.

mod app;
mod attempts;
mod conversations;
pub(crate) mod gateway;
mod import;
pub(crate) mod openhands;
mod operations;
mod remote;
mod restart;
mod safety;
mod schedules;
pub(crate) mod served;
mod settings;
mod workspace;

use std::path::{Path, PathBuf};

/// It says so once it is under way, and ends when the test makes the file `go`.
const HOLD: &str = "touch holding; until [ -e go ]; do sleep 0.01; done; echo released";

/// A program of the environment that `variable` names.
pub(crate) fn rig(variable: &str, program: &str) -> PathBuf {
    Path::new(
        &std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: use scripts/test-rigs")),
    )
    .join("bin")
    .join(program)
}

fn beside_tests(name: &str) -> String {
    format!("{}/tests/cli/server/{name}", env!("CARGO_MANIFEST_DIR"))
}
