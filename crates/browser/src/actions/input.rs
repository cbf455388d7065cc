//! The mouse, the keyboard, forms and dialogs.

use std::time::Duration;

use ironhand_tools::Context;
use ironhand_workspace::protocol::FailureKind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Action;
use crate::browser::Browser;
use crate::chromium::{ANSWER_TIME, Chromium, Fault};
use crate::element::Element;
use crate::keys::{self, Key};
use crate::report::Show;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Click {
    index: u64,
    #[serde(default)]
    new_tab: bool,
    #[serde(default)]
    double: bool,
}

impl Action for Click {
    const NAME: &str = "browser_click";
    const DESCRIPTION: &str = "Click an element.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        let element = Element::find(browser, self.index).await?;
        element.run("function () { if (this.matches(':disabled')) return 'is disabled.' }", &[]).await?;
        let point = element.point_at().await?;
        let button = if self.new_tab { "middle" } else { "left" };
        for count in 1..=1 + u8::from(self.double) {
            for kind in ["mousePressed", "mouseReleased"] {
                element.page.mouse(kind, point, json!({ "button": button, "clickCount": count })).await?;
            }
        }
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Hover {
    index: u64,
}

impl Action for Hover {
    const NAME: &str = "browser_hover";
    const DESCRIPTION: &str = "Move the mouse onto an element.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        Element::find(browser, self.index).await?.point_at().await?;
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Type {
    index: u64,
    text: String,
    /// Then press Enter.
    #[serde(default)]
    submit: bool,
}

impl Action for Type {
    const NAME: &str = "browser_type";
    const DESCRIPTION: &str = "Replace a field's text.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        let element = Element::find(browser, self.index).await?;
        if element.run(include_str!("../scripts/fill.js"), &[&self.text]).await?["value"] == true {
            keys::type_text(&element.page, &self.text).await?;
        }
        if self.submit {
            Key::parse("Enter")?.press(&element.page).await?;
        }
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Select {
    index: u64,
    /// Its label or value.
    option: String,
}

impl Action for Select {
    const NAME: &str = "browser_select";
    const DESCRIPTION: &str = "Choose an option of a select. Where several can be chosen, this toggles it.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        Element::find(browser, self.index)
            .await?
            .run(include_str!("../scripts/select.js"), &[&self.option])
            .await?;
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Press {
    key: String,
}

impl Action for Press {
    const NAME: &str = "browser_press";
    const DESCRIPTION: &str = "Press a key, such as Enter, Escape, ArrowDown or Control+a.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        Key::parse(&self.key)?.press(&browser.chromium.page().await?).await?;
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Scroll {
    direction: Option<Direction>,
    /// How far, in screens. The default is one, down.
    pages: Option<f64>,
    /// An element inside the pane to scroll.
    index: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Up,
    Down,
    Left,
    Right,
}

impl Action for Scroll {
    const NAME: &str = "browser_scroll";
    const DESCRIPTION: &str = "Turn the mouse wheel. A long page's outline follows the viewport.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        let pages = self.pages.unwrap_or(1.0);
        if !(0.01..=1000.0).contains(&pages) {
            return Err(Fault::Told("Give `pages` from 0.01 to 1000.".into()));
        }
        let viewport = browser.chromium.state(|state| state.viewport);
        let [width, height] = [viewport.width, viewport.height].map(f64::from);
        let point = match self.index {
            Some(index) => Element::find(browser, index).await?.point_at().await?,
            None => [width / 2.0, height / 2.0],
        };
        let [x, y] = match self.direction.unwrap_or(Direction::Down) {
            Direction::Up => [0.0, -height],
            Direction::Down => [0.0, height],
            Direction::Left => [-width, 0.0],
            Direction::Right => [width, 0.0],
        };
        let turn = json!({ "deltaX": x * pages, "deltaY": y * pages });
        let page = browser.chromium.page().await?;
        page.mouse("mouseWheel", point, turn).await?;
        // The page learns where the wheel took it only with the next frames.
        let frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))";
        let wait = json!({ "expression": frames, "awaitPromise": true, "silent": true });
        // Where scripts are disabled, that never ends.
        let _ = page.ask::<Value>("Runtime.evaluate", wait, Duration::from_secs(2)).await;
        Ok(Show::Scrolled)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Upload {
    index: u64,
    path: String,
}

impl Action for Upload {
    const NAME: &str = "browser_upload";
    const DESCRIPTION: &str = "Choose a file for a file input.";

    async fn run(self, browser: &mut Browser, context: &Context) -> Result<Show, Fault> {
        let workspace = context.host().workspace();
        let path = workspace.description().root.join(&self.path);
        // Chromium takes any path, and the page would fail only once it reads the file.
        if let Err(failure) = workspace.read_file(&path, 0).await
            && failure.kind != FailureKind::TooLarge
        {
            return Err(format!("{} cannot be read: {failure}", self.path).into());
        }
        let element = Element::find(browser, self.index).await?;
        element.run("function () { if (this.type !== 'file') return 'is not a file input.' }", &[]).await?;
        let files = json!({ "objectId": element.object, "files": [path.to_string_lossy()] });
        element.page.call("DOM.setFileInputFiles", files).await?;
        Ok(Show::Changes)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AnswerDialog {
    accept: bool,
    /// For a prompt.
    text: Option<String>,
}

impl Action for AnswerDialog {
    const NAME: &str = "browser_answer_dialog";
    const DESCRIPTION: &str = "Accept or cancel the open confirm or prompt dialog.";

    async fn run(self, browser: &mut Browser, _: &Context) -> Result<Show, Fault> {
        answer_dialog(&browser.chromium, self.accept, self.text).await?;
        Ok(Show::Changes)
    }
}

pub(super) async fn answer_dialog(
    chromium: &Chromium,
    accept: bool,
    text: Option<String>,
) -> Result<(), Fault> {
    let dialog = chromium.change(|state| (!state.dialogs.is_empty()).then(|| state.dialogs.remove(0)));
    let dialog = dialog.ok_or_else(|| "No confirm or prompt dialog is open.".to_owned())?;
    let answer = json!({ "accept": accept, "promptText": text.unwrap_or(dialog.suggestion) });
    chromium
        .ask::<Value>(Some(&dialog.session), "Page.handleJavaScriptDialog", answer, ANSWER_TIME)
        .await
        .map(drop)
}
