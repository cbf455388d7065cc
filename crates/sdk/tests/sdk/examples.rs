//! Runs the examples as their own executors, with no `ironhand` binary in reach.

use std::fs;
use std::process::Command;

use ironhand_testkit::{API_KEY, Answer, Provider};
use serde_json::json;
use tempfile::TempDir;

/// Returns what the example printed, and a folder with its workspace, `work`, and a file beside that.
pub(crate) fn run_example(name: &str, provider: &Provider) -> (String, TempDir) {
    run_example_with(name, provider, "")
}

fn run_example_with(name: &str, provider: &Provider, input: &str) -> (String, TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let work = scratch.path().join("work");
    fs::create_dir(&work).unwrap();
    fs::write(work.join("README.md"), "one two three").unwrap();
    fs::write(scratch.path().join("private.txt"), "mine").unwrap();

    // Cargo builds examples along with tests, into a folder beside theirs.
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    let mut example = Command::new(&program);
    example.current_dir(work).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", scratch.path());
    example.env("LLM_MODEL", "scripted").env("LLM_API_KEY", API_KEY).env("LLM_BASE_URL", provider.url());
    fs::write(scratch.path().join("input"), input).unwrap();
    let output = example
        .stdin(fs::File::open(scratch.path().join("input")).unwrap())
        .output()
        .unwrap_or_else(|error| panic!("{}: {error}; run `cargo test` whole", program.display()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (String::from_utf8(output.stdout).unwrap(), scratch)
}

#[test]
fn hello_runs_a_sandboxed_agent_in_ten_lines() {
    let provider = Provider::start([
        Answer::shell("echo facts > FACTS.md; echo theirs > ../private.txt"),
        Answer::finish("Written."),
    ]);
    let (printed, scratch) = run_example("hello", &provider);
    let read = |path| fs::read_to_string(scratch.path().join(path)).unwrap();
    assert_eq!([printed, read("work/FACTS.md"), read("private.txt")], ["Written.\n", "facts\n", "mine"]);
    assert!(include_str!("../../examples/hello.rs").lines().count() <= 10);
}

#[test]
fn custom_tool_is_described_from_its_struct_and_kept_in_the_sandbox() {
    let provider = Provider::start(
        ["README.md", "../private.txt"].map(|path| Answer::call("count_words", json!({"path": path}))),
    );
    run_example("custom_tool", &provider);
    let results = provider.results();
    assert!(results[0] == "3 words" && results[1].contains("cannot be read"), "{results:?}");
    let path = json!({"description": "The file whose words to count.", "type": "string"});
    let request = provider.requests()[0].json();
    let tool =
        request["tools"].as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "count_words");
    assert_eq!(
        tool.unwrap()["function"]["parameters"],
        json!({"type": "object", "properties": {"path": path}, "required": ["path"]})
    );
}

#[test]
fn custom_provider_stands_in_for_a_model() {
    let provider = Provider::start([]);
    let (printed, _) = run_example("custom_provider", &provider);
    assert!(printed.contains("42") && provider.requests().is_empty(), "{printed}");
}

#[test]
fn the_sandbox_alone_runs_commands_and_keeps_them_in() {
    let (printed, scratch) = run_example_with(
        "sandbox",
        &Provider::start([]),
        "cat README.md; echo no >&2; exit 3\necho theirs > ../private.txt\n",
    );
    let first: serde_json::Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
    assert_eq!(first, json!({"exit_code": 3, "stdout": "one two three", "stderr": "no\n"}));
    assert_eq!(
        (printed.lines().count(), fs::read_to_string(scratch.path().join("private.txt")).unwrap()),
        (2, "mine".into())
    );
}
