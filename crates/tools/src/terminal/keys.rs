//! Turns what the model types into the bytes that a keyboard would send.

const NAMED: [(&str, &str); 13] = [
    ("ENTER", "\r"),
    ("TAB", "\t"),
    ("SPACE", " "),
    ("BS", "\x7f"),
    ("ESC", "\x1b"),
    ("UP", "\x1b[A"),
    ("DOWN", "\x1b[B"),
    ("RIGHT", "\x1b[C"),
    ("LEFT", "\x1b[D"),
    ("HOME", "\x1b[H"),
    ("END", "\x1b[F"),
    ("PGUP", "\x1b[5~"),
    ("PGDN", "\x1b[6~"),
];

/// One key by its name, or else a line followed by Enter.
pub(super) fn translate(input: &str) -> Vec<u8> {
    if let Some(key) = control_key(input) {
        return vec![key];
    }
    match NAMED.iter().find(|(name, _)| *name == input.trim()) {
        Some((_, bytes)) => bytes.as_bytes().into(),
        None => format!("{}\r", input.strip_suffix('\n').unwrap_or(input)).into(),
    }
}

pub(super) fn is_control_key(input: &str) -> bool {
    control_key(input).is_some()
}

fn control_key(input: &str) -> Option<u8> {
    let input = input.trim().to_ascii_lowercase();
    match ["c-", "ctrl-", "ctrl+", "^"]
        .iter()
        .find_map(|prefix| input.strip_prefix(prefix))
        .unwrap_or("")
        .as_bytes()
    {
        [key @ (b'a'..=b'z' | b'\\' | b']')] => Some(key & 0x1f),
        _ => matches!(input.as_bytes(), [3 | 4]).then(|| input.as_bytes()[0]),
    }
}
