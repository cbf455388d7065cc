//! The tools for finding, patching, testing and planning.

use std::sync::Arc;

use crate::Tool;

/// In the order that they are offered.
pub fn tools() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}
