//! The `apply_patch` tool: work out every file's new content, then write all of them or none.

mod commit;
mod format;
mod hunks;

use std::path::PathBuf;

use async_trait::async_trait;
use ironhand_events::{Details, FileChange, Subject, ToolSpec};
use ironhand_workspace::protocol::{FailureKind, FileInfo};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::format::{Operation, Section};
use super::document::Document;
use super::edit::Edit;
use super::files::{File, Target};
use super::record::Record;
use super::{change, difference, preview, secrets, syntax};
use crate::{Context, Tool, ToolError, ToolOutput, parse_arguments, spec_of};

pub(crate) struct ApplyPatch;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "input")]
    patch: String,
}

/// What is to become of one file. `None` is a file that does not exist.
struct Change {
    path: String,
    before: Option<File>,
    after: Option<Document>,
    new_path: Option<String>,
    /// Where the patch fitted less than exactly.
    notes: Vec<String>,
}

#[async_trait]
impl Tool for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        spec_of::<Arguments>("apply_patch", include_str!("../../prompts/apply_patch.md"))
    }

    async fn preview(&self, arguments: Value, context: Context) -> Result<Option<Subject>, ToolError> {
        let (host, mut files) = (&*context.0, Vec::new());
        let root = &host.workspace().description().root;
        for Change { path, before, after, new_path, .. } in prepare(arguments, &context).await? {
            let real = before.as_ref().map_or(root.join(&path), |file| file.info.path.clone());
            let before = before.as_ref().map(|file| &file.document);
            files.push(preview::of_file(host, &real, before, after.as_ref().filter(|_| new_path.is_none())));
            files.extend(new_path.map(|path| preview::of_file(host, &root.join(path), None, after.as_ref())));
        }
        Ok(Some(Subject::Edit { files }))
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolOutput, ToolError> {
        let changes = prepare(arguments, &context).await?;
        // In a task of its own, so that an interrupt cannot stop it half way.
        let writer = context.clone();
        let written = tokio::spawn(async move {
            commit::all_or_none(&writer, &changes).await.map(|files| (changes, files))
        });
        let (changes, written) = written.await??;
        Ok(report(&context, &changes, &written).await)
    }
}

async fn prepare(arguments: Value, context: &Context) -> Result<Vec<Change>, ToolError> {
    let Arguments { patch } = parse_arguments(arguments)?;
    plan(context, &patch).await.map_err(|error| ToolError::new(format!("No file was changed. {error}")))
}

async fn plan(context: &Context, patch: &str) -> Result<Vec<Change>, ToolError> {
    let root = &context.0.workspace().description().root;
    let mut changes = Vec::<Change>::new();
    for Section { path, operation } in format::parse(patch).map_err(ToolError::new)? {
        let target = Target { context, path };
        let earlier = changes
            .iter()
            .position(|change| change.new_path.is_none() && root.join(&change.path) == root.join(path));
        let mut change = match earlier {
            Some(index) => changes.remove(index),
            None => {
                let before = read(&target).await?;
                let after = before.as_ref().map(|file| file.document.clone());
                Change { path: path.into(), before, after, new_path: None, notes: Vec::new() }
            }
        };
        change.take_in(&target, operation).await?;
        changes.push(change);
    }

    let mut touched = Vec::<PathBuf>::new();
    for change in &changes {
        let own = change.before.as_ref().map_or(root.join(&change.path), |file| file.info.path.clone());
        for path in [own].into_iter().chain(change.new_path.as_ref().map(|path| root.join(path))) {
            if touched.contains(&path) {
                let path = path.display();
                return Err(ToolError::new(format!(
                    "Two parts of the patch both affect {path}. Send them apart."
                )));
            }
            touched.push(path);
        }
    }
    Ok(changes)
}

async fn read(target: &Target<'_>) -> Result<Option<File>, ToolError> {
    match target.read().await {
        Ok(file) => Ok(Some(file)),
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        Err(failure) => Err(target.unreadable(&failure)),
    }
}

impl Change {
    async fn take_in(&mut self, target: &Target<'_>, operation: Operation<'_>) -> Result<(), ToolError> {
        let (host, path) = (&*target.context.0, target.path);
        let refuse = |reason: String| ToolError::new(format!("{path}: {reason}"));
        self.after = match (operation, self.after.take()) {
            (Operation::Add(text), present) => Some(match &self.before {
                None => {
                    secrets::refuse_placeholders(host.masker(), &text, "").map_err(refuse)?;
                    Document::new(text.into())
                }
                Some(File { info, document }) => {
                    let overwrite = Edit::Overwrite { new: &text };
                    let objection =
                        change::objection(overwrite, document, Record::load(host, info).knowledge(info));
                    // To delete a file and add it again is to overwrite it on purpose.
                    if let Some(reason) = objection.filter(|_| present.is_some() || document.is_binary()) {
                        return Err(refuse(reason.into()));
                    }
                    overwrite.apply(document, host.masker()).map_err(refuse)?
                }
            }),
            (_, None) => {
                let root = host.workspace().description().root.display();
                return Err(ToolError::new(format!(
                    "{path} does not exist. Relative paths start at {root}."
                )));
            }
            (Operation::Delete, Some(_)) => None,
            (Operation::Update { new_path, hunks }, Some(document)) => {
                let root = &host.workspace().description().root;
                if let Some(new_path) = new_path.filter(|new_path| root.join(new_path) != root.join(path)) {
                    if read(&Target { context: target.context, path: new_path }).await?.is_some() {
                        return Err(refuse(format!(
                            "it cannot move to {new_path}, which exists. Delete that first."
                        )));
                    }
                    self.new_path = Some(new_path.into());
                }
                Some(hunks::apply(document, &hunks, host.masker(), &mut self.notes).map_err(refuse)?)
            }
        };
        Ok(())
    }

    /// The content to write, if it is not there already.
    fn new_bytes(&self) -> Option<&[u8]> {
        let bytes = self.after.as_ref()?.bytes();
        self.before.as_ref().is_none_or(|file| file.document.bytes() != bytes).then_some(bytes)
    }
}

/// Also tells the editor's records, so that `undo_edit` and its guards go on working.
async fn report(context: &Context, changes: &[Change], written: &[Option<FileInfo>]) -> ToolOutput {
    let host = &*context.0;
    let (mut lines, mut files) = (Vec::new(), Vec::new());
    for (change @ Change { path, before, after, new_path, notes }, written) in changes.iter().zip(written) {
        lines.push(match (before, after, new_path, written) {
            (_, Some(_), Some(new_path), _) => format!("Moved {path} to {new_path}."),
            (Some(_), None, ..) => format!("Deleted {path}."),
            (None, Some(_), _, Some(written)) => {
                Record::created(written).save(host, written);
                format!("Created {path}.")
            }
            (Some(before), Some(after), _, Some(written)) => {
                format!("Edited {path}.{}", change::remember(host, before, after, written, false))
            }
            _ => {
                lines.push(format!("{path} is as it was: the patch makes no difference to it."));
                continue;
            }
        });
        lines.extend(notes.iter().map(|note| format!("  {note}")));

        let before = before.as_ref().map(|file| &file.document);
        let last_path = new_path.as_ref().unwrap_or(path);
        if let Some(after) = after.as_ref().filter(|_| change.new_bytes().is_some()) {
            lines.extend(syntax::warning(host, last_path, before, after).await);
        }
        let [old, new] =
            [before, after.as_ref()].map(|side| side.map(|side| secrets::masked(host.masker(), side)));
        let mut list = |path: &str, old: Option<&str>, new: Option<&str>| {
            let root = &host.workspace().description().root;
            let mut file = FileChange::default();
            file.path = change::shown_path(host, &root.join(path).components().collect::<PathBuf>());
            file.diff = difference::unified(&file.path, old, new);
            files.push(file);
        };
        if new_path.is_some() {
            list(path, None, None);
        }
        list(last_path, old.as_deref(), new.as_deref());
    }
    let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
    ToolOutput::from(lines.join("\n")).with_value(paths).with_details(Details::Patch { files })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_patch_is_refused_or_changes_no_more_lines_than_it_has() {
        let samples = [
            "*** Update File: f\n@@ class B:\n@@   def f():\n-    x\n+    z\n\n@@ -3,2 +3 @@\n   def g():\n-    é\n*** End of File",
            "*** Add File: g\n+one\n*** Delete File: h\n*** Update File: f\n*** Move to: i\n class A:\n+  pass",
        ];
        let file = "class A:\r\n  def f():\n    x\nclass B:\n  def f():\n    x\n  def g():\n    é";
        let (samples, mut applied) =
            (samples.map(|body| format!("*** Begin Patch\n{body}\n*** End Patch")), 0);
        ironhand_testkit::fuzz(&samples, 3000, |bytes| {
            let patch = String::from_utf8_lossy(bytes);
            for section in format::parse(&patch).unwrap_or_default() {
                let Operation::Update { hunks, .. } = section.operation else { continue };
                if let Ok(new) =
                    hunks::apply(Document::new(file.into()), &hunks, &crate::Masker::new([]), &mut Vec::new())
                {
                    let removed = patch.lines().filter(|line| line.starts_with('-')).count();
                    assert!(file.lines().filter(|line| !new.text().contains(line)).count() <= removed);
                    applied += 1;
                }
            }
        });
        assert!(applied > 100, "{applied}");
    }
}
