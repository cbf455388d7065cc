//! A command's output on its way to the model: cleaned, masked, streamed, and cut to its two ends.

use std::path::PathBuf;

use ironhand_workspace::protocol::AppendFile;

use super::screen::Screen;
use crate::Host;

/// Errors come last, so the tail gets more.
const HEAD: usize = 8_000;
const TAIL: usize = 16_000;
const SAVED_LIMIT: u64 = 256 << 20;
/// The most that a Python cell is given.
const WHOLE_LIMIT: u64 = 4 << 20;
const SAVE_BATCH: usize = 512 << 10;

pub(crate) struct Capture<'a> {
    host: &'a dyn Host,
    screen: Screen,
    /// Text that may be the start of a secret.
    unmasked: String,
    head: String,
    tail: String,
    whole: Option<String>,
    bytes: u64,
    lines: u64,
    unsaved: Vec<u8>,
    saved: u64,
    /// Why saving stopped.
    save_failure: Option<String>,
}

impl<'a> Capture<'a> {
    pub(crate) fn new(host: &'a dyn Host) -> Self {
        let (screen, unmasked, head, tail, unsaved, save_failure) = Default::default();
        Self {
            host,
            screen,
            unmasked,
            head,
            tail,
            whole: Some(String::new()),
            bytes: 0,
            lines: 0,
            unsaved,
            saved: 0,
            save_failure,
        }
    }

    pub(crate) async fn push(&mut self, bytes: &[u8]) {
        self.unmasked += &self.screen.push(bytes);
        let text = self.host.masker().mask_stream(&mut self.unmasked);
        self.keep(&text).await;
    }

    /// Puts a remark on a line of its own, at this point in the output.
    pub(crate) async fn push_note(&mut self, note: &str) {
        self.flush().await;
        let so_far = if self.tail.is_empty() { &self.head } else { &self.tail };
        let line_break = if so_far.is_empty() || so_far.ends_with('\n') { "" } else { "\n" };
        self.keep(&format!("{line_break}[{note}]\n")).await;
    }

    /// All of the output, unless it is far too long.
    pub(crate) async fn take_whole(&mut self) -> Option<String> {
        self.flush().await;
        self.whole.take()
    }

    /// The output, or its two ends around a note that says where the rest is.
    pub(crate) async fn finish(mut self) -> String {
        self.flush().await;
        if self.bytes <= (HEAD + TAIL) as u64 {
            return self.head + &self.tail;
        }
        self.save().await;
        // Cut at line ends, unless the lines are so long that little would be left.
        let head =
            self.head.rfind('\n').filter(|&at| at > HEAD / 2).map_or(&*self.head, |at| &self.head[..=at]);
        let tail = &self.tail[self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL))..];
        let tail = tail.find('\n').filter(|&at| at < TAIL / 2).map_or(tail, |at| &tail[at + 1..]);

        let (head_lines, tail_lines) = (count_lines(head), count_lines(tail));
        let first = head_lines + 1;
        let left_out = format!(
            "{} bytes left out, lines {first}-{}",
            self.bytes - (head.len() + tail.len()) as u64,
            first.max(self.lines - tail_lines)
        );
        let path = self.path();
        let whereabouts = match &self.save_failure {
            None => format!("The whole output is in {}", path.display()),
            Some(why) if self.saved == 0 => format!("The output could not be saved: {why}"),
            Some(why) => format!("Only the first {} bytes are in {} ({why})", self.saved, path.display()),
        };
        format!("{}\n[... {left_out}. {whereabouts} ...]\n{tail}", head.strip_suffix('\n').unwrap_or(head))
    }

    async fn flush(&mut self) {
        let mut rest = std::mem::take(&mut self.unmasked) + &self.screen.finish();
        self.host.masker().mask_in_place(&mut rest);
        self.keep(&rest).await;
    }

    async fn keep(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.host.stream(text);
        self.bytes += text.len() as u64;
        self.whole = self.whole.take().filter(|_| self.bytes <= WHOLE_LIMIT).map(|whole| whole + text);
        self.lines += count_lines(text);
        let room = if self.tail.is_empty() { HEAD - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        if self.tail.len() > 2 * TAIL {
            self.tail.drain(..self.tail.floor_char_boundary(self.tail.len() - TAIL));
        }
        if self.save_failure.is_none() {
            self.unsaved.extend_from_slice(text.as_bytes());
            if self.unsaved.len() >= SAVE_BATCH {
                self.save().await;
            }
        }
    }

    async fn save(&mut self) {
        let mut batch = std::mem::take(&mut self.unsaved);
        if self.saved + batch.len() as u64 > SAVED_LIMIT {
            batch.truncate((SAVED_LIMIT - self.saved) as usize);
            self.save_failure = Some(format!("the limit is {} MiB", SAVED_LIMIT >> 20));
        }
        if !batch.is_empty() {
            match self.host.workspace().call(&AppendFile { path: self.path() }, &batch).await {
                Ok(_) => self.saved += batch.len() as u64,
                Err(failure) => self.save_failure = Some(failure.message),
            }
        }
    }

    fn path(&self) -> PathBuf {
        self.host.workspace().description().temp.join(format!(
            "output-{}-{}.txt",
            self.host.shell(),
            self.host.action()
        ))
    }
}

fn count_lines(text: &str) -> u64 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u64
}
