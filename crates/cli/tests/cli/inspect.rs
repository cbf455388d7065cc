//! `list`, `show`, `export`, `delete` and `doctor`.

use std::fs;

use ironhand_testkit::Answer;
use serde_json::json;

use crate::models::PNG;
use crate::trial::{MODELS, Trial, assert_holds, json_lines};

#[test]
fn every_past_request_is_rebuilt_byte_for_byte() {
    let mut trial = Trial::new([
        Answer::shell("printf 'é\\t\"x\"'")
            .thinking("hm")
            .and(Answer::call("file_editor", json!({"command": "view", "path": "dot.png"}))),
        Answer::empty(),
        Answer::call("terminal", json!({"timeout": 0.1234567890123457, "command": "true"})),
        Answer::say("One."),
        Answer::shell("true"),
    ]);
    trial.write("dot.png", PNG);
    trial.run(&["--model", MODELS[1], "--set", "llm.temperature=0.3"]).expect(0);
    trial.write(trial.home.join(".config/ironhand/prompts/system.md"), "Another prompt.");
    trial.resume(&["More.", "--tools", "terminal"]).expect(0);

    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    let requests = trial.provider.requests();
    assert_eq!(requests.len(), 6);
    for (step, request) in (1..).zip(requests) {
        let shown = trial.ironhand(&["show", "last", "--request", &step.to_string()]).expect(0);
        assert_eq!((shown.stdout, shown.stderr), (String::from_utf8(request.body).unwrap(), String::new()));
    }
    trial.ironhand(&["show", "last", "--request", "8"]).expect(2).says("are 1 to 7");
    assert!(trial.events().last().unwrap()["base64"].as_str().unwrap().starts_with("iVBORw0KGgo"));
}

#[test]
fn show_tells_the_story_briefly_or_in_full() {
    let trial = Trial::new([Answer::shell("seq 100; false"), Answer::finish("Counted.")]);
    trial.run(&[]).expect(0);
    let [brief, full] = [&["show", "last"][..], &["show", "last", "--full"]]
        .map(|args| trial.ironhand(args).expect(0).stdout);
    for part in [
        "> Do the steps.\n\n[1] $ seq 100; false\n  1\n",
        "  100\n  exit code 1\n\nCounted.\n\nfinished · 2 steps · ",
    ] {
        assert_holds(&brief, part);
        assert_holds(&full, part);
    }
    assert!(full.contains("  50\n") && !brief.contains("  50\n"));
}

#[test]
fn conversations_are_listed_found_and_deleted() {
    let trial = Trial::new([Answer::shell("echo private-$((6*7)) | tee $TMPDIR/left")]);
    fs::create_dir(trial.workspace.join("other")).unwrap();
    trial.ironhand(&["run", "First task\nwith more"]).expect(0);
    trial.ironhand(&["run", "-C", "other", "Second task"]).expect(0);

    let listed = json_lines(&trial.ironhand(&["list", "--json"]).expect(0).stdout);
    let facts: Vec<_> =
        listed.iter().map(|found| json!([found["title"], found["status"], found["steps"]])).collect();
    assert_eq!(facts, [json!(["Second task", "finished", 1]), json!(["First task", "finished", 2])]);
    let first = &listed[1]["id"].as_str().unwrap()[..8];
    assert_holds(&trial.ironhand(&["list"]).stdout, &format!("{first}  finished  2      just now"));
    assert_eq!(trial.ironhand(&["list", "-C", "other"]).stdout.lines().count(), 2);
    assert_holds(&trial.ironhand(&["show", "last"]).stdout, "First task");
    assert_holds(&trial.ironhand(&["show", "last", "-C", "other"]).stdout, "Second task");

    let is_kept =
        || trial.program("grep").args(["-rq", "private-42"]).arg(&trial.home).status().unwrap().success();
    assert!(is_kept());
    trial.ironhand(&["delete", ""]).expect(2);
    trial.ironhand(&["delete", first]).expect(0).says("First task");
    trial.ironhand(&["export", first]).expect(2).says("there is no conversation");
    assert!(!is_kept());
    assert_eq!(json_lines(&trial.ironhand(&["list", "--json"]).stdout), listed[..1]);
}

#[test]
fn doctor_tries_the_store_the_sandbox_its_tools_and_the_model() {
    let mut trial = Trial::new([]);
    trial.configure("browser.executable = 'no-such-browser'");
    let report = trial.ironhand(&["doctor"]).expect(0).stdout;
    [
        "ok       store",
        "ok       sandbox",
        "ok       python   3.",
        "warning  browser  browser.executable is no-such-browser",
        "ok       model    openai/scripted answers",
    ]
    .iter()
    .for_each(|line| assert_holds(&report, line));
    assert_eq!(trial.provider.requests().len(), 1);

    trial.sh("mkdir -p .venv/bin; printf '#!/bin/sh\\nexit 1' > .venv/bin/python; chmod +x .venv/bin/python");
    assert_holds(&trial.ironhand(&["doctor"]).expect(0).stdout, "warning  python   No python3 runs");

    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    let report = trial.ironhand(&["doctor", "--set", "executor=/bin/true"]).expect(1).stdout;
    assert_holds(&report, "`executor` is /bin/true");
    let report = trial.ironhand(&["doctor", "-C", trial.home.to_str().unwrap()]).expect(1).stdout;
    ["ok       sandbox", "whole home folder", "failed   model    no model is set"]
        .iter()
        .for_each(|line| assert_holds(&report, line));
}

#[test]
#[ignore = "needs Chromium"]
fn doctor_starts_the_browser_and_leaves_nothing_running() {
    let trial = Trial::new([]);
    assert_holds(&trial.ironhand(&["doctor"]).expect(0).stdout, "ok       browser  Chrome/");
    crate::trial::wait_until("every process to end", || trial.processes().is_empty());
}
