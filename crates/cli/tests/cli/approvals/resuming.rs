//! An approval in a later process is for the run as it was.

use ironhand_testkit::Answer;
use serde_json::json;

use super::ALWAYS;
use crate::delegation::{task, team};
use crate::trial::{TASK, Trial, assert_holds};

#[test]
fn a_held_command_does_not_run_without_the_variables_that_it_was_written_for() {
    let steps = ["OUT=build; export KEPT=build", "rm -r ./$OUT/*", "rm -r ./$KEPT/*"];
    let trial = Trial::new(steps.map(Answer::shell));
    ["source", "build/a"].iter().for_each(|path| trial.write(path, ""));
    trial.run(&["--confirm", "risky"]).expect(3);
    trial.resume(&["--approve"]).expect(3);
    assert_holds(&trial.provider.results()[1], "NOT run: it uses $OUT, which this shell lacks");
    trial.resume(&["--approve"]).expect(0);
    assert!(trial.has("source") && !trial.has("build/a"));
}

#[test]
fn only_a_flag_loosens_what_the_run_began_with() {
    let trial = Trial::new(["touch a ../home/outside", "mkdir b", "touch c"].map(Answer::shell));
    trial.configure("workspace = 'local'\nconfirm = 'never'");
    trial
        .run(
            &[
                ALWAYS,
                &[
                    "--workspace",
                    "native",
                    "--set",
                    "approvals.deny=Bash(mkdir *)",
                    "--set",
                    "approvals.deny=shell",
                ],
            ]
            .concat(),
        )
        .expect(3)
        .says("The rule `shell` in approvals.deny names no tool");
    trial.resume(&["--approve"]).expect(3);
    assert_eq!(["a", "../home/outside", "b", "c"].map(|path| trial.has(path)), [true, false, false, false]);
    assert_holds(&trial.provider.results()[1], "forbids it");
    trial.resume(&["--confirm", "never"]).expect(0);
    assert!(trial.has("c"));
}

#[test]
fn the_projects_own_rules_hold_wherever_it_is_resumed_from() {
    let trial = Trial::new([Answer::say("Ready."), Answer::shell("touch a")]);
    trial.write("app/.ironhand/config.toml", "approvals.deny = ['terminal']");
    trial.run(&["-C", "app"]).expect(0);
    let listed = crate::trial::json_lines(&trial.ironhand(&["list", "--json"]).stdout);
    trial.ironhand(&["run", "--resume", listed[0]["id"].as_str().unwrap(), "Go."]).expect(0);
    assert_holds(&trial.provider.results()[1], "forbids it");
}

#[test]
fn a_rollback_goes_back_to_before_the_question() {
    let trial = Trial::new([Answer::shell("touch a"), Answer::shell("mkdir b")]);
    trial.configure("approvals.allow = ['terminal(touch *)']\nverify.retries = 0");
    trial
        .run(&[ALWAYS, &["--verify", "false", "--rollback"]].concat())
        .expect(3)
        .says("--rollback --approve");
    assert!(trial.has("a"));
    trial.resume(&["--rollback", "--approve"]).expect(3);
    assert!(!trial.has("a") && !trial.has("b"));
}

#[test]
fn a_message_beside_an_approval_lets_the_delegate_go_on() {
    let trial = team([(TASK, vec![task("Work")]), ("Work", vec![Answer::shell("touch a")])]);
    trial.configure("approvals.allow = ['task']");
    trial.run(ALWAYS).expect(3);
    trial.resume(&["--approve", "And hurry."]).expect(0);
    assert!(trial.has("a"));
}

#[test]
fn a_grant_that_has_lapsed_is_said() {
    let grant = Answer::call("outside_sandbox", json!({"path": "../other", "reason": "A test."}));
    let trial = Trial::new([grant, Answer::shell("ls ../other")]);
    trial.write("../other/a", "");
    trial.run(ALWAYS).expect(3);
    trial.resume(&["--approve"]).expect(3);
    trial.resume(&["--approve"]).expect(0).says("pass --set sandbox.read=/");
    assert_holds(&trial.provider.results()[1], "these grants have ended");
}

#[test]
fn a_secret_that_is_no_longer_passed_is_still_masked() {
    let steps = [
        Answer::shell("echo $TOKEN > kept"),
        Answer::say("Over."),
        Answer::shell("cat kept; echo [${TOKEN-}]"),
    ];
    let mut trial = Trial::new(steps);
    trial.set_env("TOKEN", "dummy-0123456789");
    trial.run(&["--secret", "TOKEN"]).expect(0);
    trial.resume(&["More."]).expect(0);
    let told = trial.provider.results().pop().unwrap();
    assert!(told.contains("<secret:") && told.contains("[]") && !told.contains("dummy-"), "{told}");
    trial.env.remove("TOKEN");
    trial.resume(&["More."]).expect(0).says("The secret TOKEN is no longer set");
}
