//! Waits for what an action set off, so that its result shows the effect.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::browser::Browser;
use crate::chromium::{Fault, Load, Page, State};

/// The wait for images and the like, once the HTML is there.
const PARTS_TIME: Duration = Duration::from_secs(5);
/// The wait for a loaded page's requests and changes, which on some pages never end.
const QUIET_TIME: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(150);

pub(crate) async fn settle(browser: &Browser) -> Result<(), Fault> {
    let chromium = &browser.chromium;
    let (load_by, mut quiet_by) = (Instant::now() + browser.load_time, Instant::now() + QUIET_TIME);
    loop {
        let page = chromium.page().await?;
        let load = |state: &State| state.tab(&page.session).map_or(Load::Done, |tab| tab.load);
        let wait = |deadline, is_over: fn(&State, &str) -> bool| {
            let session = &page.session;
            timeout_at(
                deadline,
                chromium.until(move |state| !state.dialogs.is_empty() || is_over(state, session)),
            )
        };
        if chromium.state(load) == Load::Waiting {
            let has_html =
                wait(load_by, |state, id| state.tab(id).is_none_or(|tab| tab.load != Load::Waiting));
            if has_html.await.is_err() {
                return Err(give_up(&page, browser.load_time).await);
            }
            quiet_by = load_by.min(Instant::now()) + QUIET_TIME;
        }
        if let Load::Parsed(since) = chromium.state(load) {
            let has_parts = |state: &State, id: &str| {
                state.tab(id).is_none_or(|tab| !matches!(tab.load, Load::Parsed(_)))
            };
            let _ = wait(since + PARTS_TIME, has_parts).await;
        }
        let _ = wait(quiet_by, has_no_fresh_request).await;

        let activity = chromium.state(|state| state.activity);
        let is_still = tokio::select! {
            biased;
            // A page answers nothing while its successor is on the way.
            () = chromium.until(|state| state.dialogs.is_empty() && load(state) == Load::Waiting) => false,
            still = is_still(&page) => match still {
                // The page was replaced meanwhile.
                Err(Fault::Refused(_)) => false,
                still => still?,
            },
        };
        if chromium.state(|state| state.has_ended) {
            return Err(Fault::Ended);
        }
        let (is_quiet, load) = chromium.state(|state| (is_still && state.activity == activity, load(state)));
        match load {
            Load::Waiting if Instant::now() >= load_by => return Err(give_up(&page, browser.load_time).await),
            Load::Waiting => {}
            Load::Parsed(_) | Load::Done if is_quiet || Instant::now() >= quiet_by => return Ok(()),
            Load::Parsed(_) | Load::Done => {}
        }
    }
}

/// The pause is the host's, because a page's own timers may be disabled or faked.
async fn is_still(page: &Page<'_>) -> Result<bool, Fault> {
    let script = json!({ "expression": include_str!("scripts/fingerprint.js"), "silent": true });
    let before = page.call("Runtime.evaluate", script.clone()).await?;
    tokio::time::sleep(PAUSE).await;
    Ok(before["result"]["value"] == page.call("Runtime.evaluate", script).await?["result"]["value"])
}

/// An old request is taken for a stream or a long poll.
fn has_no_fresh_request(state: &State, session: &str) -> bool {
    let mut requests = state.tab(session).into_iter().flat_map(|tab| tab.requests.values());
    requests.all(|request| {
        matches!(&*request.kind, "EventSource" | "Media") || request.since.elapsed() > QUIET_TIME
    })
}

/// Stops a load that takes too long, so that the tab can be used again.
pub(crate) async fn give_up(page: &Page<'_>, load_time: Duration) -> Fault {
    let waiting = page.chromium.change(|state| {
        let tab = state.tabs.iter_mut().find(|tab| tab.id == page.id)?;
        tab.load = Load::Done;
        Some(tab.requests.values().min_by_key(|request| request.since)?.line.clone())
    });
    page.tell("Page.stopLoading");
    let cause = match page.ask::<Value>("Runtime.evaluate", json!({ "expression": "0" }), QUIET_TIME).await {
        Err(Fault::NoAnswer) => {
            page.tell("Runtime.terminateExecution");
            " A script kept it busy.".into()
        }
        _ => waiting.map(|request| format!(" It was waiting for {request}")).unwrap_or_default(),
    };
    Fault::Told(format!(
        "The page did not load within {} s, and was stopped.{cause}\n\
         Check the server, or try again. browser_get_state shows what there is.",
        load_time.as_secs_f64()
    ))
}
