//! Checkpoints, `diff` and `rewind`.

mod properties;

use std::fs;

use ironhand_sdk::Rewind;
use ironhand_testkit::{API_KEY, Answer};
use rustix::process::Signal;
use serde_json::json;

use crate::sdk::{builder, start};
use crate::trial::{Ended, Trial, assert_holds, signal, snapshot, wait, wait_until};

pub(crate) fn shell_steps<const N: usize>(commands: [&str; N]) -> Trial {
    Trial::new(commands.map(Answer::shell))
}

#[track_caller]
fn rewind(trial: &Trial, flags: &[&str]) -> Ended {
    trial.ironhand(&[&["rewind", "last"], flags].concat()).expect(0)
}

fn stored_bytes(trial: &Trial) -> u64 {
    let folder = fs::read_dir(trial.home.join(".local/share/ironhand/checkpoints")).unwrap();
    folder.map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn files_and_history_go_back_together_and_the_log_only_grows() {
    let mut trial = Trial::new([
        Answer::shell("mkdir sub; cd sub; export SEEN=first; echo one > a"),
        Answer::shell("cd ..; export SEEN=second; echo two > sub/a; echo regrettable"),
        Answer::call("file_editor", json!({"command": "create", "path": "b", "file_text": "b"})),
        Answer::say("Done."),
        Answer::shell("echo $SEEN; cat a"),
    ]);
    trial.run(&[]).expect(0);
    let (before, model) = (trial.events(), trial.env.remove("LLM_MODEL").unwrap());
    rewind(&trial, &["--step", "1"]).says("back at just after step 1. 2 files changed.");
    assert!(trial.read("sub/a") == "one\n" && !trial.has("b"));

    trial.set_env("LLM_MODEL", model);
    trial.resume(&[]).expect(0).says("[5] $ echo $SEEN");
    let bodies = trial.bodies();
    assert_eq!(bodies[4], bodies[1]);
    assert_holds(&trial.provider.results()[4], "first\none\n");
    assert!(trial.events().starts_with(&before));
    assert_eq!(trial.ironhand(&["show", "last", "--request", "6"]).stdout, bodies[5]);

    // A step of the abandoned branch is still there.
    rewind(&trial, &["--step", "4"]);
    assert!(trial.has("b") && trial.resume(&[]).expect(0).stdout == "Done.\n");
}

#[test]
fn undo_brings_back_the_users_own_edits_from_before_any_rewind() {
    let trial = shell_steps(["echo one > a", "echo two > a"]);
    trial.run(&[]).expect(0);
    trial.ironhand(&["rewind", "last", "--undo"]).expect(2).says("no rewind to undo");
    trial.write("a", "mine");
    trial.write("notes", "mine too");
    let mine = snapshot(&trial.workspace);

    rewind(&trial, &["--step", "1"]).says("--undo=1");
    rewind(&trial, &["--step", "0"]);
    assert!(snapshot(&trial.workspace).is_empty());
    rewind(&trial, &["--undo"]);
    assert_eq!(trial.read("a"), "one\n");
    rewind(&trial, &["--undo=1"]);
    assert_eq!(snapshot(&trial.workspace), mine);
    assert_holds(&trial.ironhand(&["list"]).stdout, "finished");
    trial.ironhand(&["rewind", "last", "--step", "9"]).expect(2).says("there is no step 9");
}

#[test]
fn one_of_the_two_can_go_back_alone_and_the_model_is_told() {
    let trial = shell_steps(["echo one > a", "echo two > a; echo second-step"]);
    trial.run(&[]).expect(0);
    rewind(&trial, &["--step", "1", "--only", "history"]);
    trial.resume(&[]).expect(0);
    let told = trial.bodies().pop().unwrap();
    assert!(trial.read("a") == "two\n" && !told.contains("second-step") && told.contains("may have changed"));

    rewind(&trial, &["--step", "2"]);
    rewind(&trial, &["--step", "1", "--only", "files"]);
    trial.resume(&[]).expect(0);
    let told = trial.bodies().pop().unwrap();
    assert!(
        trial.read("a") == "one\n"
            && told.contains("second-step")
            && told.contains("how they were after step 1")
    );
}

#[test]
fn what_was_not_captured_is_said_and_never_touched() {
    let trial = shell_steps([
        "echo changed > secret.local; mkdir -p made/node_modules; touch made/node_modules/x made/y; truncate -s 2M grown",
        "echo tracked > .gitignore; echo changed > tracked; truncate -s 0 big; git init -q made",
    ]);
    trial.sh("echo '*.local' > .gitignore; echo mine | tee secret.local tracked grown; truncate -s 2M big; git init -q");
    trial.configure("checkpoints.max_file_mb = 1");
    trial.run(&[]).expect(0).says("leave out what is ignored: secret.local").says("too large").says("big");
    let git = snapshot(&trial.workspace.join(".git"));

    rewind(&trial, &["--step", "0"])
        .says("grown was not put back: it is now too large")
        .says("big was not put back")
        .says("made was not put back: it stays");
    assert_eq!(["secret.local", "tracked", "big"].map(|name| trial.read(name)), ["changed\n", "mine\n", ""]);
    assert_eq!(
        ["made/node_modules/x", "made/.git/HEAD", "made/y"].map(|name| trial.has(name)),
        [true, true, false]
    );
    assert!(trial.read("grown").len() == 2 << 20 && snapshot(&trial.workspace.join(".git")) == git);
    // It was ignored when the rewind began, and is recorded all the same.
    rewind(&trial, &["--undo"]);
    assert_eq!(trial.read("tracked"), "changed\n");
}

#[test]
fn a_file_that_holds_the_key_is_neither_stored_nor_removed() {
    let trial = shell_steps(["mv keys moved"]);
    trial.write("keys", format!("key = {API_KEY}"));
    trial.run(&[]).expect(0).says("leave out the files that hold a model key");
    rewind(&trial, &["--step", "0"]).says("moved was not put back");
    assert!(trial.has("moved"));
    let export = trial
        .sh(r#""$0" export last | grep -o '"base64":"[^"]*' | cut -c11- | base64 -d | tr -cd '[:print:]'"#);
    assert!(export.contains("moved") && !export.contains(API_KEY));
}

#[test]
fn checkpoints_outlive_the_workspace_and_need_no_git() {
    let mut trial = shell_steps(["echo new > b; ! command -v git"]);
    let programs = trial.scratch.path().join("bin");
    fs::create_dir(&programs).unwrap();
    std::os::unix::fs::symlink(trial.sh("type -P bash").trim(), programs.join("bash")).unwrap();
    trial.set_env("PATH", programs.display());
    trial.write("deep/a", "old");
    assert_holds(&trial.play(&[])[0], "exit code 0");
    let files = snapshot(&trial.workspace);

    fs::remove_dir_all(&trial.workspace).unwrap();
    let workspace = std::mem::replace(&mut trial.workspace, trial.home.clone());
    rewind(&trial, &["--step", "1", "-C", workspace.to_str().unwrap()]);
    assert_eq!(snapshot(&workspace), files);
}

#[test]
fn a_diff_holds_one_steps_change_and_not_the_users() {
    let trial =
        Trial::new([Answer::shell("echo one > a"), Answer::say("Done."), Answer::shell("echo two > a")]);
    trial.run(&[]).expect(0);
    trial.write("users", "x\n");
    trial.resume(&["More."]).expect(0);
    let diff = |flags: &[&str]| trial.ironhand(&[&["diff", "last"], flags].concat()).expect(0).stdout;
    let expected = "diff --git a/a b/a\nindex 5626abf0f7..f719efd430 100644\n--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+two\n";
    assert_eq!([diff(&["--step", "3"]), diff(&["--step", "2"])], [expected, ""]);
    assert_holds(&diff(&[]), "+++ b/users");
}

#[test]
fn with_checkpoints_off_only_history_goes_back() {
    let trial = Trial::new([Answer::shell("touch a"), Answer::say("Done."), Answer::shell("touch b")]);
    trial.run(&[]).expect(0);
    trial.resume(&["More.", "--set", "checkpoints.enabled=false"]).expect(0);
    trial.ironhand(&["rewind", "last", "--step", "3"]).expect(2).says("files at step 3 are not known");
    rewind(&trial, &["--step", "3", "--only", "history"]);
    rewind(&trial, &["--step", "1"]);
    assert!(trial.has("a") && !trial.has("b"));
}

#[test]
fn a_kill_in_the_middle_of_a_rewind_loses_nothing() {
    let trial = shell_steps(["for n in {1000..4999}; do echo agent > $n; done"]);
    trial.sh("for n in {1000..4999}; do echo start $n > $n; done");
    let start = snapshot(&trial.workspace);
    trial.run(&[]).expect(0);
    trial.sh("echo mine | tee 1000 3000 4999");
    let mine = snapshot(&trial.workspace);

    let kill_a_rewind = || {
        let rewinding = trial.spawn(&["rewind", "last", "--step", "0"]);
        wait_until("the first file", || trial.read("1000") != "mine\n");
        signal(&rewinding, Signal::KILL);
        wait(rewinding);
        wait_until("every process to end", || trial.processes().is_empty());
        assert_eq!(trial.read("4999"), "mine\n", "the kill came too late");
    };
    kill_a_rewind();
    trial.resume(&[]).expect(2).says("a rewind was cut short");
    rewind(&trial, &["--undo"]);
    assert!(snapshot(&trial.workspace) == mine);

    kill_a_rewind();
    rewind(&trial, &["--step", "0"]);
    assert!(snapshot(&trial.workspace) == start);
    rewind(&trial, &["--undo"]);
    assert!(snapshot(&trial.workspace) == mine);
}

#[test]
fn a_step_that_was_killed_keeps_its_changes() {
    let trial = shell_steps(["touch half; sleep 300"]);
    let agent = trial.spawn(&["run", "Task"]);
    wait_until("the command", || trial.has("half"));
    trial.ironhand(&["rewind", "last", "--step", "0"]).expect(1).says("is in use");
    signal(&agent, Signal::KILL);
    wait(agent);
    rewind(&trial, &["--step", "0"]);
    assert!(!trial.has("half"));
    rewind(&trial, &["--step", "1"]);
    assert!(trial.has("half"));
}

#[test]
fn deleting_a_conversation_frees_what_no_other_needs() {
    let trial = Trial::new([
        Answer::shell("head -c 4M /dev/urandom > noise"),
        Answer::shell("rm noise"),
        Answer::say("Done."),
        Answer::shell("rm -r shared"),
    ]);
    trial.sh("mkdir shared; for n in {1..300}; do echo $n > shared/$n; done");
    trial.run(&[]).expect(0);
    let first = trial.events()[0]["conversation"].as_str().unwrap().to_owned();
    trial.run(&[]).expect(0);
    assert!(stored_bytes(&trial) > 4 << 20);
    trial.ironhand(&["delete", &first]).expect(0);
    assert!(stored_bytes(&trial) < 1 << 20);
    rewind(&trial, &["--step", "0"]).says("300 files changed");
}

#[tokio::test]
async fn a_live_conversation_rewinds_and_goes_on() {
    let trial = shell_steps(["echo one > a", "cd /; echo two > $OLDPWD/a", "cat a"]);
    let conversation = start(builder(&trial)).await;
    for _ in 0..2 {
        conversation.step().await.unwrap();
    }
    conversation.send("Meant for step 3.").await.unwrap();
    assert_eq!(conversation.rewind(Rewind::to_step(1)).await.unwrap().files_changed, 1);
    conversation.run().await.unwrap();
    assert_holds(&trial.provider.results()[2], "one\n[exit code 0]");
    assert!(!trial.bodies().concat().contains("Meant for"));
    assert_eq!(conversation.spent().calls, 4);
}

#[test]
fn a_rewind_without_the_key_in_its_environment_still_stores_none() {
    let mut trial = shell_steps(["touch a"]);
    trial.sh(&format!("echo LLM_API_KEY={API_KEY} > .env; echo {API_KEY} > keys"));
    trial.run(&[]).expect(0);
    trial.env.remove("LLM_API_KEY");
    rewind(&trial, &["--step", "0"]);
    let export = trial
        .sh(r#""$0" export last | grep -o '"base64":"[^"]*' | cut -c11- | base64 -d | tr -cd '[:print:]'"#);
    assert!(export.contains(".env") && !export.contains(API_KEY));
    trial.ironhand(&["fork", "last", "--into", "../fork"]).expect(0).says(".env was not copied");
}

#[test]
fn undo_changes_only_what_the_rewind_did() {
    let trial = shell_steps(["touch a", "touch b"]);
    trial.run(&[]).expect(0);
    rewind(&trial, &["--step", "1", "--only", "history"]);
    trial.write("mine", "");
    rewind(&trial, &["--undo"]).says("The history is back");
    assert!(trial.has("mine"));
}

#[test]
fn the_start_is_just_before_the_first_step_and_ignoring_a_file_hides_no_change() {
    let trial = Trial::new([
        Answer::error(401, "no"),
        Answer::shell("echo tests/ > .gitignore; echo weak > tests/a"),
    ]);
    trial.run(&[]).expect(1);
    trial.write("tests/a", "strict\n");
    trial.resume(&["--verify", "true"]).expect(0).says("changed:\n  tests/a");
    assert_holds(&trial.ironhand(&["diff", "last"]).stdout, "-strict\n+weak\n");
    rewind(&trial, &["--step", "0"]);
    assert_eq!(trial.read("tests/a"), "strict\n");
}
