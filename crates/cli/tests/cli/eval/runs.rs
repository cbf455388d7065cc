//! Workers, budgets, errors and resuming.

use std::sync::Barrier;

use ironhand_testkit::{Answer, Provider};
use rustix::process::Signal;
use serde_json::json;

use super::{PRICES, agent, chores};
use crate::trial::{Trial, assert_holds, signal, wait, wait_until};

const THREE: [(&str, &str); 3] = [("a", "touch done # a"), ("b", "true # b"), ("c", "touch done # c")];

/// Takes one step at the second task, and then hangs.
fn hanging_at_b() -> Provider {
    Provider::responding(|request| match (super::prompt_of(request), request.model_turns()) {
        (prompt, 0) => Answer::shell(prompt),
        (prompt, _) if prompt.ends_with('b') => Answer::say("Well").stalled(),
        _ => Answer::say("Done."),
    })
}

#[test]
fn workers_run_at_once_each_in_a_workspace_that_is_cleared_away() {
    let mut trial = Trial::obeying(&chores(&THREE));
    let together = Barrier::new(3);
    trial.switch_to(agent(move |prompt| {
        together.wait();
        prompt.into()
    }));
    // That check is for the user's own project.
    trial.configure(&format!("verify.command = 'false'\n{PRICES}"));
    let ended = trial.eval("tasks.jsonl", &["--workers=3"]).expect(0).says("[3/3] ");
    assert_holds(&ended.stdout, "Resolved 2 of 3: 66.7% (95% interval 20.8% to 93.9%)\n$0.60 in all");
    trial.assert_outcomes(&["resolved", "unresolved", "resolved"]);
    assert_eq!(trial.each("steps"), [2, 2, 2]);
    assert_eq!(trial.sh("find $TMPDIR ~/.cache/ironhand/{homes,tmp} -mindepth 1 -type d"), "");

    trial.eval("tasks.jsonl", &["--min-rate=66"]).expect(0).says("3 of 3 attempts are already done");
    trial.eval("tasks.jsonl", &["--min-rate=67%"]).expect(1).says("less than --min-rate, 67.0%");
    assert_eq!(trial.prompts().len(), 3);
}

#[test]
fn a_killed_run_repeats_no_finished_task_and_forgets_no_cost() {
    let mut trial = Trial::obeying(&chores(&THREE));
    trial.switch_to(hanging_at_b());
    let mut child = trial.spawn(&["eval", "tasks.jsonl", "-o", "run", "-j1"]);
    trial.provider.wait_for_requests(4);
    trial.eval("tasks.jsonl", &[]).expect(1).says("another `ironhand eval` is at work in run");
    assert_holds(&trial.ironhand(&["eval", "report", "run"]).expect(0).stdout, "Not counted: 2 pending");
    child.kill().unwrap();
    child.wait().unwrap();
    trial.sh(r#"printf '{"id": "cut sh' >>run/journal.jsonl"#);

    trial.switch_to(agent(str::to_owned));
    trial.eval("tasks.jsonl", &["-j1"]).expect(0).says("1 of 3 attempts are already done");
    assert_eq!(trial.prompts(), ["true # b", "touch done # c"]);
    trial.assert_outcomes(&["resolved", "unresolved", "resolved"]);
    // Three replies of ten tokens before the kill, and four of 800 after it.
    assert_eq!(trial.report()["tokens"]["output"], 3230);
    assert_eq!(trial.sh("ls $TMPDIR"), "");
}

#[test]
fn an_interrupt_leaves_a_report_and_grades_nothing_that_it_cut_off() {
    let mut trial = Trial::obeying(&chores(&THREE));
    trial.switch_to(hanging_at_b());
    let child = trial.spawn(&["eval", "tasks.jsonl", "-o", "run", "-j1"]);
    trial.provider.wait_for_requests(4);
    signal(&child, Signal::INT);
    wait(child).expect(130).says("The same command goes on from here");
    trial.assert_outcomes(&["resolved", "abandoned"]);
    assert_eq!(trial.report()["counts"]["pending"], 2);
    wait_until("the sandboxes to end", || trial.processes().is_empty());
}

#[test]
fn an_attempt_that_meets_its_own_limit_is_graded_as_it_stands() {
    for (flag, limit) in [("--max-steps=1", "the step limit"), ("--max-cost=0.11", "the cost limit")] {
        let trial = Trial::obeying(&chores(&THREE[..2]));
        trial.eval("tasks.jsonl", &[flag, "--max-total-cost=9"]).expect(0);
        trial.assert_outcomes(&["resolved", "unresolved"]);
        assert_eq!(trial.each("stopped_by"), [limit; 2]);
    }
    let trial = Trial::obeying(&[
        json!({"id": "slow agent", "prompt": "sleep 600", "agent_seconds": 0.5, "check": "true"}),
        json!({"id": "slow check", "prompt": "true", "check": "sleep 600", "check_seconds": 0.2}),
    ]);
    trial.eval("tasks.jsonl", &[]).expect(0).says("stopped by the time limit").says("the check timed out");
    trial.assert_outcomes(&["resolved", "unresolved"]);
}

#[test]
fn the_total_budget_holds_across_resumes_and_makes_no_wrong_answer() {
    let trial = Trial::obeying(&chores(&THREE));
    trial
        .eval("tasks.jsonl", &["-j1", "--max-total-cost=0.31"])
        .expect(3)
        .says("The total budget is used up");
    trial.assert_outcomes(&["resolved", "abandoned"]);
    assert_eq!(trial.provider.requests().len(), 3);
    trial.eval("tasks.jsonl", &["-j1", "--max-total-cost=0.3"]).expect(3);
    assert_eq!(trial.provider.requests().len(), 3);
    assert_holds(&trial.eval("tasks.jsonl", &["--max-total-cost=1"]).expect(0).stdout, "$0.70 in all");
    trial.assert_outcomes(&["resolved", "unresolved", "resolved"]);
}

#[test]
fn infrastructure_errors_are_counted_apart_and_tried_again() {
    let mut tasks = chores(&THREE);
    tasks.push(json!({"id": "d", "prompt": "true # d", "check": "true", "setup": "echo no disk; exit 7"}));
    let mut trial = Trial::obeying(&tasks);
    trial.switch_to(Provider::responding(|request| {
        match (super::prompt_of(request), request.model_turns()) {
            (prompt, _) if prompt.ends_with('c') => {
                Answer::error(403, json!({"error": {"message": "not today"}}))
            }
            (prompt, 0) => Answer::shell(prompt),
            _ => Answer::say("Done."),
        }
    }));
    let ended = trial
        .eval("tasks.jsonl", &[])
        .expect(1)
        .says("not today")
        .says("set-up failed with exit code 7: no disk");
    assert_holds(&ended.stdout, "Resolved 1 of 2: 50.0%");
    assert_holds(&ended.stdout, "Not counted: 2 infrastructure errors. If those had failed: 25.0%");
    trial.assert_outcomes(&["resolved", "unresolved", "error", "error"]);

    trial.switch_to(agent(str::to_owned));
    trial.eval("tasks.jsonl", &["--skip=d"]).expect(0);
    assert_eq!(trial.prompts(), ["touch done # c"]);
}

#[test]
fn a_run_stops_when_all_fails_and_the_next_begins_with_what_has_not_failed() {
    let task = |id| json!({"id": id, "prompt": "true", "check": "true", "setup": format!("[ {id} = 6 ]")});
    let trial = Trial::obeying(&(1..=6).map(task).collect::<Vec<_>>());
    trial.eval("tasks.jsonl", &["-j1"]).expect(1).says("one attempt after another ended in an error");
    trial.assert_outcomes(&["error"; 5]);
    trial.eval("tasks.jsonl", &["-j1"]).expect(1).says("[1/6] resolved   6");
}

#[test]
fn a_run_can_grow_and_takes_a_changed_task_again_but_no_other_model() {
    let trial = Trial::obeying(&chores(&THREE));
    trial.eval("tasks.jsonl", &["--limit=2"]).expect(0);
    trial.write_tasks(&chores(&[THREE[0], ("b", "touch done # b"), THREE[2]]));
    trial.eval("tasks.jsonl", &["-j1"]).expect(0).says("b has changed since it was run");
    assert_eq!(trial.prompts()[2..], ["touch done # b", "touch done # c"]);
    trial.assert_outcomes(&["resolved"; 3]);
    trial
        .eval("tasks.jsonl", &["--model=openai/other"])
        .expect(2)
        .says(r#"the model is "openai/scripted", and now"#);
    trial.eval("tasks.jsonl", &["--max-steps=9"]).expect(2).says("max_steps is 500, and now it is 9");
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_gets_a_bar_that_goes_when_the_run_ends() {
    let mut trial = Trial::obeying(&chores(&THREE));
    trial.switch_to(hanging_at_b());
    let pane = crate::tui::pane::Pane::start(&trial, "eval tasks.jsonl");
    pane.shows("██████████░░░░░░ 2/3 · 1 running · 2 resolved");
    pane.press("C-c");
    assert!(!pane.shows("Interrupted.").contains('░'));
}

#[test]
fn a_failing_provider_is_no_wrong_answer_and_a_blocked_check_is_no_error() {
    let task = |id: &str, seconds: u64| {
        let files = serde_json::json!({"tests/a/t": "x"});
        serde_json::json!({"id": id, "prompt": id, "check": "[ ! -e tests/a/t ]", "check_files": files, "agent_seconds": seconds})
    };
    let mut trial =
        Trial::obeying(&[task("touch tests", 60), task("mkdir -p tests/a; chmod 555 tests/a tests .", 60)]);
    trial.eval("tasks.jsonl", &[]).expect(0);
    trial.assert_outcomes(&["unresolved", "unresolved"]);

    trial.write_tasks(&[task("true", 5)]);
    trial.switch_to(ironhand_testkit::Provider::responding(|_| {
        ironhand_testkit::Answer::error(429, "{}").header("Retry-After", 2)
    }));
    trial.eval("tasks.jsonl", &[]).expect(1).says("while the provider was failing");
    trial.switch_to(super::agent(str::to_owned));
    trial.eval("tasks.jsonl", &[]).expect(0);
    assert_eq!(trial.report()["counts"]["made_again"], 1);
}

#[test]
fn an_edited_solution_is_tried_again_and_a_set_of_the_same_name_gets_no_folder_of_anothers() {
    let trial = Trial::obeying(&[]);
    for (solution, outcome) in [("true", "unresolved"), ("touch done", "resolved")] {
        trial.write_tasks(&[
            serde_json::json!({"id": "a", "prompt": "true", "check": "[ -e done ]", "solution": solution}),
        ]);
        trial.eval("tasks.jsonl", &["--solutions"]).expect(0);
        trial.assert_outcomes(&[outcome]);
    }
    trial.write("other/tasks.jsonl", trial.read("tasks.jsonl"));
    trial.ironhand(&["eval", "tasks.jsonl"]).expect(0);
    trial.ironhand(&["eval", "other/tasks.jsonl"]).expect(2).says("holds a run of");
}

#[test]
fn a_warning_says_when_the_agent_can_read_the_answers() {
    let trial = Trial::obeying(&[json!({"id": "a", "prompt": "true", "check": "true"})]);
    for mechanism in ["auto", "landlock"] {
        let setting = format!("sandbox.mechanism={mechanism}");
        let ended = trial.ironhand(&["eval", "tasks.jsonl", "-o", mechanism, "--set", &setting]).expect(0);
        assert!(!ended.stderr.contains("can read"), "{}", ended.stderr);
    }
    trial
        .ironhand(&["eval", "tasks.jsonl", "-o", "open", "--workspace", "local", "--confirm", "never"])
        .expect(0)
        .says("The agent can read");
}
