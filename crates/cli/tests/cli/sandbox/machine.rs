//! A trial with a chosen mechanism and user, which can run several tasks in turn.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use crate::trial::{BINARY, Ended, TASK, Trial, assert_holds, wait};

const NOBODY: u32 = 65534;
pub(super) const LOCAL: &[&str] = &["--workspace", "local", "--confirm", "never"];

/// The real interpreter's folder comes first, because a version manager's shim needs the real home.
static PATH: LazyLock<String> = LazyLock::new(|| {
    let ask = "import os, sys; print(os.path.dirname(os.path.realpath(sys.executable)), end='')";
    let folder = Command::new("python3").args(["-c", ask]).output().unwrap().stdout;
    format!("{}:{}", String::from_utf8(folder).unwrap(), std::env::var("PATH").unwrap())
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Setup {
    Landlock,
    LandlockUnprivileged,
    Bubblewrap,
    BubblewrapUnprivileged,
}

impl Setup {
    pub(super) fn is_bubblewrap(self) -> bool {
        matches!(self, Self::Bubblewrap | Self::BubblewrapUnprivileged)
    }

    pub(super) fn is_unprivileged(self) -> bool {
        matches!(self, Self::LandlockUnprivileged | Self::BubblewrapUnprivileged)
    }

    pub(super) fn mechanism(self) -> &'static str {
        if self.is_bubblewrap() { "bubblewrap" } else { "landlock" }
    }
}

pub(super) struct Machine {
    pub trial: Trial,
    /// A folder of the user's that is neither the home nor the workspace.
    pub outside: PathBuf,
    /// A command that starts the binary, given as its further arguments.
    pub launcher: Vec<String>,
    setup: Setup,
    binary: PathBuf,
}

/// A task that was carried out.
pub(super) struct Run {
    /// What the model was told after each step.
    pub results: Vec<String>,
    /// What the user was told.
    pub stderr: String,
}

impl Machine {
    /// Under bubblewrap it avoids `/tmp`, where any write would land in the private temp folder.
    pub(super) fn new(setup: Setup) -> Self {
        Self::under(setup, if setup == Setup::Landlock { std::env::temp_dir() } else { "/srv".into() })
    }

    pub(super) fn under(setup: Setup, parent: impl AsRef<Path>) -> Self {
        assert!(setup == Setup::Landlock || rustix::process::geteuid().is_root(), "this test needs root");
        let mut trial = Trial::new([]);
        trial.scratch = tempfile::tempdir_in(parent).unwrap();
        let base = trial.scratch.path().canonicalize().unwrap();
        let [home, workspace, outside] = ["home", "work", "outside"].map(|name| base.join(name));
        [&home, &workspace, &outside].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        trial.set_env("HOME", home.display());
        trial.set_env("PATH", &*PATH);
        (trial.home, trial.workspace) = (home, workspace);
        let machine = Self { trial, outside, launcher: Vec::new(), setup, binary: base.join("ironhand") };
        machine.bring(BINARY, &machine.binary);
        machine
    }

    /// Makes a file or tree of the real machine appear at `place`, for a user who may not reach the original.
    pub(super) fn bring(&self, original: impl AsRef<Path>, place: &Path) {
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        if !self.setup.is_unprivileged() {
            return std::os::unix::fs::symlink(original, place).unwrap();
        }
        let copy = |flags| Command::new("cp").args([flags, "-T"]).args([original.as_ref(), place]).output();
        assert!(["-al", "-a"].into_iter().any(|flags| copy(flags).unwrap().status.success()));
    }

    pub(super) fn home(&self, path: &str) -> PathBuf {
        self.trial.home.join(path)
    }

    pub(super) fn write_program(&self, path: &Path, script: &str) {
        self.trial.write(path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }

    pub(super) fn put_on_path(&mut self, folder: &Path) {
        self.trial.set_env("PATH", format!("{}:{}", folder.display(), self.trial.env["PATH"]));
    }

    /// Runs a script as the user, with no sandbox, and returns its output.
    #[track_caller]
    pub(super) fn on_host(&self, script: &str) -> String {
        wait(self.program("bash").args(["-ec", script]).spawn().unwrap()).expect(0).stdout
    }

    pub(super) fn spawn(&mut self, flags: &[&str], script: impl IntoIterator<Item = Answer>) -> Child {
        self.trial.provider = Provider::start(script);
        self.trial.set_env("LLM_BASE_URL", self.trial.provider.url());
        let mechanism = format!("sandbox.mechanism={}", self.setup.mechanism());
        let mut line: Vec<_> = self.launcher.iter().map(String::as_str).collect();
        line.extend([self.binary.to_str().unwrap(), "run", TASK, "--set", &mechanism]);
        self.program(line[0]).args(&line[1..]).args(flags).spawn().unwrap()
    }

    /// Runs a task of no steps, whatever comes of it.
    pub(super) fn start(&mut self, flags: &[&str]) -> Ended {
        wait(self.spawn(flags, []))
    }

    #[track_caller]
    pub(super) fn play(&mut self, flags: &[&str], script: impl IntoIterator<Item = Answer>) -> Run {
        let stderr = wait(self.spawn(flags, script)).expect(0).stderr;
        Run { results: self.trial.provider.results(), stderr }
    }

    /// Runs one command, and returns what the model was told.
    #[track_caller]
    pub(super) fn shell(&mut self, flags: &[&str], command: &str) -> String {
        self.play(flags, [Answer::shell(command)]).results.remove(0)
    }

    fn program(&self, program: &str) -> Command {
        let mut command = self.trial.program(program);
        if self.setup.is_unprivileged() {
            hand_over(self.trial.scratch.path());
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

/// Gives a tree to the unprivileged user, except for files that are hard links to the real machine's.
fn hand_over(path: &Path) {
    let entry = path.symlink_metadata().unwrap();
    if entry.is_dir() || entry.nlink() == 1 {
        lchown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    if entry.is_dir() {
        fs::read_dir(path).unwrap().for_each(|child| hand_over(&child.unwrap().path()));
    }
}

pub(super) fn create(path: impl AsRef<Path>) -> Answer {
    Answer::call("file_editor", json!({ "command": "create", "path": path.as_ref(), "file_text": "made\n" }))
}

pub(super) fn view(path: impl AsRef<Path>) -> Answer {
    Answer::call("file_editor", json!({ "command": "view", "path": path.as_ref() }))
}

#[track_caller]
pub(super) fn assert_succeeded(result: &str) {
    assert_holds(result, "[exit code 0");
}

#[track_caller]
pub(super) fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
