//! Several attempts at one task, on a server.

use ironhand_testkit::{Answer, Provider, Received, Tokens};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::served::{Served, answer};
use crate::attempts::contestants;
use crate::trial::{TASK, Trial, wait_until};

const SLEEP: &str = "echo slow > value; sleep 600";

fn contest(commands: [&str; 3]) -> Trial {
    let trial = Trial::with_provider(Provider::responding(contestants(commands, Answer::empty())));
    trial.write("value", "start\n");
    trial
}

fn order() -> Value {
    let settings = json!({"attempts.models": ["openai/0", "openai/1", "openai/2"], "verify.command": "grep -q right value", "verify.retries": 0});
    json!({"message": TASK, "attempts": 3, "settings": settings})
}

fn paths(server: &Served, first: &str) -> Vec<String> {
    let all = server.get(&format!("{first}/attempts"));
    all["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("/conversations/{}", it["conversation"]["id"].as_str().unwrap()))
        .collect()
}

fn outcome(server: &Served, at: &str) -> Value {
    wait_until("the choice", || server.get(&format!("{at}/attempts"))["is_open"] == false);
    server.get(&format!("{at}/attempts"))
}

fn wait_for_command(server: &Served, at: &str) {
    wait_until("the command", || server.events(at).iter().any(|event| event["kind"] == "action_started"));
}

#[test]
fn the_best_is_applied_once_even_across_a_kill() {
    let trial = contest(["echo wrong > value", "echo right >> value", SLEEP]);
    let mut server = Served::start(&trial, &[]);
    let create = |server: &Served| {
        answer(
            server.request("POST", "/conversations").header("Idempotency-Key", "k").body(order().to_string()),
        )
    };
    let first = format!("/conversations/{}", create(&server).1["id"].as_str().unwrap());
    let all = paths(&server, &first);
    assert_eq!([0, 1].map(|index| server.settle(&all[index])["status"].clone()), ["paused", "finished"]);
    wait_for_command(&server, &all[2]);
    assert_eq!(trial.read("value"), "start\n");

    server.stop(Signal::KILL);
    server.start_again();
    let outcome = outcome(&server, &first);
    assert_eq!((&outcome["choice"]["winner"], &outcome["problems"]), (&json!(1), &json!([])));
    let exits = outcome["items"].as_array().unwrap().iter().map(|it| it["verification"]["exit_code"].clone());
    assert_eq!(exits.collect::<Value>(), json!([1, 0, 1]));
    assert_eq!((create(&server).0, trial.read("value").as_str()), (200, "start\nright\n"));
    assert_eq!(server.get("/conversations")["items"].as_array().unwrap().len(), 3);
    server.refuses("POST", &format!("{}/apply", all[1]), Value::Null, 409, "nothing to apply");

    // One that lost is still a conversation, on its own copy.
    let fork = server.post(&format!("{}/fork", all[0]), json!({}));
    let folder =
        server.get(&format!("/conversations/{}", fork["conversation"]["id"].as_str().unwrap()))["directory"]
            .clone();
    assert_eq!(trial.read(format!("{}/value", folder.as_str().unwrap())), "wrong\n");
}

#[test]
fn one_that_is_stopped_drops_out_and_every_edit_of_the_users_is_kept() {
    let trial = contest(["echo right > value", SLEEP, SLEEP]);
    let server = Served::start(&trial, &["--set", "server.max_runs=1"]);
    let all = paths(&server, &server.create(order()));
    wait_for_command(&server, &all[1]);
    server.post(&format!("{}/interrupt", all[2]), Value::Null);
    assert_eq!(server.settle(&all[2])["status"], "idle");
    server.refuses("POST", &format!("{}/apply", all[2]), Value::Null, 409, "no step");
    trial.write("value", "mine\n");
    server.post(&format!("{}/interrupt", all[1]), Value::Null);

    let outcome = outcome(&server, &all[0]);
    assert_eq!(
        (&outcome["choice"]["winner"], &outcome["problems"]),
        (&json!(0), &json!(["value: it was edited meanwhile"]))
    );
    assert_eq!(trial.read("value"), "mine\n");
    trial.write("value", "start\n");
    server.ok("PUT", &format!("{}/file?path=by-hand", all[0]), json!(1));
    assert_eq!(
        server.post(&format!("{}/apply", all[0]), Value::Null),
        json!({"conflicts": [], "warnings": []})
    );
    assert_eq!([trial.read("value"), trial.read("by-hand")], ["right\n", "1"]);
}

#[test]
fn deleting_one_leaves_the_choice_to_the_user() {
    let trial = contest(["echo right > value", "true", SLEEP]);
    let server = Served::start(&trial, &[]);
    let all = paths(&server, &server.create(order()));
    all[..2].iter().for_each(|at| drop(server.settle(at)));
    server.ok("DELETE", &all[2], Value::Null);
    assert_eq!(
        (&outcome(&server, &all[0])["choice"], trial.read("value").as_str()),
        (&Value::Null, "start\n")
    );
}

#[test]
fn they_share_their_cost_limit_after_a_restart_too() {
    let turns = |request: &Received| {
        if request.model_turns() == 1 { SLEEP.into() } else { format!("echo {}", request.model_turns()) }
    };
    let trial = Trial::with_provider(Provider::responding(move |request| {
        Answer::shell(turns(request)).usage(Tokens::new(10_000, 0))
    }));
    let mut server = Served::start(
        &trial,
        &["--set", "llm.input_price=100", "--set", "llm.output_price=0", "--max-cost", "9.5"],
    );
    let all = paths(&server, &server.create(json!({"message": TASK, "attempts": 3})));
    wait_until("the commands", || {
        all.iter().all(|at| server.events(at).iter().filter(|it| it["kind"] == "action_started").count() == 2)
    });
    server.stop(Signal::KILL);
    server.start_again();
    outcome(&server, &all[0]);
    assert_eq!(all.iter().map(|at| server.get(at)["cost"].as_f64().unwrap()).sum::<f64>(), 9.0);
}

#[test]
fn attempts_that_cannot_be_made_leave_nothing() {
    let trial = contest([""; 3]);
    let server = Served::start(&trial, &[]);
    for body in [
        json!({"attempts": 2}),
        json!({"attempts": 0, "message": "a"}),
        json!({"attempts": 33, "message": "a"}),
    ] {
        server.refuses("POST", "/conversations", body, 400, "1 to 32 attempts");
    }
    server.refuses(
        "POST",
        "/conversations",
        json!({"attempts": 2, "message": "a", "settings": {"checkpoints.enabled": false}}),
        400,
        "need checkpoints",
    );
    assert_eq!(server.get("/conversations")["items"], json!([]));
    assert_eq!(server.get(&format!("{}/attempts", server.create(json!({}))))["items"], json!([]));
}
