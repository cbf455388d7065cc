//! Searching and planning, through a real executor.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ironhand_events::text_of;
use serde_json::{Value, json};

use crate::testing::{Bench, SECRET};

pub(super) async fn bench_with(files: &[(&str, &str)]) -> Arc<Bench> {
    let bench = Bench::new().await;
    for (age, (path, text)) in (0..).zip(files) {
        let path = bench.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::File::open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age))
            .unwrap();
    }
    bench
}

/// The text, and the value for Python.
pub(super) async fn call(bench: &Arc<Bench>, name: &str, arguments: Value) -> (String, Value) {
    let tool = super::tools(&[]).into_iter().find(|tool| tool.spec().name == name).unwrap();
    match bench.call(&*tool, arguments).await {
        Ok(output) => (text_of(&output.content), output.value.unwrap_or_default()),
        Err(error) => (format!("error: {error}"), Value::Null),
    }
}

#[track_caller]
pub(super) fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

const TREE: [(&str, &str); 7] = [
    (".gitignore", "built/\n"),
    (".git/a.py", "needle"),
    ("built/a.py", "needle"),
    ("a.py", "one\r\nNeedle\r\nthree\r\nfour\r\nfive\r\nneedle\r\n"),
    (".hidden/b.py", "needle"),
    ("src/deep/c.ts", "needle"),
    ("src/binary.py", "needle\0"),
];

#[test]
fn the_specs_are_small() {
    let sizes: Vec<_> =
        super::tools(&[]).iter().map(|tool| serde_json::to_string(&tool.spec()).unwrap().len()).collect();
    assert!(sizes[0] < 900 && sizes[1..].iter().sum::<usize>() < 2_300, "{sizes:?}");
}

#[tokio::test]
async fn glob_lists_the_newest_first_and_ignored_files_only_when_asked() {
    let bench = bench_with(&TREE).await;
    for (arguments, paths) in [
        (json!({"pattern": "*.py"}), json!(["src/binary.py", ".hidden/b.py", "a.py"])),
        (json!({"pattern": "./*.py"}), json!(["a.py"])),
        (json!({"pattern": "src/*.{py,ts}"}), json!(["src/binary.py"])),
        (json!({"pattern": "**/*.ts", "path": "./src"}), json!(["src/deep/c.ts"])),
        (json!({"pattern": bench.root.join("src/**/c.*")}), json!(["src/deep/c.ts"])),
        (json!({"pattern": "built/*"}), json!(["built/a.py"])),
        (json!({"pattern": "nowhere/*"}), json!([])),
    ] {
        assert_eq!(call(&bench, "glob", arguments.clone()).await.1, paths, "{arguments}");
    }
}

#[tokio::test]
async fn grep_shows_lines_and_their_context() {
    let bench = bench_with(&TREE).await;
    assert!(std::process::Command::new("mkfifo").arg(bench.root.join("pipe")).status().unwrap().success());
    let (text, _) = call(&bench, "grep", json!({"pattern": "needle$"})).await;
    assert_eq!(text, ".hidden/b.py\n1:needle\na.py\n2:Needle\n6:needle\nsrc/deep/c.ts\n1:needle");
    let (text, value) =
        call(&bench, "grep", json!({"pattern": "needle", "path": "a.py", "context": 1})).await;
    assert_eq!(text, "a.py\n1-one\n2:Needle\n3-three\n--\n5-five\n6:needle");
    assert_eq!(
        value[1],
        json!({"path": "a.py", "line": 6, "text": "needle", "before": ["five"], "after": []})
    );
    let (_, value) = call(&bench, "grep", json!({"pattern": "(?-i)N", "include": "*.py"})).await;
    assert_eq!(value, json!([{"path": "a.py", "line": 2, "text": "Needle"}]));
}

#[tokio::test]
async fn a_cut_is_said() {
    let bench = bench_with(&[("some", &"x\n".repeat(150)), ("many", &"y\n".repeat(10_001))]).await;
    let (text, value) = call(&bench, "grep", json!({"pattern": "x"})).await;
    assert_holds(&text, "100:x\n[Showing 100 of 150 matching lines.");
    assert_eq!(value.as_array().unwrap().len(), 150);
    assert_holds(&call(&bench, "grep", json!({"pattern": "y"})).await.0, "100 of over 10000");
    (0..101).for_each(|number| fs::write(bench.root.join(format!("{number}.n")), "").unwrap());
    assert_holds(&call(&bench, "glob", json!({"pattern": "*.n"})).await.0, "100 of 101 files");
}

#[tokio::test]
async fn a_long_line_is_cut_around_its_match_and_never_through_a_secret() {
    let lines = (0..SECRET.len()).map(|shift| {
        let side = SECRET.repeat(40) + &"é".repeat(shift);
        format!("{side} needle {}{side}\n", ".".repeat(shift))
    });
    let bench = bench_with(&[("long", &lines.collect::<String>())]).await;
    let (_, value) = call(&bench, "grep", json!({"pattern": "needle"})).await;
    assert_eq!(value.as_array().unwrap().len(), SECRET.len());
    for text in value.as_array().unwrap().iter().map(|line| line["text"].as_str().unwrap()) {
        assert!(text.len() < 500 && text.starts_with('…') && text.ends_with('…'), "{text}");
        assert!(text.contains("needle") && !text.contains(['9', 'u']), "{text}");
    }
}

#[test]
fn one_line_of_a_longer_secret_is_masked() {
    let masker = crate::Masker::new([("PEM".into(), "BEGIN KEY\r\nabcdefghij\r\nEND".into())]);
    assert_eq!(super::search::line_masker(&masker).mask("x abcdefghij"), "x <secret:PEM>");
}

#[tokio::test]
async fn wrong_arguments_are_explained() {
    let bench = Bench::new().await;
    for (tool, arguments, says) in [
        ("grep", json!({"pattern": "f("}), "needs a \\ before it"),
        ("grep", json!({"pattern": "a\\nb"}), "one line at a time"),
        ("grep", json!({"pattern": ""}), "`pattern` is empty"),
        ("grep", json!({"pattern": "a", "context": 99}), "at most 20"),
        ("grep", json!({"pattern": "a", "path": "gone"}), "gone cannot be searched"),
        ("glob", json!({"pattern": "[a"}), "not a valid glob"),
        ("run_tests", json!({"command": "true", "timeout": -1}), "positive number"),
        ("run_tests", json!({}), "Give `command`"),
        ("task_tracker", json!({"command": "plan"}), "needs `task_list`"),
        ("task_tracker", json!({"command": "view", "task_list": [{"title": "a"}]}), "use `plan`"),
        ("task_tracker", json!({"task_list": [{"title": " "}]}), "needs a `title`"),
        ("task_tracker", json!({"task_list": [{"title": "a".repeat(20_000)}]}), "Shorten"),
        ("task_tracker", json!({"task_list": [{"title": "a", "status": "open"}]}), "`in_progress`"),
    ] {
        let (text, _) = call(&bench, tool, arguments).await;
        assert!(text.starts_with("error: ") && text.contains(says), "{tool}: {text}");
    }
    assert!(bench.state.lock().unwrap().is_empty());
}

#[tokio::test]
async fn the_plan_is_kept_whole_in_the_state() {
    let bench = Bench::new().await;
    let tasks = json!([{"title": "Read", "status": "done", "notes": SECRET}, {"title": "Fix"}]);
    let (text, _) = call(&bench, "task_tracker", json!({"command": "plan", "task_list": tasks})).await;
    assert_eq!(text, "Saved: 1 of 2 done.");
    let (text, value) = call(&bench, "task_tracker", json!({"command": "view"})).await;
    assert_eq!(text, "1. [done] Read\n   <secret:KEY>\n2. [todo] Fix");
    assert_eq!(value[1], json!({"title": "Fix", "notes": "", "status": "todo"}));
    assert_eq!(bench.state.lock().unwrap()["task_tracker"], value);

    let calls = [json!({"command": "view"}), json!({"command": "plan"}), json!({"task_list": []})];
    assert_eq!(
        calls.map(|call| crate::Tool::is_read_only(&super::tracker::TaskTracker, &call)),
        [true, false, false]
    );
}
