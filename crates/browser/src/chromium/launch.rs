//! Finds Chromium in the sandbox, and starts it.

use std::time::Duration;

use ironhand_tools::Masker;
use ironhand_workspace::protocol::{ProcessEnd, ProcessStart};
use ironhand_workspace::{Description, Workspace};
use serde_json::{Value, json};

use super::{Chromium, Fault};
use crate::{BrowserSettings, text};

const START_TIME: Duration = Duration::from_secs(30);
const NOT_FOUND: i32 = 96;
const NAMES: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "chrome-headless-shell",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];
const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    // It should reach only what it is asked to.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-breakpad",
    // With all of a tab's frames in one process, one snapshot and one set of coordinates cover them.
    "--disable-site-isolation-trials",
    "--disable-features=IsolateSandboxedIframes,Translate,OptimizationHints,AutofillServerCommunication,\
     WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    "--disable-back-forward-cache",
    "--disable-smooth-scrolling",
    "--disable-popup-blocking",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
];

impl Chromium {
    pub(crate) async fn launch(
        settings: &BrowserSettings,
        workspace: &Workspace,
        masker: &Masker,
    ) -> Result<Self, String> {
        let request =
            ProcessStart { command: command(settings, workspace.description()), ..Default::default() };
        let started = workspace.start_program(&request).await;
        let (program, stream) = started.map_err(|failure| format!("Chromium cannot start: {failure}."))?;
        let chromium = Self::connect(program, stream);
        let problem = match (chromium.prepare(workspace.description()).await, chromium.program.end()) {
            (Ok(()), _) => return Ok(chromium),
            (_, Some(ProcessEnd { exit_code: NOT_FOUND, .. })) => not_found(settings),
            (_, Some(_)) => format!("Chromium cannot start: {}", chromium.last_words(masker)),
            (Err(Fault::Refused(why)), None) => {
                format!(
                    "This Chromium cannot be driven: {}. Install a newer one.",
                    text::brief(&why, 300, masker)
                )
            }
            (Err(_), None) => {
                format!("Chromium did not answer within {} s of starting.", START_TIME.as_secs())
            }
        };
        Err(format!("{problem}\nOther tools still work, and `fetch` reads a page without a browser."))
    }

    /// Such as `Chrome/140.0.7339.80`.
    pub(crate) async fn product(&self) -> Option<String> {
        let version = self.ask::<Value>(None, "Browser.getVersion", json!({}), START_TIME).await.ok()?;
        Some(version["product"].as_str()?.into())
    }

    async fn prepare(&self, sandbox: &Description) -> Result<(), Fault> {
        // A new tab waits until it is watched, so that its first errors are not missed.
        let attach = json!({
            "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": [{ "type": "page" }]
        });
        self.ask::<Value>(None, "Target.setAutoAttach", attach, START_TIME).await?;
        let folder = sandbox.temp.join("downloads").display().to_string();
        let downloads = json!({ "behavior": "allow", "downloadPath": folder, "eventsEnabled": true });
        self.call("Browser.setDownloadBehavior", downloads).await?;
        self.change(|state| state.downloads = folder);
        Ok(())
    }

    /// Why it ended.
    pub(crate) fn last_words(&self, masker: &Masker) -> String {
        let Some(ProcessEnd { exit_code, stderr }) = self.program.end().filter(|end| end.exit_code != -1)
        else {
            return "the sandbox stopped.".into();
        };
        let stderr = masker.mask(&stderr);
        // Every start without a desktop complains of D-Bus.
        let lines: Vec<_> = stderr.lines().filter(|line| !line.contains("dbus")).collect();
        let last = text::shorten(lines[lines.len().saturating_sub(6)..].join("\n"), 1_500);
        let advice = if stderr.contains("No usable sandbox") || stderr.contains("namespace") {
            "\nIts own sandbox does not work here. The user can set browser.flags to [\"--no-sandbox\"]."
        } else {
            ""
        };
        format!("it ended with exit code {exit_code}.\n{last}{advice}").trim_end().into()
    }
}

fn not_found(settings: &BrowserSettings) -> String {
    match &settings.executable {
        Some(name) => format!(
            "browser.executable is {name}, which is not a program in the sandbox. \
             The user can correct it, or grant its folder with sandbox.read."
        ),
        None => "Chromium is not on the sandbox's PATH. \
                 The user can install it (the package `chromium`), or name it in browser.executable."
            .into(),
    }
}

fn command(settings: &BrowserSettings, sandbox: &Description) -> String {
    let names = settings.executable.as_deref().map_or_else(|| words(NAMES), |name| words([name]));
    // Chromium's own sandbox cannot be set up under Landlock or in a container, and refuses root.
    let is_in_the_way = sandbox.confinement.as_deref() == Some("landlock") || sandbox.image.is_some();
    let unsandboxed = is_in_the_way.then_some("--no-sandbox");
    let flags =
        words(FLAGS.iter().copied().chain(unsandboxed).chain(settings.flags.iter().map(String::as_str)));
    let template = words([&*sandbox.temp.join("chromium.XXXXXX").to_string_lossy()]);
    format!(
        r#"for name in {names}; do program=$(type -P -- "$name") && break; done
[ -x "$program" ] || exit {NOT_FOUND}
profile=$(mktemp -d {template}) || exit
[ "$EUID" != 0 ] || set -- --no-sandbox
exec "$program" {flags} "$@" --user-data-dir="$profile" 3<&0 4>&1 </dev/null >&2"#
    )
}

fn words<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = texts.into_iter().map(|text| format!("'{}'", text.replace('\'', r"'\''")));
    quoted.collect::<Vec<_>>().join(" ")
}
