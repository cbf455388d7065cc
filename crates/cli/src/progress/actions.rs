//! How each action and its result look.

use ironhand_sdk::events::{Action, ActionResult, Details, Outcome};

use super::Detail;
use super::output::{LiveOutput, print_lines};
use crate::screen::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG, Screen};
use crate::units;

const COMMAND_LINES: usize = 12;
const DIFF_LINES: usize = 60;
const ARGUMENTS_WIDTH: usize = 160;

pub(super) fn never_started(action: &Action, result: &ActionResult) -> bool {
    action.invalid.is_some() || result.outcome == Outcome::Skipped
}

pub(super) fn introduce(screen: &mut Screen, action: &Action, step: &mut Option<u64>, directory: &str) {
    let arguments = &action.arguments;
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let (label, subject) = match action.tool.as_str() {
        tool if action.invalid.is_some() => (tool, String::new()),
        "finish" => return,
        "think" => {
            screen.end_paragraph();
            return screen.line(FAINT.italic(), text("thought").trim());
        }
        "terminal" if arguments["reset"] == true => ("reset $", text("command").into()),
        "terminal" if text("command").is_empty() => ("wait", String::new()),
        "terminal" if arguments["is_input"] == true => ("type", text("command").into()),
        "terminal" => ("$", text("command").into()),
        "file_editor" => {
            let path = text("path")
                .strip_prefix(directory)
                .and_then(|rest| rest.strip_prefix('/'))
                .unwrap_or(text("path"));
            let range = arguments["view_range"]
                .as_array()
                .map(|range| format!(" {}", serde_json::Value::from(&range[..])));
            let verb = match text("command") {
                verb @ ("view" | "create") => verb,
                "undo_edit" => "undo",
                _ => "edit",
            };
            (verb, format!("{path}{}", range.unwrap_or_default()))
        }
        tool => (tool, units::clipped(&arguments.to_string(), ARGUMENTS_WIDTH)),
    };
    screen.end_paragraph();
    if let Some(step) = step.take() {
        screen.write(FAINT, &format!("[{step}] "));
    }
    screen.write(ACCENT.bold(), label);
    let lines: Vec<_> = subject.lines().collect();
    for (index, line) in lines.iter().take(COMMAND_LINES).enumerate() {
        screen.write(PLAIN, if index == 0 { " " } else { "\n  " });
        screen.write(STRONG, line);
    }
    if lines.len() > COMMAND_LINES {
        screen.line(
            FAINT,
            &format!("  … and {}", units::counted((lines.len() - COMMAND_LINES) as u64, "more line")),
        );
    }
    screen.end_line();
}

pub(super) fn conclude(
    screen: &mut Screen,
    action: Option<&Action>,
    result: &ActionResult,
    live: LiveOutput,
    detail: Detail,
) {
    let text = result.text();
    let is_quiet = |action: &Action| ["think", "file_editor"].contains(&action.tool.as_str());
    match (&result.details, result.outcome) {
        (Some(Details::Answer { .. }), _) => {}
        (Some(Details::Command { exit_code, status }), _) => {
            live.finish(screen, text.strip_suffix(&format!("[{status}]")).unwrap_or(&text), detail);
            // The rest of a status is advice for the model.
            let brief = status.split(". ").next().unwrap_or(status);
            match exit_code {
                Some(0) if brief == "exit code 0" => {}
                Some(0) => screen.line(FAINT, &format!("  {brief}")),
                Some(_) => screen.line(BAD, &format!("  {brief}")),
                None => screen.line(CAUTION, &format!("  {brief}")),
            }
        }
        (Some(Details::Edit { diff, .. }), _) => print_diff(screen, diff, detail),
        (_, Outcome::Done) if detail == Detail::Brief && action.is_some_and(is_quiet) => {}
        (_, Outcome::Done) => live.finish(screen, &text, detail),
        (_, Outcome::Failed) => print_lines(screen, BAD, &text, detail),
        _ => print_lines(screen, CAUTION, &text, detail),
    }
}

fn print_diff(screen: &mut Screen, diff: &str, detail: Detail) {
    let lines: Vec<_> =
        diff.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ ")).collect();
    let shown = if detail == Detail::Full { lines.len() } else { lines.len().min(DIFF_LINES) };
    for line in &lines[..shown] {
        screen.line(diff_style(line), &format!("  {line}"));
    }
    if shown < lines.len() {
        screen.line(FAINT, &format!("  … and {}", units::counted((lines.len() - shown) as u64, "more line")));
    }
}

pub(crate) fn diff_style(line: &str) -> anstyle::Style {
    match line.as_bytes().first() {
        Some(b'+') => GOOD,
        Some(b'-') => BAD,
        Some(b'@') => ACCENT,
        _ => FAINT,
    }
}
