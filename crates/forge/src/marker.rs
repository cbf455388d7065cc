//! An unseen line at the end of what Ironhand writes. It tells its own comments from people's, even under a person's
//! token, and names those that it has answered, so that no run needs a record of an earlier one.

const START: &str = "[//]: # (ironhand";
/// The shortest limit of any forge is Bitbucket's.
const LONGEST: usize = 30_000;

pub(crate) fn sign(text: &str, answered: &[String]) -> String {
    let text = ironhand_sdk::hosting::keep_both_ends(text.trim(), LONGEST, ironhand_sdk::hosting::left_out);
    let ids: String = answered
        .iter()
        .filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        .map(|id| format!(" {id}"))
        .collect();
    format!("{text}\n\n{START}{ids})")
}

/// The text without it, and the ids that it names. A reply that quotes one has none of its own.
pub(crate) fn read(text: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let (text, last) = text.trim_end().rsplit_once('\n')?;
    Some((text.trim_end(), last.strip_prefix(START)?.strip_suffix(')')?.split_whitespace()))
}
