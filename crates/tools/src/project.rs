//! The tools for finding, patching, testing and planning.

mod search;
mod testing;
#[cfg(test)]
mod tests;
mod tracker;

use std::sync::Arc;

pub use self::testing::{RunTests, TestJob, TestParser};
use crate::Tool;
use crate::editor::ApplyPatch;

/// In the order that they are offered.
pub fn tools() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(ApplyPatch),
        Arc::new(search::grep()),
        Arc::new(search::glob()),
        Arc::new(RunTests::new()),
        Arc::new(tracker::TaskTracker),
    ]
}

/// `text` as one word of a bash command, whatever it holds.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
