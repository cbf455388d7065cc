//! Our own format: a prompt, files or an image, and a command that checks the result.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::row::{Row, is_same, missing, wrong};
use crate::files::Files;
use crate::task::{Environment, Grader, Image, Solution, Task};

const FIELDS: [&str; 12] = [
    "id",
    "prompt",
    "files",
    "image",
    "directory",
    "setup",
    "check",
    "check_files",
    "check_seconds",
    "agent_seconds",
    "solution",
    "metadata",
];
const CHECK_TIME: Duration = Duration::from_secs(600);

pub(super) fn read(row: &Row, id: String, set: &Path) -> Result<Task, String> {
    if let Some(name) = row.names().find(|name| !FIELDS.iter().any(|known| is_same(known, name))) {
        return Err(format!("`{name}` is no field of a task; they are {}", FIELDS.join(", ")));
    }
    let (image, directory) = (row.command("image")?, row.command("directory")?);
    if directory.is_some() && image.is_none() {
        return Err("`directory` names a folder of an image's, so it needs `image`".into());
    }
    let (start, hidden) = (folder(row, "files", set)?, folder(row, "check_files", set)?);
    if start.as_ref().zip(hidden.as_ref()).is_some_and(|(start, hidden)| hidden.starts_with(start)) {
        return Err("`check_files` is inside `files`, where the agent would see it; move it out".into());
    }
    Ok(Task {
        id,
        prompt: row.text("prompt")?,
        environment: Environment {
            image: image.map(|name| Image::Named(name.trim().into())),
            directory,
            files: files(row, "files", start)?,
            setup: row.command("setup")?,
            time_limit: row.seconds("agent_seconds")?,
            ..Environment::default()
        },
        grader: Grader::Check {
            files: files(row, "check_files", hidden)?,
            script: row.command("check")?.ok_or_else(|| missing("check"))?,
            timeout: row.seconds("check_seconds")?.unwrap_or(CHECK_TIME),
        },
        solution: row.command("solution")?.map(|script| Solution::running(script, "")),
    })
}

/// The folder that a field names. It must lie below the set's own, so that a set can take nothing else from this
/// machine, and cannot show itself to the agent.
fn folder(row: &Row, name: &str, set: &Path) -> Result<Option<PathBuf>, String> {
    let Some(Value::String(written)) = row.get(name) else { return Ok(None) };
    let unusable = |why: String| format!("`{name}` is {written:?}, which {why}");
    let real =
        |path: &Path| path.canonicalize().map_err(|error| unusable(format!("cannot be opened: {error}")));
    let base = real(set.parent().filter(|it| *it != "").unwrap_or(Path::new(".")))?;
    match real(&base.join(written.trim()))? {
        found if found.is_dir() && found.starts_with(&base) && found != base => Ok(Some(found)),
        _ => Err(unusable(format!("is no folder below {}; put the files in one", base.display()))),
    }
}

fn files(row: &Row, name: &str, folder: Option<PathBuf>) -> Result<Files, String> {
    match (folder, row.get(name)) {
        (Some(folder), _) => Files::of_folder(&folder).map_err(|why| format!("`{name}`: {why}")),
        (None, None) => Ok(Files::default()),
        (None, Some(Value::Object(texts))) => {
            // Parquet gives each row the paths of all rows, with nulls.
            let texts = texts.iter().filter(|(_, text)| !text.is_null()).map(|(path, text)| match text {
                Value::String(text) => Ok((path.clone(), text.clone())),
                other => Err(wrong(&format!("{name}.{path}"), "the file's text", other)),
            });
            Files::of_texts(texts.collect::<Result<Vec<_>, _>>()?).map_err(|why| format!("`{name}` {why}"))
        }
        (None, Some(other)) => Err(wrong(name, "a folder, or an object of paths and texts", other)),
    }
}
