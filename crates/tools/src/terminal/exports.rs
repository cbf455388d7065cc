//! Keeps secrets out of the exports that are saved with the shell's state.

use crate::Masker;

/// `declaration` is a line of `declare -px`, whose escapes could disguise a secret.
pub(super) fn holds_secret(masker: &Masker, declaration: &str) -> bool {
    masker.finds_secret(declaration) || masker.finds_secret(unescaped(declaration.as_bytes()))
}

/// Undoes the escapes of both `"…"` and `$'…'`.
fn unescaped(mut rest: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return plain,
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', letter, after @ ..] => {
                let control =
                    b"abtnvfrE".iter().zip(b"\x07\x08\t\n\x0b\x0c\r\x1b").find(|(it, _)| *it == letter);
                (*control.map_or(letter, |(_, control)| control), after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        plain.push(byte);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_do_not_disguise_a_secret() {
        let masker = Masker::new([("KEY".into(), "it's\né\\$cret".into())]);
        assert!(holds_secret(&masker, r"declare -x COPY=$'x it\'s\n\303\251\\$cret'"));
        assert!(!holds_secret(&masker, r"declare -x OTHER=$'it\'s\n'"));
    }
}
