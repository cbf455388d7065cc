//! Servers that are slow, stuck or dead, and Ironhand's own end.

use ironhand_testkit::Answer;
use rustix::process::Signal;
use serde_json::json;

use super::call;
use crate::trial::{TASK, Trial, assert_holds, signal, wait, wait_until};

#[test]
fn servers_start_together_and_the_run_goes_on_without_those_that_fail() {
    let trial = Trial::new([call("a__ping"), Answer::finish("Done.")]);
    let notes = trial.notes_server("ping");
    // Each of these two waits for the other, so they cannot start in turn.
    let meeting = |own: &str, other: &str| {
        let script = format!(r#"touch {own}; until [ -e {other} ]; do sleep 0.01; done; exec python3 "$@""#);
        json!({"command": "sh", "args": ["-c", script, "sh", notes["args"][0], notes["args"][1], "ping"]})
    };
    trial.set_servers(json!({
        "a": meeting("a", "b"),
        "b": meeting("b", "a"),
        "slow": {"command": "sleep", "args": [600]},
        "dead": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 3"]},
        "unset": {"command": "${NOT_SET}"},
    }));
    trial
        .run(&["--set", "mcp.start_timeout=8"])
        .expect(0)
        .says("`slow`: it did not answer within 8 s")
        .says("`dead`: it ended with exit code 3, and said:\nno licence")
        .says("`unset`: the variable NOT_SET is not set");
    assert_eq!(trial.offered(0), ["a__ping", "b__ping"]);
    wait_until("the servers to end", || trial.processes().is_empty());
}

#[test]
fn a_death_is_reported_and_the_next_call_restarts_the_server() {
    let trial = Trial::new([call("notes__die"), call("notes__ping"), Answer::finish("Done.")]);
    let mut server = trial.notes_server("die,ping");
    server["env"] = json!({"NOTES_TOKEN": "dummy-notes-token"});
    trial.set_servers(json!({"notes": server}));
    let results = trial.play(&[]);

    assert_holds(&results[0], "exit code 7, and said:\nout of cheese <secret:mcp.notes>");
    assert_holds(&results[1], "may have lost its state.]\nthis is ping");
    assert_eq!([trial.noted("start"), trial.noted("tools/call die")], [2, 1]);
    wait_until("the dead server's child to end", || trial.processes().is_empty());
}

#[test]
fn a_late_call_is_cancelled_and_only_a_stuck_server_is_replaced() {
    let calls = ["ignore", "ping", "freeze", "ping"].map(|tool| call(&format!("notes__{tool}")));
    let trial = Trial::new(calls.into_iter().chain([Answer::finish("Done.")]));
    trial.set_servers(json!({"notes": trial.notes_server("ignore,freeze,ping")}));
    let results = trial.play(&["--set", "mcp.call_timeout=2"]);

    [0, 2].into_iter().for_each(|index| assert_holds(&results[index], "no answer came within 2 s"));
    assert_eq!(results[1], "this is ping");
    assert_holds(&results[3], "may have lost its state.]\nthis is ping");
    assert_eq!([trial.noted("notifications/cancelled"), trial.noted("start")], [1, 2]);
}

#[test]
fn an_interrupt_reaches_the_server() {
    let trial = Trial::new([call("notes__ignore")]);
    trial.set_servers(json!({"notes": trial.notes_server("ignore")}));
    let agent = trial.spawn(&["run", TASK]);
    wait_until("the call", || trial.noted("tools/call ignore") == 1);
    signal(&agent, Signal::INT);
    wait(agent).expect(130);
    assert_eq!(trial.noted("notifications/cancelled"), 1);
    assert_eq!(trial.events_of("action_result")[0]["outcome"], "interrupted");
}

#[test]
fn a_server_and_its_children_end_with_ironhand_though_they_ignore_sigterm() {
    for ending in [Signal::INT, Signal::KILL] {
        let trial = Trial::new([call("notes__freeze")]);
        trial.set_servers(json!({"notes": trial.notes_server("freeze")}));
        let agent = trial.spawn(&["run", TASK]);
        wait_until("the server's child", || trial.noted("has a child") == 1);
        assert!(trial.processes().iter().any(|line| line.contains("time.sleep")));
        signal(&agent, ending);
        wait(agent);
        wait_until("the server to end", || trial.processes().is_empty());
    }
}
