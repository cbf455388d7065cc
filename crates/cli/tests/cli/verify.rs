//! `--verify`: done means that a check passed.

use ironhand_sdk::events::TestReport;
use ironhand_testkit::{API_KEY, Answer};
use rustix::process::Signal;
use serde_json::json;

use crate::sdk::{builder, start};
use crate::trial::{TASK, Trial, assert_holds, signal, wait, wait_until};

const CHECK: &str = "test -e fixed || { cat key; printf '\\033[31mno-%s\\033[0m\\n' fix >&2; exit 7; }";

#[test]
fn the_agent_cannot_finish_until_the_check_passes_and_changed_tests_are_listed() {
    let trial = Trial::new([
        Answer::finish("Early."),
        Answer::shell("touch fixed tests/new.py; echo weaker > tests/a.py; rm b_test.go; echo x > code.py"),
        Answer::say("Now."),
    ]);
    trial.sh(&format!("mkdir tests; touch tests/a.py b_test.go code.py; echo {API_KEY} > key"));
    let ended = trial
        .run(&["--verify", CHECK])
        .expect(0)
        .says("changed:\n  b_test.go (deleted)\n  tests/a.py\nVerified");
    assert_eq!(ended.stdout, "Now.\n");
    assert_holds(&trial.bodies()[0], "You cannot finish until this command passes");
    assert_holds(&trial.provider.results()[0], "exit code 7");
    assert_holds(&trial.provider.results()[0], "<secret:LLM_API_KEY>\nno-fix\n");
    let codes: Vec<_> =
        trial.events_of("verification").iter().map(|event| event["exit_code"].clone()).collect();
    assert_eq!(codes, [json!(7), json!(0)]);
}

#[test]
fn retries_are_bounded_and_the_check_is_remembered() {
    let trial = Trial::new([]);
    let ended = trial.run(&["--verify", CHECK, "--set", "verify.retries=2"]).expect(3).says("still fails");
    assert!(ended.stdout.is_empty() && trial.provider.requests().len() == 3);
    trial.resume(&["--set", "verify.retries=0"]).expect(3);
    trial.write("fixed", "");
    trial.resume(&[]).expect(0).says("Verified · 0 steps");
    trial.resume(&["--verify", ""]).expect(0).says("Finished");
}

#[test]
fn the_check_runs_in_the_sandbox_and_has_a_time_limit() {
    let trial = Trial::new([]);
    let command = format!("echo escaped > {}/outside; sleep 300", trial.home.display());
    trial
        .run(&["--verify", &command, "--set", "verify.timeout=1", "--set", "verify.retries=0"])
        .expect(3)
        .says("timed out");
    assert!(!trial.has("../home/outside"));
}

#[test]
fn a_run_that_ends_unverified_is_rolled_back_to_how_it_found_the_files() {
    let trial = Trial::new([
        Answer::shell("echo first > a"),
        Answer::say("One."),
        Answer::shell("echo broken > a"),
        Answer::say("Two."),
        Answer::shell("echo again > a"),
    ]);
    trial.run(&["--rollback"]).expect(2).says("needs a check");
    trial.run(&["--verify", "grep -q first a", "--rollback"]).expect(0);
    trial.write("a", "first, and mine");
    trial.resume(&["More.", "--rollback", "--set", "verify.retries=0"]).expect(3).says("1 file changed");
    assert_eq!(trial.read("a"), "first, and mine");

    trial.resume(&["--rollback", "--max-steps", "1"]).expect(3);
    assert_eq!(trial.read("a"), "first, and mine");
    assert_holds(&trial.provider.results()[3], "the files are back");
    trial.ironhand(&["rewind", "last", "--undo"]).expect(0);
    assert_eq!(trial.read("a"), "again\n");
}

#[test]
fn an_interrupt_ends_the_check_and_leaves_the_files() {
    let trial = Trial::new([Answer::shell("touch work")]);
    let agent = trial.spawn(&["run", TASK, "--verify", "touch checking; sleep 300", "--rollback"]);
    wait_until("the check", || trial.has("checking"));
    signal(&agent, Signal::INT);
    wait(agent).expect(130);
    wait_until("every process to end", || trial.processes().is_empty());
    assert!(trial.has("work"));
}

#[tokio::test]
async fn a_programs_own_parser_reads_the_check_and_the_tool_alike() {
    let parser = |output: &str| {
        let mut report = TestReport::new("own");
        report.passed = output.trim().strip_prefix("good ")?.parse().ok()?;
        Some(report)
    };
    let trial = Trial::new([Answer::call("run_tests", json!({"command": "echo good 7"}))]);
    trial.configure("verify.command = 'echo good 9'");
    let report = start(builder(&trial).test_parser(parser)).await.run().await.unwrap();
    assert_holds(&trial.provider.results()[0], "7 passed");
    assert_eq!(report.verification.unwrap().tests.unwrap().passed, 9);
}
