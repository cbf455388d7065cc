//! The editor's way to a file, and what it says when that fails.

use std::path::{Component, Path, PathBuf};

use ironhand_workspace::Description;
use ironhand_workspace::protocol::{Expect, Failure, FailureKind, FileInfo, RemoveFile};

use super::document::Document;
use crate::{Context, ToolError};

const MAX_FILE_BYTES: u64 = 10 << 20;

/// The path that a call names, in the conversation that it comes from.
pub(super) struct Target<'a> {
    pub context: &'a Context,
    pub path: &'a str,
}

/// A file as it was when it was read.
pub(super) struct File {
    pub info: FileInfo,
    pub document: Document,
}

impl Target<'_> {
    pub(super) async fn read(&self) -> Result<File, Failure> {
        let (info, bytes) = self.context.0.workspace().read_file(self.path, MAX_FILE_BYTES).await?;
        Ok(File { info, document: Document::new(bytes) })
    }

    /// Writes over exactly what was read, or else where there is nothing.
    pub(super) async fn write(&self, over: Option<&FileInfo>, bytes: &[u8]) -> Result<FileInfo, ToolError> {
        let (path, expect) = match over {
            Some(info) => (info.path.as_path(), Expect::Digest(info.digest.clone())),
            None => (Path::new(self.path), Expect::Nothing),
        };
        let written = self.context.0.workspace().write_file(path, bytes, expect).await;
        written.map_err(|failure| self.unwritable(&failure))
    }

    pub(super) async fn remove(&self, info: &FileInfo) -> Result<(), ToolError> {
        let request = RemoveFile { path: info.path.clone(), expect: Expect::Digest(info.digest.clone()) };
        let removed = self.context.0.workspace().call(&request, &[]).await;
        removed.map(drop).map_err(|failure| self.unwritable(&failure))
    }

    pub(super) fn refusal(&self, reason: impl AsRef<str>) -> ToolError {
        ToolError::new(format!("{} was not changed: {}", self.path, reason.as_ref()))
    }

    pub(super) fn unreadable(&self, failure: &Failure) -> ToolError {
        ToolError::new(read_problem(self.context.0.workspace().description(), self.path, failure))
    }

    pub(super) fn unwritable(&self, failure: &Failure) -> ToolError {
        let path = self.path;
        let problem = format!("{path} cannot be written: {failure}.");
        let sandbox = self.context.0.workspace().description();
        if calls_for_advice(sandbox, path, failure) {
            let message = format!("{problem} {}", sandbox.denial_advice);
            self.context.0.warn(self.context.0.masker().mask(&message).into_owned());
            return ToolError::new(message);
        }
        ToolError::new(match failure.kind {
            FailureKind::Stale => format!("{problem} View it, then try again."),
            FailureKind::Disconnected => {
                format!("{path} may or may not be written: {failure}. View it to see.")
            }
            _ => problem,
        })
    }
}

fn read_problem(sandbox: &Description, path: &str, failure: &Failure) -> String {
    let problem = match failure.kind {
        FailureKind::NotFound if Path::new(path).is_relative() => {
            format!("{path} does not exist. Relative paths start at {}.", sandbox.root.display())
        }
        FailureKind::NotFound => format!("{path} does not exist."),
        FailureKind::IsDirectory => format!("{path} is a directory. Name a file in it."),
        FailureKind::TooLarge => {
            format!("{path} is too large: {failure}. Use the terminal to read, change or shrink it.")
        }
        _ => format!("{path} cannot be read: {failure}."),
    };
    if matches!(failure.kind, FailureKind::NotFound | FailureKind::Denied) && is_beyond(sandbox, path) {
        return format!("{problem} It is outside the workspace, so the sandbox may be hiding it.");
    }
    problem
}

/// Whether the sandbox may be why a write failed, and has something to say about that.
fn calls_for_advice(sandbox: &Description, path: &str, failure: &Failure) -> bool {
    let may_be_denial = match failure.kind {
        FailureKind::Denied => true,
        FailureKind::NotFound | FailureKind::Other => is_beyond(sandbox, path),
        _ => false,
    };
    may_be_denial && !sandbox.denial_advice.is_empty()
}

/// Whether there is a sandbox and `path`, as it is spelled, leads out of the workspace.
fn is_beyond(sandbox: &Description, path: &str) -> bool {
    let mut resolved = PathBuf::new();
    for component in sandbox.root.join(path).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    sandbox.confinement.is_some() && !resolved.starts_with(&sandbox.root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_is_named_only_where_it_may_be_the_cause() {
        let open = Description { root: "/project".into(), ..Description::default() };
        let confined =
            Description { confinement: Some("walls".into()), denial_advice: "Ask.".into(), ..open.clone() };
        for (sandbox, path, kind, may_hide, advises) in [
            (&confined, "/home/notes", FailureKind::NotFound, true, true),
            (&confined, "src/../../notes", FailureKind::Denied, true, true),
            (&confined, "/project-two/notes", FailureKind::Other, false, true),
            (&confined, "/home/notes", FailureKind::Stale, false, false),
            (&confined, ".git/config", FailureKind::Denied, false, true),
            (&confined, "src/../notes", FailureKind::NotFound, false, false),
            (&open, "/home/notes", FailureKind::Denied, false, false),
        ] {
            let failure = Failure::new(kind, "no");
            let hides = read_problem(sandbox, path, &failure).contains("sandbox may be hiding");
            assert_eq!(
                (hides, calls_for_advice(sandbox, path, &failure)),
                (may_hide, advises),
                "{path} {kind:?}"
            );
        }
    }
}
