//! Makes a patch's changes, and takes them back if one fails.

use std::path::Path;

use ironhand_workspace::protocol::{Expect, FileInfo, RemoveFile};

use super::Change;
use crate::editor::files::Target;
use crate::project::quoted;
use crate::{Context, ToolError};

/// How to take back one step.
enum Undo<'a> {
    Write { target: Target<'a>, written: FileInfo, earlier: Option<&'a [u8]> },
    Rename { from: &'a str, to: String },
}

/// Returns what was written for each change, if anything.
pub(super) async fn all_or_none(
    context: &Context,
    changes: &[Change],
) -> Result<Vec<Option<FileInfo>>, ToolError> {
    let (mut undos, mut written) = (Vec::new(), Vec::new());
    for change in changes {
        match make(context, change, &mut undos).await {
            Ok(file) => written.push(file),
            Err(error) => return Err(take_back(context, undos, &error).await),
        }
    }
    for change in changes.iter().filter(|change| change.before.is_some() && change.after.is_none()) {
        let remove = RemoveFile { path: aside(context, &change.path).into(), expect: Expect::Anything };
        if let Err(failure) = context.0.workspace().call(&remove, &[]).await {
            context.0.warn(format!("{} is left over from a patch: {failure}", remove.path.display()));
        }
    }
    Ok(written)
}

async fn make<'a>(
    context: &'a Context,
    change: &'a Change,
    undos: &mut Vec<Undo<'a>>,
) -> Result<Option<FileInfo>, ToolError> {
    let (before, mut file) = (change.before.as_ref(), None);
    if let Some(bytes) = change.new_bytes() {
        let target = Target { context, path: &change.path };
        let written = target.write(before.map(|file| &file.info), bytes).await?;
        file = Some(written.clone());
        undos.push(Undo::Write { target, written, earlier: before.map(|file| file.document.bytes()) });
    }
    // A file to delete is first only put aside, so that it can come back with its mode, owner and links.
    let is_deleted = before.is_some() && change.after.is_none();
    if let Some(to) = if is_deleted { Some(aside(context, &change.path)) } else { change.new_path.clone() } {
        rename(context, &change.path, &to).await?;
        undos.push(Undo::Rename { from: &change.path, to });
    }
    Ok(file)
}

async fn take_back(context: &Context, undos: Vec<Undo<'_>>, cause: &ToolError) -> ToolError {
    let mut stuck = String::new();
    for undo in undos.into_iter().rev() {
        let outcome = match undo {
            Undo::Write { target, written, earlier: Some(bytes) } => {
                target.write(Some(&written), bytes).await.map(drop)
            }
            Undo::Write { target, written, earlier: None } => target.remove(&written).await,
            Undo::Rename { from, to } => rename(context, &to, from).await,
        };
        stuck.extend(outcome.err().map(|error| format!("\n{error}")));
    }
    ToolError::new(match &*stuck {
        "" => format!("No file was changed. {cause}"),
        _ => format!(
            "The patch is only partly applied. {cause}\nThese changes could not be taken back:{stuck}"
        ),
    })
}

fn aside(context: &Context, path: &str) -> String {
    let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
    let name = format!(".ironhand-{}-{name}", context.0.action());
    Path::new(path).with_file_name(name).to_string_lossy().into()
}

async fn rename(context: &Context, from: &str, to: &str) -> Result<(), ToolError> {
    const SCRIPT: &str = r#"if [ -e "$2" ] || [ -L "$2" ]; then echo "$2 exists" >&2; exit 1; fi
        mkdir -p -- "$(dirname -- "$2")" && mv -- "$1" "$2""#;
    let moved = context.exec(format!("set -- {} {}; {SCRIPT}", quoted(from), quoted(to))).await?;
    if moved.exit_code == 0 {
        return Ok(());
    }
    let why = String::from_utf8_lossy(&moved.stderr);
    Err(ToolError::new(format!("{from} cannot be moved or deleted: {}", why.trim())))
}
