//! Folds Chromium's events into the [`State`], and answers those that cannot wait for a tool call.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::state::{Dialog, Load, Request, State, Tab, bounded};

const MOST_TABS: usize = 30;
const MOST_REQUESTS: usize = 300;
const LONGEST_ID: usize = 200;

/// Sends a session a method with its parameters, and ignores the answer.
type Send<'a> = &'a dyn Fn(&str, &str, Value);

pub(super) fn apply(state: &mut State, session: &str, method: &str, params: &Value, send: Send) {
    match method {
        "Target.attachedToTarget" => attach(state, params, send),
        "Target.detachedFromTarget" => {
            state.tabs.retain(|tab| params["sessionId"] != tab.session);
            state.dialogs.retain(|dialog| params["sessionId"] != dialog.session);
            state.activity += 1;
        }
        "Browser.downloadWillBegin" => {
            let name = text(&params["suggestedFilename"]);
            state.notes.add(format!("Download: {name}, into {}", state.downloads));
        }
        "Page.javascriptDialogOpening" => open_dialog(state, session, params, send),
        "Page.javascriptDialogClosed" => state.dialogs.retain(|dialog| dialog.session != session),
        "Page.fileChooserOpened" => state.notes.add("The page asks for a file: use browser_upload.".into()),
        "Runtime.exceptionThrown" => {
            let details = &params["exceptionDetails"];
            // An error's own description has its stack, and so the place.
            let (error, url) = (describe(&details["exception"]), text(&details["url"]));
            let place = if error.contains(url) { String::new() } else { place(details) };
            state.notes.add(format!("Uncaught: {error}{place}"));
        }
        "Runtime.consoleAPICalled" => {
            let words: Vec<_> = params["args"].as_array().into_iter().flatten().map(describe).collect();
            let (level, words) = (text(&params["type"]), words.join(" "));
            match level {
                "error" | "assert" | "warning" => {
                    let place = place(&params["stackTrace"]["callFrames"][0]);
                    state.notes.add(format!("Console {level}: {words}{place}"));
                }
                _ => state.logs.add(format!("Console {level}: {words}")),
            }
        }
        "Log.entryAdded" => {
            let entry = &params["entry"];
            // Failed requests are told from their own events, which say more.
            if entry["level"] == "error" && !text(&entry["text"]).starts_with("Failed to load resource") {
                state.notes.add(format!("Console error: {}", text(&entry["text"])));
            }
        }
        _ => follow_loading(state, session, method, params),
    }
}

fn attach(state: &mut State, params: &Value, send: Send) {
    let (session, target) = (id(&params["sessionId"]), id(&params["targetInfo"]["targetId"]));
    if state.tabs.len() == MOST_TABS {
        state.notes.add(format!("A new tab was closed, because {MOST_TABS} are open."));
        return send(session, "Target.closeTarget", json!({ "targetId": target }));
    }
    for domain in ["Page", "Runtime", "Network", "Log", "Inspector"] {
        send(session, &format!("{domain}.enable"), json!({}));
    }
    // The agent edits files and looks again, and must not be shown the old ones.
    send(session, "Network.setCacheDisabled", json!({ "cacheDisabled": true }));
    send(session, "Emulation.setDeviceMetricsOverride", state.viewport.metrics());
    send(session, "Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
    send(session, "Page.setInterceptFileChooserDialog", json!({ "enabled": true }));
    send(session, "Runtime.runIfWaitingForDebugger", json!({}));
    state.last_tab += 1;
    state.last_document += 1;
    state.activity += 1;
    state.tabs.push(Tab {
        id: state.last_tab,
        target: target.into(),
        session: session.into(),
        document: state.last_document,
        load: Load::Done,
        has_crashed: false,
        requests: Default::default(),
    });
}

fn open_dialog(state: &mut State, session: &str, params: &Value, send: Send) {
    let (kind, message) = (id(&params["type"]), text(&params["message"]));
    if matches!(kind, "confirm" | "prompt") && state.tab(session).is_some() {
        state.dialogs.retain(|dialog| dialog.session != session);
        return state.dialogs.push(Dialog {
            session: session.into(),
            description: bounded(&format!("A {kind} dialog is open: {message}")),
            suggestion: bounded(text(&params["defaultPrompt"])),
        });
    }
    send(session, "Page.handleJavaScriptDialog", json!({ "accept": true }));
    state.notes.add(match kind {
        "beforeunload" => "The page warned of unsaved changes, and was left.".into(),
        _ => format!("Alert, now closed: {message}"),
    });
}

fn follow_loading(state: &mut State, session: &str, method: &str, params: &Value) {
    let Some(tab) = state.tabs.iter_mut().find(|tab| tab.session == session) else { return };
    let (is_main, request) = (params["frameId"] == tab.target, id(&params["requestId"]));
    let mut failure = None;
    match method {
        "Page.frameStartedLoading" if is_main && tab.load == Load::Done => tab.load = Load::Waiting,
        "Page.domContentEventFired" if tab.load == Load::Waiting => tab.load = Load::Parsed(Instant::now()),
        "Page.frameStoppedLoading" if is_main => tab.load = Load::Done,
        "Page.frameNavigated" if params["frame"]["id"] == tab.target => {
            state.last_document += 1;
            (tab.document, tab.has_crashed) = (state.last_document, false);
            tab.requests.retain(|id, _| params["frame"]["loaderId"] == *id);
        }
        "Inspector.targetCrashed" => (tab.has_crashed, tab.load) = (true, Load::Done),
        "Inspector.targetReloadedAfterCrash" => tab.has_crashed = false,
        "Network.requestWillBeSent" => {
            let (url, kind) = (text(&params["request"]["url"]), id(&params["type"]));
            if is_main && kind == "Document" {
                tab.load = Load::Waiting;
            }
            if tab.requests.len() < MOST_REQUESTS && !url.ends_with("/favicon.ico") {
                let line = bounded(&format!("{} {url}", text(&params["request"]["method"])));
                tab.requests
                    .insert(request.into(), Request { line, kind: kind.into(), since: Instant::now() });
            }
        }
        "Network.responseReceived" => {
            if let Some(status @ 400..) = params["response"]["status"].as_u64() {
                failure =
                    tab.requests.get(request).map(|request| format!("status {status}, {}", request.line));
            }
        }
        "Network.loadingFinished" => _ = tab.requests.remove(request),
        "Network.loadingFailed" => {
            let why = text(&params["errorText"]);
            let request = tab.requests.remove(request).filter(|_| params["canceled"] != true);
            failure = request.map(|request| format!("{why}, {}", request.line));
        }
        _ => return,
    }
    state.activity += 1;
    if let Some(failure) = failure {
        state.notes.add(format!("Failed request: {failure}"));
    }
}

/// A script's value, roughly as a console shows it.
fn describe(object: &Value) -> String {
    match (&object["value"], object["preview"]["properties"].as_array()) {
        (Value::String(text), _) => text.clone(),
        (Value::Null, Some(fields)) if object["subtype"].is_null() || object["subtype"] == "array" => {
            let field = |field: &Value| format!("{}: {}", text(&field["name"]), text(&field["value"]));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        (Value::Null, _) => {
            let names = ["description", "subtype", "type"];
            names.iter().find_map(|name| object[name].as_str()).unwrap_or_default().into()
        }
        (value, _) => value.to_string(),
    }
}

fn place(frame: &Value) -> String {
    match (text(&frame["url"]), frame["lineNumber"].as_u64()) {
        ("", _) | (_, None) => String::new(),
        (url, Some(line)) => format!(" ({url}:{})", line.saturating_add(1)),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn id(value: &Value) -> &str {
    value.as_str().filter(|id| id.len() <= LONGEST_ID).unwrap_or_default()
}
