//! The `grep` and `glob` tools. The executor searches, and this masks, cuts and words what it found.

use ironhand_workspace::protocol::search::{Found, Glob, Grep, Line, Scope};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Context, Masker, Tool, ToolError, ToolOutput, read_only, tool};

const TIMEOUT_SECONDS: u64 = 30;
/// What a Python cell may get. The model is shown fewer.
const MOST_RESULTS: usize = 10_000;
const SHOWN_RESULTS: usize = 100;
const SHOWN_BYTES: usize = 16_000;
const MOST_CONTEXT: usize = 20;
/// Bytes of a long line shown on each side of its match.
const REACH: usize = 200;

#[derive(Deserialize, JsonSchema)]
struct GrepArguments {
    pattern: String,
    /// A folder or file.
    path: Option<String>,
    /// A glob that files must match.
    include: Option<String>,
    /// Lines to show around each match.
    context: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct GlobArguments {
    pattern: String,
    /// The folder to search.
    path: Option<String>,
}

pub(super) fn grep() -> impl Tool {
    read_only(tool("grep", include_str!("../../prompts/grep.md"), find_lines))
}

pub(super) fn glob() -> impl Tool {
    read_only(tool("glob", include_str!("../../prompts/glob.md"), find_files))
}

async fn find_files(arguments: GlobArguments, context: Context) -> Result<ToolOutput, ToolError> {
    let request = Glob(scope(arguments.path, Some(required(arguments.pattern)?)));
    let (found, _) = context.0.workspace().call(&request, &[]).await?;
    let shown = &found.items[..found.items.len().min(SHOWN_RESULTS)];
    let text = shown.join("\n") + &notes(&found, shown.len(), found.items.len(), "files");
    Ok(ToolOutput {
        value_caveat: caveat(&found),
        ..ToolOutput::from(text.trim_start()).with_value(found.items.clone())
    })
}

async fn find_lines(arguments: GrepArguments, context: Context) -> Result<ToolOutput, ToolError> {
    let around = arguments.context.unwrap_or(0);
    if around > MOST_CONTEXT {
        return Err(ToolError::new(format!(
            "`context` may be at most {MOST_CONTEXT}. View the file for more."
        )));
    }
    let masker = line_masker(context.0.masker());
    let margin = masker.values().iter().map(String::len).max().unwrap_or(0);
    let request = Grep {
        scope: scope(arguments.path, arguments.include),
        pattern: required(arguments.pattern)?,
        context: around,
        reach: REACH + margin,
    };
    let (mut found, _) = context.0.workspace().call(&request, &[]).await?;
    found.items.iter_mut().for_each(|line| mask(line, &masker, margin));

    let (text, shown) = listing(&found.items, around);
    let matches = values(&found.items, around);
    let text = text + &notes(&found, shown, matches.len(), "matching lines");
    Ok(ToolOutput { value_caveat: caveat(&found), ..ToolOutput::from(text.trim_start()).with_value(matches) })
}

fn required(pattern: String) -> Result<String, ToolError> {
    if pattern.is_empty() {
        Err(ToolError::new("`pattern` is empty. Say what to look for."))
    } else {
        Ok(pattern)
    }
}

fn scope(path: Option<String>, glob: Option<String>) -> Scope {
    Scope {
        path: path.unwrap_or_default().into(),
        glob: glob.filter(|glob| !glob.is_empty()),
        max_results: MOST_RESULTS,
        timeout_ms: TIMEOUT_SECONDS * 1000,
    }
}

/// Lines come one at a time, so each line of a longer secret is a secret too.
pub(super) fn line_masker(masker: &Masker) -> Masker {
    Masker::new(masker.values().iter().flat_map(|secret| {
        let placeholder = masker.mask(secret);
        let name = placeholder.trim_start_matches("<secret:").trim_end_matches('>').to_owned();
        secret.lines().map(move |line| (name.clone(), line.to_owned()))
    }))
}

/// The executor may have cut through a secret, so the `margin` next to each cut is dropped.
fn mask(line: &mut Line, masker: &Masker, margin: usize) {
    let text = &mut line.text;
    masker.mask_in_place(text);
    if line.lacks_end {
        text.truncate(text.floor_char_boundary(text.len().saturating_sub(margin)));
        text.push('…');
    }
    if line.lacks_start {
        text.replace_range(..text.ceil_char_boundary(margin), "…");
    }
}

/// The first lines under their files' names, and how many matches are among them.
fn listing(lines: &[Line], around: usize) -> (String, usize) {
    let (mut text, mut shown, mut last) = (String::new(), 0, None::<&Line>);
    for line in lines {
        let last_here = last.filter(|last| last.path == line.path);
        let follows = last_here.is_some_and(|last| last.number == line.number.wrapping_sub(1));
        if text.len() > SHOWN_BYTES || shown == SHOWN_RESULTS && (line.is_match || !follows) {
            break;
        }
        match last_here {
            None => text += &format!("\n{}", line.path),
            Some(_) if around > 0 && !follows => text += "\n--",
            Some(_) => {}
        }
        text += &format!("\n{}{}{}", line.number, if line.is_match { ':' } else { '-' }, line.text);
        (shown, last) = (shown + usize::from(line.is_match), Some(line));
    }
    (text, shown)
}

fn values(lines: &[Line], around: usize) -> Vec<Value> {
    let matches = lines.iter().enumerate().filter(|(_, line)| line.is_match);
    let describe = |(index, line): (usize, &Line)| {
        let mut value = json!({"path": line.path, "line": line.number, "text": line.text});
        let texts = |side: &[Line]| {
            let is_near = |other: &&Line| {
                other.path == line.path && other.number.abs_diff(line.number) <= around as u64
            };
            side.iter().filter(is_near).map(|other| other.text.clone()).collect()
        };
        if around > 0 {
            value["before"] = texts(&lines[index.saturating_sub(around)..index]);
            value["after"] = texts(&lines[index + 1..lines.len().min(index + 1 + around)]);
        }
        value
    };
    matches.map(describe).collect()
}

/// Whatever keeps the list from being the whole answer.
fn caveat<T>(found: &Found<T>) -> Option<String> {
    (found.has_more || found.timed_out)
        .then(|| "A search stopped early, so its list is incomplete. Narrow it.".into())
}

fn notes<T>(found: &Found<T>, shown: usize, total: usize, things: &str) -> String {
    let mut notes = String::new();
    if total == 0 {
        notes +=
            &format!("No {things} were found. Ignored files are searched only if `path` names their folder.");
    }
    if shown < total || found.has_more {
        let over = if found.has_more { "over " } else { "" };
        notes += &format!("\n[Showing {shown} of {over}{total} {things}. Narrow the search for the rest.]");
    }
    if found.timed_out {
        notes += &format!("\n[The search was stopped after {TIMEOUT_SECONDS} s. Give a narrower `path`.]");
    }
    if found.unreadable > 0 {
        notes += &format!("\n[{} of the files and folders could not be read.]", found.unreadable);
    }
    notes
}
