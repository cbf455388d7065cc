//! The few styles, from the terminal's own palette, and what makes foreign text safe to print.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub fn diff_style(line: &str) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => GOOD,
        Some(b'-') => BAD,
        Some(b'@') => ACCENT,
        _ => FAINT,
    }
}

/// Replaces the characters that would command a terminal, or reorder the text around them.
pub fn defuse(text: &str) -> String {
    let safe = |character| match character {
        '\n' | '\t' => character,
        '\0'..' ' => char::from_u32(0x2400 + character as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.replace("\r\n", "\n").chars().map(safe).collect()
}

/// Spells out the characters that cannot be seen, for text that the user must be able to check.
pub(crate) fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\r' => shown.push('␍'),
            '\u{a0}'
            | '\u{ad}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202f}'
            | '\u{2060}'..='\u{206f}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e01ef}' => shown += &format!("<U+{:04X}>", character as u32),
            _ => shown.push(character),
        }
    }
    shown
}
