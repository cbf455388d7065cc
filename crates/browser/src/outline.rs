//! A page as a few lines of text, with a number on everything that can be used.
//!
//! Roles and names come from Chromium's accessibility tree. Line breaks, positions and the elements that only
//! a script makes clickable come from its layout.

mod numbers;
mod snapshot;
mod view;
mod vocabulary;
mod writer;

use ironhand_tools::Masker;
use serde::Serialize;

use crate::chromium::{Fault, Page};
use crate::text::brief;
pub(crate) use numbers::Numbers;
pub(crate) use view::Seen;

/// All of its text is masked.
#[derive(Default)]
pub(crate) struct Outline {
    pub url: String,
    pub title: String,
    pub elements: Vec<Listed>,
    pub focused: Option<u64>,
    pub scrolled: f64,
    pub height: f64,
    pub view_height: f64,
    document: u64,
    lines: Vec<Line>,
}

struct Line {
    text: String,
    /// In pixels from the top of the viewport.
    top: f64,
}

/// A numbered element, as a Python cell gets it.
#[derive(Serialize)]
pub(crate) struct Listed {
    index: u64,
    role: String,
    name: String,
    value: String,
    url: String,
    states: Vec<&'static str>,
}

pub(crate) async fn capture(
    page: &Page<'_>,
    numbers: &mut Numbers,
    masker: &Masker,
) -> Result<Outline, Fault> {
    let frames = snapshot::take(page).await?;
    let (viewport, live) = page
        .chromium
        .state(|state| (state.viewport, state.tabs.iter().map(|tab| tab.document).collect::<Vec<_>>()));
    // Node ids mean something only in the document that they came from.
    let Some(main) = frames.first().filter(|_| live.contains(&page.document)) else {
        return Err(Fault::Refused("the page keeps being replaced".into()));
    };
    numbers.keep_documents(&live);
    let outline = Outline {
        url: brief(&main.url, 1_000, masker),
        title: brief(&main.title, 200, masker),
        scrolled: main.scrolled,
        height: main.height,
        view_height: viewport.height.into(),
        document: page.document,
        ..Outline::default()
    };
    Ok(writer::write(outline, &frames, numbers, masker))
}

impl Outline {
    pub(crate) fn text(&self) -> String {
        self.lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
    }
}
