//! The resolver and the agent's forge tools: against a real Gitea, and against stand-ins for the other forges.

mod gitea;
mod pushing;
pub(crate) mod stand_in;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use ironhand_testkit::{Answer, Provider, Received};
use reqwest::blocking::Client;
use serde_json::Value;

use crate::trial::{BINARY, Ended, Trial, wait};

/// A forge's process, with the words of the line that it prints once it answers.
pub(crate) struct Service(Child, Vec<String>);

impl Service {
    fn start(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("http"), "{command:?} did not start");
        Self(child, line.split_whitespace().map(String::from).collect())
    }

    pub(crate) fn url(&self) -> &str {
        &self.1[0]
    }

    #[track_caller]
    fn call(&self, token: &str, method: &str, path: &str, body: Value) -> Value {
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request =
            client.request(method.parse().unwrap(), format!("{}{path}", self.url())).bearer_auth(token);
        let response =
            request.header("Content-Type", "application/json").body(body.to_string()).send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        assert!(status.is_success(), "{method} {path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or(text.into())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// It runs the command that follows the last `RUN: ` in its task, up to ` END`.
fn obedient(request: &Received) -> Answer {
    let task = request.json()["messages"][1]["content"].to_string();
    let command =
        task.rsplit_once("RUN: ").and_then(|(_, rest)| rest.split_once(" END")).map(|(command, _)| command);
    match command {
        _ if request.latest_text().contains("Write the commit message") => {
            Answer::say("Mend the value\n\nIt was wrong.")
        }
        Some(command) if request.model_turns() == 0 => Answer::shell(command),
        _ => Answer::say("It is mended.\n/merge\n\nThread 1: Done as asked."),
    }
}

fn trial() -> Trial {
    let mut trial = Trial::with_provider(Provider::responding(obedient));
    trial.set_env("TMPDIR", trial.workspace.display().to_string());
    trial
}

fn with_input(trial: &Trial, arguments: &[&str], input: &str) -> Ended {
    let mut child = trial.program(BINARY).args(arguments).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    wait(child)
}
