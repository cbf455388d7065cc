//! Where Markdown's rules would change what a programmer wrote.

use std::borrow::Cow;
use std::ops::Range;

/// Whether what reads as emphasis belongs to a name or a formula: `__init__.py`, `src/*.rs or lib/*.rs`, `2*3*4`.
pub(super) fn is_part_of_name(source: &str, span: &Range<usize>) -> bool {
    let (before, text, after) = (&source[..span.start], &source[span.clone()], &source[span.end..]);
    let is_word = |c: char| c.is_ascii_alphanumeric();
    text.starts_with("__") && !text.contains(' ')
        || !text.starts_with("**") && before.ends_with(|c| c == '/' || is_word(c))
        || before.ends_with('/') && text.starts_with("**/")
        || after.strip_prefix('.').is_some_and(|extension| extension.starts_with(is_word))
}

/// In a table, a bar ends a cell even inside code, and the cells left over are dropped.
pub(super) fn escape_pipes_in_code(source: &str) -> Cow<'_, str> {
    if !source.contains('|') {
        return source.into();
    }
    let (mut escaped, mut is_in_block) = (String::with_capacity(source.len()), false);
    for line in source.split_inclusive('\n') {
        is_in_block ^= line.trim_start().starts_with("```");
        let is_row = !is_in_block && line.trim_start().starts_with('|') && line.matches('`').count() % 2 == 0;
        let mut is_in_code = false;
        for character in line.chars() {
            is_in_code ^= character == '`';
            escaped.extend(
                (is_row && is_in_code && character == '|' && !escaped.ends_with('\\')).then_some('\\'),
            );
            escaped.push(character);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use crate::markdown::render;
    use crate::style::PLAIN;

    fn shown(source: &str) -> String {
        render(source, PLAIN, 80)
            .iter()
            .flat_map(|line| line.spans().map(|(_, text)| text.to_owned()).collect::<Vec<_>>())
            .collect()
    }

    #[test]
    fn names_and_code_stay_as_they_were_written() {
        for text in ["Edit __init__.py and src/*.rs or lib/*.rs", "2*3*4 calls __repr__"] {
            assert_eq!(shown(text), text);
        }
        assert_eq!(shown("It is **done**. *Really*, **a**/**b**."), "It is done. Really, a/b.");
        assert!(shown("| a | b |\n|-|-|\n| `x || y` | kept |").ends_with("x || y  kept"));
    }
}
