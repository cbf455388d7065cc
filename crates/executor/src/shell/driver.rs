//! The lines that drive bash, and the reports that it sends back.
//!
//! Bash is interactive, for job control and so that Ctrl-C abandons a whole command line. It reads these
//! lines from a pipe, and its own output, prompts included, goes nowhere. Only the command sees the terminal.
//! Nothing here relies on traps or `PROMPT_COMMAND`, which commands overwrite.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::protocol::ShellState;

/// Bash starts with the report pipe as its output and the terminal as its error stream. This moves them to
/// descriptors that scripts do not use, and that stay legal under `ulimit -n 64`.
pub(super) const PRELUDE: &str = r#"exec 58<&2 59>&1 >/dev/null 2>&1
set +H +o history; unset HISTFILE MAILCHECK; export -n PS1
__ironhand_report() { builtin printf '\036\037%s\0%s\0%s\0' "$1" "$?" "${PWD-}"; builtin declare -px; builtin printf '\0'; } >&59
readonly -f __ironhand_report
"#;

/// Opens a report, so that one which a signal cut short can be skipped.
const REPORT_START: &[u8] = b"\x1e\x1f";

/// Bash keeps these up itself.
const UNSAVED: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

pub(super) fn run(command: &[u8], last_exit_code: i32, move_to: Option<&Path>) -> String {
    let directory = move_to.map_or(r#""${PWD-.}""#.into(), |path| quote(path.as_os_str().as_bytes()));
    // The directory may have been deleted and made again, leaving bash in the old one.
    let mut line = format!(r"[[ . -ef {directory} ]] || \builtin cd -- {directory} || \builtin :; ");
    if last_exit_code != 0 {
        // Gives `$?` back, without setting off `set -e`.
        let _ = write!(line, r"(\builtin exit {last_exit_code}) && \builtin :; ");
    }
    let _ = writeln!(line, r"\builtin eval -- {} <&58 >&58 2>&58 58>&- 59>&-", quote(command));
    line
}

/// Asks for the exit code and state. It has no quotes, so no part of it can leave bash inside a string.
pub(super) fn report(command: u64) -> String {
    format!("__ironhand_report {command}\n")
}

pub(crate) fn restore(state: &ShellState) -> String {
    let mut lines = String::new();
    if !state.directory.is_empty() {
        let _ = writeln!(lines, "cd -- {}", quote(state.directory.as_bytes()));
    }
    for (name, declaration) in &state.exports {
        let _ = match declaration {
            Some(declaration) => writeln!(lines, "eval {}", quote(declaration.as_bytes())),
            None => writeln!(lines, "unset -v {}", quote(name.as_bytes())),
        };
    }
    lines
}

/// One word in any locale. Even a piece of it, should a signal cut the line, is no command.
pub(crate) fn quote(bytes: &[u8]) -> String {
    let mut quoted = String::from("$'");
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() {
            quoted.push(char::from(byte));
        } else {
            let _ = write!(quoted, "\\{byte:03o}");
        }
    }
    quoted + "'"
}

#[derive(Debug, PartialEq)]
pub(super) struct Report {
    pub command: u64,
    pub exit_code: i32,
    pub directory: String,
    pub exports: Exports,
}

/// Each exported variable's declaration, by name.
pub(super) type Exports = BTreeMap<String, String>;

impl Report {
    /// Removes the first whole report from `buffer`.
    pub(super) fn take(buffer: &mut Vec<u8>) -> Option<Self> {
        loop {
            let start = find(buffer, REPORT_START)? + REPORT_START.len();
            let next = find(&buffer[start..], REPORT_START).map(|at| start + at);
            let fields: Vec<_> =
                buffer[start..next.unwrap_or(buffer.len())].split(|&byte| byte == 0).collect();
            let report = Self::parse(&fields);
            buffer.drain(..if report.is_some() { next.unwrap_or(buffer.len()) } else { next? });
            if report.is_some() {
                return report;
            }
        }
    }

    fn parse(fields: &[&[u8]]) -> Option<Self> {
        let [command, exit_code, directory, exports, _] = fields else { return None };
        let text = String::from_utf8_lossy;
        Some(Self {
            command: text(command).parse().ok()?,
            exit_code: text(exit_code).parse().ok()?,
            directory: text(directory).into(),
            exports: split_declarations(&text(exports)),
        })
    }

    /// The state, as it differs from a new shell's exports.
    pub(super) fn state(self, baseline: &Exports) -> ShellState {
        let unset = baseline.keys().filter(|name| !self.exports.contains_key(*name));
        let mut exports: BTreeMap<_, _> = unset.map(|name| (name.clone(), None)).collect();
        let changed =
            self.exports.into_iter().filter(|(name, declaration)| baseline.get(name) != Some(declaration));
        exports.extend(changed.map(|(name, declaration)| (name, Some(declaration))));
        ShellState { directory: self.directory, exports }
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted)
}

/// Splits the output of `declare -px`. Older versions of bash leave line breaks inside quotes.
fn split_declarations(text: &str) -> Exports {
    let (mut quote, mut escaped) = (None, false);
    let ends_declaration = |character| {
        match (character, quote) {
            _ if escaped => escaped = false,
            ('\\', _) => escaped = true,
            ('\n', None) => return true,
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
        false
    };
    let named = text.split(ends_declaration).filter_map(|declaration| {
        let name = declaration.splitn(3, ' ').nth(2)?.split('=').next()?;
        (!UNSAVED.contains(&name)).then(|| (name.to_owned(), declaration.to_owned()))
    });
    named.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_cut_short_is_skipped_and_a_partial_one_awaited() {
        let whole = b"\x1e\x1f7\x00130\x00/w\x00declare -x A=\"one\ndeclare -x B=\\\"\"\ndeclare -rx C=$'\\''\ndeclare -x PWD=\"/w\"\n\x00";
        let mut buffer = [b"\x1e\x1f7\x000\x00/w\x00declare", &whole[..20]].concat();
        assert_eq!(Report::take(&mut buffer), None);
        buffer.extend(&whole[20..]);
        let exports = [("A", "declare -x A=\"one\ndeclare -x B=\\\"\""), ("C", "declare -rx C=$'\\''")];
        let exports = exports.map(|(name, text)| (name.to_owned(), text.to_owned())).into();
        assert_eq!(
            Report::take(&mut buffer),
            Some(Report { command: 7, exit_code: 130, directory: "/w".into(), exports })
        );
        assert!(buffer.is_empty());
    }
}
