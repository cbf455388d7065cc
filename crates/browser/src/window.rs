//! Lets a person watch the agent's browser. That changes nothing in it, and the model hears nothing of it.

use std::sync::Weak;

use ironhand_tools::Masker;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::browser::Keeper;
use crate::text::brief;

const TEXT_BYTES: usize = 2000;

/// It does not keep the browser running.
pub struct Window(pub(crate) Weak<Keeper>);

/// The current tab of the agent's browser.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Picture {
    pub url: String,
    pub title: String,
    /// A JPEG, in Base64.
    pub image: String,
}

impl Window {
    /// Waits for an action that is under way. `None` if no page can be seen.
    pub async fn picture(&self, masker: &Masker) -> Option<Picture> {
        let keeper = self.0.upgrade()?;
        let browser = keeper.browser.lock().await;
        let page = browser.as_ref()?.chromium.find_page(|_| true)?;
        let tab = page.chromium.call("Target.getTargetInfo", json!({"targetId": page.target})).await.ok()?;
        let shot =
            page.call("Page.captureScreenshot", json!({"format": "jpeg", "quality": 80})).await.ok()?;
        let told =
            |name: &str| brief(tab["targetInfo"][name].as_str().unwrap_or_default(), TEXT_BYTES, masker);
        Some(Picture { url: told("url"), title: told("title"), image: shot["data"].as_str()?.into() })
    }
}
