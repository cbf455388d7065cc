//! MCP servers, from the command line.

mod commands;
mod everything;
mod failures;
mod http;
mod places;
mod tools;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use ironhand_testkit::Answer;
use serde_json::{Value, json};

use crate::trial::Trial;

pub(crate) const SERVER: &str = include_str!("mcp/server.py");

impl Trial {
    fn mcp_file(&self) -> PathBuf {
        self.home.join(".config/ironhand/mcp.json")
    }

    fn set_servers(&self, servers: Value) {
        self.write(self.mcp_file(), json!({"mcpServers": servers}).to_string());
    }

    /// The entry for a server outside the workspace, with these tools.
    fn notes_server(&self, tools: &str) -> Value {
        let script = self.home.join("server.py");
        self.write(&script, SERVER);
        json!({"command": "python3", "args": [script, self.home.join("log"), tools]})
    }

    /// How many times that server has noted `line`.
    fn noted(&self, line: &str) -> usize {
        let log = fs::read_to_string(self.home.join("log")).unwrap_or_default();
        log.lines().filter(|noted| *noted == line).count()
    }

    /// The names of the MCP tools in one request.
    fn offered(&self, request: usize) -> Vec<String> {
        let body = self.provider.requests()[request].json();
        let names = body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
        names.filter_map(Value::as_str).filter(|name| name.contains("__")).map(String::from).collect()
    }
}

fn call(tool: &str) -> Answer {
    Answer::call(tool, json!({}))
}

/// An HTTP server on a loopback port.
struct Web {
    origin: String,
    child: Child,
}

impl Web {
    /// `command` prints its origin once it listens.
    fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::inherit()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let origin = lines.map(Result::unwrap).find(|line| line.starts_with("http://")).unwrap();
        Self { origin, child }
    }

    fn notes(trial: &Trial) -> Self {
        trial.write(trial.home.join("server.py"), SERVER);
        trial.write(trial.home.join("web.py"), include_str!("mcp/web.py"));
        Self::start(trial.program("python3").args(["web.py", "log"]).current_dir(&trial.home))
    }

    fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
