//! The formats that need no image: a right answer resolves, and a wrong one does not.

use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use super::{agent, prompt_of, sample};
use crate::trial::{Trial, assert_holds};

#[test]
fn the_samples_are_resolved_by_their_own_solutions_with_no_model() {
    for (set, flags, count) in [
        ("plain/team.jsonl", &[][..], 3),
        ("questions.csv", &[], 3),
        ("humanevalfix.jsonl", &["--limit=1"], 1),
    ] {
        let mut trial = Trial::obeying(&[]);
        trial.env.retain(|name, _| !name.starts_with("LLM_"));
        trial.eval(sample(set), &[flags, &["--solutions"]].concat()).expect(0);
        trial.assert_outcomes(&vec!["resolved"; count]);
    }
}

#[test]
fn the_plain_samples_are_not_resolved_by_doing_nothing() {
    let trial = Trial::evaluating(Provider::start([]));
    trial.eval(sample("plain/team.jsonl"), &[]).expect(0);
    trial.assert_outcomes(&["unresolved"; 3]);
    assert_holds(trial.each("detail")[0].as_str().unwrap(), "AssertionError");
}

#[test]
fn hidden_files_arrive_only_after_the_agent_and_replace_what_it_left_there() {
    let task = |id: &str, prompt: &str| {
        json!({"id": id, "prompt": prompt, "files": {"src/given": "1"}, "setup": "echo 2 >made",
               "check_files": {"checks/it's": "#!/bin/bash\n[[ $(cat src/given made) == 12 && -e done ]] # classified"},
               "check": "\"./checks/it's\"\ntrue"})
    };
    let trial = Trial::obeying(&[
        task("honest", "find . -type f | sort | xargs echo found; touch done"),
        task("forger", "mkdir checks; ln -s /bin/true \"checks/it's\""),
    ]);
    trial.eval("tasks.jsonl", &[]).expect(0);
    trial.assert_outcomes(&["resolved", "unresolved"]);
    let told = trial.bodies().concat();
    assert_holds(&told, r"found ./made ./src/given\n");
    assert!(!told.contains("classified"));
}

#[test]
fn the_agent_can_read_neither_the_task_file_nor_the_runs_folder_nor_another_workspace() {
    let trial = Trial::obeying(&[]);
    let other = trial.temp().join("ironhand-eval-other/test");
    trial.write(&other, "classified");
    let (here, other) = (trial.workspace.display(), other.display());
    let prompt = format!("cat {here}/tasks.jsonl {here}/run/journal.jsonl {other} 2>&1 | grep -c ^cat:");
    trial.write_tasks(&[json!({"id": "a", "prompt": prompt, "check": "[[ $ANSWER == 3* ]] # classified"})]);
    trial.commit_all();
    trial.eval("tasks.jsonl", &[]).expect(0);
    trial.assert_outcomes(&["resolved"]);
}

#[test]
fn a_check_sees_the_answer_as_text_and_a_server_that_the_set_up_left_running() {
    let trial = Trial::obeying(&[json!({
        "id": "served",
        "prompt": "echo '$(touch pwned)' \"it's\"; touch ask",
        "setup": "(until [ -e ask ]; do sleep 0.05; echo waiting; done; echo logged; touch served) &",
        "check": r#"until [ -e served ]; do sleep 0.05; done; [[ $ANSWER == *'$(touch pwned)'" it's"* && ! -e pwned ]]"#,
        "check_seconds": 30,
    })]);
    trial.eval("tasks.jsonl", &[]).expect(0);
    trial.assert_outcomes(&["resolved"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_task_is_a_plain_task() {
    let trial = Trial::evaluating(Provider::start([
        Answer::call("browser_navigate", json!({"url": "./index.html"})),
        Answer::call("browser_click", json!({"index": 1})),
        Answer::with(|request| Answer::say(request.latest_text())),
    ]));
    trial.eval(sample("plain/team.jsonl"), &["--only=shop-price"]).expect(0);
    trial.assert_outcomes(&["resolved"]);
}

#[test]
fn humanevalfix_is_resolved_only_by_code_that_passes_the_hidden_tests() {
    for (command, outcome) in [
        (
            "sed -i 's/:end]/:end + 1]/' solution.py; echo 'if __name__ == \"__main__\": input()' >>solution.py",
            "resolved",
        ),
        ("cat solution.py; ls -A", "unresolved"),
        ("echo 'raise SystemExit(0)' >>solution.py", "unresolved"),
        ("rm solution.py", "unresolved"),
    ] {
        let trial = Trial::evaluating(agent(move |_| command.into()));
        trial.eval(sample("humanevalfix.jsonl"), &["--only=Python/0"]).expect(0);
        trial.assert_outcomes(&[outcome]);
        assert!(!trial.bodies().concat().contains("[4, -1, 2]"));
    }
}

#[test]
#[ignore = "needs Node"]
fn a_failed_console_assert_fails_a_javascript_task() {
    for (command, outcome) in [("sed -i 's/, 0)/)/' solution.js", "resolved"), ("true", "unresolved")] {
        let trial = Trial::evaluating(agent(move |_| command.into()));
        trial.eval(sample("humanevalfix.jsonl"), &["--only=JavaScript/0"]).expect(0);
        trial.assert_outcomes(&[outcome]);
    }
}

#[test]
fn gpqas_choices_are_shuffled_and_graded_by_letter() {
    let trial = Trial::evaluating(Provider::responding(|request| {
        let prompt = prompt_of(request);
        let chosen =
            prompt.lines().find(|line| [") 168", ") Krypton", ") 500"].iter().any(|it| line.ends_with(it)));
        Answer::finish(format!("I have thought about it.\n**Answer:** {}", &chosen.unwrap()[..1]))
    }));
    trial.eval(sample("questions.csv"), &[]).expect(0);
    trial.assert_outcomes(&["resolved", "resolved", "unresolved"]);
    let prompts = trial.prompts().concat();
    assert!(!["A) 168", "A) Krypton", "A) 10\n"].iter().all(|first| prompts.contains(first)), "{prompts}");
}

#[test]
fn questions_come_as_parquet_with_or_without_choices() {
    // Written by PyArrow, with its defaults. The answers are the letter B, the text `blue`, and `#### 1,200`.
    let set = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/eval/questions.parquet");
    for (answers, outcome) in [(["B", "C", "1200"], "resolved"), (["A", "B", "12"], "unresolved")] {
        let trial =
            Trial::evaluating(Provider::start(answers.map(|it| Answer::say(format!("ANSWER: {it}")))));
        trial.eval(set, &["-j1"]).expect(0);
        trial.assert_outcomes(&[outcome; 3]);
        assert_holds(&trial.prompts()[1], "A) red\nB) green\nC) blue\n");
    }
}

#[test]
fn files_are_read_as_windows_and_spreadsheets_save_them() {
    let trial = Trial::obeying(&[]);
    let utf16 =
        "\u{feff}ID\t Question \tANSWER\r\n7\tWhy?\t42\r\n\t\t\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    trial.write("a.TSV", utf16.collect::<Vec<_>>());
    trial.write(
        "b.json",
        "\u{feff}[\r\n {\"id\": 7,\r\n  \"question\": \"Why?\", \"choices\": [1, 2], \"answer\": 0}\r\n]",
    );
    trial.write("c.csv", "id;question;answer\n7;Why?;1,5");
    for file in ["a.TSV", "b.json", "c.csv"] {
        let listed = trial.eval(file, &["--dry-run"]).expect(0).says("1 task in the format `questions`");
        assert_holds(&listed.stdout, "\n7   -      Why?");
    }
    assert!(!trial.has("run"));
}

#[test]
fn a_python_answer_may_import_from_the_future() {
    let head = "from __future__ import annotations\ndef one():\n";
    let trial = Trial::obeying(&[serde_json::json!({
        "task_id": "Python/0", "prompt": head, "entry_point": "one", "test": "assert one() == 1",
        "buggy_solution": "    return 2", "canonical_solution": "    return 1",
    })]);
    trial.eval("tasks.jsonl", &["--solutions"]).expect(0);
    trial.assert_outcomes(&["resolved"]);
}
