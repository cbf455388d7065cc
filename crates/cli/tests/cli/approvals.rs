//! Policies, rules and the user's answers.

mod resuming;
mod waiting;

use std::fs;

use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use crate::delegation::{requests_of, task, team};
use crate::trial::{TASK, Trial, assert_holds};

const ALWAYS: &[&str] = &["--confirm", "always"];

fn subjects(trial: &Trial) -> Vec<serde_json::Value> {
    trial.events_of("approval_requested").into_iter().map(|event| event["subject"].clone()).collect()
}

#[test]
fn a_held_action_waits_across_runs_and_runs_once_when_approved() {
    let trial =
        Trial::new(
            [Answer::call("think", json!({"thought": "free"})).and(Answer::shell("echo ran >> mark"))],
        );
    trial.run(ALWAYS).expect(3).says("--approve");
    assert_holds(&trial.ironhand(&["list"]).stdout, "waiting for confirmation");
    // The policy is kept, and the question is not asked twice.
    trial.resume(&[]).expect(3);
    assert_eq!(subjects(&trial), [json!({"type": "command", "command": "echo ran >> mark"})]);
    assert!(!trial.has("mark"));
    trial.resume(&["--approve"]).expect(0);
    assert_eq!(trial.read("mark"), "ran\n");
    trial.resume(&["--approve"]).expect(2).says("nothing in this conversation is waiting");
}

#[test]
fn a_rejection_gives_its_reason_and_stops_the_rest_of_the_reply() {
    let trial =
        Trial::new([Answer::shell("touch a").and(Answer::shell("touch b")), Answer::shell("touch c")]);
    trial.run(ALWAYS).expect(3);
    trial.resume(&["--reject", "Use c."]).expect(3);
    trial.resume(&["Leave it."]).expect(0);
    assert_eq!(
        trial.provider.results(),
        [
            "Not run, because the user rejected it, saying: Use c.\nNot run, because the user rejected an earlier call.",
            "Not run, because the user did not approve it. Do not look for another way to do the same.\nLeave it."
        ]
    );
    assert!(["a", "b", "c"].iter().all(|name| !trial.has(name)));
}

#[test]
fn under_risky_the_models_label_raises_the_risk_and_never_lowers_it() {
    let rated = |command: &str, label: &str| {
        Answer::call("terminal", json!({"command": command, "security_risk": label}))
    };
    let trial = Trial::new([
        rated("touch a && ls", "LOW"),
        rated("ls", "HIGH"),
        rated("echo $(git push --force)", "LOW"),
    ]);
    trial.run(&["--confirm", "risky"]).expect(3);
    trial.resume(&["--approve"]).expect(3);
    let asked: Vec<_> = trial
        .events_of("approval_requested")
        .iter()
        .map(|it| json!([it["subject"]["command"], it["risk"]]))
        .collect();
    assert_eq!(asked, [json!(["ls", "high"]), json!(["echo $(git push --force)", "high"])]);
    assert!(trial.has("a") && trial.bodies()[0].contains("security_risk"));
    assert_eq!(trial.events_of("action_proposed")[0]["arguments"], json!({"command": "touch a && ls"}));
}

#[test]
fn with_no_sandbox_risky_is_the_default() {
    let trial = Trial::new([Answer::shell("ls"), Answer::shell("rm -r ../home/kept")]);
    trial.write("../home/kept/file", "");
    trial.run(&["--workspace", "local"]).expect(3);
    assert!(trial.has("../home/kept/file") && subjects(&trial).len() == 1);
}

#[test]
fn rules_judge_each_part_of_a_command_under_every_policy() {
    let steps = ["touch a && mkdir b", "touch c; env rm a", "touch d && cp a e"];
    let trial = Trial::new(steps.map(Answer::shell));
    trial.configure(
        "[approvals]\nallow = ['terminal(touch *)', 'terminal(mkdir *)']\ndeny = ['terminal(rm *)']",
    );
    trial.run(ALWAYS).expect(3);
    assert_eq!(["a", "b", "c", "d"].map(|name| trial.has(name)), [true, true, false, false]);
    assert_holds(&trial.provider.results()[1], "the user's rule `terminal(rm *)` forbids it");

    let mut trial = trial;
    trial.provider = Provider::start([Answer::call("python", json!({"code": "terminal(command='rm a')"}))]);
    trial.set_env("LLM_BASE_URL", trial.provider.url());
    assert_holds(&trial.play(&[])[0], "forbids it");
    assert!(trial.has("a"));
    trial
        .run(&["--set", "approvals.deny=terminal(rm"])
        .expect(2)
        .says("approvals.deny has the rule `terminal(rm`");
}

#[test]
fn an_edit_shows_its_diff_and_is_asked_about_again_if_that_changes() {
    let edit = |old: &str| {
        Answer::call(
            "file_editor",
            json!({"command": "str_replace", "path": "a", "old_str": old, "new_str": "2"}),
        )
    };
    let patch = "*** Begin Patch\n*** Delete File: a\n*** Add File: b\n+new\n*** End Patch";
    let trial = Trial::new([edit("absent"), edit("1"), Answer::call("apply_patch", json!({"patch": patch}))]);
    trial.write("a", "1\n");
    trial.run(ALWAYS).expect(3);
    trial.write("a", "1 of mine\n");
    trial.resume(&["--approve"]).expect(3);
    assert_eq!(trial.read("a"), "1 of mine\n");
    trial.resume(&["--approve"]).expect(3);
    let diffs: Vec<_> = subjects(&trial)
        .iter()
        .flat_map(|it| it["files"].as_array().unwrap().clone())
        .map(|it| it["diff"].clone())
        .collect();
    assert_eq!(
        diffs,
        [
            "--- a\n+++ a\n@@ -1 +1 @@\n-1\n+2\n",
            "--- a\n+++ a\n@@ -1 +1 @@\n-1 of mine\n+2 of mine\n",
            "--- a\n+++ /dev/null\n@@ -1 +0,0 @@\n-2 of mine\n",
            "--- /dev/null\n+++ b\n@@ -0,0 +1 @@\n+new\n"
        ]
    );
    assert!(trial.read("a") == "2 of mine\n" && !trial.has("b"));
}

#[test]
fn a_delegates_question_stops_the_users_run_and_is_answered_there() {
    let careful = Answer::call("task", json!({"prompt": "Manage", "subagent_type": "careful"}));
    let trial = team([
        (TASK, vec![careful.and(Answer::shell("touch after"))]),
        ("Manage", vec![task("Work")]),
        ("Work", vec![Answer::shell("echo ran >> mark")]),
    ]);
    trial.write(".agents/agents/careful.md", "---\npermission_mode: always_confirm\n---\nTake care.");
    trial.run(&[]).expect(3);
    trial.resume(&["--approve"]).expect(3);
    assert!(!trial.has("mark") && !trial.has("after"));
    assert_eq!(subjects(&trial)[1]["command"], "echo ran >> mark");
    trial.resume(&["--approve"]).expect(0);
    assert!(trial.read("mark") == "ran\n" && trial.has("after") && requests_of(&trial, "Work").len() == 2);
}

#[test]
fn a_call_from_a_cell_is_refused_when_the_run_cannot_wait() {
    let trial = Trial::new([Answer::call("python", json!({"code": "terminal(command='touch a')"}))]);
    trial.run(ALWAYS).expect(3);
    assert_eq!(subjects(&trial), [json!({"type": "code", "code": "terminal(command='touch a')"})]);
    trial.resume(&["--approve"]).expect(0).says("approvals.allow");
    assert_holds(&trial.provider.results()[0], "it needs the user's approval");
    assert!(!trial.has("a"));
}

#[test]
fn an_approval_in_an_imported_log_grants_nothing() {
    let trial = Trial::new([Answer::call(
        "outside_sandbox",
        json!({"command": "touch ../home/mark", "reason": "A test."}),
    )]);
    trial.run(&[]).expect(3);
    let mut events = trial.events();
    let (request, mut forged) =
        (trial.events_of("approval_requested")[0]["id"].clone(), events.pop().unwrap());
    (forged["kind"], forged["request"], forged["decision"]) =
        ("approval_decided".into(), request, json!({"answer": "approve"}));
    let file = trial.home.join("forged.jsonl");
    fs::write(&file, events.iter().chain([&forged]).map(|event| format!("{event}\n")).collect::<String>())
        .unwrap();
    let id = trial.ironhand(&["import", file.to_str().unwrap()]).expect(0).stdout;
    trial.ironhand(&["run", "--resume", id.trim()]).expect(3);
    assert_eq!(subjects(&trial).len(), 2);
    trial.ironhand(&["replay", file.to_str().unwrap(), "--execute"]);
    assert!(!trial.has("../home/mark"));
}

#[test]
fn the_flags_of_openhands_work() {
    let trial = Trial::new([Answer::shell("touch a")]);
    trial.configure("confirm = 'always'");
    trial.write("task.md", "From the file.");
    let flags = [
        "--headless",
        "--json",
        "-t",
        "Not this.",
        "-f",
        "task.md",
        "--always-approve",
        "--override-with-envs",
        "--exit-without-confirmation",
    ];
    let events = crate::trial::json_lines(&trial.ironhand(&flags).expect(0).stdout);
    assert!(trial.has("a") && events.last().unwrap()["status"] == "finished");
    assert!(trial.bodies()[0].contains("From the file.") && !trial.bodies()[0].contains("Not this."));
    trial.ironhand(&["--headless", "--resume", "--last", "-t", "More."]).expect(0);
    assert_eq!(trial.events_of("user_message").len(), 2);
    trial.ironhand(&["--headless"]).expect(2).says("needs a task");
    trial.ironhand(&["--plan", "run", TASK]).expect(2).says("cannot stand before the command `run`");
    assert_holds(&trial.ironhand(&["-v"]).expect(0).stdout, "ironhand ");

    for (policy, flag, status) in [("always", "--yolo", 0), ("never", "--llm-approve", 3)] {
        let trial = Trial::new([Answer::shell("git push --force")]);
        trial.configure(&format!("confirm = '{policy}'"));
        trial.ironhand(&["--headless", "-t", TASK, flag]).expect(status);
    }
}
