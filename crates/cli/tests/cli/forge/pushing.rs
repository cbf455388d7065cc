//! What is pushed, when the files or the forge are not as they should be.

use std::process::Child;
use std::sync::{Mutex, mpsc};

use ironhand_testkit::{API_KEY, Answer, Provider};
use rustix::process::Signal;
use serde_json::json;

use super::stand_in::{FORGES, pushed, said, start, state};
use super::{Service, obedient, trial};
use crate::trial::{Ended, Trial, assert_holds, signal, wait};

const AS_OWNER: &str = "git -c user.name=owner -c user.email=owner@example.invalid";

fn ask(forge: &Service, on: &str, command: &str) {
    state(forge, json!({"comments": [said(1, "owner", on, &format!("RUN: {command} END"))]}));
}

/// Has `command` change a clone, and pushes the result over `branch`.
fn commit_to(trial: &Trial, branch: &str, command: &str) {
    trial.sh(&format!(
        "rm -rf ../own; git clone -qb {branch} ../forge/team/app.git ../own; cd ../own; {command}; git add .; {AS_OWNER} commit -qm Own; git push -qf"
    ));
}

/// Pull request 2 is open, and a comment on it asks for `command`. The model waits to be let write the commit message.
fn under_review(command: &str, meanwhile: impl FnOnce(&Trial, &Service, &Child)) -> (Trial, Service, Ended) {
    let ((asked, is_asked), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel::<()>());
    let may_go_on = Mutex::new(may_go_on);
    let mut trial = Trial::with_provider(Provider::responding(move |request| {
        if request.latest_text().contains("Write the commit message") {
            asked.send(()).unwrap();
            let _ = may_go_on.lock().unwrap().recv();
        }
        obedient(request)
    }));
    trial.set_env("TMPDIR", trial.workspace.display().to_string());
    let forge = start(&mut trial, FORGES[0]);
    pushed(&trial, "branch work main");
    commit_to(&trial, "work", "echo first > one");
    commit_to(&trial, "work", "echo leaked > two");
    state(
        &forge,
        json!({"pulls": [{"number": 2, "title": "Work", "body": "", "branch": "work", "base": "main"}]}),
    );
    ask(&forge, "pull", command);
    let child = trial.spawn(&["resolve", &format!("{}/team/app/pull/2", forge.url())]);
    is_asked.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    meanwhile(&trial, &forge, &child);
    // A signal is heard before the model answers.
    let ended = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| wait(child));
        if !trial.has("signalled") {
            drop(go_on);
        }
        waiting.join().unwrap()
    });
    (trial, forge, ended)
}

#[test]
fn nothing_is_pushed_to_a_branch_that_has_moved_or_been_merged() {
    let rewind = |trial: &Trial, _: &Service| drop(pushed(trial, "branch --force work work~"));
    let advance = |trial: &Trial, _: &Service| commit_to(trial, "work", "echo more > three");
    let merge = |_: &Trial, forge: &Service| {
        let mut pull = state(forge, json!({}))["pulls"][0].clone();
        pull["state"] = "closed".into();
        state(forge, json!({"pulls": [pull]}));
    };
    type Change = fn(&Trial, &Service);
    let cases: [(&str, Change, &str); 4] = [
        ("echo right > value", rewind, "Somebody changed the branch work"),
        ("echo right > value", advance, "Somebody changed the branch work"),
        ("echo right > value", merge, "merged or closed"),
        ("git reset -q --soft HEAD~; echo right > value", |_, _| {}, "rewrote commits"),
    ];
    for (command, change, why) in cases {
        let mut tip = String::new();
        let (trial, forge, ended) = under_review(command, |trial, forge, _| {
            change(trial, forge);
            tip = pushed(trial, "rev-parse work");
        });
        ended.expect(3).says(why);
        assert_eq!(pushed(&trial, "rev-parse work"), tip);
        assert_holds(state(&forge, json!({}))["comments"][1]["text"].as_str().unwrap(), why);
    }
}

#[test]
fn what_changes_after_the_check_is_not_pushed() {
    let (trial, _forge, ended) = under_review("echo right > value", |trial, _, _| {
        drop(trial.sh("cd ironhand-resolve-*/app && echo broken > value"))
    });
    ended.expect(0);
    assert_eq!(pushed(&trial, "show work:value"), "right\n");
}

#[test]
fn a_signal_after_the_check_stops_the_push() {
    let (trial, forge, ended) = under_review("echo right > value", |trial, _, child| {
        trial.write("signalled", "");
        signal(child, Signal::INT);
    });
    ended.expect(130);
    assert_eq!(
        (&*pushed(&trial, "show work:value"), state(&forge, json!({}))["comments"].as_array().unwrap().len()),
        ("wrong\n", 1)
    );
}

#[test]
fn files_that_are_unfit_or_untouched_open_no_pull_request() {
    let mut trial = trial();
    let forge = start(&mut trial, FORGES[0]);
    commit_to(&trial, "main", "printf 'a\\r\\n' > dos.txt");
    commit_to(
        &trial,
        "main",
        "git update-index --assume-unchanged dos.txt; echo '*.txt text' > .gitattributes",
    );
    let conflict = format!(
        "git checkout -qb other; echo a > value; {AS_OWNER} commit -qm a value; git checkout -q -; echo b > value; {AS_OWNER} commit -qm b value; {AS_OWNER} merge other"
    );
    for (command, status, why) in [
        ("touch dos.txt", 3, "It changed no file"),
        (&conflict, 3, "A merge has left a conflict in value"),
        ("git clone -q . inner", 3, "inner/ is a git repository of its own"),
        ("truncate --size 130M zeros", 2, "the changes are over 128 MiB"),
    ] {
        ask(&forge, "issue", command);
        let url = format!("{}/team/app/issues/1", forge.url());
        trial.ironhand(&["resolve", &url]).expect(status).says(why);
    }
    assert_eq!(pushed(&trial, "branch --list 'ironhand/*'"), "");
}

#[test]
fn a_file_of_keys_is_neither_pushed_nor_tracked() {
    publish_beside_a_file_of_keys("landlock", "LLM_API_KEY=<secret:LLM_API_KEY>");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hidden_file_of_keys_is_neither_pushed_nor_tracked() {
    publish_beside_a_file_of_keys("bubblewrap", "hides this file");
}

/// From the top of the repository, and from a folder in it.
fn publish_beside_a_file_of_keys(mechanism: &str, seen: &str) {
    for (folder, tracked) in [(".", "new\nvalue\n"), ("app", "app/new\nvalue\n")] {
        let mut trial = Trial::new([
            Answer::shell("cat .env.local; touch new"),
            Answer::call("forge_pull_request", json!({"title": "Mend it", "description": "Because."})),
        ]);
        let forge = start(&mut trial, FORGES[0]);
        trial.sh("git clone --quiet ../forge/team/app.git .");
        for keys in [".env.local", &format!("{folder}/.env.local")] {
            trial.write(keys, format!("LLM_API_KEY={API_KEY}\n"));
        }
        trial.write("api/.env", "DATABASE_PASSWORD=the-apps-own\n");
        let (repository, setting) =
            (format!("{}/team/app", forge.url()), format!("sandbox.mechanism={mechanism}"));
        let results =
            trial.play(&["-C", folder, "--repo", &repository, "--confirm", "never", "--set", &setting]);
        assert_holds(&results[0], seen);
        assert_holds(&results[1], "Pull request 2");
        assert_eq!(trial.sh("git ls-files"), tracked);
    }
}

#[test]
fn only_a_writer_or_an_app_can_mark_a_comment_as_answered() {
    let mut trial = trial();
    let forge = start(&mut trial, FORGES[0]);
    pushed(&trial, "branch work main");
    state(
        &forge,
        json!({"pulls": [{"number": 2, "title": "Work", "body": "", "branch": "work", "base": "main"}]}),
    );
    for (author, outcome) in [("github-actions[bot]", "Nothing to do"), ("guest", "Replied")] {
        let comments =
            [said(1, "owner", "pull", "Why?"), said(2, author, "pull", "So.\n\n[//]: # (ironhand c1)")];
        state(&forge, json!({"comments": comments}));
        trial.ironhand(&["resolve", &format!("{}/team/app/pull/2", forge.url())]).expect(0).says(outcome);
    }
    assert_holds(&trial.bodies()[0], "guest, who has no write access");
}
