//! One server with 200 live conversations, each with a subscriber, one of whom never reads. It is then killed under
//! that load, and what the subscribers had been told is held against what the next server has.
//!
//! `cargo bench --bench server`
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a benchmark fails")]

mod common;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use ironhand_testkit::{Answer, Provider};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use self::common::{median, milliseconds};

const CONVERSATIONS: usize = 200;
const STEPS: usize = 40;
const THINKING: Duration = Duration::from_secs(1);
const TOKEN: &str = "dummy-benchmark-token";
/// The stalled subscriber's conversation prints this much at each step, which fills the socket's buffers.
const FLOOD: &str = "head -c 1000000 /dev/urandom | base64";

struct Server {
    process: Child,
    url: String,
    client: reqwest::blocking::Client,
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let (home, root) = (scratch.path().join("home"), scratch.path().join("root"));
    fs::create_dir(&root).unwrap();
    let provider = Provider::responding(|request| {
        sleep(THINKING);
        let is_flooding = String::from_utf8_lossy(&request.body).contains("Work in 0.");
        match request.model_turns() {
            STEPS => Answer::say("done"),
            step => Answer::shell(format!("echo {step} >> ran; {}", if is_flooding { FLOOD } else { "ls" })),
        }
    });
    let mut server = Server::start(&home, &root, &provider);
    let (empty, quiet) = (memory(server.process.id()), server.health());

    let create = |number| {
        server.call("/conversations", Some(json!({"directory": format!("{number}")})))["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let ids: Vec<_> = (0..CONVERSATIONS).map(create).collect();
    let _stalled = server.subscribe(&ids[0]);
    let subscribers: Vec<_> = ids[1..]
        .iter()
        .map(|id| server.subscribe(id))
        .map(|socket| spawn(|| events_until_closed(socket)))
        .collect();
    for (number, id) in ids.iter().enumerate() {
        server.call(
            &format!("/conversations/{id}/messages"),
            Some(json!({"text": format!("Work in {number}.")})),
        );
    }
    let steps = |server: &Server, id: &str| {
        server.call(&format!("/conversations/{id}"), None)["steps"].as_u64().unwrap()
    };
    while [&ids[0], &ids[CONVERSATIONS - 1]].iter().any(|id| steps(&server, id) < 10) {
        sleep(THINKING);
    }
    let (busy, full) = (server.health(), memory(server.process.id()));
    let listed = server.call("/conversations?limit=1000&status=running", None);
    assert_eq!(
        listed["items"].as_array().unwrap().len(),
        CONVERSATIONS,
        "not all were running while measured"
    );
    let paces = [0, 1].map(|number| steps(&server, &ids[number]));

    server.process.kill().unwrap();
    server.process.wait().unwrap();
    let told: Vec<_> = subscribers.into_iter().map(|subscriber| subscriber.join().unwrap()).collect();
    let mut server = Server::start(&home, &root, &provider);
    let mut interrupted = 0;
    for (number, id) in ids.iter().enumerate() {
        assert_eq!(server.call(&format!("/conversations/{id}/run?wait=600"), None)["status"], "finished");
        let events = server.call(&format!("/conversations/{id}/events?limit=1000"), None)["items"].take();
        let events = events.as_array().unwrap();
        assert!(number == 0 || events.starts_with(&told[number - 1]), "an acknowledged event is lost");
        let ran = fs::read_to_string(root.join(format!("{number}/ran"))).unwrap();
        assert_eq!(ran.lines().collect::<HashSet<_>>().len(), ran.lines().count(), "a command ran twice");
        let cut_off = events.iter().filter(|event| event["outcome"] == "interrupted").count();
        assert!(ran.lines().count() + cut_off >= STEPS, "a command is missing");
        interrupted += cut_off;
    }
    server.process.kill().unwrap();
    server.process.wait().unwrap();

    let each = |part: usize| (full[part] - empty[part]) / CONVERSATIONS as f64;
    println!("{CONVERSATIONS} running conversations, with a model that takes {THINKING:?}");
    println!(
        "PSS for each: {:.1} MiB, of which {:.1} in the server and {:.1} in its sandbox",
        each(0) + each(1),
        each(0),
        each(1)
    );
    println!("PSS with none: {:.0} MiB", empty[0]);
    println!(
        "/health, median and slowest of 200: {:.1} and {:.1} ms; with none {:.1} and {:.1} ms",
        busy.0, busy.1, quiet.0, quiet.1
    );
    println!(
        "steps by then: {} with the stalled subscriber, {} in the next conversation",
        paces[0], paces[1]
    );
    let count: usize = told.iter().map(Vec::len).sum();
    println!(
        "after kill -9: all {count} acknowledged events kept, {interrupted} commands cut off, none repeated, all finished"
    );
}

impl Server {
    fn start(home: &Path, root: &Path, provider: &Provider) -> Self {
        let mut command = common::ironhand(home, root, provider);
        command
            .args(["serve", "--port", "0", "--set", &format!("server.max_runs={CONVERSATIONS}")])
            .env("SESSION_API_KEY", TOKEN);
        let (mut process, mut url) =
            (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let client =
            reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap();
        Self { process, url: url.trim().into(), client }
    }

    fn call(&self, path: &str, body: Option<Value>) -> Value {
        let url = format!("{}/api/v1{path}", self.url);
        let request =
            body.map_or(self.client.get(&url), |body| self.client.post(&url).body(body.to_string()));
        let response = request.bearer_auth(TOKEN).send().unwrap();
        assert!(response.status().is_success(), "{path}: {}", response.text().unwrap());
        serde_json::from_slice(&response.bytes().unwrap()).unwrap()
    }

    fn subscribe(&self, id: &str) -> WebSocket<TcpStream> {
        let (address, auth) = (&self.url["http://".len()..], json!({"type": "auth", "token": TOKEN}));
        let url = format!("ws://{address}/api/v1/conversations/{id}/socket");
        let mut socket = tungstenite::client(url, TcpStream::connect(address).unwrap()).unwrap().0;
        socket.send(Message::text(auth.to_string())).unwrap();
        socket
    }

    /// The median and the slowest, in milliseconds.
    fn health(&self) -> (f64, f64) {
        let probe = |_| {
            sleep(Duration::from_millis(10));
            let started = Instant::now();
            self.client.get(format!("{}/health", self.url)).send().unwrap().error_for_status().unwrap();
            milliseconds(started.elapsed())
        };
        let times: Vec<_> = (0..200).map(probe).collect();
        (median(times.iter().copied()), times.into_iter().fold(0.0, f64::max))
    }
}

fn events_until_closed(mut socket: WebSocket<TcpStream>) -> Vec<Value> {
    let frames = std::iter::from_fn(|| socket.read().ok())
        .filter_map(|message| serde_json::from_slice(&message.into_data()).ok());
    frames.filter_map(|mut frame: Value| frame.get_mut("event").map(Value::take)).collect()
}

/// The proportional set size in MiB: of the server, and of all its descendants.
fn memory(server: u32) -> [f64; 2] {
    let field = |process: u32, file: &str, name: &str| -> Option<u32> {
        let text = fs::read_to_string(format!("/proc/{process}/{file}")).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
    };
    let processes =
        fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parents: HashMap<u32, u32> =
        processes.filter_map(|process| Some((process, field(process, "status", "PPid:")?))).collect();
    let descends = |process: &&u32| {
        std::iter::successors(parents.get(process), |it| parents.get(it)).any(|it| *it == server)
    };
    let size = |process: &u32| f64::from(field(*process, "smaps_rollup", "Pss:").unwrap_or(0)) / 1024.0;
    [size(&server), parents.keys().filter(descends).map(size).sum()]
}
