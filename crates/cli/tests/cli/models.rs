//! What the loop makes of a model's replies and a provider's failures.

use std::net::TcpListener;

use ironhand_testkit::{API_KEY, Answer};
use rustix::process::Signal;
use serde_json::json;

use crate::trial::{MODELS, TASK, Trial, assert_holds, signal, wait, wait_until};

/// One transparent pixel.
pub(crate) const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";

pub(crate) fn refusal(status: u16, kind: &str, message: &str) -> Answer {
    Answer::error(status, json!({"type": "error", "error": {"type": kind, "code": kind, "message": message}}))
}

#[test]
fn calls_that_cannot_run_become_errors_and_the_run_goes_on() {
    for model in MODELS {
        let trial = Trial::new([
            Answer::shell("touch whole").and(Answer::shell("touch cut; echo and so on")).cut_short(),
            Answer::call("shell", json!({})),
            Answer::call("terminal", json!({"command": "touch late", "timeout": "soon"})),
            Answer::call(
                "terminal",
                json!({"command": "echo fine", "timeout": "10", "security_risk": "LOW"}),
            ),
        ]);
        let results = trial.play(&["--model", model]);
        assert_eq!(["whole", "cut", "late"].map(|file| trial.has(file)), [true, false, false]);
        let expected =
            ["smaller pieces", "no tool named `shell`", "Invalid argument `timeout`", "fine\n[exit code 0]"];
        results.iter().zip(expected).for_each(|(result, part)| assert_holds(result, part));
    }
}

#[test]
fn empty_replies_are_nudged_and_then_end_the_run() {
    for model in MODELS {
        let trial = Trial::new(
            [Answer::empty(), Answer::shell("true")].into_iter().chain((0..4).map(|_| Answer::empty())),
        );
        trial.run(&["--model", model]).expect(3).says("last 4 replies were empty");
        assert_holds(&trial.provider.results()[0], "no text and no tool call");
        assert_eq!(trial.provider.requests().len(), 6);
        trial.resume(&["--model", model]).expect(0);
    }
}

#[test]
fn a_broken_or_stalled_stream_is_retried_and_never_acted_on() {
    let trial = Trial::new([
        Answer::shell("touch broken").broken(),
        Answer::say("Half").stalled(),
        Answer::say("Whole."),
    ]);
    let ended = trial.run(&["--set", "llm.idle_timeout=1"]).expect(0).says("Retrying in");
    assert!(ended.stdout == "Whole.\n" && !trial.has("broken"));
}

#[test]
fn a_long_wait_is_shown_and_can_be_interrupted() {
    let trial = Trial::new([refusal(429, "rate_limit_error", "Slow down").header("Retry-After", 600)]);
    let agent = trial.spawn(&["run", TASK]);
    trial.provider.wait_for_requests(1);
    wait_until("the wait", || trial.events().iter().any(|event| event["wait_ms"] == 600_000));
    signal(&agent, Signal::INT);
    wait(agent).expect(130).says("Slow down").says("Retrying in 10 min 0 s");
    assert_eq!(trial.provider.requests().len(), 1);
}

#[test]
fn thinking_returns_only_to_its_author_and_is_dropped_once_if_rejected() {
    let rejected = || {
        refusal(400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
    };
    let trial = Trial::new([
        Answer::shell("true").thinking("pondering"),
        Answer::say("One."),
        Answer::say("Two."),
        rejected(),
        Answer::say("Three."),
        rejected(),
        rejected(),
    ]);
    trial.run(&["--model", MODELS[1]]).expect(0).says("pondering");
    trial.resume(&["Again.", "--model", MODELS[0]]).expect(0);
    trial.resume(&["Again.", "--model", MODELS[1]]).expect(0).says("Retrying without it");
    trial.resume(&["Again.", "--model", MODELS[1]]).expect(1).says("rejected the reasoning");
    let requests = trial.provider.requests();
    let has_thinking: Vec<_> =
        requests.iter().map(|request| String::from_utf8_lossy(&request.body).contains("pondering")).collect();
    assert_eq!(has_thinking, [false, true, false, true, false, false, false]);
}

#[test]
fn an_image_reaches_the_model_also_after_a_restart() {
    for model in MODELS {
        let trial = Trial::new([Answer::call("file_editor", json!({"command": "view", "path": "dot.png"}))]);
        trial.write("dot.png", PNG);
        trial.run(&["--model", model, "--max-steps", "1"]).expect(3);
        std::fs::remove_file(trial.workspace.join("dot.png")).unwrap();
        trial.resume(&["--model", model]).expect(0);
        assert_holds(&String::from_utf8_lossy(&trial.provider.requests()[1].body), "iVBORw0KGgo");
    }
}

#[test]
fn a_bad_key_a_dead_endpoint_or_no_credit_is_one_error_and_loses_nothing() {
    let mut trial = Trial::new([
        Answer::shell("touch first"),
        refusal(429, "insufficient_quota", "You exceeded your current quota"),
    ]);
    let fail = |trial: &Trial, message: &str| {
        let ended = trial.resume(&["--set", "llm.max_retries=1"]).expect(1).says(message).says("--resume");
        assert_eq!(ended.stderr.matches("error: ").count(), 1, "{}", ended.stderr);
        assert!(!ended.stderr.contains("wrong-key"));
    };
    trial.run(&["--max-steps", "1"]).expect(3);
    fail(&trial, "quota");

    trial.set_env("LLM_API_KEY", "a-wrong-key-0123456789");
    fail(&trial, "refused the API key");
    assert_eq!(trial.provider.refusals().len(), 1);

    let url = trial.provider.url();
    let closed_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    trial.set_env("LLM_API_KEY", API_KEY);
    trial.set_env("LLM_BASE_URL", format!("http://{closed_port}/v1"));
    fail(&trial, &format!("cannot reach http://{closed_port}"));

    trial.set_env("LLM_BASE_URL", url);
    trial.resume(&[]).expect(0);
    let requests = trial.provider.requests();
    assert!(requests[1].body == requests[requests.len() - 1].body);
}
