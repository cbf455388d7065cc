//! The pseudo-terminal that commands see.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::pty::OpenptFlags;
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, QueueSelector, Termios, Winsize};
use tokio::io::Interest;
use tokio::io::unix::{AsyncFd, AsyncFdReadyGuard};

use super::backlog::Backlog;
use crate::processes::ProcessId;
use crate::protocol::Failure;

/// Programs pad and rule their lines to this width, and the model pays for each column.
const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
/// More than a terminal can hold, so one drain gets all that a finished command wrote.
const DRAIN_LIMIT: usize = 128 << 10;
/// In line mode, the kernel drops what goes beyond 4,095 bytes of a line.
const LINE_PIECE: usize = 4000;
const END_OF_FILE: u8 = 4;
const INPUT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Pty {
    master: AsyncFd<OwnedFd>,
    slave: OwnedFd,
    modes: Termios,
}

/// A new terminal: its master, which does not block, and its slave.
pub(crate) fn open_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
    rustix::pty::grantpt(&master)?;
    rustix::pty::unlockpt(&master)?;
    let name = rustix::pty::ptsname(&master, Vec::new())?;
    let slave = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    Ok((master, slave))
}

/// Has the terminal on a command's standard error become its controlling one.
pub(crate) fn take_control(command: &mut tokio::process::Command) {
    #[expect(unsafe_code)]
    // SAFETY: one async-signal-safe system call, with no allocation.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stderr())?))
    };
}

impl Pty {
    pub(super) fn open() -> io::Result<Self> {
        let (master, slave) = open_pair()?;
        let mut modes = termios::tcgetattr(&slave)?;
        // Output then arrives as it was written, with no carriage returns added.
        modes.output_modes.remove(OutputModes::OPOST);
        // Ctrl-S would freeze the command, and Ctrl-C would discard its latest output.
        modes.input_modes.remove(termios::InputModes::IXON);
        modes.local_modes.insert(LocalModes::NOFLSH);
        #[expect(unsafe_code)]
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as its owner lives.
        let master = unsafe { AsyncFd::register(master) }?;
        Ok(Self { master, slave, modes })
    }

    pub(super) fn slave(&self) -> &OwnedFd {
        &self.slave
    }

    /// Undoes what the last command did to the terminal, and discards input that it never read.
    pub(super) fn reset(&self) -> io::Result<()> {
        termios::tcflush(&self.slave, QueueSelector::IFlush)?;
        termios::tcsetattr(&self.slave, OptionalActions::Now, &self.modes)?;
        termios::tcsetwinsize(&self.slave, SIZE)?;
        Ok(rustix::fs::fcntl_setfl(&self.slave, OFlags::empty())?)
    }

    /// Waits until there may be output. `None` means that there never will be.
    pub(super) async fn output_ready(&self) -> Option<AsyncFdReadyGuard<'_, OwnedFd>> {
        self.master.readable().await.ok().filter(|guard| !guard.ready().is_read_closed())
    }

    /// Returns whether nothing is left.
    pub(super) fn drain_into(&self, backlog: &mut Backlog) -> bool {
        let (mut buffer, mut total) = ([0; 16 << 10], 0);
        while total < DRAIN_LIMIT {
            let Ok(size @ 1..) = rustix::io::read(&self.master, &mut buffer) else { return true };
            backlog.push(&buffer[..size]);
            total += size;
        }
        false
    }

    pub(super) async fn type_in(&self, bytes: &[u8]) -> Result<(), Failure> {
        let mut keys = Vec::with_capacity(bytes.len());
        let in_line_mode = self.local_modes().contains(LocalModes::ICANON);
        for line in bytes.split_inclusive(|byte| b"\r\n".contains(byte)) {
            for (index, piece) in line.chunks(LINE_PIECE).enumerate() {
                // After other characters, end-of-file hands them over without ending anything.
                keys.extend((index > 0 && in_line_mode).then_some(END_OF_FILE));
                keys.extend_from_slice(piece);
            }
        }
        let mut rest = &keys[..];
        while !rest.is_empty() {
            let write =
                self.master.async_io(Interest::WRITABLE, |master| Ok(rustix::io::write(master, rest)?));
            let Ok(written) = tokio::time::timeout(INPUT_TIMEOUT, write).await else {
                return Err(Failure::other(format!(
                    "the command is not reading: {} bytes were not sent",
                    rest.len()
                )));
            };
            rest = &rest[written?..];
        }
        Ok(())
    }

    pub(super) fn local_modes(&self) -> LocalModes {
        termios::tcgetattr(&self.slave).map_or(self.modes.local_modes, |modes| modes.local_modes)
    }

    pub(super) fn foreground_group(&self) -> Option<ProcessId> {
        termios::tcgetpgrp(&self.master).ok().map(|group| group.as_raw_pid())
    }

    /// Kills the job in the foreground, unless that is bash itself.
    pub(super) fn kill_foreground(&self, bash: ProcessId) {
        if let Some(group) =
            self.foreground_group().filter(|&group| group != bash).and_then(rustix::process::Pid::from_raw)
        {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}
