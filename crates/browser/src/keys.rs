//! The keyboard, as a page hears it.

use serde_json::json;

use crate::chromium::{Fault, Page};

/// Longer text is pasted, since each key is two round trips.
const MOST_KEYSTROKES: usize = 100;
const SHIFT: u8 = 8;
const NAMED: [(&str, u32); 14] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("Space", 32),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Delete", 46),
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Key {
    name: String,
    code: String,
    number: u32,
    /// What it types.
    text: String,
    modifiers: u8,
}

impl Key {
    /// Reads a key such as `Enter`, `a` or `Control+Shift+k`.
    pub(crate) fn parse(chord: &str) -> Result<Self, String> {
        let unknown = || {
            let names = NAMED.map(|(name, _)| name).join(", ");
            format!(
                "{chord:?} is not a key. Give one character, F1 to F12, or one of {names}, after any of Control+, Shift+, Alt+ and Meta+."
            )
        };
        let (mut rest, mut modifiers) = (chord, 0);
        while let Some((modifier, key)) = rest.split_once('+').filter(|(_, key)| !key.is_empty()) {
            modifiers |= match &*modifier.to_lowercase() {
                "alt" => 1,
                "control" | "ctrl" => 2,
                "meta" | "cmd" => 4,
                "shift" => SHIFT,
                _ => return Err(unknown()),
            };
            rest = key;
        }
        let function_keys = (1..=12).map(|number| (format!("F{number}"), 111 + number));
        let mut named = NAMED.iter().map(|&(name, number)| (name.to_owned(), number)).chain(function_keys);
        let mut key = match (named.find(|(name, _)| name.eq_ignore_ascii_case(rest)), rest.parse::<char>()) {
            (Some((_, 32)), _) => Self::of(' '),
            (Some((name, number)), _) => {
                let text = if name == "Enter" { "\r" } else { "" };
                Self { code: name.clone(), name, number, text: text.into(), modifiers }
            }
            (None, Ok(letter)) if modifiers & SHIFT != 0 => Self::of(letter.to_ascii_uppercase()),
            (None, Ok(character)) => Self::of(character),
            (None, Err(_)) => return Err(unknown()),
        };
        if modifiers & !SHIFT != 0 {
            key.text.clear();
        }
        Ok(Self { modifiers, ..key })
    }

    fn of(character: char) -> Self {
        let upper = character.to_ascii_uppercase();
        let (code, number) = match upper {
            'A'..='Z' => (format!("Key{upper}"), upper.into()),
            '0'..='9' => (format!("Digit{upper}"), upper.into()),
            ' ' => ("Space".into(), 32),
            _ => (String::new(), 0),
        };
        Self { name: character.into(), code, number, text: character.into(), modifiers: 0 }
    }

    pub(crate) async fn press(&self, page: &Page<'_>) -> Result<(), Fault> {
        let down = if self.text.is_empty() { "rawKeyDown" } else { "keyDown" };
        for (kind, text) in [(down, self.text.as_str()), ("keyUp", "")] {
            let event = json!({
                "type": kind, "key": self.name, "code": self.code, "windowsVirtualKeyCode": self.number,
                "text": text, "modifiers": self.modifiers,
            });
            page.input("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }
}

/// Replaces the selection with `text`.
pub(crate) async fn type_text(page: &Page<'_>, text: &str) -> Result<(), Fault> {
    if text.is_empty() {
        return Key::parse("Delete")?.press(page).await;
    }
    // As keys, a tab would leave the field and a line break would submit its form.
    if text.len() > MOST_KEYSTROKES || text.chars().any(|c| c.is_control() || c.len_utf16() > 1) {
        return page.input("Input.insertText", json!({ "text": text })).await;
    }
    for character in text.chars() {
        Key::of(character).press(page).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chords_are_read() {
        let read = |chord| Key::parse(chord).map(|key| (key.name, key.text, key.modifiers));
        assert_eq!(read("ctrl+Shift+k"), Ok(("K".into(), "".into(), 10)));
        assert_eq!(read("Control++"), Ok(("+".into(), "".into(), 2)));
        assert_eq!(read("enter"), Ok(("Enter".into(), "\r".into(), 0)));
        for chord in ["", "Hyper+a", "Control+", "word"] {
            assert!(read(chord).unwrap_err().contains("is not a key"), "{chord}");
        }
    }
}
