//! One conversation's browser: starts it, runs one action at a time, and recovers from what goes wrong.

use std::time::Duration;

use ironhand_tools::{Context, ToolError, ToolOutput};
use serde_json::json;
use tokio::sync::Mutex;

use crate::actions::Action;
use crate::chromium::{ANSWER_TIME, Chromium, Fault};
use crate::outline::{Numbers, Seen};
use crate::{BrowserSettings, report, text};

const LOAD_TIME: Duration = Duration::from_secs(20);
const ERROR_BYTES: usize = 4_000;
/// The highest element number so far. It is in the log, so that a number from before a restart names nothing.
const STATE_KEY: &str = "browser";

pub(crate) struct Keeper {
    settings: BrowserSettings,
    pub browser: Mutex<Option<Browser>>,
}

pub(crate) struct Browser {
    pub chromium: Chromium,
    pub numbers: Numbers,
    /// The last outline that was reported.
    pub seen: Option<Seen>,
    pub load_time: Duration,
}

impl Keeper {
    pub(crate) fn new(settings: BrowserSettings) -> Self {
        Self { settings, browser: Mutex::new(None) }
    }

    pub(crate) async fn run(&self, action: impl Action, context: &Context) -> Result<ToolOutput, ToolError> {
        let mut slot = self.browser.lock().await;
        if let Some(browser) = &*slot
            && !browser.is_alive().await
        {
            *slot = None;
        }
        let browser = match &mut *slot {
            Some(browser) => browser,
            empty => empty.insert(self.start(context).await.map_err(ToolError::new)?),
        };
        let outcome = match action.run(browser, context).await {
            Ok(show) => report::of(show, browser, context).await,
            Err(fault) => Err(fault),
        };
        let last_number = Some(json!(browser.numbers.last));
        if context.host().state(STATE_KEY) != last_number {
            context.host().set_state(STATE_KEY, last_number.into());
        }
        let problem = match outcome {
            Ok(output) => return Ok(output),
            Err(Fault::Dialog) => return Ok(report::of_dialog(browser, context).into()),
            Err(fault) => browser.recover(fault, context).await,
        };
        let problem = text::shorten(context.host().masker().mask(&problem).into_owned(), ERROR_BYTES);
        Err(ToolError::new(format!("{problem}\n{}", report::notes(browser, context).join("\n")).trim_end()))
    }

    async fn start(&self, context: &Context) -> Result<Browser, String> {
        let chromium =
            Chromium::launch(&self.settings, context.host().workspace(), context.host().masker()).await?;
        let last_number = context.host().state(STATE_KEY).and_then(|last| last.as_u64());
        if last_number.is_some() {
            let note = "The browser had stopped, and was started afresh. Its tabs and cookies are gone.";
            chromium.change(|state| state.notes.add(note.into()));
        }
        let load_time = self.settings.load_timeout.map_or(LOAD_TIME, |limit| limit.0);
        let numbers = Numbers::after(last_number.unwrap_or(0));
        Ok(Browser { chromium, numbers, seen: None, load_time })
    }
}

impl Browser {
    async fn is_alive(&self) -> bool {
        self.chromium.call("Browser.getVersion", json!({})).await.is_ok()
    }

    /// Leaves the browser fit for the next call, and words what went wrong.
    async fn recover(&self, fault: Fault, context: &Context) -> String {
        match fault {
            Fault::Told(message) => message,
            Fault::Refused(why) => format!("Chromium could not do that: {why}."),
            Fault::Dialog => report::of_dialog(self, context),
            Fault::Ended => {
                format!(
                    "Chromium stopped: {}\nThe next call starts it afresh.",
                    self.chromium.last_words(context.host().masker())
                )
            }
            Fault::NoAnswer => {
                let silence = format!("did not answer within {} s", ANSWER_TIME.as_secs());
                if !self.is_alive().await {
                    self.chromium.change(|state| state.has_ended = true);
                    return format!("Chromium {silence}. The next call starts it afresh.");
                }
                if let Some(page) = self.chromium.find_page(|_| true) {
                    page.tell("Page.stopLoading");
                    page.tell("Runtime.terminateExecution");
                }
                format!(
                    "The page {silence}, so its running script was stopped. That may be an endless loop. \
                     If the page stays stuck, close its tab."
                )
            }
        }
    }
}
