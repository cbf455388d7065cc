//! Finds files and lines, with ripgrep's libraries.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch, sinks};
use ignore::{DirEntry, WalkBuilder};
use serde_json::Value;

use crate::protocol::search::{Found, Glob, Grep, Line, Scope};
use crate::protocol::{Failure, Hello, Operation, Response};
use crate::serve::{blocking, output, parse};

const MAX_ANSWER_BYTES: usize = 4 << 20;
/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 32 << 20;

pub(crate) async fn answer(setup: Arc<Hello>, method: &str, params: Value) -> Response {
    // Dropped with this future, which tells the searching thread to stop.
    let asker = Arc::new(());
    let patience = |scope: &Scope| Patience {
        asker: Arc::downgrade(&asker),
        start: Instant::now(),
        limit: Duration::from_millis(scope.timeout_ms),
    };
    if method == Glob::METHOD {
        let Glob(scope) = parse(params)?;
        let patience = patience(&scope);
        return output::<Glob>(blocking(move || glob(&setup.root, &scope, &patience)).await?);
    }
    let request: Grep = parse(params)?;
    let patience = patience(&request.scope);
    output::<Grep>(blocking(move || grep(&setup.root, &request, &patience)).await?)
}

fn glob(root: &Path, scope: &Scope, patience: &Patience) -> Result<Found<String>, Failure> {
    let (mut newest, mut has_more) = (BinaryHeap::new(), false);
    let unreadable = walk(root, scope, patience, |entry| {
        if entry.path().is_file() {
            let modified = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
            newest.push((Reverse(modified), name(root, entry.path())));
            has_more |= newest.len() > scope.max_results && newest.pop().is_some();
        }
        ControlFlow::Continue(())
    })?;
    let items = newest.into_sorted_vec().into_iter().map(|(_, path)| path).collect();
    Ok(Found { items, has_more, timed_out: patience.is_spent(), unreadable })
}

fn grep(root: &Path, request: &Grep, patience: &Patience) -> Result<Found<Line>, Failure> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(true).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    let matcher = builder.build(&request.pattern).map_err(|error| {
        Failure::other(format!(
            "the pattern is not valid. It is matched against one line at a time, and a literal ( [ {{ or * \
             needs a \\ before it.\n{error}"
        ))
    })?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .before_context(request.context)
        .after_context(request.context)
        .build();
    let found = Found { items: Vec::new(), has_more: false, timed_out: false, unreadable: 0 };
    let mut lines = Lines { request, matcher: &matcher, path: String::new(), matches: 0, bytes: 0, found };
    let unlisted = walk(root, &request.scope, patience, |entry| {
        // A pipe or a device might never end.
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            lines.path = name(root, entry.path());
            let searched = File::open(entry.path())
                .and_then(|file| searcher.search_reader(&matcher, Impatient(file, patience), &mut lines));
            lines.found.unreadable += usize::from(searched.is_err() && !patience.is_spent());
        }
        if lines.found.has_more { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(Found { timed_out: patience.is_spent(), unreadable: lines.found.unreadable + unlisted, ..lines.found })
}

/// Visits what is in scope, and counts the folders that cannot be listed.
fn walk(
    root: &Path,
    scope: &Scope,
    patience: &Patience,
    mut visit: impl FnMut(&DirEntry) -> ControlFlow<()>,
) -> Result<usize, Failure> {
    let mut start = root.join(&scope.path);
    if let Err(error) = start.metadata() {
        return Err(Failure::other(format!("{} cannot be searched: {error}", start.display())));
    }
    let filter = scope.glob.as_deref().map(|glob| narrow(&mut start, glob)).transpose()?;
    if !start.exists() {
        return Ok(0);
    }
    let mut walker = WalkBuilder::new(start.components().collect::<PathBuf>());
    walker.hidden(false).require_git(false).sort_by_file_name(Ord::cmp);
    walker.filter_entry(|entry| entry.file_name() != ".git");
    let mut unreadable = 0;
    for entry in walker.build().take_while(|_| !patience.is_spent()) {
        let Ok(entry) = entry.inspect_err(|error| unreadable += usize::from(error.is_io())) else { continue };
        let below = entry.path().strip_prefix(&start).ok().filter(|_| entry.depth() > 0);
        let relative = below.unwrap_or(Path::new(entry.file_name()));
        if filter.as_ref().is_none_or(|filter| filter.is_match(relative)) && visit(&entry).is_break() {
            break;
        }
    }
    Ok(unreadable)
}

/// Moves the glob's leading folders onto `start`, so that it may be absolute, or name an ignored folder.
fn narrow(start: &mut PathBuf, glob: &str) -> Result<GlobMatcher, Failure> {
    let literal = &glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())];
    let (folders, rest) = glob.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    if !folders.is_empty() {
        start.push(folders);
    }
    let rest = match rest {
        "" => "**".into(),
        _ if glob.contains('/') => rest.into(),
        _ => format!("**/{rest}"),
    };
    let built = GlobBuilder::new(&rest).literal_separator(true).empty_alternates(true).build();
    let invalid =
        |error: globset::Error| Failure::other(format!("`{glob}` is not a valid glob: {}", error.kind()));
    Ok(built.map_err(invalid)?.compile_matcher())
}

fn name(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().into()
}

struct Patience {
    asker: Weak<()>,
    start: Instant,
    limit: Duration,
}

impl Patience {
    fn is_spent(&self) -> bool {
        self.asker.strong_count() == 0 || self.start.elapsed() >= self.limit
    }
}

/// Lets the time run out in the middle of a huge file.
struct Impatient<'a>(File, &'a Patience);

impl Read for Impatient<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_spent() { Err(io::ErrorKind::TimedOut.into()) } else { self.0.read(buffer) }
    }
}

struct Lines<'a> {
    request: &'a Grep,
    matcher: &'a RegexMatcher,
    path: String,
    matches: usize,
    bytes: usize,
    found: Found<Line>,
}

impl Lines<'_> {
    /// Returns whether to go on.
    fn keep(&mut self, line: &[u8], number: Option<u64>, is_match: bool) -> bool {
        self.matches += usize::from(is_match);
        if self.matches > self.request.scope.max_results || self.bytes > MAX_ANSWER_BYTES {
            self.found.has_more = true;
            return false;
        }
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches(['\r', '\n']);
        let at = if is_match { self.end_of_match(line.as_bytes()) } else { 0 };
        let start = line.floor_char_boundary(at.saturating_sub(self.request.reach));
        let end = line.ceil_char_boundary(start.saturating_add(self.request.reach.saturating_mul(2)));
        self.bytes += self.path.len() + end - start + size_of::<Line>();
        self.found.items.push(Line {
            path: self.path.clone(),
            number: number.unwrap_or(0),
            text: line[start..end].into(),
            is_match,
            lacks_start: start > 0,
            lacks_end: end < line.len(),
        });
        true
    }

    /// Roughly where the first match in a long line ends. The searcher only says whether some text matches.
    fn end_of_match(&self, line: &[u8]) -> usize {
        let (mut low, mut high) = (0, line.len());
        while high - low > 32 && high > self.request.reach {
            let (middle, mut matches) = (low.midpoint(high), false);
            let note = sinks::Bytes(|_, _| {
                matches = true;
                Ok(false)
            });
            let _ = Searcher::new().search_slice(self.matcher, &line[..middle], note);
            if matches { high = middle } else { low = middle }
        }
        low
    }
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok(self.keep(line.bytes(), line.line_number(), true))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.keep(line.bytes(), line.line_number(), false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_stops_when_time_is_up_or_nobody_waits() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("a"), "").unwrap();
        let scope = Scope { path: ".".into(), glob: None, max_results: 9, timeout_ms: 0 };
        let asker = Arc::new(());
        for (asker, limit, stops) in [
            (Arc::downgrade(&asker), Duration::MAX, false),
            (Arc::downgrade(&asker), Duration::ZERO, true),
            (Weak::new(), Duration::MAX, true),
        ] {
            let found = glob(root.path(), &scope, &Patience { asker, start: Instant::now(), limit }).unwrap();
            assert_eq!((found.timed_out, found.items.is_empty()), (stops, stops));
        }
    }
}
