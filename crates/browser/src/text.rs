//! Fits a page's text into a result. Whatever is cut is masked first, since half of a secret matches no mask.

use ironhand_tools::Masker;

const PAGE_BYTES: usize = 30_000;

/// `text` on one line, in about `most` bytes.
pub(crate) fn brief(text: &str, most: usize, masker: &Masker) -> String {
    shorten(masker.mask(text).split_whitespace().collect::<Vec<_>>().join(" "), most)
}

pub(crate) fn shorten(mut masked: String, most: usize) -> String {
    if masked.len() > most {
        masked.truncate(masked.floor_char_boundary(most));
        masked.push('…');
    }
    masked
}

/// As much as one result holds, from the character `start`, and how to get the rest.
pub(crate) fn page(masked: &str, start: usize) -> Result<String, String> {
    let total = masked.chars().count();
    let Some((offset, _)) = masked.char_indices().nth(start) else {
        return match start {
            0 => Ok("[There is no text.]".into()),
            _ => Err(format!("The text has only {total} characters. Give a smaller `start_from_char`.")),
        };
    };
    let rest = &masked[offset..];
    if rest.len() <= PAGE_BYTES {
        return Ok(rest.into());
    }
    let most = &rest[..rest.floor_char_boundary(PAGE_BYTES)];
    let shown = most.rfind('\n').filter(|&end| end > PAGE_BYTES / 2).map_or(most, |end| &most[..=end]);
    let next = start + shown.chars().count();
    Ok(format!("{shown}\n[Characters {start} to {next} of {total}. Go on with start_from_char={next}.]"))
}
