//! A shell in a tmux server of the test's own.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::trial::{BINARY, Trial, wait};

pub(crate) struct Pane<'a> {
    trial: &'a Trial,
    socket: PathBuf,
}

impl<'a> Pane<'a> {
    /// Starts `ironhand ARGUMENTS` from an interactive shell.
    pub(crate) fn start(trial: &'a Trial, arguments: &str) -> Self {
        let pane = Self { trial, socket: trial.scratch.path().join(format!("tmux-{}", fastrand::u32(..))) };
        let shell = ["env", "PS1=shell> ", "HISTFILE=", "LANG=C.UTF-8", "bash", "--norc"];
        pane.tmux(&[&["new-session", "-d", "-x", "80", "-y", "24"], &shell[..]].concat());
        pane.shows("shell>");
        pane.enter(&format!("'{BINARY}' {arguments}"));
        pane
    }

    #[track_caller]
    pub(crate) fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.trial.program("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket).args(arguments);
        wait(tmux.spawn().expect("tmux is not installed")).expect(0).stdout
    }

    pub(crate) fn write(&self, text: &str) {
        self.tmux(&["send-keys", "-l", "--", text]);
    }

    pub(crate) fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub(crate) fn enter(&self, text: &str) {
        self.write(text);
        self.press("Enter");
    }

    /// The scrollback and the screen.
    pub(crate) fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"])
    }

    #[track_caller]
    pub(crate) fn shows(&self, part: &str) -> String {
        self.until(part, |text| text.contains(part))
    }

    /// Waits until `part` is there and the agent has stopped.
    #[track_caller]
    pub(crate) fn rests_on(&self, part: &str) -> String {
        self.until(part, |text| {
            text.contains(part) && ["› Say what", "› Enter goes on"].iter().any(|it| text.contains(it))
        })
    }

    /// Waits for the shell, and checks that it has its terminal back as it was.
    #[track_caller]
    pub(crate) fn is_back_at_the_shell(&self) -> String {
        let text = self.until("the shell", |text| text.trim_end().ends_with("shell>"));
        self.enter(
            "clear; stty -a | tr ' ' '\\n' | grep -x -e '-\\?icanon' -e '-\\?echo' | xargs echo modes:",
        );
        self.shows("modes: icanon echo\n");
        assert_eq!(self.tmux(&["display", "-p", "#{cursor_flag}#{wrap_flag}"]), "11\n");
        text
    }

    /// The program that the shell has started.
    pub(crate) fn program(&self) -> Pid {
        let shell = self.tmux(&["display", "-p", "#{pane_pid}"]);
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", shell.trim())).unwrap();
        let foreground_group = stat.rsplit_once(") ").unwrap().1.split(' ').nth(5).unwrap();
        Pid::from_raw(foreground_group.parse().unwrap()).unwrap()
    }

    /// The deadline only turns a hang into a failure that shows the screen.
    #[track_caller]
    pub(crate) fn until(&self, what: &str, condition: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let text = self.text();
            if condition(&text) {
                return text;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what:?} in:\n{text}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Pane<'_> {
    fn drop(&mut self) {
        let _ = self.trial.program("tmux").arg("-S").arg(&self.socket).arg("kill-server").output();
    }
}
