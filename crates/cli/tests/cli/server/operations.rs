//! Webhooks, metrics, logs, traces and the API's document.

use std::io::{BufRead, BufReader};
use std::process::Child;

use ironhand_testkit::Answer;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::served::Served;
use super::{beside_tests, rig};
use crate::trial::{TASK, Trial, assert_holds, json_lines, wait, wait_until};

const SECRET: &str = "whsec_ZHVtbXktd2ViaG9vay1zZWNyZXQtZm9yLXRlc3Rz";

/// Reads webhooks and traces with their makers' own libraries, and notes each in the file `received`.
struct Receiver(Child);

impl Receiver {
    fn start(trial: &Trial) -> (Self, String) {
        let mut python = trial.program(rig("IRONHAND_CLIENTS", "python"));
        let (mut child, mut url) = (
            python.args([&beside_tests("receiver.py"), SECRET]).current_dir(&trial.home).spawn().unwrap(),
            String::new(),
        );
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();
        (Self(child), url.trim().into())
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn received(trial: &Trial) -> Vec<Value> {
    let text = std::fs::read_to_string(trial.home.join("received")).unwrap_or_default();
    json_lines(&text[..text.rfind('\n').unwrap_or(0)])
}

#[test]
#[ignore = "needs the clients' rig"]
fn webhooks_are_signed_batched_and_delivered_after_a_kill() {
    let mut trial = Trial::new((0..40).map(|step| Answer::shell(format!("echo {step}"))));
    let (_receiver, url) = Receiver::start(&trial);
    let flags = ["--set", &format!("server.webhooks={url}/hook")];
    trial.ironhand(&[&["serve"], &flags[..]].concat()).expect(2).says("set IRONHAND_WEBHOOK_SECRET");
    trial.set_env("IRONHAND_WEBHOOK_SECRET", SECRET);
    trial.write(trial.home.join("down"), "Refused");
    let mut server = Served::start(&trial, &flags);
    let at = server.create(json!({"title": "Refused"}));
    wait_until("a retry", || server.log().matches("it answered 503").count() > 1);
    server.post(&format!("{at}/messages"), json!({"text": TASK}));
    server.settle(&at);
    let healthy = server.create(json!({}));
    let delivered = |at: &str| {
        let own = received(&trial)
            .into_iter()
            .filter(|batch| at.ends_with(batch["conversation"].as_str().unwrap()));
        own.flat_map(|batch| batch["events"].as_array().unwrap().clone()).collect::<Vec<_>>()
    };
    wait_until("the other's events", || delivered(&healthy) == server.events(&healthy));
    server.stop(Signal::KILL);

    std::fs::remove_file(trial.home.join("down")).unwrap();
    server.start_again();
    wait_until("every event", || delivered(&at) == server.events(&at));
    let (refused, taken) = (json_lines(&trial.read(trial.home.join("refused"))), received(&trial));
    assert!(refused.iter().all(|batch| taken.contains(batch) && *batch == refused[0]));
    assert!(taken.iter().any(|batch| batch["events"].as_array().unwrap().len() == 100));
    server.ok("PATCH", &at, json!({"title": "Last words"}));
    server.ok("DELETE", &at, Value::Null);
    assert_eq!(delivered(&at).last().unwrap()["title"], "Last words");
}

#[test]
#[ignore = "needs the clients' rig"]
fn a_run_is_traced_with_its_steps_calls_and_tools() {
    let mut trial = Trial::new([Answer::shell("echo private-words"), Answer::call("absent", json!({}))]);
    let (_receiver, url) = Receiver::start(&trial);
    trial.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    let mut server = Served::start(&trial, &[]);
    server.play(json!({}));
    assert_eq!(server.stop(Signal::TERM), Some(0));

    let spans = received(&trial);
    let name_of = |id: &Value| {
        spans.iter().find(|span| span["spanId"] == *id).map_or("", |span| span["name"].as_str().unwrap())
    };
    let mut tree: Vec<_> = spans
        .iter()
        .map(|span| format!("{} > {}", name_of(&span["parentSpanId"]), name_of(&span["spanId"])))
        .collect();
    tree.sort();
    let expected = [
        vec![" > invoke_agent ironhand"],
        vec!["invoke_agent ironhand > step"; 3],
        vec!["step > chat openai/scripted"; 3],
        vec!["step > execute_tool terminal"],
    ];
    assert_eq!(tree, expected.concat());
    let text = json!(spans).to_string();
    assert!(
        text.contains("gen_ai.usage.input_tokens") && !text.contains("private-words") && !text.contains(TASK)
    );
}

#[test]
fn metrics_and_the_log_count_a_run_and_hold_none_of_its_words() {
    let trial = Trial::new([Answer::shell("true")]);
    let server = Served::start(&trial, &[]);
    server.play(json!({}));
    let metrics =
        || server.bare("GET", "/metrics").bearer_auth(&server.token).send().unwrap().text().unwrap();
    wait_until("the run to be counted", || {
        metrics().contains("ironhand_runs_stopped_total{status=\"finished\"} 1\n")
    });
    for line in [
        "ironhand_steps_total 2",
        "ironhand_conversations_awake 1",
        "ironhand_actions_total{outcome=\"done\"} 1",
        "ironhand_requests_total{method=\"GET\",route=\"/api/v1/conversations/{id}/run\",status=\"200\"} 1",
    ] {
        assert_holds(&metrics(), &format!("{line}\n"));
    }
    let log = server.log();
    assert!(
        json_lines(&log).iter().any(|line| line["route"] == "/api/v1/conversations" && line["status"] == 201)
            && !log.contains(TASK),
        "{log}"
    );
    trial
        .ironhand(&["serve", "--port", server.url.rsplit(':').next().unwrap()])
        .expect(1)
        .says("Choose another with --port");
}

#[test]
#[ignore = "needs the clients' rig"]
fn prometheus_own_parser_reads_the_metrics() {
    let trial = Trial::new([Answer::shell("true")]);
    let server = Served::start(&trial, &[]);
    server.play(json!({}));
    trial.write(
        "metrics",
        server.bare("GET", "/metrics").bearer_auth(&server.token).send().unwrap().text().unwrap(),
    );
    let parse = "from prometheus_client.openmetrics.parser import *; print(*(it.name for it in text_string_to_metric_families(open('metrics').read())))";
    let names = wait(trial.program(rig("IRONHAND_CLIENTS", "python")).args(["-c", parse]).spawn().unwrap())
        .expect(0)
        .stdout;
    assert_holds(&names, "ironhand_request_seconds");
}

#[test]
#[ignore = "needs the clients' rig"]
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_document() {
    let trial = Trial::new([Answer::shell("echo one > a.txt")]);
    let server = Served::start(&trial, &["--network", "off"]);
    // Random ids would hardly get past the lookup, so all but the deletion get a real one.
    let id = server.play(json!({})).replace("/conversations/", "");
    let settings =
        format!("[[operations]]\ninclude-path-regex = '/\\{{id\\}}/'\nparameters = {{ id = '{id}' }}\n");
    trial.write(trial.home.join("schemathesis.toml"), settings);
    let mut fuzzer = trial.program(rig("IRONHAND_CLIENTS", "schemathesis"));
    fuzzer.current_dir(&trial.home).args(["run", &format!("{}/api/v1/openapi.json", server.url)]);
    // The server would contact whatever address was made up for it.
    fuzzer.args(["--exclude-operation-id", "add_account"]);
    fuzzer.args([
        "--header",
        &format!("Authorization: Bearer {}", server.token),
        "--seed",
        "1",
        "--no-color",
    ]);
    fuzzer.args([
        "--max-examples",
        &std::env::var("IRONHAND_FUZZ_EXAMPLES").unwrap_or("10".into()),
        "--request-timeout",
        "120",
    ]);
    fuzzer.args([
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]);
    println!("{}", wait(fuzzer.spawn().unwrap()).expect(0).stdout);
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
