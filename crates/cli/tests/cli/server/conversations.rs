//! Conversations, runs and their events.

use ironhand_testkit::{Answer, Provider};
use serde_json::{Value, json};

use super::HOLD;
use super::served::{Served, answer};
use crate::trial::{TASK, Trial, assert_holds, json_lines, wait_until};

const NONE: Value = Value::Null;

fn events_in(frames: &[Value]) -> Vec<Value> {
    frames.iter().filter_map(|frame| frame.get("event")).cloned().collect()
}

#[test]
fn a_task_is_run_compared_rewound_forked_exported_and_deleted() {
    let trial = Trial::new([Answer::shell("echo one > a.txt"), Answer::shell("echo two >> a.txt")]);
    let server = Served::start(&trial, &[]);
    let at = server.play(json!({"title": "Two lines"}));
    let report = &server.settle(&at)["report"];
    assert_eq!(
        (&report["status"], &report["answer"], &report["steps"]),
        (&json!("finished"), &json!("done"), &json!(3))
    );
    assert_eq!(server.get(&format!("{at}/cost"))["by_model"]["openai/scripted"]["calls"], 3);
    assert_holds(server.get(&format!("{at}/diff?step=2"))["patch"].as_str().unwrap(), " one\n+two\n");

    let fork = server.post(&format!("{at}/fork"), json!({"step": 1}))["conversation"].clone();
    let copy = format!("/conversations/{}", fork["id"].as_str().unwrap());
    assert_eq!(server.post(&format!("{copy}/commands"), json!({"command": "cat a.txt"}))["stdout"], "one\n");
    assert_eq!(server.post(&format!("{at}/rewind"), json!({"step": 0}))["files_changed"], 1);
    assert!(!trial.has("a.txt"));
    server.post(&format!("{at}/rewind"), json!({"undo": 0}));
    assert_eq!(trial.read("a.txt"), "one\ntwo\n");

    let export = server.request("GET", &format!("{at}/export?files=false")).send().unwrap().text().unwrap();
    assert_eq!(json_lines(&export), server.events(&at));
    server.ok("DELETE", &at, NONE);
    server.refuses("GET", &at, NONE, 404, "no such conversation");
    assert_eq!(server.get("/conversations")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn lists_are_searched_and_paged_and_a_sleeping_one_is_renamed() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    let all = ["Fix the parser", "Write docs", "Fix the docs"]
        .map(|title| server.create(json!({"title": title, "directory": &title[..3]})));
    server.ok("DELETE", &format!("{}/sandbox", all[1]), NONE);
    let renamed = server.ok("PATCH", &all[1], json!({"title": "Écrire"}));
    assert_eq!((&renamed["title"], &renamed["is_awake"]), (&json!("Écrire"), &json!(false)));
    server.refuses("PATCH", &all[1], json!({"title": "a\nb"}), 400, "one line");

    let titles = |query: &str| -> Value {
        server.get(&format!("/conversations?{query}"))["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["title"].clone())
            .collect()
    };
    assert_eq!(titles("search=DOCS+fix"), json!(["Fix the docs"]));
    assert_eq!(titles("directory=Wri&status=idle"), json!(["Écrire"]));
    let next = server.get("/conversations?limit=2")["next"].clone();
    assert_eq!(titles(&format!("cursor={}", next.as_str().unwrap())), json!(["Fix the parser"]));
    assert_eq!(server.get(&all[0][.."/conversations/".len() + 8])["title"], "Fix the parser");
}

#[test]
fn creating_and_messaging_can_be_retried() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    let send = |path: &str, body: Value| {
        answer(server.request("POST", path).header("Idempotency-Key", "same").body(body.to_string()))
    };
    let tries: Vec<_> = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| send("/conversations", json!({"message": TASK}))));
        threads.map(|thread| thread.join().unwrap()).into()
    });
    assert_eq!(tries.iter().filter(|(status, _)| *status == 201).count(), 1, "{tries:?}");
    assert!(tries.iter().all(|(_, made)| made["id"] == tries[0].1["id"]));
    let at = format!("/conversations/{}", tries[0].1["id"].as_str().unwrap());
    server.settle(&at);

    let first = send(&format!("{at}/messages"), json!({"text": "More."}));
    server.settle(&at);
    server.ok("DELETE", &format!("{at}/sandbox"), NONE);
    assert_eq!(send(&format!("{at}/messages"), json!({"text": "More."})), first);
    server.settle(&at);
    assert_eq!(server.events(&at).iter().filter(|event| event["kind"] == "user_message").count(), 2);
    assert_eq!(trial.provider.requests().len(), 2);
}

#[test]
fn an_approval_holds_for_the_action_that_it_names() {
    let trial = Trial::new([Answer::shell("touch first"), Answer::shell("touch second")]);
    let server = Served::start(&trial, &[]);
    let at = server.play(json!({"settings": {"confirm": "always"}}));
    let asked = |command: &str| {
        assert_eq!(server.settle(&at)["status"], "waiting_for_confirmation");
        let question = server.get(&at)["questions"][0].clone();
        assert_eq!(question["subject"]["command"], command);
        (format!("{at}/approvals/{}", question["id"]), question["action"].as_u64().unwrap())
    };
    let (first, action) = asked("touch first");
    server.refuses(
        "POST",
        &first,
        json!({"action": action + 1, "answer": "approve"}),
        409,
        "is about action",
    );
    server.ok("DELETE", &format!("{at}/sandbox"), NONE);
    server.post(&first, json!({"action": action, "answer": "approve"}));

    let (second, later) = asked("touch second");
    server.post(&first, json!({"action": action, "answer": "approve"}));
    server.refuses("POST", &first, json!({"action": action, "answer": "reject"}), 404, "no approval");
    assert_eq!(asked("touch second").0, second);
    server.post(&second, json!({"action": later, "answer": "reject", "reason": "Not that."}));
    assert_eq!(server.settle(&at)["status"], "finished");
    assert!(trial.has("first") && !trial.has("second"));
    assert_holds(&trial.provider.results()[1], "Not that.");
}

#[test]
fn a_question_from_a_cell_is_answered_while_the_run_waits() {
    let trial = Trial::new([Answer::call("python", json!({"code": "terminal(command='touch made')"}))]);
    let server = Served::start(&trial, &["--confirm", "always", "--set", "approvals.allow=python"]);
    let at = server.create(json!({"message": TASK}));
    let run = server.settle(&at);
    assert_eq!((&run["activity"], &run["status"]), (&json!("running"), &json!("waiting_for_confirmation")));
    let question = &server.get(&at)["questions"][0];
    server.post(
        &format!("{at}/approvals/{}", question["id"]),
        json!({"action": question["action"], "answer": "approve"}),
    );
    assert_eq!(server.settle(&at)["status"], "finished");
    assert!(trial.has("made") && trial.provider.requests().len() == 2);
}

#[test]
fn a_question_from_a_cell_that_nobody_answers_gives_up_its_turn() {
    let trial = Trial::new([Answer::call("python", json!({"code": "terminal(command='touch made')"}))]);
    let server = Served::start(
        &trial,
        &["--confirm", "always", "--set", "approvals.allow=python", "--set", "server.idle_time=0.2"],
    );
    let at = server.create(json!({"message": TASK}));
    wait_until("its sandbox to end", || server.get(&at)["is_awake"] == false);
    assert!(server.settle(&at)["report"]["reason"] == "interrupted" && !trial.has("made"));
}

#[test]
fn a_run_that_is_asked_for_during_a_step_follows_it() {
    let trial = Trial::new([Answer::shell(HOLD), Answer::shell("true")]);
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({}));
    server.post(&format!("{at}/messages"), json!({"text": TASK, "run": false}));
    server.post(&format!("{at}/step"), NONE);
    wait_until("the command", || trial.has("holding"));
    ["run", "step"].iter().for_each(|order| _ = server.post(&format!("{at}/{order}"), NONE));
    trial.write("go", "");
    assert_eq!(server.settle(&at)["status"], "finished");
}

#[test]
fn a_run_is_stepped_paused_steered_and_interrupted() {
    let trial = Trial::new([
        Answer::shell("export KEPT=yes"),
        Answer::shell(HOLD),
        Answer::shell("touch last$KEPT; sleep 600"),
    ]);
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({}));
    server.post(&format!("{at}/messages"), json!({"text": TASK, "run": false}));
    server.post(&format!("{at}/step"), NONE);
    assert_eq!(server.settle(&at)["report"]["steps"], 1);

    server.post(&format!("{at}/run"), NONE);
    wait_until("the command", || trial.has("holding"));
    server.refuses("POST", &format!("{at}/rewind"), json!({"step": 0}), 409, "pause it first");
    server.post(&format!("{at}/messages"), json!({"text": "Also this."}));
    server.post(&format!("{at}/pause"), NONE);
    trial.write("go", "");
    assert_eq!(server.settle(&at)["report"]["reason"], "requested");
    assert_eq!(trial.provider.requests().len(), 2);

    server.post(&format!("{at}/run"), NONE);
    wait_until("the last command", || trial.has("lastyes"));
    assert_holds(&trial.provider.results()[1], "Also this.");
    server.post(&format!("{at}/interrupt"), NONE);
    assert_eq!(server.settle(&at)["report"]["reason"], "interrupted");
}

#[test]
fn runs_beyond_the_limit_queue_in_order_and_can_be_taken_out() {
    let provider = Provider::responding(|request| {
        if request.latest_text() == "hold" { Answer::shell(HOLD) } else { Answer::say("done") }
    });
    let trial = Trial::with_provider(provider);
    let server = Served::start(&trial, &["--set", "server.max_runs=1"]);
    server.create(json!({"message": "hold"}));
    wait_until("the command", || trial.has("holding"));
    let queued = ["second", "third", "fourth"].map(|message| server.create(json!({"message": message})));
    assert!(queued.iter().all(|at| server.get(at)["activity"] == "queued"));
    server.post(&format!("{}/pause", queued[1]), NONE);
    assert_eq!(server.settle(&queued[1])["report"]["status"], "paused");

    trial.write("go", "");
    assert_eq!(server.settle(&queued[2])["status"], "finished");
    assert_eq!(trial.provider.results(), ["released\n[exit code 0]", "second", "fourth"]);
}

#[test]
fn a_socket_has_no_gap_or_duplicate_across_reconnections_and_sleep() {
    let trial = Trial::new((0..12).map(|step| Answer::shell(format!("echo step {step}"))));
    let server = Served::start(&trial, &["--set", "server.idle_time=0.2"]);
    let (at, mut seen) = (server.create(json!({"message": TASK})), Vec::new());
    while seen.last().is_none_or(|event: &Value| event["status"] != "finished") {
        let mut socket = server.socket(&format!("{at}/socket?after={}", seen.len()));
        let mut left = 3;
        seen.extend(events_in(&socket.until(|frame| {
            left -= usize::from(frame["type"] == "event");
            left == 0 || frame["event"]["status"] == "finished"
        })));
    }

    let mut socket = server.socket(&format!("{at}/socket?after={}", seen.len()));
    wait_until("its sandbox to end", || server.get(&at)["is_awake"] == false);
    assert!(trial.processes().iter().all(|line| !line.contains("bash")), "{:?}", trial.processes());
    server.post(&format!("{at}/messages"), json!({"text": "Again."}));
    let mut frames = socket.until(|frame| frame["event"]["status"] == "finished");
    assert!(frames.iter().any(|frame| frame["delta"]["kind"] == "text"));
    frames.extend(socket.until(|frame| frame["activity"] == "resting"));
    seen.extend(events_in(&frames));
    assert_eq!(seen, server.events(&at));

    let older = server.get(&format!("{at}/events?before=11&limit=4"));
    assert_eq!((older["items"].as_array().unwrap().as_slice(), &older["next"]), (&seen[6..10], &json!(7)));
    assert_eq!(server.socket(&format!("{at}/socket?after=9999")).next()["closed"], 1008);
    server.ok("DELETE", &at, NONE);
    assert_eq!(socket.until(|frame| frame.get("closed").is_some()).last().unwrap()["closed"], 4004);
}

#[test]
fn a_run_on_the_command_line_is_followed_and_not_disturbed() {
    let trial = Trial::new([Answer::shell(HOLD)]);
    let server = Served::start(&trial, &[]);
    let run = trial.spawn(&["run", TASK]);
    wait_until("the command", || trial.has("holding"));
    let at = format!("/conversations/{}", server.get("/conversations")["items"][0]["id"].as_str().unwrap());
    let mut socket = server.socket(&format!("{at}/socket"));
    server.refuses("POST", &format!("{at}/messages"), json!({"text": "Mine."}), 409, "is in use by process");
    trial.write("go", "");
    crate::trial::wait(run).expect(0);
    assert_eq!(events_in(&socket.until(|frame| frame["event"]["status"] == "finished")), trial.events());
}

#[test]
fn a_switch_of_model_lasts_and_a_question_stays_aside() {
    let trial = Trial::new([Answer::shell("echo marker"), Answer::say("done"), Answer::say("It echoed.")]);
    let server = Served::start(&trial, &[]);
    let at = server.play(json!({"instructions": "Speak like a sailor."}));
    assert_eq!(server.post(&format!("{at}/ask"), json!({"text": "What happened?"}))["text"], "It echoed.");
    assert_eq!(
        server.post(&format!("{at}/model"), json!({"name": "openai/other"}))["model"]["name"],
        "openai/other"
    );
    server.post(&format!("{at}/condense"), NONE);
    server.ok("DELETE", &format!("{at}/sandbox"), NONE);
    server.post(&format!("{at}/messages"), json!({"text": "Again."}));
    server.settle(&at);

    let bodies = trial.bodies();
    assert!(bodies[2].contains("marker") && !trial.provider.requests()[2].offers_tools());
    let last = bodies.last().unwrap();
    assert!(
        last.contains(r#""model":"other""#)
            && last.contains("like a sailor")
            && !last.contains("What happened")
    );
}
