//! `task`: delegates with their own log and shell.

use ironhand_testkit::{Answer, Provider, Received, Tokens};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::trial::{TASK, Trial, assert_holds, signal, wait, wait_until};

pub(crate) fn task(prompt: &str) -> Answer {
    Answer::call("task", json!({"prompt": prompt}))
}

fn typed(prompt: &str, kind: &str) -> Answer {
    Answer::call("task", json!({"prompt": prompt, "subagent_type": kind}))
}

fn prompt_of(request: &Received) -> String {
    request.json()["messages"][1]["content"].as_str().unwrap().into()
}

/// Each conversation plays the script of its first message, and then reports the last thing that it was told.
pub(crate) fn team<const N: usize>(scripts: [(&'static str, Vec<Answer>); N]) -> Trial {
    Trial::with_provider(Provider::responding(move |request| {
        let (_, script) = scripts.iter().find(|(prompt, _)| *prompt == prompt_of(request)).unwrap();
        script
            .get(request.model_turns())
            .cloned()
            .unwrap_or_else(|| Answer::say(format!("Seen: {}", request.latest_text())))
    }))
}

pub(crate) fn requests_of(trial: &Trial, prompt: &str) -> Vec<Received> {
    trial.provider.requests().into_iter().filter(|request| prompt_of(request) == prompt).collect()
}

fn tools_of(request: &Received) -> Vec<Value> {
    request.json()["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].clone()).collect()
}

#[test]
fn delegates_work_in_parallel_with_their_own_shells_and_return_only_their_reports() {
    let meet = |own: &str, other: &str| {
        let command = format!(
            "echo noise-$OWN; touch {own}; until [ -e {other} ]; do sleep 0.01; done; export OWN={own}"
        );
        vec![Answer::shell(command), Answer::shell("echo is-$OWN")]
    };
    let parent =
        vec![Answer::shell("export OWN=parent"), task("A").and(task("B")), Answer::shell("echo is-$OWN")];
    let trial = team([(TASK, parent), ("A", meet("a", "b")), ("B", meet("b", "a"))]);
    trial.run(&[]).expect(0).says("terminal echo is-$OWN");

    let told = requests_of(&trial, TASK);
    assert!(["Seen: is-a", "Seen: is-b"].iter().all(|report| told[2].latest_text().contains(report)));
    assert!(
        told[3].latest_text().starts_with("is-parent")
            && !String::from_utf8_lossy(&told[3].body).contains("noise")
    );
    assert!(requests_of(&trial, "A")[1].latest_text().starts_with("noise-\n"));

    let delegate = trial.events_of("delegate_spent")[0]["conversation"].as_str().unwrap().to_owned();
    assert_holds(&trial.ironhand(&["show", &delegate]).expect(0).stdout, "echo is-$OWN");
    assert_eq!(trial.ironhand(&["list", "--json"]).stdout.lines().count(), 1);
    trial.ironhand(&["rewind", "last", "--step", "1"]).expect(0).says("2 files changed");
    trial.ironhand(&["delete", "last"]).expect(0);
    trial.ironhand(&["show", &delegate]).expect(2);
}

#[test]
fn an_explorer_can_only_read_and_a_manager_only_delegate() {
    let create = Answer::call("file_editor", json!({"command": "create", "path": "made", "file_text": ""}));
    let view = Answer::call("file_editor", json!({"command": "view", "path": "given"}));
    let trial = team([
        (TASK, vec![typed("Look", "explorer").and(typed("Manage", "manager")).and(typed("Nobody", "chef"))]),
        ("Look", vec![create.and(Answer::shell("touch made")).and(view)]),
        ("Manage", vec![task("Work")]),
        ("Work", vec![Answer::shell("touch worked").and(task("Deeper"))]),
    ]);
    trial.write("given", "the content");
    let told = trial.run(&[]).expect(0).stdout;
    for part in [
        "You can only read",
        "no tool named `terminal`",
        "the content",
        "no tool named `task`",
        "There is no type `chef`",
    ] {
        assert_holds(&told, part);
    }
    assert!(trial.has("worked") && !trial.has("made"));
    assert!(!tools_of(&requests_of(&trial, "Manage")[0]).contains(&json!("file_editor")));
}

#[test]
fn users_and_projects_define_types_that_cannot_widen_the_users_choice() {
    let trial = team([
        (TASK, vec![typed("Review", "reviewer"), typed("Count", "counter")]),
        ("Review", vec![]),
        ("Count", vec![Answer::shell("true")]),
    ]);
    trial.write(
        ".agents/agents/reviewer.md",
        "---\ndescription: Reviews code\ntools: terminal, python\nmodel: openai/dear\n---\nBe strict.",
    );
    trial.write(".openhands/agents/broken.md", "---\ntools: [\n---\n");
    trial.write(
        trial.home.join(".agents/agents/counter.md"),
        "---\nmodel: openai/cheap\nmax_iteration_per_run: 1\n---\nCount.",
    );
    let ended = trial
        .run(&["--tools", "terminal,task"])
        .expect(0)
        .says("broken.md is not used")
        .says("not one of your profiles");
    assert_holds(&ended.stdout, "limit of 1 steps");

    let review = &requests_of(&trial, "Review")[0];
    assert!(
        tools_of(review) == ["terminal"]
            && review.json()["messages"][0]["content"].as_str().unwrap().ends_with("Be strict.")
    );
    assert_eq!(
        [review.json()["model"].clone(), requests_of(&trial, "Count")[0].json()["model"].clone()],
        ["scripted", "cheap"]
    );
    assert_holds(&trial.bodies()[0], "- reviewer: Reviews code");
}

#[test]
fn one_budget_and_one_count_cover_them_all() {
    let dime = |answer: Answer| answer.usage(Tokens::new(2_000, 800));
    let endless = (0..99).map(|step| dime(Answer::shell(format!("echo {step}")))).collect();
    let trial =
        team([(TASK, vec![dime(task("Spend").and(task("Spend")).and(task("Spend")))]), ("Spend", endless)]);
    trial.configure("delegation.max_tasks = 2\n[llm]\ninput_price = 10\noutput_price = 100");
    trial.run(&["--max-cost", "0.85"]).expect(3).says("has cost $0.8000").says("limit of 2 tasks");
    trial.resume(&[]).expect(3);
    assert_eq!(trial.provider.requests().len(), 8);
}

#[test]
fn a_delegate_stops_with_its_parent_and_can_be_told_to_go_on() {
    let resume = Answer::with(|request| {
        let id = request.latest_text().split(' ').nth(1).unwrap().to_owned();
        Answer::call("task", json!({"prompt": "Go on.", "resume": id}))
    });
    let trial = Trial::new([
        task("Wait"),
        Answer::shell("echo ran >> mark; sleep 300"),
        resume,
        Answer::say("Went on."),
    ]);
    let agent = trial.spawn(&["run", TASK]);
    wait_until("the command", || trial.has("mark"));
    signal(&agent, Signal::INT);
    wait(agent).expect(130);
    wait_until("every process to end", || trial.processes().is_empty());

    trial.resume(&[]).expect(0);
    let results = trial.provider.results();
    assert!(
        results[2].contains("interrupted")
            && results[2].ends_with("Go on.")
            && results[3].starts_with("Went on."),
        "{results:?}"
    );
    assert_holds(&trial.ironhand(&["show", "last", "--cost"]).stdout, "\n5  ");
}

#[test]
fn after_a_crash_a_delegate_goes_on_where_it_was() {
    let work = vec![Answer::shell("echo ran >> mark; sleep 300"), Answer::shell("echo second")];
    let trial = team([
        (TASK, vec![task("Manage").and(Answer::shell("touch after"))]),
        ("Manage", vec![task("Work")]),
        ("Work", work),
    ]);
    let agent = trial.spawn(&["run", TASK]);
    wait_until("the command", || trial.has("mark"));
    signal(&agent, Signal::KILL);
    wait(agent);
    assert_holds(&trial.resume(&[]).expect(0).stdout, "Seen: Seen: Seen: ");
    assert!(trial.read("mark") == "ran\n" && trial.has("after"));
    let told = requests_of(&trial, "Work");
    assert!(
        told.len() == 3
            && told[1].latest_text().starts_with("Interrupted")
            && !told[1].latest_text().contains("Work")
    );
}

#[test]
fn after_a_crash_nothing_is_forgotten_or_done_twice() {
    let dime = |answer: Answer| answer.usage(Tokens::new(2_000, 800));
    let work =
        [Answer::shell("true"), Answer::shell("echo ran >> mark; sleep 300"), Answer::shell("touch went-on")];
    let trial = team([(TASK, vec![dime(task("Work"))]), ("Work", work.map(dime).into())]);
    trial.configure("[llm]\ninput_price = 10\noutput_price = 100");
    let agent = trial.spawn(&["run", TASK]);
    wait_until("the bill", || {
        trial.has("mark") && trial.ironhand(&["show", "last"]).stdout.contains("$0.30")
    });
    signal(&agent, Signal::KILL);
    wait(agent);

    let fork = trial.ironhand(&["fork", "last", "--into", "../fork"]).expect(0).stdout;
    assert_holds(&trial.ironhand(&["run", "--resume", fork.trim()]).expect(0).stdout, "Seen: ");
    trial.resume(&["Stop."]).expect(0).says("pass its id as `resume`");
    assert!(requests_of(&trial, "Work").len() == 2 && trial.read("../fork/mark") == "ran\n");
}

#[test]
fn after_a_crash_a_task_that_a_cell_started_goes_on_and_its_report_is_told() {
    let cell = Answer::call("python", json!({"code": "task(prompt='Work')\nopen('rest', 'w')"}));
    let work = vec![Answer::shell("echo ran >> mark; sleep 300"), Answer::shell("echo second")];
    let trial = team([(TASK, vec![cell.and(Answer::shell("touch after"))]), ("Work", work)]);
    let agent = trial.spawn(&["run", TASK]);
    wait_until("the command", || trial.has("mark"));
    signal(&agent, Signal::KILL);
    wait(agent);
    let answer = trial.resume(&[]).expect(0).stdout;
    assert!(answer.starts_with("Seen: Interrupted"), "{answer}");
    assert_holds(&answer, "went on, and gave this:\nSeen: second");
    assert!(trial.read("mark") == "ran\n" && !trial.has("rest") && !trial.has("after"));
}

#[test]
fn a_delegate_that_is_resumed_after_a_rewind_is_told_and_a_replay_runs_no_task() {
    let again = Answer::with(|request| {
        let id = &request.json().to_string().split_once("report of task ").unwrap().1[..8].to_owned();
        Answer::call("task", json!({"prompt": "More.", "resume": id}))
    });
    let trial = team([
        (TASK, vec![task("Work"), Answer::say("Over."), again]),
        ("Work", vec![Answer::shell("touch a")]),
    ]);
    trial.run(&[]).expect(0);
    trial.write("../log", trial.ironhand(&["export", "last"]).expect(0).stdout);
    trial.ironhand(&["rewind", "last", "--step", "0", "--only", "files"]).expect(0);
    assert_holds(&trial.resume(&[]).expect(0).stdout, "the files were rewound since your last report");
    let replayed = trial.ironhand(&["replay", "../log", "--execute"]);
    assert_holds(&(replayed.stdout + &replayed.stderr), "a replay does not repeat the work of delegates");
    assert!(!trial.has("a"));
}
