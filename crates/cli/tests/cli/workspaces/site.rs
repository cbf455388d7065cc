//! A trial whose commands run in a chosen place. `scripts/rigs/with-services` provides the real ones.

use std::io::{BufRead, BufReader, Read};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::{Child, Command};

use ironhand_sdk::Config;
use ironhand_testkit::{Answer, Provider};
use serde_json::Value;

use crate::trial::{BINARY, Ended, TASK, Trial, wait};

/// Debian with Python, git and curl.
pub(crate) const DEBIAN: &str = "rig.test/debian:1";
/// Bash and busybox, and no C library.
pub(crate) const BARE: &str = "rig.test/bare:1";
pub(crate) const TOKEN: &str = "token-of-the-listener-0123";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Local,
    Native,
    Bubblewrap,
    Docker,
    DockerCopy,
    Kubernetes,
    Ssh,
    Socket,
    WebSocket,
}

pub(crate) struct Site {
    pub trial: Trial,
    /// As `--set` takes them.
    pub settings: Vec<(String, String)>,
    pub listener: Option<Child>,
}

/// A run that is under way.
pub(crate) struct Running {
    pub child: Child,
    stderr: BufReader<std::process::ChildStderr>,
    seen: String,
}

pub(crate) fn service(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("IRONHAND_SERVICES").expect("run this through scripts/test-rigs"))
        .join(path)
}

impl Site {
    pub(crate) fn new(place: Place, script: impl IntoIterator<Item = Answer>) -> Self {
        let mut site = Self { trial: Trial::new(script), settings: Vec::new(), listener: None };
        site.set("confirm", "never");
        match place {
            Place::Local => site.set("workspace", "local"),
            Place::Native => site.set("workspace", "native"),
            Place::Bubblewrap => site.set("sandbox.mechanism", "bubblewrap"),
            Place::Docker | Place::DockerCopy => {
                site.set_env("DOCKER_HOST", format!("unix://{}", service("docker/socket").display()));
                site.set("workspace", "docker").set("image.name", DEBIAN);
                site.set("docker.files", if place == Place::Docker { "auto" } else { "copy" })
            }
            Place::Kubernetes => {
                site.set_env("KUBECONFIG", service("kubernetes/config").display());
                site.set("workspace", "kubernetes").set("image.name", DEBIAN).set("image.pull", "never")
            }
            Place::Ssh => {
                let arguments = serde_json::json!(["-F", service("ssh/config")]);
                site.set("workspace", "ssh").set("ssh.host", "rig").set("ssh.arguments", arguments)
            }
            Place::Socket => site.listen(&format!("unix:{}/socket", site.scratch.path().display())),
            Place::WebSocket => site.listen("127.0.0.1:0"),
        };
        site
    }

    /// Has the model run these commands, and finish.
    pub(crate) fn running(place: Place, commands: &[&str]) -> Self {
        Self::new(place, commands.iter().map(|command| Answer::shell(*command)))
    }

    pub(crate) fn set(&mut self, key: &str, value: impl ToString) -> &mut Self {
        self.unset(key).settings.push((key.into(), value.to_string()));
        self
    }

    pub(crate) fn unset(&mut self, key: &str) -> &mut Self {
        self.settings.retain(|(earlier, _)| earlier != key);
        self
    }

    pub(crate) fn setting(&self, key: &str) -> &str {
        &self.settings.iter().find(|(found, _)| found == key).unwrap().1
    }

    /// Gives the next run a model that starts afresh.
    pub(crate) fn script(&mut self, commands: &[&str]) -> &mut Self {
        self.provider = Provider::start(commands.iter().map(|command| Answer::shell(*command)));
        let url = self.provider.url();
        self.set_env("LLM_BASE_URL", url);
        self
    }

    /// Starts a listener with a home of its own, as on another machine.
    pub(crate) fn listen(&mut self, address: &str) -> &mut Self {
        self.set_env("IRONHAND_EXECUTOR_TOKEN", TOKEN);
        let mut command = self.program(BINARY);
        command
            .args(["executor", "--listen", address])
            .env("HOME", self.far_home())
            .env_remove("LLM_API_KEY");
        let (mut listener, mut url) = (command.current_dir("/").spawn().unwrap(), String::new());
        BufReader::new(listener.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        self.listener = Some(listener);
        self.set("workspace", "remote").set("remote.url", url.trim())
    }

    pub(crate) fn far_home(&self) -> PathBuf {
        self.home.with_file_name("far")
    }

    pub(crate) fn flags(&self) -> Vec<String> {
        self.settings.iter().map(|(key, value)| format!("--set={key}={value}")).collect()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments).args(self.flags());
        command
    }

    pub(crate) fn start(&self, flags: &[&str]) -> Running {
        let mut child = self.command(&[&["run", TASK], flags].concat()).spawn().unwrap();
        Running { stderr: BufReader::new(child.stderr.take().unwrap()), child, seen: String::new() }
    }

    pub(crate) fn run(&self, flags: &[&str]) -> Ended {
        self.start(flags).finish()
    }

    /// Runs the task to its end, and returns what the model was told after each of its replies.
    #[track_caller]
    pub(crate) fn play(&self) -> Vec<String> {
        self.run(&[]).expect(0);
        self.provider.results()
    }

    pub(crate) fn config(&self) -> Config {
        let config = Config::with_environment(self.env.clone()).unwrap().set("executor", BINARY).unwrap();
        self.settings.iter().fold(config, |config, (key, value)| config.set(key, value).unwrap())
    }

    /// The id of the latest conversation.
    pub(crate) fn id(&self) -> String {
        self.events_of("created")[0]["conversation"].as_str().unwrap().into()
    }

    /// Runs a program of the rig's, as the user would.
    #[track_caller]
    pub(crate) fn tool(&self, program: &str, arguments: &[&str]) -> String {
        wait(self.program(program).args(arguments).spawn().unwrap()).expect(0).stdout.trim().into()
    }

    #[track_caller]
    pub(crate) fn json(&self, program: &str, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.tool(program, arguments)).unwrap()
    }
}

impl Running {
    /// Waits until the run has shown a line that ends with `text`, as it does a command's output.
    #[track_caller]
    pub(crate) fn until(mut self, text: &str) -> Self {
        loop {
            assert!(self.stderr.read_line(&mut self.seen).unwrap() > 0, "no {text:?} in:\n{}", self.seen);
            if self.seen.trim_end().ends_with(text) {
                return self;
            }
        }
    }

    pub(crate) fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn finish(mut self) -> Ended {
        self.stderr.read_to_string(&mut self.seen).unwrap();
        Ended { stderr: self.seen, ..wait(self.child) }
    }
}

impl Deref for Site {
    type Target = Trial;

    fn deref(&self) -> &Trial {
        &self.trial
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Trial {
        &mut self.trial
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if let Some(mut listener) = self.listener.take() {
            let _ = listener.kill();
            let _ = listener.wait();
        }
    }
}
