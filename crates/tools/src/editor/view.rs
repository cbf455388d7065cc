//! The `view` command.

use ironhand_events::Content;
use ironhand_workspace::protocol::FailureKind;

use super::files::{File, Target};
use super::lines::{self, LineRange, quantity};
use super::record::Record;
use super::{directory, secrets};
use crate::{ToolError, ToolOutput, picture};

pub(super) const MAX_CHARACTERS: usize = 16_000;
const LINE_WIDTH: usize = 2_000;

pub(super) async fn view(target: &Target<'_>, range: Option<LineRange>) -> Result<ToolOutput, ToolError> {
    let File { info, document } = match target.read().await {
        Ok(file) => file,
        Err(failure) if failure.kind == FailureKind::IsDirectory => {
            return Ok(directory::list(target).await?.into());
        }
        Err(failure) => return Err(target.unreadable(&failure)),
    };
    if document.is_binary() {
        return view_binary(target, document.bytes()).await;
    }
    let host = &*target.context.0;
    let shown =
        page(target.path, &secrets::masked(host.masker(), &document), &document.peculiarities(), range)?;
    let mut record = Record::load(host, &info);
    record.note_view(&info);
    record.save(host, &info);
    Ok(shown.into())
}

async fn view_binary(target: &Target<'_>, bytes: &[u8]) -> Result<ToolOutput, ToolError> {
    let path = target.path;
    let Some(media_type) = picture::media_type(bytes) else {
        let size = quantity(bytes.len(), "byte");
        return Ok(format!("{path} is a binary file of {size}. Use the terminal to inspect it.").into());
    };
    let refusal = |reason| ToolError::new(format!("{path} is an image that cannot be shown: {reason}"));
    if target.context.0.masker().finds_secret(bytes) {
        return Err(refusal("its bytes hold a secret. View a copy without metadata.".into()));
    }
    let bytes = bytes.to_vec();
    let picture = tokio::task::spawn_blocking(|| picture::fit(bytes)).await?.map_err(refusal)?;
    let pixels = |(width, height)| format!("{width}x{height}");
    let mut caption = format!("{path}: {media_type}, {} pixels", pixels(picture.original_size));
    if picture.size != picture.original_size {
        caption += &format!(", shown at {}. For more detail, crop a copy", pixels(picture.size));
    }
    Ok(vec![Content::text(caption), target.context.image(picture.bytes)].into())
}

/// As many whole lines of the masked `text` as fit, and how to see the rest.
fn page(
    path: &str,
    text: &str,
    peculiarities: &[&str],
    range: Option<LineRange>,
) -> Result<String, ToolError> {
    let total = lines::count(text);
    if total == 0 {
        return Ok(format!("{path} is empty."));
    }
    let LineRange { first, last } = range.unwrap_or(LineRange { first: 1, last: None });
    if first > total {
        let size = quantity(total, "line");
        return Err(ToolError::new(format!("`view_range` starts at line {first}, but {path} has {size}.")));
    }
    let last = last.map_or(total, |last| last.min(total));

    let (mut rows, mut characters, mut shown, mut has_cut_line) = (String::new(), 0, first, false);
    for (number, line) in lines::numbered(text).take(last).skip(first - 1) {
        let row = lines::row(number, line, LINE_WIDTH);
        characters += row.chars().count();
        if characters > MAX_CHARACTERS {
            break;
        }
        rows += &row;
        shown = number;
        has_cut_line |= line.chars().nth(LINE_WIDTH).is_some();
    }
    if has_cut_line {
        rows += "[To read the rest of a cut line, use the terminal.]\n";
    }
    if shown < last {
        let next = shown + 1;
        rows += &format!("[Lines {next}-{last} did not fit. To go on, use view_range [{next}, {last}].]\n");
    }
    let notes =
        if peculiarities.is_empty() { String::new() } else { format!(" ({})", peculiarities.join(", ")) };
    Ok(format!("{path}: lines {first}-{shown} of {total}{notes}\n{rows}"))
}
