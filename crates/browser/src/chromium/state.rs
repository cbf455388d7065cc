//! What Chromium's events have told so far. A page decides how much that is, so every list has a limit.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::text;

const MOST_NOTES: usize = 30;
/// Far more than is shown, because masking comes in between.
const KEPT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct State {
    pub has_ended: bool,
    /// The current one is last.
    pub tabs: Vec<Tab>,
    pub last_tab: u64,
    pub last_document: u64,
    /// Rises with each sign that a page is at work.
    pub activity: u64,
    pub dialogs: Vec<Dialog>,
    /// What the next result will tell.
    pub notes: Notes,
    /// Console output that is no sign of trouble, which waits until it is asked for.
    pub logs: Notes,
    pub viewport: Viewport,
    pub downloads: String,
}

pub(crate) struct Tab {
    pub id: u64,
    /// Also the id of its main frame.
    pub target: String,
    pub session: String,
    /// Changes with each new page, and is no other tab's.
    pub document: u64,
    pub load: Load,
    pub has_crashed: bool,
    pub requests: HashMap<String, Request>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Load {
    /// There is nothing to show yet.
    Waiting,
    /// Since then the HTML is there, though perhaps not its images.
    Parsed(Instant),
    Done,
}

pub(crate) struct Request {
    /// Its method and URL.
    pub line: String,
    pub kind: String,
    pub since: Instant,
}

#[derive(Clone)]
pub(crate) struct Dialog {
    pub session: String,
    pub description: String,
    pub suggestion: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Viewport {
    pub width: u16,
    pub height: u16,
}

#[derive(Default)]
pub(crate) struct Notes {
    /// Each with how often it came.
    pub kept: Vec<(String, usize)>,
    pub dropped: usize,
}

impl State {
    pub(crate) fn tab(&self, session: &str) -> Option<&Tab> {
        self.tabs.iter().find(|tab| tab.session == session)
    }

    pub(crate) fn make_current(&mut self, id: u64) {
        self.tabs.sort_by_key(|tab| tab.id == id);
    }
}

impl Notes {
    /// When there are too many, the first and the latest stay.
    pub(crate) fn add(&mut self, note: String) {
        let note = bounded(&note);
        if let Some((_, count)) = self.kept.iter_mut().find(|(known, _)| *known == note) {
            return *count += 1;
        }
        if self.kept.len() == MOST_NOTES {
            self.dropped += self.kept.remove(MOST_NOTES / 2).1;
        }
        self.kept.push((note, 1));
    }
}

pub(super) fn bounded(text: &str) -> String {
    text::shorten(text[..text.ceil_char_boundary(KEPT_BYTES + 1)].into(), KEPT_BYTES)
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 1280, height: 800 }
    }
}

impl Viewport {
    pub(crate) fn metrics(self) -> Value {
        json!({ "width": self.width, "height": self.height, "deviceScaleFactor": 1, "mobile": false })
    }
}
