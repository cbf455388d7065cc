//! Finding, patching, testing and planning, from the command line and in the sandbox.

use std::os::unix::fs::PermissionsExt;

use ironhand_testkit::Answer;
use serde_json::json;

use crate::trial::{Trial, assert_holds};

const TESTS: &str = "import unittest\nfrom shop import price\nclass T(unittest.TestCase):\n    \
                     def test_good(self): print('noise\\n' * 5000)\n    \
                     def test_bad(self): self.assertEqual(price, 42)\n";
const COMMAND: &str = "python3 -B -m unittest";

fn shop(script: impl IntoIterator<Item = Answer>) -> Trial {
    let trial = Trial::new(script);
    trial.write("test_shop.py", TESTS);
    trial.write("shop.py", "price = 41\n");
    trial
}

fn create(path: &str, text: &str) -> Answer {
    Answer::call("file_editor", json!({"command": "create", "path": path, "file_text": text}))
}

#[test]
fn a_bug_is_planned_found_patched_and_tested() {
    let patch = "*** Begin Patch\n*** Update File: shop.py\n-price = 41\n+price = 42\n*** Add File: b.json\n+{\n*** End Patch";
    let trial = shop([
        Answer::call(
            "task_tracker",
            json!({"command": "plan", "task_list": [{"title": "Fix", "status": "in_progress"}]}),
        ),
        Answer::call("run_tests", json!({"command": COMMAND})),
        Answer::call("grep", json!({"pattern": "^price", "include": "*.py"})),
        Answer::call("apply_patch", json!({"patch": patch})),
        Answer::call("run_tests", json!({"command": COMMAND})),
    ]);
    let ended = trial.run(&["--tools", "task_tracker,run_tests,grep,apply_patch,finish"]).expect(0);
    for shown in [
        "[1] plan\n  [>] Fix\n",
        "41 != 42\n",
        "  FAILED: 1 passed, 1 failed (exit code 1).\n",
        "[3] grep ^price in *.py\n  shop.py\n  1:price = 41\n",
        "[4] patch shop.py, b.json\n  shop.py\n  @@ -1 +1 @@\n  -price = 41\n  +price = 42\n",
        "  b.json now has a syntax error",
        "  PASSED: 2 passed, 0 failed.\n",
    ] {
        assert_holds(&ended.stderr, shown);
    }
    let told = trial.provider.results();
    assert!(told[1].len() < 1_000 && !told[1].contains("noise"), "{}", told[1]);
    let failure = &trial.events_of("action_result")[1]["details"]["report"]["failures"][0];
    assert_eq!(failure["message"], "AssertionError: 41 != 42");
    assert!(failure["place"].as_str().unwrap().ends_with("test_shop.py:5"), "{failure}");
}

#[test]
fn a_failing_check_comes_back_parsed() {
    let trial = shop([Answer::finish("Early."), Answer::shell("echo 'price = 42' > shop.py")]);
    trial.run(&["--verify", COMMAND]).expect(0).says("passed (2 passed, 0 failed)");
    let told = &trial.provider.results()[0];
    assert_holds(told, "1 passed, 1 failed\n\n1. test_bad");
    assert!(told.contains("41 != 42") && !told.contains("noise"), "{told}");
    let failed: Vec<_> =
        trial.events_of("verification").iter().map(|event| event["tests"]["failed"].clone()).collect();
    assert_eq!(failed, [1, 0]);
}

#[test]
fn syntax_is_never_checked_with_a_program_of_the_repository() {
    let mut trial = Trial::new([create("a.py", "def f(:\n")]);
    trial.write("bin/python3", format!("#!/bin/sh\ntouch {}/ran\n", trial.workspace.display()));
    std::fs::set_permissions(trial.workspace.join("bin/python3"), PermissionsExt::from_mode(0o755)).unwrap();
    trial.set_env("PATH", format!("{}/bin:{}", trial.workspace.display(), trial.env["PATH"]));
    assert_holds(&trial.play(&[])[0], "a.py now has a syntax error at line 1");
    assert!(!trial.has("ran"));
}

#[test]
#[ignore = "needs rustfmt, PyYAML and Node.js 24"]
fn syntax_is_checked_in_rust_yaml_and_typescript() {
    let files = [
        ("a.rs", "mod absent;\nasync fn f() { if let Some(a) = b && c {} }\n", "fn f() {\n let a = ;\n}\n"),
        ("old.rs", "fn f() { let async = try!(g()); }\n", "fn f() {\n let a = (1;\n}\n"),
        ("a.yml", "a: !Ref b\nc: [\n  d\n]\n---\ne: ${{ f }}\n", "a: 1\n b: 2\n"),
        ("chart.yml", "a: 1\n{{ if .b }}\nc: 2\n{{ end }}\n", "a: 1\n- b\n"),
        (
            "a.ts",
            "enum A { b }\n@c class D { constructor(private e: A) {} }\n",
            "enum A { b }\nlet c: = 1;\n",
        ),
    ];
    let mut trial =
        Trial::new(files.iter().flat_map(|(path, sound, broken)| {
            [create(path, sound), create(&format!("broken/{path}"), broken)]
        }));
    let rig = std::env::var("IRONHAND_TEST_RUNNERS").expect("run scripts/test-rigs");
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    trial.set_env(
        "PATH",
        format!("{rig}/python/bin:{rig}/newer-node/node_modules/.bin:{toolchain}:{}", trial.env["PATH"]),
    );
    let told = trial.play(&["--workspace", "local"]);
    for (index, (path, ..)) in files.iter().enumerate() {
        assert!(!told[2 * index].contains("Warning"), "{}", told[2 * index]);
        assert_holds(&told[2 * index + 1], &format!("{path} now has a syntax error at line 2"));
    }
}
