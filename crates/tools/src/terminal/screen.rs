//! Turns terminal bytes into the text that a person would be left looking at.

use vte::{Params, Parser, Perform};

/// A line longer than this is passed on before it ends, so that memory stays bounded.
const LONGEST_LINE: usize = 64 << 10;
/// Aborts any escape sequence under way.
const CANCEL: u8 = 0x18;

/// A program's whole output, without its escapes and redraws.
pub fn plain_text(bytes: &[u8]) -> String {
    let mut screen = Screen::default();
    screen.push(bytes) + &screen.finish()
}

#[derive(Default)]
pub(super) struct Screen {
    parser: Parser,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    text: String,
    /// Where the line that can still be redrawn begins.
    line_start: usize,
    /// The cursor is at the left edge, so the next character begins a redraw.
    returned: bool,
}

impl Screen {
    /// Returns the text that can no longer change.
    pub(super) fn push(&mut self, bytes: &[u8]) -> String {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.parser.advance(&mut self.lines, piece);
            if piece.ends_with(b"\n") {
                // Binary data can open a sequence that would swallow all that follows.
                self.parser.advance(&mut self.lines, &[CANCEL]);
                self.lines.end_line();
            }
        }
        let Lines { text, line_start, .. } = &mut self.lines;
        let settled = if text.len() - *line_start > LONGEST_LINE { text.len() } else { *line_start };
        *line_start = 0;
        let rest = text.split_off(settled);
        std::mem::replace(text, rest)
    }

    /// The last line, which has no end yet.
    pub(super) fn finish(&mut self) -> String {
        self.parser.advance(&mut self.lines, &[CANCEL]);
        std::mem::take(&mut self.lines).text
    }
}

impl Lines {
    fn end_line(&mut self) {
        self.text.push('\n');
        (self.line_start, self.returned) = (self.text.len(), false);
    }

    fn erase_line(&mut self) {
        self.text.truncate(self.line_start);
        self.returned = false;
    }
}

impl Perform for Lines {
    fn print(&mut self, character: char) {
        if self.returned {
            self.erase_line();
        }
        self.text.push(if character == '\x7f' { '␡' } else { character });
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returned = true,
            b'\t' => self.print('\t'),
            0x08 if self.text.len() > self.line_start => _ = self.text.pop(),
            b'\n' | 0x07 | 0x08 | 0x0e | 0x0f | CANCEL => {}
            // Shown as its symbol, such as ␀, since dropping it would join what it separates.
            ..0x20 => {
                self.print(char::from_u32(0x2400 + u32::from(byte)).unwrap_or(char::REPLACEMENT_CHARACTER))
            }
            _ => self.print(char::REPLACEMENT_CHARACTER),
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: char) {
        match (action, params.iter().next().and_then(|param| param.first()).copied().unwrap_or(0)) {
            ('G', 0 | 1) => self.returned = true,
            ('K', 0) if !self.returned => {}
            ('K', _) => self.erase_line(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(bytes: &[u8], expected: &str) {
        for size in 1..=bytes.len() {
            let mut screen = Screen::default();
            let text: String = bytes.chunks(size).map(|chunk| screen.push(chunk)).collect();
            assert_eq!(text + &screen.finish(), expected, "in chunks of {size}");
        }
    }

    #[test]
    fn text_comes_through_whole() {
        check("a\tb  \n\n日本 é🦀 é".as_bytes(), "a\tb  \n\n日本 é🦀 é");
        check(b"one\r\ntwo\r\r\n", "one\ntwo\n");
    }

    #[test]
    fn only_the_last_redraw_is_kept() {
        check(b"before\n 10%\r 55%\r100%\r\n", "before\n100%\n");
        check(b"working\x1b[2K\x1b[1Gdone\x1b[K\n|\x08/\x08-", "done\n-");
    }

    #[test]
    fn escapes_go_and_binary_data_hides_nothing() {
        check(b"\x1b[1;31mred\x1b[0m \x1b]8;;http://x\x07link\x1b]8;;\x07", "red link");
        check(b"a\xffb\0c\x1b]never closed\nerror: last\n", "a\u{fffd}b␀c\nerror: last\n");
    }
}
