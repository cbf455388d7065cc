//! The tools for finding, patching, testing and planning.

mod search;
mod testing;
#[cfg(test)]
mod tests;
mod tracker;

use std::sync::Arc;

use self::testing::RunTests;
pub use self::testing::{TestJob, TestParser};
use crate::Tool;
use crate::editor::ApplyPatch;

/// In the order that they are offered.
pub fn tools(parsers: &[Arc<dyn TestParser>]) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(ApplyPatch),
        Arc::new(search::grep()),
        Arc::new(search::glob()),
        Arc::new(RunTests { parsers: parsers.into() }),
        Arc::new(tracker::TaskTracker),
    ]
}

/// `text` as one word of a bash command, whatever it holds.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
