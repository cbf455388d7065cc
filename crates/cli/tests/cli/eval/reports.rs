//! Reports, trajectories and comparisons.

use std::sync::atomic::{AtomicBool, Ordering};

use ironhand_testkit::API_KEY;
use serde_json::{Value, json};

use super::{agent, chores};
use crate::trial::{Trial, assert_holds};

/// Follows each link of a page, and returns how many there are.
#[track_caller]
fn follow_links(trial: &Trial, page: &str) -> usize {
    let (html, folder) = (trial.read(page), trial.workspace.join(page).with_file_name(""));
    let links = html.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    let paths = links.map(|link| folder.join(link.replace("&#x2f;", "/").replace("%20", " ")));
    paths.inspect(|path| assert!(path.is_file(), "{}", path.display())).count()
}

#[test]
fn several_attempts_give_the_mean_rate_and_the_rate_of_at_least_once() {
    let mut trial =
        Trial::obeying(&chores(&[("always", "touch done"), ("once", "maybe"), ("never", "true")]));
    let is_first = AtomicBool::new(true);
    trial.switch_to(agent(move |prompt| match prompt {
        "maybe" if is_first.swap(false, Ordering::Relaxed) => "touch done".into(),
        other => other.into(),
    }));
    let report: Value =
        serde_json::from_str(&trial.eval("tasks.jsonl", &["--attempts=2", "--json"]).expect(0).stdout)
            .unwrap();
    assert_eq!(report, trial.report());
    assert_eq!(
        report["counts"],
        json!({"resolved": 3, "unresolved": 3, "ungraded": 0, "errors": 0, "pending": 0, "made_again": 0})
    );
    let figures = [
        "/rate/value",
        "/rate/tasks",
        "/rate_at_least_once",
        "/cost/total",
        "/cost/per_resolved",
        "/steps/median",
    ];
    let figures = figures.map(|path| format!("{:.2}", report.pointer(path).unwrap().as_f64().unwrap()));
    assert_eq!(figures, ["0.50", "3.00", "0.67", "1.20", "0.40", "2.00"]);
    assert_holds(&trial.read("run/report.html"), "2 to under 3: 3 resolved, 3 unresolved");
    assert_holds(&trial.read("run/report.html"), "24,000 tokens in, 9,600 out");
    assert_eq!(follow_links(&trial, "run/report.html"), 6);
}

#[test]
fn an_unknown_price_is_not_shown_as_free() {
    let trial = Trial::obeying(&chores(&[("a", "touch done")]));
    trial.configure("");
    assert_holds(&trial.eval("tasks.jsonl", &[]).expect(0).stdout, "cost unknown");
    assert_eq!(
        trial.report()["cost"],
        json!({"total": 0.0, "unpriced_calls": 2, "per_attempt": null, "per_resolved": null})
    );
    assert_holds(&trial.read("run/report.html"), "<strong>Unknown</strong>");
}

#[test]
fn what_tasks_and_models_wrote_stays_text_and_keys_stay_out() {
    let markup = "../<script>\"x\"\u{1b}[2J";
    let check = format!("echo '<img src=x>' {API_KEY}; false");
    let trial = Trial::obeying(&[json!({"id": markup, "prompt": "echo '</pre><script>'", "check": check})]);
    let ended = trial.eval("tasks.jsonl", &[]).expect(0);
    assert!(!ended.stderr.contains('\u{1b}'), "{}", ended.stderr);
    trial.ironhand(&["eval", "compare", "run", "run"]).expect(0);

    let files = &trial.each("files")[0];
    let [page, events] =
        ["trajectory", "events"].map(|kind| format!("run/{}", files[kind].as_str().unwrap()));
    for page in ["run/report.html", "run/comparison.html", &page] {
        let html = trial.read(page);
        assert!(
            !html.contains("<script") && !html.contains("<img") && html.contains("&lt;script&gt;"),
            "{html}"
        );
        assert!(follow_links(&trial, page) >= 2);
    }
    assert_eq!(trial.sh(&format!("grep -rlF {API_KEY} run || true")), "");
    assert_holds(&trial.ironhand(&["replay", &events]).expect(0).stdout, "</pre><script>");
}

#[test]
fn two_runs_are_compared_on_the_tasks_that_both_have_graded() {
    let mut tasks = [
        ("gained", "1"),
        ("gained too", "1"),
        ("lost", "2"),
        ("kept", "3"),
        ("edited", "4"),
        ("dropped", "5"),
    ];
    let mut trial = Trial::obeying(&chores(&tasks));
    trial.switch_to(agent(|prompt| format!("[ {prompt} = 1 ] || touch done")));
    trial.ironhand(&["eval", "tasks.jsonl", "-o", "old runs/first"]).expect(0);
    tasks[4].1 = "44";
    trial.write_tasks(&chores(&tasks));
    trial.switch_to(agent(|prompt| format!("[ {prompt} = 2 ] || touch done")));
    trial.eval("tasks.jsonl", &["--skip=dropped"]).expect(0);

    let compare = ["eval", "compare", "old runs/first", "run"];
    let summary = trial.ironhand(&compare).expect(0).stdout;
    assert_holds(&summary, "lost        worse   1 of 1  0 of 1\ngained      better  0 of 1  1 of 1\n");
    assert_holds(
        &summary,
        "2 better, 1 worse, 1 the same (p = 1.000, so chance could well be the cause)\nNot counted: 2 tasks",
    );
    let comparison: Value = serde_json::from_str(&trial.read("run/comparison.json")).unwrap();
    assert_eq!(
        ["before", "after"].map(|side| comparison[side]["rate"]["value"].as_f64()),
        [Some(0.5), Some(0.75)]
    );
    assert_holds(&trial.read("run/comparison.html"), "+25.0 points");
    assert_eq!(follow_links(&trial, "run/comparison.html"), 13);

    trial.eval("tasks.jsonl", &["--only=edited"]).expect(0);
    trial.ironhand(&compare).expect(2).says("no task in common");
}

#[test]
fn runs_are_compared_over_equally_many_attempts() {
    let mut trial = Trial::obeying(&chores(&[("a", "touch done")]));
    trial.eval("tasks.jsonl", &[]).expect(0);
    trial.sh("cp -r run once");
    trial.switch_to(agent(|_| "true".into()));
    trial.eval("tasks.jsonl", &["--attempts", "2"]).expect(0);
    assert_holds(
        &trial.ironhand(&["eval", "compare", "once", "run"]).expect(0).stdout,
        "0 better, 0 worse, 1 the same",
    );
}
