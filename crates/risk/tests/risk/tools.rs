use ironhand_events::Risk::{High, Low, Medium, Unknown};
use ironhand_risk::{Rules, Ruling};
use serde_json::{Value, json};

use crate::{risk, rules, ruling};

fn edit(path: &str) -> Value {
    json!({ "command": "create", "path": path })
}

fn patch(lines: &str) -> Value {
    json!({ "patch": format!("*** Begin Patch\n{lines}\n*** End Patch") })
}

#[test]
fn each_tool_has_its_risk_in_a_sandbox_and_without() {
    for (tool, arguments, sandboxed, bare) in [
        ("terminal", json!({ "reset": true }), Low, Low),
        ("terminal", json!({ "command": "C-c", "is_input": true }), Low, Low),
        ("terminal", json!({ "command": "y", "is_input": true }), Medium, Medium),
        ("terminal", json!({ "command": "ls", "is_input": true }), Medium, Unknown),
        ("terminal", json!({ "command": "git push", "is_input": true }), High, High),
        ("terminal", json!({ "command": ["ls"] }), Unknown, Unknown),
        ("run_tests", json!({}), Medium, Medium),
        ("run_tests", json!({ "command": "git push" }), High, High),
        ("file_editor", edit("src/lib.rs"), Medium, Medium),
        ("file_editor", edit("../project2/x"), High, High),
        ("file_editor", edit("a/../.GIT/config"), High, High),
        ("file_editor", edit(".openhands/hooks.json"), High, High),
        ("file_editor", json!({ "command": "view", "path": "/home/me/.ssh/key" }), Low, High),
        ("apply_patch", patch("*** Add File: a\n+*** Add File: /etc/x"), Medium, Medium),
        ("apply_patch", patch("*** Update File: a\n*** Move to: .ironhand/config.toml"), High, High),
        ("apply_patch", patch(""), Unknown, Unknown),
        ("grep", json!({ "pattern": "x" }), Low, Low),
        ("grep", json!({ "pattern": "x", "path": "/home/me" }), Low, High),
        ("python", json!({ "code": "print(7 % 2 != 1)" }), Medium, Unknown),
        ("python", json!({ "code": "names.remove(1)" }), Medium, Unknown),
        ("python", json!({ "code": "from os import remove" }), Unknown, Unknown),
        ("python", json!({ "code": "from os import system" }), Unknown, Unknown),
        ("python", json!({ "code": "files = !ls" }), Unknown, Unknown),
        ("fetch", json!({ "url": "https://docs.example/x" }), Low, Low),
        ("browser_navigate", json!({ "url": "file:///home/me/%2Essh/key" }), Low, High),
        ("browser_click", json!({ "index": 1 }), Medium, Medium),
        ("browser_upload", json!({ "path": "a" }), High, High),
        ("task", json!({}), Low, Low),
        ("docs_search", json!({}), Low, Low),
        ("tracker_close", json!({}), Unknown, Unknown),
    ] {
        let risks = [true, false]
            .map(|is_sandboxed| risk(&ruling(tool, &arguments, is_sandboxed, &Rules::default())));
        assert_eq!(risks, [Some(sandboxed), Some(bare)], "{tool} {arguments}");
    }
    assert_eq!(ruling("terminal", &json!({ "command": "" }), false, &Rules::default()), Ruling::Allowed);
}

#[test]
fn rules_meet_paths_urls_and_other_tools_commands() {
    let allow = [
        "file_editor(*.md)",
        "fetch(https://*.docs.example/*)",
        "tracker_*",
        "terminal(make *)",
        "outside_sandbox",
    ];
    let rules = rules(
        &allow,
        &["file_editor(secrets/*)", "terminal(git push *)", "tracker_delete", "fetch(https://bad.example/*)"],
    );
    for (tool, arguments, wanted) in [
        ("file_editor", edit("docs/a.md"), "allowed"),
        ("file_editor", edit("../a.md"), "judged"),
        ("file_editor", edit("/home/me/project/docs/../secrets/a.md"), "denied"),
        ("file_editor", json!({ "command": "view", "path": "secrets" }), "denied"),
        ("apply_patch", patch("*** Add File: a.md\n*** Delete File: ./secrets/key"), "denied"),
        ("apply_patch", patch("*** Add File: a.md\n*** Add File: a.rs"), "judged"),
        ("fetch", json!({ "url": "https://API.docs.example/a" }), "allowed"),
        ("fetch", json!({ "url": "https://a.example/.docs.example/" }), "judged"),
        ("fetch", json!({ "url": "https://me@BAD.example:443" }), "denied"),
        ("tracker_close", json!({}), "allowed"),
        ("tracker_delete", json!({}), "denied"),
        ("run_tests", json!({ "command": "make check" }), "allowed"),
        ("run_tests", json!({ "command": "git push" }), "denied"),
        ("outside_sandbox", json!({ "command": "git push" }), "denied"),
        ("outside_sandbox", json!({ "command": "make" }), "judged"),
        ("outside_sandbox", json!({ "path": "secrets/key" }), "denied"),
        ("python", json!({ "code": "subprocess.run(['git', 'push'])" }), "denied"),
    ] {
        let got = match ruling(tool, &arguments, true, &rules) {
            Ruling::Allowed => "allowed",
            Ruling::Denied { .. } => "denied",
            Ruling::Judged { .. } => "judged",
        };
        assert_eq!(got, wanted, "{tool} {arguments}");
    }
}

#[test]
fn other_tools_propose_rules_too() {
    for (tool, arguments, wanted) in [
        ("file_editor", edit("/home/me/project/a*.rs"), vec![r"file_editor(a\*.rs)"]),
        ("fetch", json!({ "url": "https://docs.example/a?b" }), vec!["fetch(https://docs.example/*)"]),
        ("tracker_close", json!({}), vec!["tracker_close"]),
        ("python", json!({ "code": "1" }), vec![]),
    ] {
        let Ruling::Judged { remember, .. } = ruling(tool, &arguments, false, &Rules::default()) else {
            panic!("{tool}")
        };
        assert_eq!(remember, wanted);
    }
}
