//! What outlasts a server.

use ironhand_testkit::{Answer, Provider};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::HOLD;
use super::served::{Served, answer};
use crate::trial::{Trial, assert_holds, wait_until};

fn trial() -> Trial {
    Trial::with_provider(Provider::responding(|request| match &*request.latest_text() {
        "hold" => Answer::shell(format!("echo ran >> count; {HOLD}")),
        _ => Answer::say("done"),
    }))
}

#[test]
fn after_a_kill_runs_go_on_and_no_command_runs_again() {
    let trial = trial();
    let mut server = Served::start(&trial, &["--set", "server.max_runs=1"]);
    let [finished, running] = ["first", "hold"].map(|message| server.create(json!({"message": message})));
    wait_until("the command", || trial.has("holding"));
    let [queued, paused] = ["queued", "paused"].map(|message| server.create(json!({"message": message})));
    server.post(&format!("{paused}/pause"), Value::Null);
    let before = [&finished, &running].map(|at| server.events(at));

    server.stop(Signal::KILL);
    server.start_again();
    assert_eq!(
        [&running, &queued, &paused].map(|at| server.settle(at)["status"].clone()),
        ["finished", "finished", "idle"]
    );
    assert_eq!(trial.read("count"), "ran\n");
    assert!(server.events(&running).starts_with(&before[1]) && server.events(&finished) == before[0]);
    assert_eq!(server.settle(&finished)["report"]["answer"], "done");
    let results = trial.provider.results();
    assert!(
        results.len() == 3
            && results[1].starts_with("Interrupted: Ironhand stopped")
            && results[2] == "queued",
        "{results:?}"
    );
}

#[test]
fn a_shutdown_lets_the_step_end_and_the_next_server_goes_on() {
    let trial = trial();
    let mut server = Served::start(&trial, &[]);
    let at = server.create(json!({"message": "hold"}));
    let mut socket = server.socket(&format!("{at}/socket"));
    wait_until("the command", || trial.has("holding"));
    server.ask_to_stop();
    wait_until("it to say so", || answer(server.bare("GET", "/ready")).0 == 503);
    server.refuses("POST", "/conversations", json!({}), 503, "shutting down");

    trial.write("go", "");
    let frames = socket.until(|frame| frame.get("closed").is_some());
    assert_eq!(
        (&frames[frames.len() - 2]["event"]["status"], &frames[frames.len() - 1]["closed"]),
        (&json!("paused"), &json!(1012))
    );
    drop(socket);
    server.start_again();
    assert_eq!(server.settle(&at)["status"], "finished");
    assert_eq!(trial.provider.results(), ["released\n[exit code 0]"]);
    assert_eq!(server.stop(Signal::TERM), Some(0));
    assert_eq!(trial.processes(), [""; 0]);
}

#[test]
fn a_shutdown_cuts_off_a_step_that_takes_too_long() {
    let trial = trial();
    let mut server = Served::start(&trial, &["--set", "server.shutdown_time=0.1"]);
    let at = server.create(json!({"message": "hold"}));
    wait_until("the command", || trial.has("holding"));
    assert_eq!(server.stop(Signal::INT), Some(0));
    server.start_again();
    assert_eq!(server.settle(&at)["status"], "finished");
    assert_holds(&trial.provider.results()[0].to_lowercase(), "interrupted");
}

#[test]
fn a_setting_that_the_server_has_since_forbidden_gives_way() {
    let trial = Trial::new((0..5).map(|step| Answer::shell(format!("echo {step}"))));
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({"settings": {"max_steps": 50}}));
    server.ok("DELETE", &format!("{at}/sandbox"), Value::Null);
    trial.configure("max_steps = 2");
    server.post(&format!("{at}/messages"), json!({"text": "Go."}));
    assert_eq!(server.settle(&at)["report"]["steps"], 2);
    assert_holds(&server.log(), "now replaces the client's");
}

#[test]
fn a_run_that_was_asking_from_inside_a_cell_goes_on_too() {
    let trial = Trial::new([Answer::call("python", json!({"code": "terminal(command='touch made')"}))]);
    let mut server = Served::start(&trial, &["--confirm", "always", "--set", "approvals.allow=python"]);
    let at = server.create(json!({"message": "Go."}));
    assert_eq!(server.settle(&at)["status"], "waiting_for_confirmation");
    server.stop(Signal::KILL);
    server.start_again();
    wait_until("it to finish", || server.settle(&at)["status"] == "finished");
    assert!(!trial.has("made"));
}
