//! What a host has been told during one action. If it is killed before recording that, the next is told again.

use super::backlog::Backlog;
use crate::protocol::Activity;

pub(super) struct Told {
    pub action: u64,
    pub has_acted: bool,
    pub output: Backlog,
    pub ended: Option<Activity>,
}

impl Told {
    pub(super) fn new(action: u64) -> Self {
        Self { action, has_acted: false, output: Backlog::default(), ended: None }
    }

    /// An end that was told before this belongs to an earlier command.
    pub(super) fn note_command(&mut self) {
        (self.has_acted, self.ended) = (true, None);
    }

    pub(super) fn note_reading(&mut self, bytes: &[u8], dropped: u64, activity: &Activity) {
        self.output.push_after_gap(bytes, dropped);
        if matches!(activity, Activity::Ended { .. }) {
            self.ended = Some(activity.clone());
        }
    }
}
