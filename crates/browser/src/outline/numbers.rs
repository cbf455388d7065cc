//! An element keeps its number while it lives, and no other ever gets it. So an old number cannot hit the wrong one.

use std::collections::HashMap;

/// Beyond this, a page that keeps replacing its elements has them all numbered afresh.
const MOST: usize = 200_000;

pub(crate) struct Numbers {
    pub last: u64,
    /// By document, and Chromium's id for the node.
    given: HashMap<(u64, u64), u64>,
}

impl Numbers {
    pub(crate) fn after(last: u64) -> Self {
        Self { last, given: HashMap::new() }
    }

    pub(super) fn of(&mut self, document: u64, node: u64) -> u64 {
        *self.given.entry((document, node)).or_insert_with(|| {
            self.last = self.last.saturating_add(1);
            self.last
        })
    }

    /// The document and node that have this number.
    pub(crate) fn find(&self, index: u64) -> Option<(u64, u64)> {
        self.given.iter().find(|(_, given)| **given == index).map(|(place, _)| *place)
    }

    pub(super) fn keep_documents(&mut self, live: &[u64]) {
        self.given.retain(|(document, _), _| live.contains(document));
        if self.given.len() > MOST {
            self.given.clear();
        }
    }
}
