//! What a change would do, with nothing written.

use std::path::Path;

use ironhand_events::FileChange;
use ironhand_workspace::protocol::FailureKind;

use super::arguments::Request;
use super::document::Document;
use super::edit::Edit;
use super::files::{File, Target};
use super::record::Record;
use super::{change, difference, secrets};
use crate::{Host, ToolError};

/// `None` if the request changes nothing. It fails where the request itself would.
pub(super) async fn of_request(
    target: &Target<'_>,
    request: Request<'_>,
) -> Result<Option<FileChange>, ToolError> {
    let host = &*target.context.0;
    let edit = match request {
        Request::View(_) => return Ok(None),
        Request::Create(new) => Some(Edit::Overwrite { new }),
        Request::Edit(edit) => Some(edit),
        Request::Undo => None,
    };
    let file = match (target.read().await, edit) {
        (Ok(file), _) => file,
        (Err(failure), Some(Edit::Overwrite { new })) if failure.kind == FailureKind::NotFound => {
            let path = host.workspace().description().root.join(target.path);
            return Ok(Some(of_file(host, &path, None, Some(&Document::new(new.into())))));
        }
        (Err(failure), _) => return Err(target.unreadable(&failure)),
    };
    let after = match edit {
        Some(edit) => Some(change::edited(target, &file, edit)?),
        None => change::earlier(target, &file, &mut Record::load(host, &file.info)).await?.map(Document::new),
    };
    let File { info, document } = &file;
    Ok(Some(of_file(host, &info.path, Some(document), after.as_ref())))
}

pub(super) fn of_file(
    host: &dyn Host,
    path: &Path,
    before: Option<&Document>,
    after: Option<&Document>,
) -> FileChange {
    let [before, after] = [before, after].map(|side| side.map(|side| secrets::masked(host.masker(), side)));
    let mut file = FileChange::default();
    file.path = change::shown_path(host, path);
    file.diff = difference::whole(&file.path, before.as_deref(), after.as_deref());
    file
}
