//! How each action and its result look.

use ironhand_sdk::events::{Action, ActionResult, Details, Outcome};
use ironhand_tui::style::diff_style;
use ironhand_tui::words::{self, ARGUMENTS_WIDTH};
use serde_json::Value;

use super::Detail;
use super::output::{LiveOutput, print_lines};
use crate::screen::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG, Screen};
use crate::units;

const COMMAND_LINES: usize = 12;
const DIFF_LINES: usize = 60;
const SEARCH_LINES: usize = 5;
const QUIET_TOOLS: [&str; 3] = ["think", "file_editor", "load_tools"];

pub(super) fn never_started(action: &Action, result: &ActionResult) -> bool {
    action.invalid.is_some() || result.outcome == Outcome::Skipped
}

/// These run together and are soon over, so each is shown with its result.
pub(super) fn is_quick_read(action: &Action) -> bool {
    let is_view = action.tool == "file_editor" && action.arguments["command"] == "view";
    action.parent.is_none()
        && (is_view || ["grep", "glob", "recall", "fetch", "load_tools"].contains(&action.tool.as_str()))
}

pub(super) fn introduce(screen: &mut Screen, action: &Action, step: &mut Option<u64>, directory: &str) {
    let (label, subject) = words::action(action, directory);
    if action.parent.is_some() {
        let more = if subject.lines().nth(1).is_some() { " …" } else { "" };
        let first = units::clipped(subject.lines().next().unwrap_or_default(), ARGUMENTS_WIDTH);
        return screen.line(FAINT, format!("  ↳ {label} {first}{more}").trim_end());
    }
    match label {
        _ if action.invalid.is_some() => {}
        "finish" => return,
        "think" => {
            screen.end_paragraph();
            return screen.line(FAINT.italic(), &subject);
        }
        _ => {}
    }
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
    print_rest(screen, lines.len().saturating_sub(COMMAND_LINES));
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
    let tool = action.map_or("", |action| action.tool.as_str());
    let is_inner = action.is_some_and(|action| action.parent.is_some());
    let is_brief = detail == Detail::Brief;
    match (&result.details, result.outcome) {
        (Some(Details::Answer { .. }), _) => {}
        (Some(Details::Edit { diff, .. }), _) => {
            print_diff(screen, diff, detail);
            print_warnings(screen, &text);
        }
        (Some(Details::Patch { files }), _) => {
            for file in files {
                screen.line(STRONG, &format!("  {}", file.path));
                print_diff(screen, &file.diff, detail);
            }
            print_warnings(screen, &text);
        }
        (_, Outcome::Done) if is_inner => {}
        (Some(Details::Tests(run)), _) => {
            let verdict = run.verdict();
            let told = text.split_once(&verdict).map_or("", |(_, rest)| rest.trim());
            print_lines(screen, PLAIN, told, detail);
            let style = match &run.report {
                _ if run.passed() => GOOD,
                None if run.exit_code == 0 => CAUTION,
                _ => BAD,
            };
            screen.line(style, &format!("  {verdict}"));
        }
        (Some(Details::Delegation { conversation }), outcome) => {
            print_lines(screen, if outcome == Outcome::Done { PLAIN } else { CAUTION }, &text, detail);
            screen.line(FAINT, &format!("  conversation {}", units::short_id(conversation)));
        }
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
        (_, Outcome::Done) if is_brief && QUIET_TOOLS.contains(&tool) => {}
        (_, Outcome::Done) if is_brief && (tool == "fetch" || tool.starts_with("browser_")) => {
            let first = text.lines().find(|line| !line.trim().is_empty());
            first.inspect(|line| screen.line(FAINT, &format!("  {}", units::clipped(line, ARGUMENTS_WIDTH))));
        }
        (_, Outcome::Done) if is_brief && ["grep", "glob"].contains(&tool) => {
            print_lines(
                screen,
                FAINT,
                &text.lines().take(SEARCH_LINES).collect::<Vec<_>>().join("\n"),
                detail,
            );
            print_rest(screen, text.lines().count().saturating_sub(SEARCH_LINES));
        }
        (_, Outcome::Done) if let Some(tasks) = action.and_then(planned_tasks) => print_plan(screen, tasks),
        // A cell that raises has already shown its output.
        _ if tool == "python" && action.is_some_and(|action| !never_started(action, result)) => {
            live.finish(screen, &text, detail);
        }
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
    print_rest(screen, lines.len() - shown);
}

fn print_rest(screen: &mut Screen, lines: usize) {
    if lines > 0 {
        screen.line(FAINT, &format!("  … and {}", units::counted(lines as u64, "more line")));
    }
}

/// What an edit's result says of the file's syntax.
fn print_warnings(screen: &mut Screen, text: &str) {
    for warning in text.lines().filter_map(|line| line.strip_prefix("Warning: ")) {
        screen.line(CAUTION, &format!("  {warning}"));
    }
}

fn planned_tasks(action: &Action) -> Option<&Vec<Value>> {
    action.arguments["task_list"]
        .as_array()
        .filter(|tasks| action.tool == "task_tracker" && !tasks.is_empty())
}

fn print_plan(screen: &mut Screen, tasks: &[Value]) {
    for task in tasks {
        let (style, mark) = match task["status"].as_str() {
            Some("done") => (FAINT, 'x'),
            Some("in_progress") => (STRONG, '>'),
            _ => (PLAIN, ' '),
        };
        let title = units::clipped(task["title"].as_str().unwrap_or_default(), ARGUMENTS_WIDTH);
        screen.line(style, &format!("  [{mark}] {title}"));
    }
}
