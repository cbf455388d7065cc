//! Editors render text as Markdown. These keep a command or its output from being taken for markup.

pub(crate) fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", visible(text.trim_end_matches('\n')))
}

pub(crate) fn inline(text: &str) -> String {
    let ticks = "`".repeat(longest_run(text) + 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", visible(text).replace('\n', "\\n"))
}

pub(crate) fn longest_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Spells out the characters that would hide or reorder text.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let is_format = matches!(c, '\u{a0}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202f}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
        match c.is_control() && !matches!(c, '\n' | '\t') || is_format {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_cannot_be_seen_is_spelt_out() {
        assert_eq!(super::visible("a\u{200b}\u{e0041}\u{202e}é\n"), "a\\u{200b}\\u{e0041}\\u{202e}é\n");
    }
}
