//! Searching the workspace. Both operations pass over `.git` and what ignore files name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Operation;

/// Which files to look at.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scope {
    /// A folder or a file.
    pub path: PathBuf,
    /// Without a `/`, it matches names at any depth. With one, paths from `path`.
    pub glob: Option<String>,
    pub max_results: usize,
    pub timeout_ms: u64,
}

/// Lists files, newest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Glob(pub Scope);

/// Finds the lines that match a regular expression, in any case, in the order of their paths.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grep {
    pub scope: Scope,
    pub pattern: String,
    /// Lines to add on each side of a match.
    pub context: usize,
    /// Bytes of a long line to keep on each side of its first match.
    pub reach: usize,
}

impl Operation for Glob {
    const METHOD: &'static str = "glob";
    type Output = Found<String>;
}

impl Operation for Grep {
    const METHOD: &'static str = "grep";
    type Output = Found<Line>;
}

/// Paths start at the workspace root, if they are inside it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Found<T> {
    pub items: Vec<T>,
    /// Whether there are more than were asked for, or than fit in an answer.
    pub has_more: bool,
    pub timed_out: bool,
    /// How many files and folders could not be read.
    pub unreadable: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    pub path: String,
    pub number: u64,
    pub text: String,
    /// False for context.
    pub is_match: bool,
    pub lacks_start: bool,
    pub lacks_end: bool,
}
