//! The browser tools, and `fetch`.
//!
//! Chromium and every request run in the sandbox. The host drives Chromium through a pipe, and trusts nothing that
//! comes back.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API.

mod actions;
mod address;
mod browser;
mod chromium;
mod element;
mod fetch;
mod keys;
mod markdown;
mod outline;
mod report;
mod settle;
mod text;
mod window;

use std::sync::Arc;

use ironhand_events::TimeLimit;
use ironhand_tools::{Masker, Tool, ToolSet};
use ironhand_workspace::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::window::{Picture, Window};

/// The agent's Chromium.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserSettings {
    /// Chromium's name or path in the sandbox. Without it, the usual names are tried.
    pub executable: Option<String>,
    /// More flags for Chromium.
    pub flags: Vec<String>,
    /// How long a page may take to load.
    #[schemars(extend("default" = "20s"))]
    pub load_timeout: Option<TimeLimit>,
}

/// The tools that are always on offer.
pub fn tools() -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(fetch::fetch())]
}

/// Starts Chromium as a conversation would, and says which it is, or else why it does not work.
pub async fn try_out(
    settings: &BrowserSettings,
    workspace: &Workspace,
    masker: &Masker,
) -> Result<String, String> {
    let chromium = chromium::Chromium::launch(settings, workspace, masker).await?;
    chromium.product().await.ok_or_else(|| format!("Chromium has stopped: {}", chromium.last_words(masker)))
}

/// One conversation's browser. Nothing starts until a tool is called.
pub fn browser(settings: &BrowserSettings) -> (ToolSet, Window) {
    let keeper = Arc::new(browser::Keeper::new(settings.clone()));
    let tools = ToolSet {
        name: "browser".into(),
        description: "Chromium, to use and debug web pages: click, type, screenshots, console errors.".into(),
        tools: actions::tools(&keeper),
        is_on_demand: true,
    };
    (tools, Window(Arc::downgrade(&keeper)))
}
