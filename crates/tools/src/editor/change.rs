//! The commands that change a file: read it, check, write it, remember, report.

use std::path::Path;

use ironhand_events::{Content, Details, text_of};
use ironhand_workspace::protocol::{FailureKind, FileInfo};

use super::document::Document;
use super::edit::Edit;
use super::files::{File, Target};
use super::record::{Knowledge, Record, Reversal};
use super::{difference, lines, secrets, syntax};
use crate::{Host, ToolError, ToolOutput};

/// Lines shown on each side of a change.
const CONTEXT_LINES: usize = 3;

pub(super) async fn create(target: &Target<'_>, text: &str) -> Result<ToolOutput, ToolError> {
    match target.read().await {
        Ok(file) => return edit_file(target, file, Edit::Overwrite { new: text }).await,
        Err(failure) => match failure.kind {
            FailureKind::NotFound => {}
            FailureKind::Denied => return Err(target.unwritable(&failure)),
            _ => return Err(target.unreadable(&failure)),
        },
    }
    let host = &*target.context.0;
    secrets::refuse_placeholders(host.masker(), text, "").map_err(|reason| target.refusal(reason))?;
    let written = target.write(None, text.as_bytes()).await?;
    Record::created(&written).save(host, &written);
    let headline = format!("Created {}.", target.path);
    let document = Document::new(text.into());
    let output = report(target, &written, headline, None, Some(&document));
    Ok(with_syntax_warning(output, target, None, &document).await)
}

pub(super) async fn edit(target: &Target<'_>, edit: Edit<'_>) -> Result<ToolOutput, ToolError> {
    let file = target.read().await.map_err(|failure| target.unreadable(&failure))?;
    edit_file(target, file, edit).await
}

pub(super) async fn undo(target: &Target<'_>) -> Result<ToolOutput, ToolError> {
    let host = &*target.context.0;
    let file = target.read().await.map_err(|failure| target.unreadable(&failure))?;
    let mut record = Record::load(host, &file.info);
    let (earlier, File { info, document }) = (earlier(target, &file, &mut record).await?, file);
    let Some(earlier) = earlier else {
        target.remove(&info).await?;
        Record::default().save(host, &info);
        let headline = format!("Removed {}, which the last edit had created.", target.path);
        return Ok(report(target, &info, headline, Some(&document), None));
    };
    let written = target.write(Some(&info), &earlier).await?;
    record.note_write(&info, &written);
    record.save(host, &written);
    let headline = format!("Undid the last edit of {}.", target.path);
    Ok(report(target, &written, headline, Some(&document), Some(&Document::new(earlier))))
}

/// The content before the last edit, which is taken off the record. `None` if that edit made the file.
pub(super) async fn earlier(
    target: &Target<'_>,
    file: &File,
    record: &mut Record,
) -> Result<Option<Vec<u8>>, ToolError> {
    let reversal = record.pop_undo(&file.info).map_err(|reason| target.refusal(reason))?;
    reversal.apply(&*target.context.0, file.document.bytes()).await.map_err(|reason| target.refusal(reason))
}

pub(super) fn edited(
    target: &Target<'_>,
    File { info, document }: &File,
    edit: Edit<'_>,
) -> Result<Document, ToolError> {
    let host = &*target.context.0;
    match objection(edit, document, Record::load(host, info).knowledge(info)) {
        Some(reason) => Err(target.refusal(reason)),
        None => edit.apply(document, host.masker()).map_err(|reason| target.refusal(reason)),
    }
}

async fn edit_file(target: &Target<'_>, file: File, edit: Edit<'_>) -> Result<ToolOutput, ToolError> {
    let (host, path) = (&*target.context.0, target.path);
    let File { info, document: before } = &file;
    let after = edited(target, &file, edit)?;
    if after.bytes() == before.bytes() {
        const SAME: &str = "the new text is the same as the old. Edits keep a file's line ends and encoding; \
                            to convert those, use the terminal.";
        return Ok(target.refusal(SAME).to_string().into());
    }

    let written = target.write(Some(info), after.bytes()).await?;
    let is_overwrite = matches!(edit, Edit::Overwrite { .. });
    let remark = remember(host, &file, &after, &written, is_overwrite);
    let headline = format!("{} {path}.{remark}", if is_overwrite { "Overwrote" } else { "Edited" });
    let output = report(target, &written, headline, Some(before), Some(&after));
    Ok(with_syntax_warning(output, target, Some(before), &after).await)
}

/// Records a write and the way back from it. Returns what the model should know of that, if anything.
pub(super) fn remember(
    host: &dyn Host,
    before: &File,
    after: &Document,
    written: &FileInfo,
    is_all_known: bool,
) -> &'static str {
    let mut record = Record::load(host, &before.info);
    if is_all_known {
        record.note_view(written);
    } else {
        record.note_write(&before.info, written);
    }
    let reversal = Reversal::of(host, &before.document, after);
    let is_final = reversal == Reversal::Impossible;
    record.push_undo(written, reversal);
    record.save(host, written);
    if is_final { " This cannot be undone, because what it replaced held a secret." } else { "" }
}

async fn with_syntax_warning(
    mut output: ToolOutput,
    target: &Target<'_>,
    before: Option<&Document>,
    after: &Document,
) -> ToolOutput {
    if let Some(warning) = syntax::warning(&*target.context.0, target.path, before, after).await {
        output.content = vec![Content::text(format!("{}\n{warning}", text_of(&output.content).trim_end()))];
    }
    output
}

/// Why an edit might destroy something that the agent does not know is there.
pub(super) fn objection(edit: Edit, document: &Document, knowledge: Knowledge) -> Option<&'static str> {
    match (edit, knowledge) {
        _ if document.is_binary() => Some("it is a binary file. Use the terminal to change or remove it."),
        _ if document.text().is_empty() => None,
        (Edit::Overwrite { .. }, Knowledge::Unseen) => {
            Some("it already exists, and you have not viewed it. View it first, or choose another path.")
        }
        (Edit::Overwrite { .. }, Knowledge::Outdated) => {
            Some("it has changed since you last viewed it. View it again before you overwrite it.")
        }
        (Edit::Insert { .. } | Edit::ReplaceLines { .. }, Knowledge::Outdated) => {
            Some("it has changed since you last saw it, so its lines may have moved. View it again.")
        }
        _ => None,
    }
}

/// A snippet for the model and a diff for people. `None` is a file that does not exist.
fn report(
    target: &Target,
    file: &FileInfo,
    headline: String,
    before: Option<&Document>,
    after: Option<&Document>,
) -> ToolOutput {
    let host = &*target.context.0;
    let [before, after] = [before, after].map(|side| side.map(|side| secrets::masked(host.masker(), side)));
    let text = match after.as_deref() {
        None => headline,
        Some("") => format!("{headline} It is empty."),
        Some(after) => {
            let (_, changed) = difference::changed_text(before.as_deref().unwrap_or(""), after);
            let first = lines::number_at(after, changed.start);
            let last = lines::number_at(after, changed.end.saturating_sub(1)).max(first);
            let snippet = lines::snippet(after, first.saturating_sub(CONTEXT_LINES)..=last + CONTEXT_LINES);
            format!("{headline} It has {}.\n{snippet}", lines::quantity(lines::count(after), "line"))
        }
    };
    let path = shown_path(host, &file.path);
    let diff = difference::unified(&path, before.as_deref(), after.as_deref());
    ToolOutput::from(text).with_details(Details::Edit { path, diff })
}

/// From the workspace root, if it is inside.
pub(super) fn shown_path(host: &dyn Host, path: &Path) -> String {
    let path = path.strip_prefix(&host.workspace().description().root).unwrap_or(path);
    host.masker().mask(&path.to_string_lossy()).into_owned()
}
