//! One file of settings, whatever its format, and what became of it.

use std::fmt;
use std::path::{Path, PathBuf};

use super::document::{Document, Entry};
use super::dotenv::Variable;
use super::mistakes::{among_blanks, check_rules, validate};
use crate::{Error, Result};

/// It has no `Debug`, because it may hold keys.
#[derive(Clone, Default)]
pub(super) struct Source {
    pub path: PathBuf,
    pub kind: Kind,
    /// Of its content, if the file is a project's.
    pub digest: Option<String>,
    pub is_trusted: bool,
    pub entries: Vec<Entry>,
    pub variables: Vec<Variable>,
    pub servers: Vec<ironhand_mcp::Entry>,
    pub workspace_base: Option<String>,
    /// The keys that mean nothing to Ironhand.
    pub unsupported: Vec<String>,
    /// Why nothing in it is used.
    pub problem: Option<String>,
    /// Whether it may well be meant for the project's own program, so that no run should warn of it.
    pub is_incidental: bool,
    /// What applies only once the file is trusted: each name, and its value as it can be shown.
    pub waiting: Vec<(String, String)>,
    /// The same for what the environment overrides at present. Trust grants it too, but no run asks for it.
    pub shadowed: Vec<(String, String)>,
    /// The variable for whose sake the model, key and address in it are all left out.
    pub set_aside_by: Option<&'static str>,
}

/// Among a project's files, the later kinds win.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    OpenHands,
    #[default]
    Own,
    Dotenv,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Origin {
    File(PathBuf, Option<usize>),
    Variable(&'static str),
    Stored(&'static str),
    Flag,
}

impl Source {
    pub(super) fn new(path: &Path, kind: Kind) -> Self {
        Self { path: path.into(), kind, is_trusted: true, ..Self::default() }
    }

    /// A file in Ironhand's own format, in which any mistake is an error.
    pub(super) fn own(path: &Path, text: &str) -> Result<Self> {
        let document = Document::parse(path, text)?;
        let mut entries = document.entries();
        let check = |entry: &Entry| validate(&entry.alone()).and_then(|_| check_rules(entry));
        let wrong = entries.iter().find_map(|entry| Some((check(entry).err()?, entry.line)));
        if let Some((mistake, line)) = wrong.or_else(|| Some((among_blanks(&document.blanks)?, None))) {
            let line = document.lines.get(&mistake.key).copied().or(line);
            return Err(Error::config(format!("{}: {}", Origin::file(path, line), mistake.message)));
        }
        entries.retain(|entry| !entry.value.is_table());
        Ok(Self { entries, ..Self::new(path, Kind::Own) })
    }

    pub(super) fn failed(path: &Path, kind: Kind, problem: impl ToString) -> Self {
        Self { problem: Some(problem.to_string()), ..Self::new(path, kind) }
    }

    pub(super) fn shadow(&mut self, name: String, value: String, winner: &str) {
        if !self.is_trusted {
            self.shadowed.push((name, format!("{value} (whenever your {winner} does not override it)")));
        }
    }

    pub(super) fn is_in_force(&self) -> bool {
        self.is_trusted && self.problem.is_none()
    }
}

impl Origin {
    pub(super) fn file(path: &Path, line: Option<usize>) -> Self {
        Self::File(path.into(), line)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path, Some(line)) => write!(f, "{}, line {line}", path.display()),
            Self::File(path, None) => write!(f, "{}", path.display()),
            Self::Variable(name) => write!(f, "the variable {name}"),
            Self::Stored(name) => write!(f, "the stored secret {name}"),
            Self::Flag => f.write_str("a flag"),
        }
    }
}
