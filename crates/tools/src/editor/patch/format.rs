//! Reads the `*** Begin Patch` format that OpenAI's models write.

use std::iter::Peekable;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

pub(super) struct Section<'a> {
    pub path: &'a str,
    pub operation: Operation<'a>,
}

pub(super) enum Operation<'a> {
    Add(String),
    Delete,
    Update { new_path: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Default)]
pub(super) struct Hunk<'a> {
    /// Lines that come before it in the file, in order.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<Line<'a>>,
    pub ends_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line<'a> {
    Keep(&'a str),
    Remove(&'a str),
    Add(&'a str),
}

/// Errors name the line and the fix, and never quote the patch, which may hold a secret.
pub(super) fn parse(patch: &str) -> Result<Vec<Section<'_>>, String> {
    let lines: Vec<_> = (1..).zip(patch.lines()).collect();
    // Models wrap a patch in a heredoc or a fence.
    let begin = lines.iter().position(|(_, line)| line.trim() == BEGIN);
    let begin = begin.ok_or(format!("The patch must start with the line `{BEGIN}`."))?;
    let end = lines.iter().rposition(|(_, line)| line.trim() == END).filter(|&end| end > begin);
    let end = end.ok_or(format!("The patch must end with the line `{END}`. Was it cut short?"))?;
    if lines[..begin].iter().chain(&lines[end + 1..]).any(|(_, line)| line.starts_with("*** ")) {
        return Err(format!("Every file must come between `{BEGIN}` and `{END}`."));
    }

    let mut lines = lines[begin + 1..end].iter().copied().peekable();
    let mut sections = Vec::new();
    while let Some((number, line)) = lines.find(|(_, line)| !["", BEGIN, END].contains(&line.trim())) {
        let header = line.trim().strip_prefix("*** ").and_then(|rest| rest.split_once(" File:"));
        let (operation, path) = match header {
            Some(("Add", path)) => (Operation::Add(added(&body(&mut lines))?), path),
            Some(("Delete", path)) => (Operation::Delete, path),
            Some(("Update", path)) => (update(number, &mut lines)?, path),
            _ => {
                return Err(format!(
                    "Line {number} of the patch must be `*** Add File: PATH`, `*** Update File: PATH` or \
                     `*** Delete File: PATH`."
                ));
            }
        };
        sections.push(Section { path: checked(number, path)?, operation });
    }
    if sections.is_empty() { Err("The patch names no file.".into()) } else { Ok(sections) }
}

fn checked(number: usize, path: &str) -> Result<&str, String> {
    match path.trim() {
        path if path.is_empty() || path.starts_with("~/") || path.ends_with('/') || path.contains('\0') => {
            Err(format!(
                "Line {number} of the patch needs a file's path, absolute or from the workspace root."
            ))
        }
        path => Ok(path),
    }
}

/// The lines up to the next file, without empty ones at the end.
fn body<'a>(lines: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>) -> Vec<(usize, &'a str)> {
    let is_inside =
        |(_, line): &(usize, &str)| !line.starts_with("*** ") || line.trim_end() == "*** End of File";
    let mut body: Vec<_> = std::iter::from_fn(|| lines.next_if(is_inside)).collect();
    while body.pop_if(|(_, line)| line.is_empty()).is_some() {}
    body
}

fn added(body: &[(usize, &str)]) -> Result<String, String> {
    let text = |&(number, line): &(usize, &str)| match line.strip_prefix('+') {
        Some(text) => Ok(format!("{text}\n")),
        None if line.is_empty() => Ok("\n".into()),
        None if line.starts_with("*** ") => Ok(String::new()),
        None => {
            Err(format!("Line {number} of the patch must start with `+`, as every line of a new file does."))
        }
    };
    body.iter().map(text).collect()
}

fn update<'a>(
    header: usize,
    lines: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>,
) -> Result<Operation<'a>, String> {
    const MOVE: &str = "*** Move to:";
    let moved = lines.next_if(|(_, line)| line.starts_with(MOVE));
    let new_path = moved.map(|(number, line)| checked(number, &line[MOVE.len()..])).transpose()?;
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    for (number, line) in body(lines) {
        if line.is_empty() && hunk.lines.is_empty() {
            continue;
        }
        match line.split_at_checked(1) {
            _ if line.is_empty() => hunk.lines.push(Line::Keep("")),
            Some((" ", text)) => hunk.lines.push(Line::Keep(text)),
            Some(("-", text)) => hunk.lines.push(Line::Remove(text)),
            Some(("+", text)) => hunk.lines.push(Line::Add(text)),
            _ if line.starts_with("*** ") => {
                hunks.push(Hunk { ends_file: true, ..std::mem::take(&mut hunk) })
            }
            _ if line.starts_with("@@") => {
                if !hunk.lines.is_empty() {
                    hunks.push(std::mem::take(&mut hunk));
                }
                hunk.anchors.extend(anchor(&line[2..]));
            }
            _ if line.starts_with("\\ No newline") => {}
            _ => {
                return Err(format!("Line {number} of the patch must start with a space, `-`, `+` or `@@`."));
            }
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.lines.is_empty());
    if hunks.is_empty() && new_path.is_none() {
        return Err(format!("Line {header} of the patch updates a file, but no change follows."));
    }
    Ok(Operation::Update { new_path, hunks })
}

/// What follows `@@`, without the line numbers of a unified diff.
fn anchor(text: &str) -> Option<&str> {
    let numbers = text
        .split_once("@@")
        .filter(|(range, _)| range.chars().all(|c| c.is_ascii_digit() || " +-,".contains(c)));
    let text = numbers.map_or(text, |(_, rest)| rest);
    Some(text.strip_prefix(' ').unwrap_or(text)).filter(|text| !text.trim().is_empty())
}
