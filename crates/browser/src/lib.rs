//! The browser tools, and `fetch`.

use std::sync::Arc;

use ironhand_tools::{Tool, ToolSet};
use serde::Deserialize;

/// The `[browser]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserSettings {}

/// The tools that are always on offer.
pub fn tools() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}

/// One conversation's browser. Nothing starts until a tool is called.
pub fn browser(_: &BrowserSettings) -> ToolSet {
    ToolSet { name: "browser".into(), description: String::new(), tools: Vec::new(), is_on_demand: true }
}
