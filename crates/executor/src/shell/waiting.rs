//! Tells whether a silent command is waiting for input, from the system calls that it is blocked in.

use std::time::{Duration, Instant};

use rustix::termios::LocalModes;

use super::pty::Pty;
use crate::processes;
use crate::protocol::Activity;

/// Build tools and servers watch the terminal while they work, so they must also be idle for this long.
const IDLE_BEFORE_LISTENING: Duration = Duration::from_millis(800);

/// Follows one stretch of silence.
#[derive(Default)]
pub(super) struct Watcher {
    /// The processor time of the foreground job, and since when it has stood still.
    idle: Option<(u64, Instant)>,
}

/// How a thread is attending to the terminal, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
enum Attention {
    Elsewhere,
    /// The system would not say.
    Unknown,
    Watching,
    Reading,
}

impl Watcher {
    pub(super) fn look(&mut self, pty: &Pty) -> Activity {
        let Some(group) = pty.foreground_group() else { return Activity::Running };
        let job = processes::trees(|process| process.group == group);
        let ticks = job.iter().map(|process| process.cpu_ticks).sum();
        let (_, since) = *self
            .idle
            .insert(self.idle.filter(|(seen, _)| *seen == ticks).unwrap_or((ticks, Instant::now())));
        let is_idle = since.elapsed() >= IDLE_BEFORE_LISTENING;

        // Only the foreground group itself can read the terminal.
        let members = job.iter().filter(|process| process.group == group);
        let attention = members.map(|process| attention(process.id, pty)).max().unwrap_or(Attention::Unknown);
        // Programs turn these off to ask for a password, or to take single keys.
        let looks_like_a_prompt = || !pty.local_modes().contains(LocalModes::ECHO | LocalModes::ICANON);
        match attention {
            // A thread that only listens for a key, beside others at work, is no prompt.
            Attention::Reading if job.iter().all(|process| process.threads == 1) => Activity::Reading,
            Attention::Reading | Attention::Watching if is_idle => Activity::Listening,
            Attention::Unknown if is_idle && looks_like_a_prompt() => Activity::Listening,
            _ => Activity::Running,
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn attention(_: processes::ProcessId, _: &Pty) -> Attention {
    Attention::Unknown
}

#[cfg(target_os = "linux")]
use linux::attention;

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
    use std::path::PathBuf;

    use super::{Attention, Pty};
    use crate::processes::ProcessId;

    /// Bounds the work for a process that watches very many descriptors.
    const MAX_DESCRIPTORS: u64 = 1024;

    pub(super) fn attention(process: ProcessId, pty: &Pty) -> Attention {
        let Ok(terminal) = rustix::fs::fstat(pty.slave()) else { return Attention::Unknown };
        let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
        let threads = threads.map(|entry| Thread { path: entry.path(), terminal: terminal.st_rdev });
        threads.map(|thread| thread.attention()).max().unwrap_or(Attention::Elsewhere)
    }

    struct Thread {
        path: PathBuf,
        terminal: u64,
    }

    impl Thread {
        fn attention(&self) -> Attention {
            let Ok(text) = fs::read_to_string(self.path.join("syscall")) else { return Attention::Unknown };
            let mut words = text.split_whitespace();
            let call = words.next().and_then(|word| word.parse::<libc::c_long>().ok());
            let mut argument = || u64::from_str_radix(words.next()?.trim_start_matches("0x"), 16).ok();
            let (Some(call), Some(first), Some(second)) = (call, argument(), argument()) else {
                return Attention::Elsewhere;
            };
            let watched = match call {
                libc::SYS_read | libc::SYS_readv | libc::SYS_splice if self.is_terminal(first) => {
                    return Attention::Reading;
                }
                libc::SYS_pselect6 => self.selected(first, second),
                libc::SYS_ppoll => self.polled(first, second),
                libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => self.in_epoll(first),
                #[cfg(target_arch = "x86_64")]
                libc::SYS_select => self.selected(first, second),
                #[cfg(target_arch = "x86_64")]
                libc::SYS_poll => self.polled(first, second),
                #[cfg(target_arch = "x86_64")]
                libc::SYS_epoll_wait => self.in_epoll(first),
                _ => Vec::new(),
            };
            if watched.into_iter().any(|fd| self.is_terminal(fd)) {
                Attention::Watching
            } else {
                Attention::Elsewhere
            }
        }

        fn is_terminal(&self, descriptor: u64) -> bool {
            let dev_tty = rustix::fs::makedev(5, 0);
            fs::metadata(self.path.join(format!("fd/{descriptor}"))).is_ok_and(|file| {
                file.file_type().is_char_device() && [self.terminal, dev_tty].contains(&file.rdev())
            })
        }

        fn memory(&self, address: u64, size: u64) -> Vec<u8> {
            let mut bytes = vec![0; size as usize];
            let read = File::open(self.path.join("mem"))
                .and_then(|memory| memory.read_exact_at(&mut bytes, address));
            read.map_or(Vec::new(), |()| bytes)
        }

        /// The descriptors in a read set, which is a bitmap.
        fn selected(&self, count: u64, address: u64) -> Vec<u64> {
            let count = count.min(MAX_DESCRIPTORS);
            let bits = self.memory(address, count.div_ceil(8));
            (0..count)
                .filter(|fd| bits.get(*fd as usize / 8).is_some_and(|byte| byte >> (fd % 8) & 1 == 1))
                .collect()
        }

        /// The descriptors that an array of `pollfd` wants input from.
        fn polled(&self, address: u64, count: u64) -> Vec<u64> {
            let entries = self.memory(address, count.min(MAX_DESCRIPTORS) * 8);
            let wanted = entries.as_chunks::<8>().0.iter().filter_map(|&[a, b, c, d, low, high, ..]| {
                let wants_input = i16::from_ne_bytes([low, high]) & (libc::POLLIN | libc::POLLRDNORM) != 0;
                u64::try_from(i32::from_ne_bytes([a, b, c, d])).ok().filter(|_| wants_input)
            });
            wanted.collect()
        }

        /// The descriptors that an epoll instance wants input from, on lines like `tfd: 0 events: 19 ...`.
        fn in_epoll(&self, epoll: u64) -> Vec<u64> {
            let info = fs::read_to_string(self.path.join(format!("fdinfo/{epoll}"))).unwrap_or_default();
            let wanted = info.lines().filter_map(|line| {
                let mut words = line.strip_prefix("tfd:")?.split_whitespace();
                let (descriptor, events) =
                    (words.next()?.parse().ok()?, i64::from_str_radix(words.nth(1)?, 16).ok()?);
                (events & i64::from(libc::EPOLLIN) != 0).then_some(descriptor)
            });
            wanted.take(MAX_DESCRIPTORS as usize).collect()
        }
    }
}
