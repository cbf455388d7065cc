//! Instructions, skills, notes and the set-up script.

use std::fs;

use ironhand_testkit::{Answer, Provider};
use serde_json::json;

use crate::delegation::{requests_of, team};
use crate::sdk::builder;
use crate::trial::{MODELS, TASK, Trial, assert_holds};

fn view(path: &str) -> Answer {
    Answer::call("file_editor", json!({"command": "view", "path": path}))
}

/// The numbers of the rules in `text`, in order.
fn rules(text: &str) -> Vec<u32> {
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap();
    text.split("rule-").skip(1).map(number).collect()
}

fn script(trial: &mut Trial, answers: impl IntoIterator<Item = Answer>) {
    trial.provider = Provider::start(answers);
    trial.set_env("LLM_BASE_URL", trial.provider.url());
}

#[test]
fn the_first_request_has_what_always_holds_and_what_the_task_triggers() {
    let mut trial = Trial::new([]);
    for (path, text) in [
        ("../home/.config/ironhand/AGENTS.md", "rule-1"),
        (".git/HEAD", ""),
        ("Agents.MD", "rule-2 {{ not a template"),
        ("AGENT.md", "rule-2 {{ not a template\r\n"),
        ("CLAUDE.md", "rule-3"),
        ("app/GEMINI.md", "rule-4"),
        ("app/.cursorrules", "rule-5"),
        ("app/src/AGENTS.md", "rule-90"),
        (".openhands/microagents/repo.md", "---\ntype: repo\n---\nrule-6"),
        (".openhands/microagents/README.md", "rule-91"),
        (".openhands/microagents/deep/steps.md", "---\ntriggers: STEPS\n---\nrule-92"),
        ("app/.agents/skills/steps.md", "---\ntriggers: [steps]\n---\nrule-7"),
        ("../home/.openhands/skills/steps.md", "rule-93"),
        ("../home/.openhands/skills/mine.md", "---\ntriggers: [do]\n---\nrule-8"),
        (".openhands/skills/step.md", "---\ntriggers: [step]\n---\nrule-94"),
        (".openhands/skills/off.md", "rule-95"),
    ] {
        trial.write(path, text);
    }
    trial.configure("knowledge.disabled = ['off']");
    for model in MODELS {
        trial.set_env("LLM_MODEL", model);
        trial.run(&["-C", "app"]).expect(0);
    }
    let bodies = trial.bodies();
    assert_eq!(
        [rules(&bodies[0]), rules(&bodies[1])],
        [vec![1, 2, 3, 4, 5, 6, 7, 8], vec![1, 2, 3, 5, 6, 7, 8]]
    );
    assert!(!bodies[0].contains("invoke_skill"));
    trial.ironhand(&["run", "-C", "app", "--resume", "last", "Do more steps."]).expect(0);
    assert_eq!(rules(&trial.bodies()[2]), rules(&bodies[1]));
}

#[test]
fn rules_for_paths_come_once_with_the_first_result_that_touches_them() {
    let cell = Answer::call(
        "python",
        json!({"code": "file_editor(command='create', path='db/new.sql', file_text=''); None"}),
    );
    let trial = Trial::new([
        view("a"),
        view("web/ui/a").and(view("web/ui/b")),
        view("node_modules/x/a"),
        cell,
        Answer::shell("cd docs"),
    ]);
    ["a", "web/ui/a", "web/ui/b", "node_modules/x/a"].iter().for_each(|path| trial.write(path, "text"));
    for (path, text) in [
        ("web/AGENTS.md", "rule-1"),
        ("web/ui/agents.md", "rule-2"),
        ("node_modules/x/AGENTS.md", "rule-9"),
        ("docs/AGENTS.md", "rule-4"),
    ] {
        trial.write(path, text);
    }
    trial.write(".agents/skills/sql.md", "---\npaths: '*.sql'\ntriggers: steps\n---\nrule-3");
    let told: Vec<_> = trial.play(&[]).iter().map(|result| rules(result)).collect();
    assert_eq!(told, [vec![], vec![1, 2], vec![], vec![3], vec![4]]);
    assert_eq!(rules(&trial.bodies()[0]), [0; 0]);
}

#[test]
fn a_rule_that_condensing_took_away_comes_again() {
    let trial = Trial::new([&["web/a"][..], &["a"; 10], &["web/a"]].concat().into_iter().map(view));
    ["a", "web/a"].iter().for_each(|path| trial.write(path, "text\n".repeat(2000)));
    trial.write("web/AGENTS.md", format!("rule-1 {}", "and so on ".repeat(100)));
    trial.configure("[condenser]\nkeep_results = 1\n[stuck]\nrepeats = 20");
    trial.play(&[]);
    let bodies = trial.bodies();
    assert_eq!([1, 11, 12].map(|request| rules(&bodies[request])), [vec![1], vec![], vec![1]]);
}

#[test]
fn a_skill_is_listed_and_loads_on_demand_with_its_commands_and_files() {
    let load = |name: &str| Answer::call("invoke_skill", json!({"name": name}));
    let trial = Trial::new([
        Answer::shell("cd /").and(load("Release")),
        load("manual"),
        load("mine"),
        Answer::shell("cd $TMPDIR/skill-* && ls && ./go"),
    ]);
    let body =
        "rule-1 at (!`cat VERSION`), and !`touch denied`. Use `assert!` and `x`.\n```\n!`touch example`\n```";
    trial.write(".agents/skills/release/SKILL.md", format!("---\ndescription: Cuts a release.\n---\n{body}"));
    trial.write("VERSION", "42\n");
    trial.write(".agents/skills/release/reference.md", "rule-9");
    trial.write(
        ".agents/skills/manual/skill.md",
        "---\ndescription: By hand.\ndisable-model-invocation: true\n---\nrule-9",
    );
    trial.write("../home/.agents/skills/mine/SKILL.md", "# My own\nrule-2");
    trial.sh("cd ~/.agents/skills/mine; printf '#!/bin/sh\necho went' > go; chmod +x go; touch ~/key; ln -s ~/key link");
    let results = trial.play(&["--set", "approvals.deny=terminal(touch *)"]);
    let first = &trial.bodies()[0];
    assert!(
        first.contains("- release: Cuts a release.\\n- mine: My own")
            && !first.contains("By hand")
            && rules(first).is_empty()
    );
    assert_holds(&results[0], "rule-1 at (42), and Not run, because the user's rule");
    assert_holds(&results[0], "Use `assert!` and `x`.\n```\n!`touch example`\n```");
    assert_holds(&results[0], "/.agents/skills/release.]");
    assert_eq!(results[1], "There is no skill `manual`. The skills are: release, mine.");
    assert!(results[3].contains("went") && !results[3].contains("link"), "{}", results[3]);
}

#[tokio::test]
async fn a_skill_is_a_slash_command_every_time() {
    let trial = Trial::new([]);
    trial.write(
        ".agents/skills/review/SKILL.md",
        "---\ndescription: Reviews.\ndisable-model-invocation: true\n---\nrule-$ARGUMENTS",
    );
    let conversation = builder(&trial).start().await.unwrap();
    let commands: Vec<_> =
        conversation.slash_commands().into_iter().map(|it| [it.name, it.description]).collect();
    assert_eq!(commands, [["review", "Reviews."]]);
    for message in ["/review 1", "/reviewer 9", "/review\n2"] {
        conversation.send(message).await.unwrap();
        conversation.run().await.unwrap();
    }
    assert_eq!(rules(&trial.bodies()[2]), [1, 2]);
}

#[test]
fn files_are_read_as_saved_and_a_bad_one_is_named_and_passed_over() {
    let trial = Trial::new([]);
    let skill = |number: u32| format!("\u{feff}---\r\nTriggers: steps\r\n---\r\nrule-{number}\r\n");
    trial.write(".OpenHands/Microagents/a.MD", skill(1));
    trial
        .write(".agents/skills/b.md", skill(2).encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    trial.write(".agents/skills/c.md", b"caf\xe9 rule-9");
    trial.write(".agents/skills/d.md", "---\ntriggers: [steps\n---\nrule-9");
    trial.sh("mkfifo .agents/skills/e.md; ln -s . .agents/skills/loop; ln -s ~/absent AGENTS.md");
    trial
        .run(&[])
        .expect(0)
        .says("c.md is not used, because it is not UTF-8")
        .says("d.md is not used, because it has settings")
        .says("e.md is not used")
        .says("AGENTS.md is not used");
    assert_eq!(rules(&trial.bodies()[0]), [2, 1]);
}

#[test]
fn what_is_too_much_to_read_is_named() {
    let trial = Trial::new([]);
    trial.sh("mkdir -p .agents/skills .agents/agents
        for n in $(seq 100 400); do printf -- '---\ndescription: d\n---\nrule' > .agents/skills/skill-$n.md; done
        cp .agents/skills/skill-1[0-5]* .agents/agents");
    trial.run(&[]).expect(0).says("There are over 300 skills").says("has over 50 delegates");
    assert!(!trial.bodies()[0].contains("skill-400"));
    trial.ironhand(&["run", "--file", "/dev/zero"]).expect(2).says("it is over 16 MiB");
}

#[test]
fn a_delegate_gets_the_instructions_and_the_skills_that_its_type_names() {
    let trial = team([
        (TASK, vec![Answer::call("task", json!({"prompt": "Work", "subagent_type": "dba"}))]),
        ("Work", vec![]),
    ]);
    trial.write("AGENTS.md", "rule-1");
    trial.write(".agents/skills/sql/SKILL.md", "---\ndescription: SQL.\n---\nrule-2");
    trial.write(".agents/agents/dba.md", "---\nskills: sql, absent\n---\nMind the data.");
    trial.run(&[]).expect(0).says("names the skill `absent`");
    assert_eq!(rules(&requests_of(&trial, "Work")[0].json().to_string()), [1, 2]);
}

#[test]
fn notes_last_from_one_conversation_of_a_project_to_the_next() {
    let note = |arguments| Answer::call("notes", arguments);
    let mut trial = Trial::new([
        note(json!({"add": "rule-1"})),
        note(json!({"add": "rule-2\nin two lines"})),
        note(json!({"remove": "rule"})),
        note(json!({"add": "x".repeat(5000)})),
        note(json!({"remove": "rule-1", "add": "rule-3"})),
    ]);
    let results = trial.play(&[]);
    assert_holds(&results[2], "matches 2");
    assert_holds(&results[3], "4000 bytes");
    let file = results[4].strip_prefix("Saved in ").unwrap().split(',').next().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "- rule-2 in two lines\n- rule-3\n");
    fs::write(file, "- rule-3\r\nMine: rule-4").unwrap();
    trial.write("other/a", "");
    script(&mut trial, []);
    for flags in [&[][..], &["-C", "other"], &["--set", "knowledge.notes=false"]] {
        trial.run(flags).expect(0);
    }
    assert_eq!(
        trial.bodies().iter().map(|body| rules(body)).collect::<Vec<_>>(),
        [vec![3, 4], vec![], vec![]]
    );
}

#[test]
fn the_setup_script_is_sourced_once_before_the_first_checkpoint() {
    let mut trial = Trial::new([Answer::shell("false; echo $FROM_SETUP $(ls)")]);
    trial
        .write(".openhands/setup.sh", "set -eu\necho ran >> mark\nexport FROM_SETUP=yes\nread || true\ncd /");
    assert_eq!(trial.play(&[]), ["yes mark\n[exit code 0]"]);
    trial.resume(&["Again."]).expect(0);
    assert_eq!(
        (trial.read("mark").as_str(), trial.ironhand(&["diff", "last"]).stdout.as_str()),
        ("ran\n", "")
    );
    assert!(!trial.bodies()[0].contains("setup.sh"));

    trial.run(&["--workspace", "local"]).expect(0).says("ironhand config trust .openhands/setup.sh");
    trial.write(".openhands/setup.sh", "echo ran >> mark\r\n");
    trial.run(&[]).expect(0).says("LF line ends");
    assert_eq!(trial.read("mark"), "ran\n");

    trial.write(".openhands/setup.sh", "echo no-compiler; exit 3");
    script(&mut trial, [Answer::shell("echo works")]);
    trial.run(&[]).expect(0).says("setup.sh did not succeed");
    assert!(trial.bodies()[0].contains("no-compiler") && trial.provider.results()[0].contains("works"));
}

#[test]
fn the_setup_script_needs_no_approval_and_says_when_its_exports_are_lost() {
    let trial = Trial::new([]);
    trial.write(".openhands/setup.sh", "touch mark; export A=1; exit 0");
    trial.run(&["--confirm", "always"]).expect(0).says("Use `return` in place of `exit`");
    assert!(trial.has("mark"));
    trial.sh("mkdir .git sub");
    trial.run(&["-C", "sub"]).expect(0).says("setup.sh is not used, because it is above");
}

#[test]
fn namesakes_in_one_folder_both_count_and_a_command_touches_its_paths() {
    let trial = Trial::new([Answer::shell("cat web/a")]);
    trial.write(".openhands/microagents/back/tests.md", "---\ntriggers: steps\n---\nrule-1");
    trial.write(".openhands/microagents/front/tests.md", "---\ntriggers: steps\n---\nrule-2");
    trial.write("web/AGENTS.md", "rule-3");
    assert_eq!([rules(&trial.play(&[])[0]), rules(&trial.bodies()[0])], [vec![3], vec![1, 2]]);
}
