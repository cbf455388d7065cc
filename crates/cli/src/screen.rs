//! Styled text for people. Whatever a model or a command wrote stays text: no escape gets through.

use std::io::{self, IsTerminal, Write};

use anstyle::Style;
use ironhand_tui::style::defuse;
pub(crate) use ironhand_tui::style::{ACCENT, BAD, CAUTION, FAINT, GOOD, PLAIN, STRONG};

pub(crate) struct Screen {
    out: Box<dyn Write>,
    has_colour: bool,
    /// How many line ends the text so far ends with. The top of the screen counts as a blank line.
    line_ends: usize,
    failure: Option<io::Error>,
}

impl Screen {
    pub(crate) fn stdout() -> Self {
        Self::new(io::stdout())
    }

    pub(crate) fn stderr() -> Self {
        Self::new(io::stderr())
    }

    fn new(out: impl Write + IsTerminal + 'static) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is_forced = variable("CLICOLOR_FORCE").is_some_and(|value| value != "0");
        let is_capable = out.is_terminal() && variable("TERM").as_deref() != Some("dumb");
        Self {
            out: Box::new(out),
            has_colour: variable("NO_COLOR").is_none() && (is_forced || is_capable),
            line_ends: 2,
            failure: None,
        }
    }

    pub(crate) fn write(&mut self, style: Style, text: &str) {
        let text = defuse(text);
        let trailing = text.len() - text.trim_end_matches('\n').len();
        self.line_ends = if trailing == text.len() { self.line_ends + trailing } else { trailing };
        let styled =
            if self.has_colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text };
        if self.failure.is_none() {
            self.failure = self.out.write_all(styled.as_bytes()).err();
        }
    }

    /// Writes `text` on a line of its own.
    pub(crate) fn line(&mut self, style: Style, text: &str) {
        self.end_line();
        self.write(style, text);
        self.write(PLAIN, "\n");
    }

    pub(crate) fn warning(&mut self, text: &str) {
        self.line(CAUTION, &format!("warning: {text}"));
    }

    pub(crate) fn end_line(&mut self) {
        self.pad(1);
    }

    pub(crate) fn end_paragraph(&mut self) {
        self.pad(2);
    }

    fn pad(&mut self, line_ends: usize) {
        if self.line_ends < line_ends {
            self.write(PLAIN, &"\n".repeat(line_ends - self.line_ends));
        }
    }

    /// Says whether everything was written.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.end_line();
        self.failure.map_or_else(|| self.out.flush(), Err)
    }
}
