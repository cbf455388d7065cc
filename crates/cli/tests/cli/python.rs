//! Python cells that call tools, and tools that load on demand or run together.

use std::sync::Arc;

use ironhand_sdk::{ToolError, read_only, tool};
use ironhand_testkit::{API_KEY, Answer};
use rustix::process::Signal;
use serde_json::json;
use tokio::sync::Barrier;

use crate::sdk::{builder, start};
use crate::trial::{TASK, Trial, assert_holds, signal, wait, wait_until};

fn cell(code: &str) -> Answer {
    Answer::call("python", json!({"code": code}))
}

fn calls_tools(trial: &Trial, flags: &[&str]) {
    trial.write("key", API_KEY);
    let results = trial.play(flags);
    assert!(
        results[0].ends_with("50 True 3 <secret:LLM_API_KEY>") && !results[0].contains("Created"),
        "{}",
        results[0]
    );
    assert_holds(&results[1], "caught: ");
    assert_holds(&results[1], "ToolError");
    assert_eq!(trial.read("f49"), "49");

    let actions = trial.events_of("action_proposed");
    let inner: Vec<_> = actions.iter().filter(|action| action["parent_action"] == actions[0]["id"]).collect();
    assert_eq!((inner.len(), trial.events_of("action_result").len()), (52, actions.len()));
    assert_eq!(trial.ironhand(&["show", "last", "--request", "3"]).stdout, trial.bodies()[2]);
}

fn tool_calling_cells() -> Trial {
    Trial::new([
        cell(
            "from pathlib import Path\n\
             made = [file_editor(command='create', path=Path(f'f{n}'), file_text=str(n)) for n in range(50)]\n\
             ran = terminal('cat key; exit_with() { return 3; }; exit_with')\n\
             print(len(made), '7' in file_editor('view', 'f7'), ran.exit_code, ran['output'])",
        ),
        cell(
            "try:\n    file_editor(command='view', path='missing')\nexcept ToolError as error:\n    print('caught:', error)\ntools.think()",
        ),
    ])
}

#[test]
fn a_cell_calls_tools_and_only_what_it_prints_reaches_the_model() {
    let trial = tool_calling_cells();
    calls_tools(&trial, &[]);

    trial.write("../run.jsonl", trial.ironhand(&["export", "last"]).stdout);
    trial.ironhand(&["rewind", "last", "--step", "0"]).expect(0);
    trial.ironhand(&["replay", "../run.jsonl", "--execute"]).expect(0);
    assert_eq!(trial.events_of("action_proposed").len(), 2 + 52 + 2);
}

#[test]
#[ignore = "needs ipykernel"]
fn so_does_a_cell_in_a_jupyter_kernel() {
    let environment = std::env::var("JUPYTER_VENV").expect("JUPYTER_VENV is not set: use scripts/test-rigs");
    for mechanism in ["bubblewrap", "landlock"] {
        let trial = tool_calling_cells();
        std::os::unix::fs::symlink(&environment, trial.workspace.join(".venv")).unwrap();
        trial.configure(&format!("[sandbox]\nread = [{environment:?}]\nmechanism = '{mechanism}'"));
        calls_tools(&trial, &[]);
        assert_holds(&trial.provider.results()[0], "IPython kernel");
        assert_eq!(trial.processes(), [""; 0]);
    }
}

#[test]
fn with_code_actions_python_is_the_only_way_to_act() {
    let trial = Trial::new([
        Answer::say("I will look.\n```python\nprint(terminal(command='echo $((6*7))'))\n```\nIt printed 41."),
        Answer::say("```python\nnever_closed("),
        Answer::say("```python\nfinish(message='From a cell.')\n```"),
    ]);
    assert_eq!(trial.run(&["--actions", "code"]).expect(0).stdout, "From a cell.\n");
    let (results, bodies) = (trial.provider.results(), trial.bodies());
    assert!(results[0].ends_with("42\n[exit code 0]") && results[1].contains("nothing ran"), "{results:?}");
    assert!(bodies.len() == 3 && !bodies[1].contains("printed 41") && bodies[0].contains("## file_editor"));
    assert!(trial.provider.requests().iter().all(|request| !request.offers_tools()));
    trial.run(&["--actions", "code", "--tools", "terminal"]).expect(2).says("must be among the tools");
}

#[test]
fn an_interrupt_or_a_crash_closes_the_cell_and_its_call() {
    for stop in [Signal::INT, Signal::KILL] {
        let trial = Trial::new([
            cell("x = 1\nterminal('echo ran >> mark; sleep 300')\nterminal('touch next')"),
            cell("x"),
        ]);
        let agent = trial.spawn(&["run", TASK]);
        wait_until("the command", || trial.has("mark"));
        signal(&agent, stop);
        wait(agent);
        wait_until("every process to end", || trial.processes().is_empty());
        trial.resume(&[]).expect(0);
        let outcomes: Vec<_> =
            trial.events_of("action_result").iter().map(|result| result["outcome"].clone()).collect();
        assert_eq!(outcomes, ["interrupted", "interrupted", "failed"]);
        assert!(trial.read("mark") == "ran\n" && !trial.has("next"));
    }
}

#[test]
fn the_browser_is_offered_only_once_it_is_asked_for_and_patching_only_to_some() {
    let trial = Trial::new([Answer::call("load_tools", json!({"name": "browser"}))]);
    trial.run(&[]).expect(0);
    trial.resume(&["Again.", "--model", "openai/gpt-5.5"]).expect(0);
    let offers = |name: &str| {
        trial
            .bodies()
            .iter()
            .map(|body| body.contains(&format!(r#""name":"{name}","description""#)))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [offers("browser_navigate"), offers("apply_patch")],
        [[false, true, true], [false, false, true]]
    );
}

#[tokio::test]
async fn calls_that_only_read_run_together_and_writes_keep_their_place() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}

    let barrier = Arc::new(Barrier::new(3));
    let meet = read_only(tool("meet", "Waits for two more.", move |_: Nothing, context| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            Ok::<_, ToolError>(String::from_utf8(context.read_file("value").await?)?)
        }
    }));
    let three =
        || (0..2).fold(Answer::call("meet", json!({})), |all, _| all.and(Answer::call("meet", json!({}))));
    let trial = Trial::new([three().and(Answer::shell("sleep 0.1; printf new > value")).and(three())]);
    trial.write("value", "old");
    start(builder(&trial).tool(meet)).await.run().await.unwrap();
    assert_eq!(trial.provider.results(), ["old\nold\nold\n[exit code 0]\nnew\nnew\nnew"]);
}

#[test]
fn a_cell_gets_searches_as_lists_and_is_told_if_one_is_cut() {
    let trial = Trial::new([
        cell("print(glob(pattern='*.txt'), len(grep(pattern='^1$')))"),
        cell("len(grep(pattern='.'))"),
    ]);
    trial.sh("seq 20000 > many.txt");
    let results = trial.play(&[]);
    assert_eq!(results[0], "['many.txt'] 1");
    assert_holds(&results[1], "its list is incomplete");
}

#[test]
fn a_cell_gets_whole_output_and_is_told_what_is_not_as_it_was() {
    let trial = Trial::new([
        cell("len(terminal('seq 20000').output.split())"),
        cell("x = terminal('seq 900000'), terminal('cat key')"),
        cell("think(thought='\\udc80')"),
    ]);
    trial.write("key", API_KEY);
    let results = trial.play(&[]);
    assert!(results[0].ends_with("20000") && results[2].contains("UnicodeEncodeError"), "{results:?}");
    assert!(
        results[1].contains("only its two ends") && results[1].contains("would destroy the secret"),
        "{results:?}"
    );
}

#[test]
fn a_cell_that_keeps_calling_times_out_and_one_that_fails_does_not_finish() {
    let within_a_second = |code| Answer::call("python", json!({"code": code, "timeout": 1}));
    let trial = Trial::new([
        within_a_second("while True: terminal('sleep 0.2')"),
        within_a_second("terminal('sleep 1.5; echo slow').output"),
        cell("import threading\nlate = threading.Timer(0.1, lambda: think(thought='late')); late.start()"),
        Answer::shell("sleep 0.5"),
        cell("late.join(); finish(message='Too soon.'); assert False"),
    ]);
    assert_eq!(trial.run(&[]).expect(0).stdout, "done\n");
    let results = trial.provider.results();
    for (index, part) in [(0, "timeout of 1 s ran out"), (1, "slow"), (4, "AssertionError")] {
        assert_holds(&results[index], part);
    }
}

#[test]
fn progress_shows_each_result_once_and_under_its_own_heading() {
    let search = |tool, pattern| Answer::call(tool, json!({"pattern": pattern}));
    let trial = Trial::new([
        cell("print(6 * 7); terminal('echo hidden'); print('e' + 'nd')"),
        search("grep", "(").and(search("glob", "*.txt")),
    ]);
    trial.write("a.txt", "");
    let shown = trial.run(&[]).expect(0).says("glob *.txt\n  a.txt\n").stderr;
    assert_eq!(
        ["  42\n", "  end\n", "  hidden\n", "grep ("].map(|part| shown.matches(part).count()),
        [1, 1, 0, 1],
        "{shown}"
    );
}
