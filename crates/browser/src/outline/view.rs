//! The part of an outline that is worth its tokens: what is near the viewport, or what has changed.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{Line, Outline};

const MOST_BYTES: usize = 10_000;
const DIFF_TIME: Duration = Duration::from_secs(1);

/// An outline that was reported.
pub(crate) struct Seen {
    document: u64,
    lines: Vec<String>,
}

impl Seen {
    pub(crate) fn of(outline: &Outline) -> Self {
        Self {
            document: outline.document,
            lines: outline.lines.iter().map(|line| line.text.clone()).collect(),
        }
    }
}

impl Outline {
    /// The lines nearest to the viewport, in the page's order, and whether any are left out.
    pub(crate) fn window(&self) -> (String, bool) {
        if self.lines.is_empty() {
            return ("[The page is blank.]".into(), false);
        }
        // People read downwards, so what is above counts as further away.
        let distance = |line: &Line| (-4.0 * line.top).max(line.top - self.view_height).max(0.0);
        let mut nearest: Vec<_> = self.lines.iter().enumerate().collect();
        nearest.sort_by(|(_, a), (_, b)| distance(a).total_cmp(&distance(b)));
        let (mut is_shown, mut bytes) = (vec![false; self.lines.len()], 0);
        for (position, line) in nearest {
            bytes += line.text.len() + 1;
            is_shown[position] = bytes <= MOST_BYTES;
        }
        let lines: Vec<_> = self.lines.iter().zip(is_shown).collect();
        let mut text = Vec::new();
        for run in lines.chunk_by(|a, b| a.1 == b.1) {
            match run {
                [(_, true), ..] => text.extend(run.iter().map(|(line, _)| line.text.clone())),
                _ => text.push(format!("[… {} more lines]", run.len())),
            }
        }
        let is_cut = bytes > MOST_BYTES;
        text.extend(
            is_cut.then(|| "[Scroll to see other parts, or read it all with browser_get_content.]".into()),
        );
        (text.join("\n"), is_cut)
    }

    /// `None` if that was another page.
    pub(crate) fn changes_since(&self, seen: &Seen) -> Option<String> {
        if seen.document != self.document {
            return None;
        }
        let (old, new) = (&seen.lines, Seen::of(self).lines);
        if *old == new {
            return Some("The outline has not changed.".into());
        }
        let mut text = vec!["Changes to the outline:".to_owned()];
        for change in
            capture_diff_slices_deadline(Algorithm::Myers, old, &new, Some(Instant::now() + DIFF_TIME))
        {
            if change.tag() != DiffTag::Equal {
                text.extend(old[change.old_range()].iter().map(|line| format!("- {line}")));
                text.extend(new[change.new_range()].iter().map(|line| format!("+ {line}")));
            }
        }
        Some(text.join("\n"))
    }
}
