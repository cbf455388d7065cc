//! One scratch machine: a home, a workspace and a scripted provider.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use ironhand_testkit::{API_KEY, Answer, Format, Provider};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_ironhand");
pub(crate) const TASK: &str = "Do the steps.";
/// One model for each wire format.
pub(crate) const MODELS: [&str; 2] = ["openai/scripted", "anthropic/claude-scripted"];

pub(crate) struct Trial {
    pub provider: Provider,
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// The whole environment of the binary.
    pub env: BTreeMap<String, String>,
    pub scratch: TempDir,
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Trial {
    pub(crate) fn new(script: impl IntoIterator<Item = Answer>) -> Self {
        Self::with_provider(Provider::start(script))
    }

    pub(crate) fn with_provider(provider: Provider) -> Self {
        Self::in_folder(provider, tempfile::tempdir().unwrap())
    }

    pub(crate) fn in_folder(provider: Provider, scratch: TempDir) -> Self {
        let [home, workspace] =
            ["home", "work"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&home, &workspace].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.display().to_string()),
            ("LLM_MODEL", MODELS[0].into()),
            ("LLM_API_KEY", API_KEY.into()),
            ("LLM_BASE_URL", provider.url()),
        ];
        Self {
            provider,
            home,
            workspace,
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            scratch,
        }
    }

    /// Talks to the provider in another format.
    pub(crate) fn speaking(mut self, format: &Format) -> Self {
        self.env
            .extend(format.environment(&self.provider).into_iter().map(|(name, value)| (name.into(), value)));
        self
    }

    pub(crate) fn configure(&self, settings: &str) {
        self.write(self.home.join(".config/ironhand/config.toml"), settings);
    }

    /// The body of every request so far.
    pub(crate) fn bodies(&self) -> Vec<String> {
        self.provider.requests().into_iter().map(|request| String::from_utf8(request.body).unwrap()).collect()
    }

    pub(crate) fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["kind"] == kind).collect()
    }

    pub(crate) fn set_env(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// `program`, in the workspace and with the trial's environment.
    pub(crate) fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.env).current_dir(&self.workspace);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        self.program(BINARY).args(args).spawn().unwrap()
    }

    pub(crate) fn ironhand(&self, args: &[&str]) -> Ended {
        wait(self.spawn(args))
    }

    /// Runs the task, whatever comes of it.
    pub(crate) fn run(&self, flags: &[&str]) -> Ended {
        self.ironhand(&[&["run", TASK], flags].concat())
    }

    /// Runs the task to its end, and returns what the model was told after each of its replies.
    #[track_caller]
    pub(crate) fn play(&self, flags: &[&str]) -> Vec<String> {
        self.run(flags).expect(0);
        self.provider.results()
    }

    pub(crate) fn resume(&self, more: &[&str]) -> Ended {
        self.ironhand(&[&["run", "--resume", "last"], more].concat())
    }

    /// The latest conversation's export.
    pub(crate) fn events(&self) -> Vec<Value> {
        json_lines(&self.ironhand(&["export", "last", "--no-files"]).expect(0).stdout)
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub(crate) fn has(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).exists()
    }

    /// Runs a script as the user would, outside any sandbox.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        wait(self.program("bash").args(["-ec", script, BINARY]).spawn().unwrap()).expect(0).stdout
    }

    pub(crate) fn commit_all(&self) {
        self.sh("git init -q && git add -A && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m start");
    }

    /// The living processes that work in this trial's folders or name them, in whatever namespace.
    pub(crate) fn processes(&self) -> Vec<String> {
        let scratch = self.workspace.parent().unwrap();
        let ours = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
            let line =
                String::from_utf8_lossy(&fs::read(process.path().join("cmdline")).ok()?).replace('\0', " ");
            let works_here =
                fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(scratch));
            (works_here || line.contains(scratch.to_str().unwrap())).then_some(line)
        });
        ours.collect()
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert_holds(&self.stderr, text);
        self
    }
}

/// Every path under `root`, with its type and mode, and its bytes or target.
pub(crate) fn snapshot(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let (mut all, mut waiting) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = waiting.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let content = match fs::read_link(&path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) if metadata.is_file() => fs::read(&path).unwrap(),
                Err(_) => Vec::new(),
            };
            all.insert(path.strip_prefix(root).unwrap().into(), (metadata.mode(), content));
            waiting.extend(metadata.is_dir().then_some(path));
        }
    }
    all
}

pub(crate) fn wait(child: Child) -> Ended {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    Ended {
        code: status.code(),
        stdout: String::from_utf8(stdout).unwrap(),
        stderr: String::from_utf8(stderr).unwrap(),
    }
}

pub(crate) fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub(crate) fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// The deadline only turns a hang into a failure. It measures nothing.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
