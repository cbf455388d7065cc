//! Reads each test's status from a runner's output.
//!
//! SWE-bench's lists of tests hold whatever names its own parsers made of that output, odd ones included. So these
//! have to give the same names, and the parsers behind the `run_tests` tool would not do.

use std::collections::BTreeMap;

use serde::Serialize;

pub(super) type Statuses = BTreeMap<String, Status>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Status {
    Passed,
    Failed,
    Skipped,
    Error,
    Xfail,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum Parser {
    /// A name ends at its first space.
    Pytest,
    /// The same, and a parameter that is a path keeps only its last part.
    PytestWithPaths,
    /// The same as the first, with numbers for mouse buttons.
    Matplotlib,
    /// A name may have spaces, and a line colours.
    PytestInColour,
    Seaborn,
    Django,
    Sympy,
    Go,
    Cargo,
}

impl Status {
    pub(super) fn is_pass(self) -> bool {
        matches!(self, Self::Passed | Self::Xfail)
    }

    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "PASSED" => Self::Passed,
            "FAILED" => Self::Failed,
            "SKIPPED" => Self::Skipped,
            "ERROR" => Self::Error,
            "XFAIL" => Self::Xfail,
            _ => return None,
        })
    }
}

impl Parser {
    /// By its name in a row's `log_parser`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("parse_log_")? {
            "pytest" | "astroid" | "flask" | "marshmallow" | "pvlib" | "pyvista" | "sqlfluff" | "xarray" => {
                Self::Pytest
            }
            "pytest_options" | "pydicom" | "requests" | "pylint" => Self::PytestWithPaths,
            "pytest_v2" | "astropy" | "scikit" | "sphinx" => Self::PytestInColour,
            "matplotlib" => Self::Matplotlib,
            "seaborn" => Self::Seaborn,
            "django" => Self::Django,
            "sympy" => Self::Sympy,
            "gotest" => Self::Go,
            "cargo" => Self::Cargo,
            _ => return None,
        })
    }

    /// A test's last mention counts.
    pub(super) fn read(self, log: &str) -> Statuses {
        let read_line: fn(&str) -> Option<(String, Status)> = match self {
            Self::Pytest => pytest,
            Self::PytestWithPaths => {
                |line| pytest(line).map(|(name, status)| (without_folders(name), status))
            }
            Self::Matplotlib => {
                |line| pytest(&line.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3"))
            }
            Self::PytestInColour => pytest_in_colour,
            Self::Seaborn => seaborn,
            Self::Sympy => sympy,
            Self::Go => go,
            Self::Cargo => cargo,
            Self::Django => return django(log),
        };
        log.lines().filter_map(read_line).collect()
    }
}

fn pytest(line: &str) -> Option<(String, Status)> {
    let mut words = line.split_whitespace();
    let status = words.next().filter(|word| line.starts_with(word)).and_then(Status::named)?;
    let name = words.next().filter(|name| !is_count_of_skips(status, name))?;
    Some((name.into(), status))
}

/// As in `SKIPPED [3] tests/test_a.py:9: no network`.
fn is_count_of_skips(status: Status, word: &str) -> bool {
    let inside = word.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    status == Status::Skipped && inside.is_some_and(|it| it.parse::<u64>().is_ok())
}

fn without_folders(name: String) -> String {
    let parts = name.split_once('[').and_then(|(test, rest)| Some((test, rest.rsplit_once(']')?.0)));
    match parts {
        Some((test, path)) if path.starts_with('/') && !path.starts_with("//") && !path.contains('*') => {
            format!("{test}[/{}]", path.rsplit('/').next().unwrap_or_default())
        }
        Some((test, parameters)) => format!("{test}[{parameters}]"),
        None => name,
    }
}

fn pytest_in_colour(line: &str) -> Option<(String, Status)> {
    let line = without_colours(line);
    let line = if line.starts_with("FAILED") { line.split(" - ").next()? } else { &line };
    let words: Vec<_> = line.split_whitespace().collect();
    let ((first, after), (last, before)) = (words.split_first()?, words.split_last()?);
    match Status::named(first).filter(|_| line.starts_with(first)) {
        Some(status) => (!is_count_of_skips(status, after.first()?)).then(|| (after.join(" "), status)),
        // Older versions put the status last.
        None if !before.is_empty() && line.ends_with(last) => Some((before.join(" "), Status::named(last)?)),
        None => None,
    }
}

fn without_colours(line: &str) -> String {
    let mut pieces = line.split('[');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_digits = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        match after_digits.strip_prefix('m').filter(|_| after_digits.len() < piece.len()) {
            Some(rest) => plain += rest,
            None => plain.extend(["[", piece]),
        }
    }
    plain.replace(|c| c < ' ', "")
}

fn seaborn(line: &str) -> Option<(String, Status)> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["FAILED", name, ..] if line.starts_with('F') => Some((name.into(), Status::Failed)),
        [name, "PASSED", ..] if line.contains(" PASSED ") => Some((name.into(), Status::Passed)),
        ["PASSED", name, ..] if line.starts_with('P') => Some((name.into(), Status::Passed)),
        _ => None,
    }
}

fn sympy(line: &str) -> Option<(String, Status)> {
    let words: Vec<_> = line.split_whitespace().collect();
    match words[..] {
        // The heading of a traceback.
        [rule, name, _] if rule.starts_with('_') && name.contains(".py:") => {
            Some((name.into(), Status::Failed))
        }
        [name, .., "ok"] if name.starts_with("test_") => Some((name.into(), Status::Passed)),
        [name, .., "F"] if name.starts_with("test_") => Some((name.into(), Status::Failed)),
        [name, .., "E"] if name.starts_with("test_") => Some((name.into(), Status::Error)),
        _ => None,
    }
}

fn go(line: &str) -> Option<(String, Status)> {
    let (word, rest) = line.trim().strip_prefix("--- ")?.split_once(": ")?;
    let status = [("PASS", Status::Passed), ("FAIL", Status::Failed), ("SKIP", Status::Skipped)];
    let (_, status) = status.into_iter().find(|(known, _)| *known == word)?;
    Some((rest.strip_suffix(')')?.rsplit_once(" (")?.0.into(), status))
}

fn cargo(line: &str) -> Option<(String, Status)> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["test", name, "...", "ok"] => Some((name.into(), Status::Passed)),
        ["test", name, "...", "FAILED"] => Some((name.into(), Status::Failed)),
        _ => None,
    }
}

/// Python's unittest, verbose. What a test prints comes between its name and its `ok`.
fn django(log: &str) -> Statuses {
    /// The one test of Django's whose result is lost in what it prints.
    const ALWAYS_PASSES: &str = "--version is equivalent to version";
    /// And one whose name follows other output.
    const STRAY: &str = "Applying sites.0002_alter_domain_unique...";
    let (mut statuses, mut running) = (Statuses::new(), None);
    for line in log.lines().map(str::trim) {
        running = line.split_once(" ... ").map(|(name, _)| name).or(running);
        let passed = [" ... ok", " ... OK", " ...  OK"].iter().find_map(|end| line.strip_suffix(end));
        let after_stray =
            passed.and_then(|it| it.strip_prefix(STRAY)).filter(|it| it.starts_with("test_no_migrations"));
        let heading = |word: &str| line.split_whitespace().nth(1).filter(|_| line.starts_with(word));
        let mentions = [
            (Some(ALWAYS_PASSES).filter(|name| line.contains(name)), Status::Passed),
            (after_stray.or(passed), Status::Passed),
            (line.split_once(" ... skipped").map(|(name, _)| name), Status::Skipped),
            (line.strip_suffix(" ... FAIL").or(heading("FAIL:")), Status::Failed),
            (line.strip_suffix(" ... ERROR").or(heading("ERROR:")), Status::Error),
            (running.filter(|_| line.starts_with("ok")), Status::Passed),
        ];
        statuses.extend(mentions.into_iter().filter_map(|(name, status)| Some((name?.to_owned(), status))));
    }
    statuses
}
