//! Looking at a page.

use std::time::Duration;

use ironhand_tools::Context;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use super::Action;
use crate::browser::Browser;
use crate::chromium::{Fault, Page};
use crate::report::{self, Show};
use crate::settle::settle;
use crate::{markdown, text};

const MOST_FRAMES: usize = 20;
const MOST_HTML: usize = 10_000_000;
const RESULT_BYTES: usize = 20_000;
const LONGEST_WAIT: u64 = 120;

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetState {
    #[serde(default)]
    include_screenshot: bool,
}

impl Action for GetState {
    const NAME: &str = "browser_get_state";
    const DESCRIPTION: &str = "Show the current tab's outline afresh, with new console.log output.";
    const IS_READ_ONLY: bool = true;

    async fn run(self, _: &mut Browser, _: &Context) -> Result<Show, Fault> {
        Ok(Show::Whole { with_screenshot: self.include_screenshot })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetContent {
    /// Keep the URLs of links.
    #[serde(default)]
    extract_links: bool,
    start_from_char: Option<usize>,
}

impl Action for GetContent {
    const NAME: &str = "browser_get_content";
    const DESCRIPTION: &str = "Read the page's whole text, as Markdown.";
    const IS_READ_ONLY: bool = true;

    async fn run(self, browser: &mut Browser, context: &Context) -> Result<Show, Fault> {
        settle(browser).await?;
        let (page, masker) = (browser.chromium.page().await?, context.host().masker());
        let (mut parts, mut bytes) = (Vec::new(), 0);
        let frames = frames(&page).await?;
        let unread = (frames.len() > MOST_FRAMES).then(|| format!("[Only {MOST_FRAMES} frames were read.]"));
        for frame in frames.into_iter().take(MOST_FRAMES) {
            let is_main = frame == page.target;
            let visible = match page.evaluate(&frame, include_str!("../scripts/visible.js")).await {
                // The frame has gone meanwhile.
                Err(Fault::Refused(_)) if !is_main => continue,
                visible => visible?,
            };
            let [html, base] = ["html", "base"].map(|field| visible[field].as_str().unwrap_or_default());
            bytes += html.len();
            if bytes > MOST_HTML {
                return Err(Fault::Told(
                    "The page is too large. Pick a part of it with browser_evaluate.".into(),
                ));
            }
            let links = Url::parse(base).ok().filter(|_| self.extract_links);
            let part = markdown::convert(html.into(), links, masker).await?;
            if !part.is_empty() {
                parts
                    .extend((!is_main).then(|| format!("[In the frame {}]", text::brief(base, 200, masker))));
                parts.push(part);
            }
        }
        parts.extend(unread);
        let whole = parts.join("\n\n");
        Ok(Show::Text(text::page(&whole, self.start_from_char.unwrap_or(0))?, whole.into()))
    }
}

async fn frames(page: &Page<'_>) -> Result<Vec<String>, Fault> {
    let tree = page.call("Page.getFrameTree", json!({})).await?;
    let (mut ids, mut waiting) = (Vec::new(), vec![&tree["frameTree"]]);
    while let Some(node) = waiting.pop().filter(|_| ids.len() <= MOST_FRAMES) {
        ids.extend(node["frame"]["id"].as_str().map(str::to_owned));
        waiting.extend(node["childFrames"].as_array().into_iter().flatten().rev());
    }
    Ok(ids)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WaitFor {
    text: String,
    /// The default is 10.
    seconds: Option<u64>,
}

impl Action for WaitFor {
    const NAME: &str = "browser_wait_for";
    const DESCRIPTION: &str = "Wait until some text is in the outline.";
    const IS_READ_ONLY: bool = true;

    async fn run(self, browser: &mut Browser, context: &Context) -> Result<Show, Fault> {
        let seconds = self.seconds.unwrap_or(10).min(LONGEST_WAIT);
        let deadline = Instant::now() + Duration::from_secs(seconds);
        while !report::look(browser, context).await?.text().contains(&self.text) {
            if Instant::now() >= deadline {
                let advice = "browser_get_state shows what is there.";
                return Err(format!("{:?} did not appear within {seconds} s. {advice}", self.text).into());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Evaluate {
    script: String,
}

impl Action for Evaluate {
    const NAME: &str = "browser_evaluate";
    const DESCRIPTION: &str = "Run JavaScript in the page, as its console would, and get the last value. Use it to see markup and styles.";

    async fn run(self, browser: &mut Browser, context: &Context) -> Result<Show, Fault> {
        let page = browser.chromium.page().await?;
        // REPL mode allows `await`, and declaring a name again.
        let params = json!({ "expression": self.script, "replMode": true, "userGesture": true });
        let mut result = page.script("Runtime.evaluate", params).await?;
        if let Some(object) = result.get("objectId") {
            let call = json!({
                "objectId": object, "functionDeclaration": include_str!("../scripts/plain.js"),
                "awaitPromise": true, "returnByValue": true,
            });
            result = page.script("Runtime.callFunctionOn", call).await?;
        }
        let mut value = result.get_mut("value").map(Value::take);
        value.iter_mut().for_each(|value| context.host().masker().mask_json(value));
        let text = match &value {
            Some(Value::String(text)) if !text.is_empty() => text.clone(),
            Some(value) => value.to_string(),
            None => result["description"].as_str().unwrap_or("undefined").into(),
        };
        let text = text::shorten(context.host().masker().mask(&text).into_owned(), RESULT_BYTES);
        Ok(Show::Text(text, value.unwrap_or_default()))
    }
}
