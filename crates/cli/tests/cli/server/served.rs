//! A running server, and a plain client for it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::ops::Deref;
use std::process::Child;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::trial::{BINARY, Trial, assert_holds, signal};

pub(crate) struct Served<'a> {
    trial: &'a Trial,
    process: Child,
    flags: Vec<String>,
    caller: Caller,
}

/// Somebody with a token.
pub(crate) struct Caller {
    pub url: String,
    pub token: String,
}

pub(crate) struct Socket(pub WebSocket<TcpStream>);

impl<'a> Served<'a> {
    pub(crate) fn start(trial: &'a Trial, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let (process, link) = launch(trial, "0", &flags);
        let (url, token) =
            link.split_once("/#token=").unwrap_or_else(|| (&link, &trial.env["SESSION_API_KEY"]));
        Self { trial, process, flags, caller: Caller { url: url.into(), token: token.into() } }
    }

    /// Returns its exit code.
    pub(crate) fn stop(&mut self, how: Signal) -> Option<i32> {
        signal(&self.process, how);
        self.process.wait().unwrap().code()
    }

    pub(crate) fn ask_to_stop(&self) {
        self.signal(Signal::TERM);
    }

    pub(crate) fn signal(&self, which: Signal) {
        signal(&self.process, which);
    }

    /// Starts it again on the same port, once it has ended.
    pub(crate) fn start_again(&mut self) {
        self.process.wait().unwrap();
        self.process = launch(self.trial, self.url.rsplit(':').next().unwrap(), &self.flags).0;
    }

    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(self.trial.home.join("server.log")).unwrap()
    }
}

impl Deref for Served<'_> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Caller {
    /// With no token.
    pub(crate) fn bare(&self, method: &str, path: &str) -> RequestBuilder {
        let client =
            Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90)).build().unwrap();
        client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.bare(method, &format!("/api/v1{path}")).bearer_auth(&self.token)
    }

    pub(crate) fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        answer(self.request(method, path).body(if body.is_null() { String::new() } else { body.to_string() }))
    }

    #[track_caller]
    pub(crate) fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null)
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        self.ok("POST", path, body)
    }

    #[track_caller]
    pub(crate) fn refuses(&self, method: &str, path: &str, body: Value, status: u16, says: &str) {
        let (given, answer) = self.call(method, path, body.clone());
        assert_eq!(given, status, "{method} {path} {body}: {answer}");
        assert_holds(answer["error"]["message"].as_str().unwrap(), says);
    }

    /// Returns the new conversation's path.
    #[track_caller]
    pub(crate) fn create(&self, body: Value) -> String {
        format!("/conversations/{}", self.post("/conversations", body)["id"].as_str().unwrap())
    }

    /// Waits for its run to stop.
    #[track_caller]
    pub(crate) fn settle(&self, conversation: &str) -> Value {
        self.get(&format!("{conversation}/run?wait=60"))
    }

    /// Makes one that has the usual task, and waits for its run.
    #[track_caller]
    pub(crate) fn play(&self, mut body: Value) -> String {
        body["message"] = crate::trial::TASK.into();
        let conversation = self.create(body);
        let run = self.settle(&conversation);
        assert_eq!((&run["activity"], &run["error"]), (&json!("resting"), &Value::Null));
        conversation
    }

    pub(crate) fn events(&self, conversation: &str) -> Vec<Value> {
        self.get(&format!("{conversation}/events?limit=1000"))["items"].as_array().unwrap().clone()
    }

    /// It has not shown the token yet.
    pub(crate) fn bare_socket(&self, path: &str) -> Socket {
        self.any_socket(&format!("/api/v1{path}"))
    }

    pub(crate) fn any_socket(&self, path: &str) -> Socket {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Socket(tungstenite::client(format!("{}{path}", self.url.replace("http", "ws")), stream).unwrap().0)
    }

    pub(crate) fn socket(&self, path: &str) -> Socket {
        let mut socket = self.bare_socket(path);
        socket.send(json!({"type": "auth", "token": self.token}));
        socket
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            let log = self.log();
            let telling: Vec<_> = log.lines().filter(|line| !line.contains("DEBUG")).collect();
            eprintln!("the server's log:\n{}", telling.join("\n"));
        }
    }
}

impl Socket {
    pub(crate) fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    /// A binary message is a string, and the end is `{"closed": CODE}`.
    pub(crate) fn next(&mut self) -> Value {
        loop {
            return match self.0.read().unwrap() {
                Message::Text(text) => serde_json::from_str(&text).unwrap(),
                Message::Binary(bytes) => String::from_utf8(bytes.into()).unwrap().into(),
                Message::Close(frame) => json!({"closed": frame.map(|frame| u16::from(frame.code))}),
                _ => continue,
            };
        }
    }

    /// Every message up to the first of which `is_last` holds.
    pub(crate) fn until(&mut self, mut is_last: impl FnMut(&Value) -> bool) -> Vec<Value> {
        let mut all = vec![self.next()];
        while !is_last(all.last().unwrap()) {
            all.push(self.next());
        }
        all
    }
}

pub(crate) fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().unwrap()).unwrap_or_default())
}

fn launch(trial: &Trial, port: &str, flags: &[String]) -> (Child, String) {
    let (log, mut link) = (trial.home.join("server.log"), String::new());
    let errors = File::options().create(true).append(true).open(&log).unwrap();
    let mut process =
        trial.program(BINARY).args(["serve", "--port", port]).args(flags).stderr(errors).spawn().unwrap();
    BufReader::new(process.stdout.take().unwrap()).read_line(&mut link).unwrap();
    assert!(link.starts_with("http"), "{}", std::fs::read_to_string(log).unwrap());
    (process, link.trim().into())
}
