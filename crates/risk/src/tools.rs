//! The parts of each tool's calls.

use ironhand_events::Risk;

use crate::part::{Part, Subject, quoted};
use crate::place::{self, Access};
use crate::web::{self, Reach};
use crate::{Call, code, shell};

/// A delegate's own actions are judged, so `task` is among them.
const HARMLESS: [&str; 8] =
    ["think", "finish", "recall", "task_tracker", "load_tools", "invoke_skill", "notes", "task"];
const BROWSER_ACTIONS: &str = "go_back get_state get_content click hover type press select scroll answer_dialog \
    wait_for evaluate list_tabs switch_tab close_tab resize";
const KEYS: &str = "ENTER TAB SPACE BS ESC UP DOWN LEFT RIGHT HOME END PGUP PGDN y Y n N q yes no";

pub(crate) fn parts(call: &Call<'_>) -> Vec<Part> {
    let text = |name: &str| call.arguments[name].as_str();
    let whole =
        |risk, what: &str| vec![Part::new(risk, format!("{} {what}.", quoted(call.tool)), Subject::Tool)];
    let parts = match call.tool {
        "terminal" => terminal(call),
        "run_tests" => Some(match text("command").filter(|command| !command.trim().is_empty()) {
            Some(command) => shell::parts(call, call.directory, command),
            None => whole(Risk::Medium, "runs the project's tests"),
        }),
        "outside_sandbox" => {
            let mut parts = vec![Part::new(Risk::High, "It reaches outside the sandbox.", Subject::Occasion)];
            parts.extend(
                text("command").into_iter().flat_map(|command| shell::parts(call, call.directory, command)),
            );
            parts.extend(text("path").map(|path| file(call, path, Access::Read)));
            Some(parts)
        }
        "file_editor" => {
            let access = if text("command") == Some("view") { Access::Read } else { Access::Write };
            text("path").map(|path| vec![file(call, path, access)])
        }
        "apply_patch" => text("patch").map(|text| patch(call, text)).filter(|parts| !parts.is_empty()),
        "grep" => Some(vec![file(call, text("path").unwrap_or("."), Access::Search)]),
        "glob" => Some(vec![file(call, text("path").unwrap_or("."), Access::Read)]),
        "python" => text("code").map(|code| vec![code::judge("The cell", code, call.is_sandboxed)]),
        "fetch" | "browser_navigate" => text("url").and_then(|url| visit(call, url)).map(|part| vec![part]),
        "browser_upload" => {
            Some(vec![Part::new(Risk::High, "It hands a file to a web page.", Subject::Occasion)])
        }
        tool if HARMLESS.contains(&tool) => Some(whole(Risk::Low, "changes no file by itself")),
        _ if call.is_read_only => Some(whole(Risk::Low, "only reads")),
        tool if BROWSER_ACTIONS.split(' ').any(|action| tool.strip_prefix("browser_") == Some(action)) => {
            Some(whole(Risk::Medium, "acts on a web page"))
        }
        _ => Some(whole(Risk::Unknown, "does not say that it only reads")),
    };
    parts
        .unwrap_or_else(|| vec![Part::new(Risk::Unknown, "Its arguments cannot be read.", Subject::Occasion)])
}

/// Waiting for the running command has no parts.
fn terminal(call: &Call<'_>) -> Option<Vec<Part>> {
    let command = &call.arguments["command"];
    let command = if command.is_null() { "" } else { command.as_str()? };
    let occasion = |risk, reason: &str| Part::new(risk, reason, Subject::Occasion);
    let is_reset = call.arguments["reset"] == true;
    let mut parts = Vec::from_iter(is_reset.then(|| occasion(Risk::Low, "It restarts the shell.")));
    let key = command.trim();
    if key.is_empty() {
        return Some(parts);
    }
    if call.arguments["is_input"] == true {
        if key.len() == 3 && key.starts_with("C-") {
            return Some(vec![occasion(Risk::Low, "It sends a control key to the running command.")]);
        }
        if KEYS.split(' ').any(|name| name == key) {
            return Some(vec![occasion(Risk::Medium, "It answers the running command.")]);
        }
        // What reads the line may be a shell or any other interpreter.
        parts.push(code::judge("The typed line", command, call.is_sandboxed));
    }
    parts.extend(shell::parts(call, if is_reset { call.root } else { call.directory }, command));
    Some(parts)
}

fn file(call: &Call<'_>, path: &str, access: Access) -> Part {
    let full = place::resolve(call.root, path);
    let (risk, remark) = place::judge(call, &full, access);
    let short = match full.strip_prefix(call.root).unwrap_or(&full).to_string_lossy() {
        short if short.is_empty() => ".".into(),
        short => short.into_owned(),
    };
    let reason = format!("It {} {}{remark}.", access.verb(), quoted(&short));
    Part::new(risk, reason, Subject::Path { short, full: full.to_string_lossy().into() })
}

fn patch(call: &Call<'_>, patch: &str) -> Vec<Part> {
    let target = |line: &str| {
        let (operation, path) = line.trim().strip_prefix("*** ")?.split_once(':')?;
        let access = match operation {
            "Add File" | "Update File" | "Move to" => Access::Write,
            "Delete File" => Access::Delete,
            _ => return None,
        };
        Some(file(call, path.trim(), access))
    };
    patch.lines().filter_map(target).collect()
}

fn visit(call: &Call<'_>, address: &str) -> Option<Part> {
    let address = address.trim();
    if address.starts_with(['.', '/']) {
        return Some(file(call, address, Access::Read));
    }
    let url = web::parse(address)?;
    if url.scheme() == "file" {
        return Some(file(call, url.to_file_path().ok()?.to_str()?, Access::Read));
    }
    let (risk, remark) = match web::reach(&url) {
        Reach::Metadata => (Risk::High, ", where a cloud hands out credentials"),
        Reach::ThisMachine | Reach::Elsewhere => (Risk::Low, ""),
    };
    Some(Part::new(risk, format!("It opens {}{remark}.", quoted(url.as_str())), Subject::Url(url)))
}
