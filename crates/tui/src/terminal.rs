//! The real terminal: its modes, its input, and putting it back however the program ends.

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crossterm::event::Event;
use rustix::process::{Signal, kill_current_process_group};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::painter::{Frame, Painter, Size};
use crate::text::Line;

/// Bracketed paste, reports of focus, and keys told apart (for Shift-Enter) where the terminal can.
const MODES_ON: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
const MODES_OFF: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?2026l\x1b[?7h\x1b[0m\x1b[?25h";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(crate) struct Terminal {
    painter: Painter,
}

impl Terminal {
    pub(crate) fn open() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore("\r\n\x1b[J");
                report(panic);
            }));
        });
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut terminal = Self { painter: Painter::new(has_colour) };
        terminal.take()?;
        Ok(terminal)
    }

    /// Also takes it back, after a suspension or a panic that another thread survived.
    fn take(&mut self) -> io::Result<()> {
        if IS_TAKEN.swap(true, Ordering::SeqCst) {
            return Ok(());
        }
        self.painter.forget();
        crossterm::terminal::enable_raw_mode()?;
        write(MODES_ON)
    }

    pub(crate) fn size() -> Size {
        let known = crossterm::terminal::window_size().ok().filter(|it| it.columns > 0 && it.rows > 0);
        known.map_or(Size { width: 80, height: 24 }, |it| Size {
            width: it.columns.into(),
            height: it.rows.into(),
        })
    }

    pub(crate) fn paint(&mut self, finished: &[Line], frame: Frame, size: Size) -> io::Result<()> {
        self.take()?;
        write(&self.painter.paint(finished, frame, size))
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.paint(&[], Frame::default(), Self::size())?;
        write("\x1b[H\x1b[2J")
    }

    pub(crate) fn ring(&self) -> io::Result<()> {
        write("\x07")
    }

    /// Returns once the shell has continued the job.
    pub(crate) fn suspend(&mut self) -> io::Result<()> {
        self.paint(&[], Frame::default(), Self::size())?;
        restore("");
        kill_current_process_group(Signal::TSTP)?;
        self.take()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore("");
    }
}

/// What the user does, each with the time at which it arrived.
pub(crate) fn listen() -> io::Result<UnboundedReceiver<(Event, Instant)>> {
    let (sender, receiver) = unbounded_channel();
    std::thread::Builder::new().spawn(move || {
        while crossterm::event::read().is_ok_and(|event| sender.send((event, Instant::now())).is_ok()) {}
    })?;
    Ok(receiver)
}

fn restore(then: &str) {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = write(&[MODES_OFF, then].concat());
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;
    use std::process::Command;

    use rustix::pty::{self, OpenptFlags};
    use rustix::termios::{LocalModes, tcgetattr};

    use super::*;

    #[test]
    fn a_panic_leaves_the_terminal_as_it_was() {
        if std::env::var_os("IRONHAND_TEST_PANICS").is_some() {
            // Forgotten, so that only the hook can put it back.
            std::mem::forget(Terminal::open().unwrap());
            panic!("on purpose");
        }
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&master).unwrap();
        let name = pty::ptsname(&master, []).unwrap().into_string().unwrap();
        let open = || File::options().read(true).write(true).open(&name).unwrap();
        let status = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_leaves_the_terminal_as_it_was"])
            .env("IRONHAND_TEST_PANICS", "1")
            .env("RUST_BACKTRACE", "0")
            .stdin(open())
            .stdout(open())
            .stderr(open())
            .status();
        assert!(!status.unwrap().success());

        assert!(tcgetattr(&master).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
        let mut output = Vec::new();
        // A terminal that nobody has open any more ends in an error.
        let _ = File::from(master).read_to_end(&mut output);
        let output = String::from_utf8(output).unwrap();
        let places = [MODES_ON, MODES_OFF, "on purpose"].map(|part| output.find(part).unwrap());
        assert!(places.is_sorted(), "{output:?}");
    }
}
