//! A malformed task is named, with its line and field, before anything is spent.

use serde_json::json;

use super::{chores, sample};
use crate::trial::Trial;

#[track_caller]
fn assert_refused(trial: &Trial, set: &str, flags: &[&str], words: &str) {
    trial.eval(set, flags).expect(2).says(words);
    assert!(trial.provider.requests().is_empty() && !trial.has("run"));
}

#[test]
fn every_malformed_row_is_named() {
    let trial = Trial::obeying(&[]);
    trial.write("start/hidden/test", "");
    let sound = r#""prompt": "p", "check": "true""#;
    let rows = [
        (r#"{"id": "b", "prompt": "p"}"#.to_owned(), "`check` is missing or empty"),
        (r#"{"id": "c", "prompt": ["p"], "check": "true"}"#.into(), "`prompt` must be text, and is a list"),
        (r#"{"id": "d", "prompt": "p",}"#.into(), "it is not JSON at column 27"),
        (format!(r#"{{"id": "e", {sound}, "chekc_files": {{}}}}"#), "`chekc_files` is no field of a task"),
        (format!(r#"{{"id": "f", {sound}, "files": {{"../x": ""}}}}"#), r#"`files` names "../x""#),
        (
            format!(r#"{{"id": "g", {sound}, "files": "../home"}}"#),
            r#"`files` is "../home", which is no folder below"#,
        ),
        (
            format!(r#"{{"id": "h", {sound}, "files": "start", "check_files": "start/hidden"}}"#),
            "`check_files` is inside `files`",
        ),
        (
            format!(r#"{{"id": "i", {sound}, "check_seconds": -1}}"#),
            "`check_seconds` must be a number of seconds above 0",
        ),
        (format!(r#"{{"id": "a", {sound}}}"#), r#"the id "a" is also that of tasks.jsonl, line 1"#),
        (format!("{{{sound}}}"), "`id` is missing"),
    ];
    let lines: Vec<_> = rows.iter().map(|(line, _)| line.as_str()).collect();
    trial.write("tasks.jsonl", format!("{{\"id\": \"a\", {sound}}}\n\n{}", lines.join("\n")));
    for ((_, words), line) in rows.iter().zip(3..) {
        assert_refused(&trial, "tasks.jsonl", &[], &format!("tasks.jsonl, line {line}: {words}"));
    }
}

#[test]
fn each_format_names_its_own_fields() {
    let trial = Trial::obeying(&[]);
    let swe_bench = std::fs::read_to_string(sample("swe-bench/textkit.jsonl")).unwrap();
    for (file, text, words) in [
        (
            "a.jsonl",
            &*swe_bench.replace(r#""FAIL_TO_PASS": "["#, r#""FAIL_TO_PASS": ""#),
            "line 3: `FAIL_TO_PASS` must be a list",
        ),
        ("b.jsonl", r#"{"task_id": "Go/1", "buggy_solution": "x"}"#, r#"line 1: `task_id` is "Go/1""#),
        ("c.csv", "question,answer\n\"two\nlines\",1\nthree,\n", "c.csv, line 4: `answer` is missing"),
        ("d.csv", "question,answer\nOne, or two?,1\n", "line 2: it has 3 cells"),
        ("e.csv", "Our quiz\nquestion,answer\nb\n", r#"e.csv: its fields ("Our quiz") fit no format"#),
        (
            "f.json",
            "[\n\n{\"question\": \"q\", \"choices\": [\"x\", \"y\"], \"answer\": 2}]",
            r#"line 3: `answer` is "2", which is none"#,
        ),
        ("g.parquet", "PAR1 and no more", "g.parquet cannot be read as Parquet"),
        ("h.jsonl", "\n", "h.jsonl has no tasks"),
    ] {
        trial.write(file, text);
        assert_refused(&trial, file, &[], words);
    }
    assert_refused(&trial, "none.jsonl", &[], "none.jsonl cannot be read");
}

#[test]
fn a_harbor_task_that_is_malformed_or_asks_too_much_is_refused_unless_it_is_skipped() {
    let trial = Trial::obeying(&[]);
    trial.sh(&format!("cp -r '{}' set", sample("harbor").display()));
    for (settings, words) in [
        (
            "[agent]\n\ntimeout_sec = 'soon'",
            "set/count-errors: task.toml, line 3: `agent.timeout_sec`: invalid type",
        ),
        ("[environment]\nmemory = 'lots'", "task.toml, line 2: `environment.memory`: it must be a size"),
        ("\n[agent", "task.toml, line 2: "),
        ("environment.gpus = 1", "sets `environment.gpus`, which Ironhand cannot honour"),
        ("agent.user = 'guest'", "sets `agent.user`"),
        (
            "verifier.env.JUDGE_KEY = '${LLM_API_KEY}'",
            "count-errors: it asks for the variable JUDGE_KEY; pass that with --secret",
        ),
    ] {
        trial.write("set/count-errors/task.toml", settings);
        assert_refused(&trial, "set", &[], words);
    }
    trial.sh("rm set/count-errors/tests/test.sh");
    assert_refused(&trial, "set", &[], "tests/test.sh is missing");
    trial.eval("set", &["--skip=count-errors", "--dry-run"]).expect(0).says("1 task in the format `harbor`");
    assert_refused(&trial, "set/fix-greeting", &["--workspace=native"], "fix-greeting: it needs an image");
    assert_refused(&trial, "set/fix-greeting", &["--workspace=kubernetes"], "a cluster builds nothing");
}

#[test]
fn settings_that_cannot_work_are_refused_first() {
    let trial = Trial::obeying(&chores(&[("a", "true")]));
    assert_refused(&trial, "tasks.jsonl", &["--only=b"], r#"has no task "b""#);
    assert_refused(&trial, "tasks.jsonl", &["--solutions"], "a: it has no solution of its own");
    assert_refused(&trial, "tasks.jsonl", &["--tools=hammer"], "there is no tool `hammer`");
    assert_refused(
        &trial,
        "tasks.jsonl",
        &["--workspace=ssh", "--set=ssh.directory=/srv"],
        "a workspace of its own",
    );
    trial.configure("");
    assert_refused(&trial, "tasks.jsonl", &["--max-total-cost=5"], "the price of openai/scripted is unknown");
    trial.configure("workspace = 'local'");
    assert_refused(&trial, "tasks.jsonl", &[], "with no sandbox");

    trial.configure("");
    trial.write("run/notes", "mine");
    trial.eval("tasks.jsonl", &[]).expect(2).says("run holds other files");
    trial.ironhand(&["eval", "report", "run"]).expect(2).says("Name the folder of a run");
}

#[test]
fn a_link_among_a_tasks_files_brings_nothing_of_this_machine_along() {
    let trial =
        Trial::obeying(&[json!({"id": "a", "prompt": "cat link", "files": "start", "check": "[ -L link ]"})]);
    trial.write(trial.home.join("diary"), "private words");
    trial.sh("mkdir start && ln -s ~/diary start/link");
    trial.eval("tasks.jsonl", &[]).expect(0);
    trial.assert_outcomes(&["resolved"]);
    assert!(!trial.bodies().concat().contains("private words"));
}

#[test]
fn a_key_that_could_be_misread_is_refused_at_its_line() {
    let trial = Trial::obeying(&[]);
    for (name, text, says) in [
        ("a.jsonl", r#"{"question": "q", "choices": ["O", "A"], "answer": "A"}"#, "the text of another"),
        ("a.tsv", "question\tanswer\n\"One\t1\nTwo\t2\n", "line 2: a cell starts with a quote"),
        ("a.csv", "question,answer\nOne,1\n\n\nTwo,\n", "line 5"),
        ("b.csv", "question,answer\r\nOne,1\r\n\r\n\r\nTwo,\r\n", "line 5"),
    ] {
        trial.write(name, text);
        trial.eval(name, &["--dry-run"]).expect(2).says(says);
    }
}
