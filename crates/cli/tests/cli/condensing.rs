//! Long tasks: the view is kept within the model's window, and nothing is lost for good.

use std::collections::VecDeque;
use std::sync::Mutex;

use ironhand_sdk::condense::{Condenser, Outline, Plan};
use ironhand_testkit::{Answer, FORMATS, Provider};
use serde_json::json;

use crate::models::refusal;
use crate::sdk::{builder, start};
use crate::trial::{TASK, Trial, assert_holds};

const NOTES: &str = "These are the notes.";

/// Plays `script`, and answers every request without tools with notes.
pub(crate) fn summarising(script: impl IntoIterator<Item = Answer>) -> Provider {
    let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
    Provider::responding(move |request| match request.offers_tools() {
        true => script.lock().unwrap().pop_front().unwrap_or_else(|| Answer::say("done")),
        false => Answer::say(NOTES),
    })
}

/// Steps that each print about 3 kB of their own.
pub(crate) fn readings(steps: usize) -> impl Iterator<Item = Answer> {
    (1..=steps).map(|step| Answer::shell(format!("seq -f 'line-{step}-%g' 250")))
}

#[test]
fn every_format_outlives_an_unknown_window_and_its_requests_can_be_rebuilt() {
    for format in FORMATS {
        // Words cannot be cleared, so these steps need summaries too.
        let script = readings(14).map(|step| Answer::say("word ".repeat(200)).and(step).thinking("hm"));
        let trial = Trial::with_provider(summarising(script).with_window(6_000)).speaking(format);
        trial.run(&[]).expect(0).says("Summarised steps");

        let fitting =
            trial.provider.requests().into_iter().filter(|it| it.offers_tools() && it.tokens() <= 6_000);
        let steps: Vec<_> = fitting.map(|request| String::from_utf8(request.body).unwrap()).collect();
        assert_eq!(steps.len(), 15, "{}", format.name);
        assert!(steps.iter().all(|body| body.contains(TASK)) && steps[14].contains(NOTES));
        assert_eq!(trial.ironhand(&["show", "last", "--request", "15"]).expect(0).stdout, steps[14]);
        assert!(
            trial
                .bodies()
                .contains(&trial.ironhand(&["show", "last", "--side-request", "1"]).expect(0).stdout)
        );
    }
}

#[test]
fn a_known_window_is_never_overflowed_and_clearing_comes_first() {
    let trial = Trial::with_provider(summarising(readings(30)));
    trial.run(&["--set", "llm.context_window=14000"]).expect(0).says("Cut long output up to step");
    assert!(
        trial.provider.requests().iter().all(|request| request.offers_tools() && request.tokens() < 14_000)
    );
}

#[test]
fn recall_finds_and_shows_what_was_condensed() {
    let recall = |arguments| Answer::call("recall", arguments);
    let script = readings(8).chain([
        recall(json!({"query": "LINE-2-125"})),
        recall(json!({"step": 2})),
        recall(json!({"query": "line 2"})),
        recall(json!({"step": 99})),
    ]);
    let trial = Trial::with_provider(summarising(script));
    trial.run(&["--max-steps", "8"]).expect(3);
    trial.resume(&["--condense"]).expect(0).says("Summarised steps");

    let requests: Vec<_> = trial.provider.requests().into_iter().filter(|it| it.offers_tools()).collect();
    assert!(!String::from_utf8_lossy(&requests[8].body).contains("line-2-125"));
    assert_eq!(requests[9].latest_text(), "step 2: line-2-125");
    assert_holds(&requests[10].latest_text(), "command: seq -f 'line-2-%g' 250\n[result]\nline-2-1\n");
    assert_holds(&requests[11].latest_text(), "more lines match");
    assert_holds(&requests[12].latest_text(), "There is no step 99");
}

#[test]
fn a_cheaper_model_summarises_in_pieces_that_it_can_take() {
    let cheap = summarising([]).with_window(2_500).keyless();
    let edit = Answer::call("file_editor", json!({"command": "create", "path": "made.txt", "file_text": ""}));
    let trial = Trial::new([edit].into_iter().chain(readings(11)));
    let profile = format!("[profiles.cheap]\nmodel = 'small'\nbase_url = '{}'", cheap.url());
    trial.configure(&format!(
        "roles.summary = 'cheap'\ncondenser = {{ kind = 'llm', max_size = 24 }}\n{profile}"
    ));
    trial.run(&[]).expect(0).says("Summarised steps 2 to 9");

    let read: Vec<_> =
        cheap.requests().into_iter().filter(|it| it.tokens() <= 2_500).map(|it| it.latest_text()).collect();
    assert!(read.len() > 1 && (1..=8).all(|step| read.concat().contains(&format!("line-{step}-250"))));
    assert!(cheap.requests().iter().all(|request| request.header("authorization").is_none()));
    assert_holds(
        trial.bodies().last().unwrap(),
        &format!("{NOTES}\\n\\nFiles that you have changed with the editor: made.txt"),
    );
}

#[test]
fn the_to_do_list_and_standing_rules_outlast_a_summary() {
    let plan = json!({"command": "plan", "task_list": [{"title": "Measure", "status": "done"}]});
    let script = readings(2).chain([Answer::call("task_tracker", plan)]).chain(readings(12));
    let trial = Trial::with_provider(summarising(script));
    trial.write("AGENTS.md", "Indent with tabs.");
    trial.configure("condenser = { kind = 'llm', max_size = 24 }");
    trial.run(&[]).expect(0).says("Summarised steps");
    for kept in [TASK, "Indent with tabs.", "Your to-do list:\\n- [done] Measure"] {
        assert_holds(trial.bodies().last().unwrap(), kept);
    }
}

#[test]
fn what_cannot_be_made_to_fit_is_named_and_the_run_can_go_on_elsewhere() {
    let mut trial = Trial::with_provider(summarising([]).with_window(4_000));
    trial
        .ironhand(&["run", &"long ".repeat(5_000)])
        .expect(3)
        .says("The largest part is the task, at about 7");
    assert_eq!(trial.provider.requests().len(), 1);
    let larger = Provider::start([]);
    trial.set_env("LLM_BASE_URL", larger.url());
    trial.resume(&[]).expect(0);

    let trial = Trial::with_provider(summarising(readings(9)).with_window(4_000));
    trial.run(&["--set", "condenser.kind=none"]).expect(3).says("cannot free more");
    trial.resume(&[]).expect(0);
}

#[test]
fn endless_overflow_stops_the_run() {
    let overflow = || refusal(400, "context_length_exceeded", "The input exceeds the context window");
    let trial = Trial::with_provider(summarising(readings(19).chain((0..50).map(|_| overflow()))));
    trial.run(&["--set", "stuck.overflows=2"]).expect(3).says("overflowed 2 times in a row");
    trial.resume(&["--set", "stuck.overflows=0"]).expect(3).says("cannot free more");
    assert!(trial.provider.requests().len() < 40);
}

#[test]
fn a_loop_is_warned_once_stopped_and_resumable() {
    let script = (0..6).map(|n| Answer::say(format!("Attempt {n}.")).and(Answer::shell("cat missing")));
    let trial = Trial::new(script);
    trial.run(&[]).expect(3).says("the same action failed 5 times");
    let warned: Vec<_> =
        trial.provider.results().iter().map(|told| told.contains("going in circles")).collect();
    assert_eq!(warned, [false, false, true, false]);
    trial.resume(&[]).expect(0);
}

#[tokio::test]
async fn a_program_can_bring_its_own_condenser() {
    struct KeepTwo;
    impl Condenser for KeepTwo {
        fn plan(&self, outline: &Outline<'_>) -> Option<Plan> {
            let old = outline.steps.iter().rev().nth(2)?;
            Some(Plan::Replace { after_step: 0, through_step: old.number, text: "Forgotten.".into() })
        }
    }
    let trial = Trial::new(readings(6));
    start(builder(&trial).condenser(KeepTwo)).await.run().await.unwrap();
    let last = trial.provider.requests().pop().unwrap();
    assert_eq!(last.model_turns(), 2);
    assert_holds(&String::from_utf8_lossy(&last.body), "Forgotten.");
}
