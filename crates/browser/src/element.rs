//! The element behind a number.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::chromium::{Fault, Page};

pub(crate) struct Element<'a> {
    pub page: Page<'a>,
    /// Chromium's handle for it.
    pub object: Value,
    index: u64,
}

impl<'a> Element<'a> {
    pub(crate) async fn find(browser: &'a Browser, index: u64) -> Result<Self, Fault> {
        let stale = || {
            let what = if (1..=browser.numbers.last).contains(&index) { "is no longer" } else { "is not" };
            Fault::Told(format!("[{index}] {what} on the page. browser_get_state shows the present numbers."))
        };
        let (document, node) = browser.numbers.find(index).ok_or_else(stale)?;
        let page = browser.chromium.page().await?;
        if document != page.document {
            let tab = browser
                .chromium
                .state(|state| Some(state.tabs.iter().find(|tab| tab.document == document)?.id));
            return Err(
                tab.map_or_else(stale, |id| format!("[{index}] is in tab {id}. Switch to it first.").into())
            );
        }
        let object = match page.call("DOM.resolveNode", json!({ "backendNodeId": node })).await {
            Err(Fault::Refused(_)) => return Err(stale()),
            answer => answer?["object"]["objectId"].clone(),
        };
        let element = Self { page, object, index };
        let is_there =
            element.run("function () { return this.isConnected && !!this.ownerDocument.defaultView }", &[]);
        if is_there.await?["value"] == true { Ok(element) } else { Err(stale()) }
    }

    /// Calls `function` on it. A string that it returns says what is wrong with the element.
    pub(crate) async fn run(&self, function: &str, arguments: &[&str]) -> Result<Value, Fault> {
        let arguments: Vec<_> = arguments.iter().map(|value| json!({ "value": value })).collect();
        let call =
            json!({ "objectId": self.object, "functionDeclaration": function, "arguments": arguments });
        let result = self.page.script("Runtime.callFunctionOn", call).await?;
        match result["value"].as_str() {
            Some(problem) => Err(Fault::Told(format!("[{}] {problem}", self.index))),
            None => Ok(result),
        }
    }

    /// Scrolls it into view, moves the mouse onto it, and returns that point.
    pub(crate) async fn point_at(&self) -> Result<[f64; 2], Fault> {
        // One that is not laid out is refused here, and may yet have a label to click.
        let _ = self.page.call("DOM.scrollIntoViewIfNeeded", json!({ "objectId": self.object })).await;
        let target = self.run(include_str!("scripts/reach.js"), &[]).await?;
        let answer = self.page.call("DOM.getContentQuads", json!({ "objectId": target["objectId"] })).await?;
        let quads: Vec<[f64; 8]> = serde_json::from_value(answer["quads"].clone()).unwrap_or_default();
        let has_area = |quad: &&[f64; 8]| quad[0] != quad[4] && quad[1] != quad[5];
        let quad = quads.iter().find(has_area).ok_or_else(|| format!("[{}] is not visible.", self.index))?;
        let point = [(quad[0] + quad[4]) / 2.0, (quad[1] + quad[5]) / 2.0];
        self.page.mouse("mouseMoved", point, json!({})).await?;
        Ok(point)
    }
}
