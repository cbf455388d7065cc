//! Commands here are only ever judged. None is run.

mod commands;
mod properties;
mod rules;
mod tools;

use std::path::Path;

use ironhand_events::Risk;
use ironhand_risk::{Call, Rules, Ruling, judge};
use serde_json::{Value, json};

#[cfg(test)]
fn rules(allow: &[&str], deny: &[&str]) -> Rules {
    let parse = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    Rules { allow: parse(allow), deny: parse(deny) }
}

fn ruling(tool: &str, arguments: &Value, is_sandboxed: bool, rules: &Rules) -> Ruling {
    let root = Path::new("/home/me/project");
    judge(
        &Call { tool, arguments, is_read_only: tool == "docs_search", root, directory: root, is_sandboxed },
        rules,
    )
}

fn command(command: &str, is_sandboxed: bool, rules: &Rules) -> Ruling {
    ruling("terminal", &json!({ "command": command }), is_sandboxed, rules)
}

fn risk(ruling: &Ruling) -> Option<Risk> {
    match ruling {
        Ruling::Judged { risk, .. } => Some(*risk),
        Ruling::Allowed | Ruling::Denied { .. } => None,
    }
}

/// One a line, in which `⏎` stands for a line break.
fn cases(table: &str) -> impl Iterator<Item = String> {
    table.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n"))
}

/// Reports every case that is wrong, and not only the first.
fn check(table: &str, judge: impl Fn(&str) -> Ruling, is_right: impl Fn(&Ruling) -> bool) {
    let judged = cases(table).map(|case| (judge(&case), case));
    let wrong: Vec<_> = judged
        .filter(|(ruling, _)| !is_right(ruling))
        .map(|(ruling, case)| format!("{case:?}: {ruling:?}"))
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
