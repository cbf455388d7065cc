//! Terminal output that the host has not taken yet.

use std::time::{Duration, Instant};

/// Beyond this, the command waits for a host that is reading.
const FULL: usize = 256 << 10;
/// Beyond this, the older half is dropped.
const LIMIT: usize = 2 << 20;
/// A host that has taken nothing for this long has turned to other things.
const ATTENTION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Backlog {
    bytes: Vec<u8>,
    dropped: u64,
    last_taken: Option<Instant>,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > LIMIT {
            // At a line end, so that the host is not left with half a secret that it cannot mask.
            let half = self.bytes.len() - LIMIT / 2;
            let cut =
                self.bytes[half..].iter().position(|&byte| byte == b'\n').map_or(half, |at| half + at + 1);
            self.bytes.drain(..cut);
            self.dropped += cut as u64;
        }
    }

    /// Only the start can be missing, so a gap costs all that came before it.
    pub(super) fn push_after_gap(&mut self, bytes: &[u8], gap: u64) {
        if gap > 0 {
            self.dropped += gap + std::mem::take(&mut self.bytes).len() as u64;
        }
        self.push(bytes);
    }

    /// Puts output that was taken before this in front of it again.
    pub(super) fn put_back(&mut self, mut earlier: Self) {
        earlier.push_after_gap(&self.bytes, self.dropped);
        *self = earlier;
    }

    /// The output, and how many bytes were dropped before it.
    pub(super) fn take(&mut self) -> (Vec<u8>, u64) {
        self.last_taken = Some(Instant::now());
        (std::mem::take(&mut self.bytes), std::mem::take(&mut self.dropped))
    }

    /// How long to wait for the host before reading more, if at all.
    pub(super) fn patience(&self) -> Option<Duration> {
        let idle = self.last_taken.map_or(Duration::ZERO, |at| at.elapsed());
        ATTENTION.checked_sub(idle).filter(|_| self.bytes.len() >= FULL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unread_output_keeps_its_latest_whole_lines_and_counts_the_rest() {
        let mut backlog = Backlog::default();
        (0..500_000).for_each(|n| backlog.push(format!("line {n:06}\n").as_bytes()));
        let (bytes, dropped) = backlog.take();
        assert!(bytes.len() <= LIMIT && bytes.starts_with(b"line ") && bytes.ends_with(b"line 499999\n"));
        assert_eq!(dropped + bytes.len() as u64, 500_000 * 12);
    }
}
