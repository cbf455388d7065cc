//! The tool around the parsers.

use ironhand_events::{Outcome, TestFailure, TestReport, text_of};
use ironhand_workspace::protocol::ShellState;
use serde_json::json;

use super::runners::sample_path;
use super::{RunTests, find};
use crate::Terminal;
use crate::project::quoted;
use crate::project::tests::{assert_holds, bench_with, call};
use crate::testing::{Bench, SECRET};

const PASS: &str = "echo '3 passed in 0.01s'";

#[tokio::test]
async fn only_counted_passes_with_exit_code_0_are_a_pass() {
    let bench = Bench::new().await;
    for (command, says) in [
        (PASS.into(), "PASSED: 3 passed, 0 failed."),
        ("echo all fine".into(), "Exit code 0. No test results were recognised in the output.\n\nall fine"),
        (
            format!("{PASS}; echo low coverage >&2; exit 2"),
            "though no test is reported to fail: 3 passed, 0 failed.\n\n3 passed in 0.01s\nlow coverage",
        ),
        ("echo '2 skipped in 0.01s'".into(), "NO TESTS RAN: 0 passed, 0 failed, 2 skipped."),
        (
            format!("cat {}", quoted(&sample_path("jest.txt"))),
            "FAILED: 2 passed, 2 failed, 1 skipped (exit code 0).\n\n1. price › unknown at shop.test.js:3\nRangeError",
        ),
    ] {
        let (text, value) = call(&bench, "run_tests", json!({"command": command})).await;
        assert_holds(&text, says);
        assert_eq!(
            (value["ok"] == true, text.contains("PASSED")),
            (command == PASS, command == PASS),
            "{text}"
        );
    }
    let (text, value) =
        call(&bench, "run_tests", json!({"command": format!("{PASS}; sleep 300"), "timeout": 0.3})).await;
    assert_holds(&text, "raise `timeout`");
    assert_eq!((&value["ok"], &value["timed_out"]), (&json!(false), &json!(true)));
}

#[tokio::test]
async fn it_runs_where_the_terminal_is_and_stops_when_interrupted() {
    let bench = Bench::new().await;
    bench.call(&Terminal, json!({"command": "mkdir sub; cd sub; export WORD=here"})).await.unwrap();
    let interrupt = async {
        while !bench.streamed.lock().unwrap().contains("here sub\n") {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        bench.interrupt.cancel();
        std::future::pending().await
    };
    let (tool, arguments) = (RunTests::default(), json!({"command": "echo $WORD ${PWD##*/}; sleep 60"}));
    let output =
        tokio::select! { output = bench.call(&tool, arguments) => output, never = interrupt => never };
    assert_eq!(output.unwrap().outcome, Outcome::Interrupted);
}

#[tokio::test]
async fn a_flood_is_masked_and_cut_and_its_end_is_still_read() {
    let bench = Bench::new().await;
    let command =
        format!("yes {SECRET}{} | head -c 13000000; echo; echo '1 failed in 0.1s'", "-".repeat(200));
    let (text, _) = call(&bench, "run_tests", json!({"command": command})).await;
    assert_holds(&text, "0 passed, 1 failed (exit code 0). The output was too long");
    let saved =
        std::fs::read_to_string(text.rsplit_once(" is in ").unwrap().1.trim_end_matches(']')).unwrap();
    assert!(
        text.len() < 13_000 && saved.len() < 11 << 20 && !saved.contains(SECRET) && !text.contains("dummy")
    );
}

#[tokio::test]
async fn only_report_files_of_this_run_count() {
    let bench = Bench::new().await;
    let copy = format!("mkdir out; cp {} out/TEST-shop.xml", quoted(&sample_path("junit-vitest.xml")));
    let (_, value) = call(&bench, "run_tests", json!({"command": copy})).await;
    assert_eq!((&value["failed"], &value["failures"][0]["place"]), (&json!(2), &json!("shop.test.js:3")));
    assert!(call(&bench, "run_tests", json!({"command": "true"})).await.1["failed"].is_null());
}

#[tokio::test]
async fn a_custom_parser_comes_first_and_its_failures_are_bounded() {
    let tool = RunTests {
        parsers: vec![std::sync::Arc::new(|output: &str| {
            let mut report = TestReport::new("mine");
            report.failures = vec![TestFailure::new("big", "x".repeat(9_000)); 500];
            output.contains("MINE").then_some(report)
        })],
    };
    let bench = Bench::new().await;
    let tell =
        async |command: &str| text_of(&bench.call(&tool, json!({"command": command})).await.unwrap().content);
    assert_holds(&tell(PASS).await, "PASSED");
    let text = tell(&format!("echo MINE; {PASS}")).await;
    assert!(text.starts_with("FAILED: 0 passed, 500 failed") && text.len() < 15_000, "{text}");
    assert_holds(&text, "400 of the failures are not listed");
}

#[tokio::test]
async fn the_command_is_found_from_the_nearest_project() {
    let script = |test: &str| json!({"scripts": {"test": test}}).to_string();
    for (files, directory, command) in [
        (&[("package.json", &*script("jest")), ("yarn.lock", "")][..], "", "CI=true yarn test"),
        (&[("package.json", &script("echo no test specified")), ("go.mod", "")], "", "go test -v ./..."),
        (&[("Cargo.toml", ""), ("web/package.json", &script("jest"))], "web", "CI=true npm test"),
        (&[("Cargo.toml", ""), ("src/lib.rs", "")], "src", "cd 'ROOT' && cargo test --no-fail-fast"),
        (&[("Makefile", "all:\ntest: all\n")], "", "make test"),
        (&[("tests/test_a.py", ""), ("venv/x", "")], "", "venv/bin/python -m unittest discover -s tests"),
    ] {
        let bench = bench_with(files).await;
        let shell =
            ShellState { directory: bench.root.join(directory).display().to_string(), ..Default::default() };
        let found = find::command(&bench.workspace, &shell).await.unwrap();
        assert_eq!(found.replace(bench.root.to_str().unwrap(), "ROOT"), command);
    }
}
