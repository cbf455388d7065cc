//! What the model is told after an action.

use std::mem::take;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_events::Content;
use ironhand_tools::{Context, ToolOutput};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::chromium::{Fault, Load, Page, State};
use crate::outline::{self, Outline, Seen};
use crate::settle::settle;
use crate::text::brief;

const NOTE_BYTES: usize = 600;
const MOST_PENDING: usize = 3;

/// What an action's result shows. Each comes with the news, such as console errors.
pub(crate) enum Show {
    /// What changed in the outline, or all of it if that is shorter or the page is new.
    Changes,
    /// The same, unless the page is too long to have been shown whole.
    Scrolled,
    Whole {
        with_screenshot: bool,
    },
    /// Masked text, and a value for Python.
    Text(String, Value),
}

pub(crate) async fn of(show: Show, browser: &mut Browser, context: &Context) -> Result<ToolOutput, Fault> {
    let masker = context.host().masker();
    if let Show::Text(text, mut value) = show {
        masker.mask_json(&mut value);
        let parts: Vec<_> = [text].into_iter().chain(notes(browser, context)).collect();
        return Ok(ToolOutput::from(parts.join("\n")).with_value(value));
    }
    let outline = look(browser, context).await?;
    let page = browser.chromium.page().await?;
    let screenshot = match show {
        Show::Whole { with_screenshot: true } => Some(screenshot(&page, context).await?),
        _ => None,
    };

    let (whole, is_cut) = outline.window();
    let is_wanted_whole = matches!(show, Show::Whole { .. }) || matches!(show, Show::Scrolled) && is_cut;
    let seen = browser.seen.take().filter(|_| !is_wanted_whole);
    let changes =
        seen.and_then(|seen| outline.changes_since(&seen)).filter(|text| text.len() < whole.len().max(200));
    browser.seen = Some(Seen::of(&outline));

    if matches!(show, Show::Whole { .. }) {
        browser.chromium.change(|state| {
            let logs = take(&mut state.logs);
            state.notes.kept.extend(logs.kept);
            state.notes.dropped += logs.dropped;
        });
    }
    let mut news = notes(browser, context);
    news.extend(browser.chromium.state(pending).iter().map(|line| brief(line, NOTE_BYTES, masker)));
    let heading = heading(&outline, &page);
    let text =
        [vec![heading], news.clone(), vec![String::new(), changes.unwrap_or(whole)]].concat().join("\n");
    let value = json!({
        "tab_id": page.id.to_string(), "url": outline.url, "title": outline.title,
        "outline": outline.text(), "elements": outline.elements, "notes": news,
    });
    let content: Vec<_> = [Content::text(text)].into_iter().chain(screenshot).collect();
    Ok(ToolOutput::from(content).with_value(value))
}

/// The current tab, once it has settled.
pub(crate) async fn look(browser: &mut Browser, context: &Context) -> Result<Outline, Fault> {
    let mut tries_left = 3;
    loop {
        settle(browser).await?;
        let page = browser.chromium.page().await?;
        page.tell("Page.bringToFront");
        tries_left -= 1;
        match outline::capture(&page, &mut browser.numbers, context.host().masker()).await {
            // The page was replaced meanwhile.
            Err(Fault::Refused(_)) if tries_left > 0 => {}
            outline => return outline,
        }
    }
}

pub(crate) fn of_dialog(browser: &Browser, context: &Context) -> String {
    let dialog = browser.chromium.state(|state| Some(state.dialogs.first()?.description.clone()));
    let dialog = brief(&dialog.unwrap_or("A dialog was open.".into()), NOTE_BYTES, context.host().masker());
    let advice = "The page does nothing more until you call browser_answer_dialog.".into();
    [notes(browser, context), vec![dialog, advice]].concat().join("\n")
}

/// What has happened since the last result.
pub(crate) fn notes(browser: &Browser, context: &Context) -> Vec<String> {
    let notes = browser.chromium.change(|state| take(&mut state.notes));
    let lines = notes.kept.iter().map(|(note, count)| {
        let times = if *count > 1 { format!(" ({count} times)") } else { String::new() };
        brief(note, NOTE_BYTES, context.host().masker()) + &times
    });
    lines.chain((notes.dropped > 0).then(|| format!("[{} more messages left out]", notes.dropped))).collect()
}

fn pending(state: &State) -> Vec<String> {
    let Some(tab) = state.tabs.last() else { return Vec::new() };
    let mut requests: Vec<_> = tab.requests.values().collect();
    requests.retain(|request| tab.load != Load::Done || matches!(&*request.kind, "Fetch" | "XHR"));
    requests.sort_by_key(|request| request.since);
    requests.iter().take(MOST_PENDING).map(|request| format!("Still waiting for {}", request.line)).collect()
}

fn heading(outline: &Outline, page: &Page) -> String {
    let mut facts = Vec::new();
    let tabs = page.chromium.state(|state| state.tabs.len());
    facts.extend((tabs > 1).then(|| format!("{tabs} tabs open")));
    let (top, height) = (outline.scrolled, outline.height);
    facts.extend(
        (height > outline.view_height + 1.0)
            .then(|| format!("showing pixels {top:.0}-{:.0} of {height:.0}", top + outline.view_height)),
    );
    facts.extend(outline.focused.map(|index| format!("focus on [{index}]")));
    let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join(", ")) };
    format!("Tab {}: {:?} {}{facts}", page.id, outline.title, outline.url)
}

async fn screenshot(page: &Page<'_>, context: &Context) -> Result<Content, Fault> {
    let shot = page.call("Page.captureScreenshot", json!({ "format": "png" })).await?;
    let bytes = shot["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
    Ok(context.image(bytes.unwrap_or_default()))
}
