use ironhand_events::Status;

use super::*;

/// Takes up to 100 steps. Returns the steps that were followed by a nudge, and the one that ended the run.
fn play(step: impl Fn(&mut State, u64)) -> (Vec<u64>, Option<(u64, String)>) {
    let (mut state, mut nudged) = (begun(), Vec::new());
    for number in 1..=100 {
        step(&mut state, number);
        match decide(&state) {
            Next::Nudge(text) => {
                nudged.push(number);
                apply(&mut state, EventKind::Nudge { text });
                assert_eq!(decide(&state), Next::Ask);
            }
            Next::GiveUp(why) => {
                apply(&mut state, EventKind::Status { status: Status::Stuck, reason: None, detail: None });
                assert_eq!(decide(&state), Next::Ask, "a stuck run can be resumed");
                return (nudged, Some((number, why)));
            }
            other => assert_eq!(other, Next::Ask),
        }
    }
    (nudged, None)
}

fn run(state: &mut State, command: &str, output: &str, exit_code: i32) {
    act(state, "terminal", json!({"command": command}), output, Some(exit_code));
}

#[track_caller]
fn assert_stuck(step: impl Fn(&mut State, u64), warned: u64, stopped: u64, words: &str) {
    let (nudged, end) = play(step);
    let (number, why) = end.unwrap();
    assert_eq!((nudged, number), (vec![warned], stopped));
    assert!(why.contains(words), "{why}");
}

#[test]
fn each_pattern_gets_one_warning_and_then_stops_the_run() {
    assert_stuck(|state, _| run(state, "ls", "a", 0), 4, 6, "same result 6 times");
    assert_stuck(|state, _| run(state, "make", "no", 2), 3, 5, "failed 5 times");
    assert_stuck(|state, n| run(state, "make", &format!("failed in {n} s"), 2), 3, 5, "failed 5 times");
    assert_stuck(|state, n| run(state, ["a", "b"][n as usize % 2], "", 0), 6, 10, "same results 5 times");
    assert_stuck(
        |state, n| run(state, ["a", "a", "b"][n as usize % 3], "", 0),
        9,
        15,
        "same results 5 times",
    );
    assert_stuck(|state, n| act(state, "think", json!({"thought": n}), "", Some(0)), 4, 6, "no action");
    let with_commentary = |n| json!({"command": "ls", "summary": format!("look {n}")});
    assert_stuck(|state, n| act(state, "terminal", with_commentary(n), "", Some(0)), 4, 6, "same result");
}

#[test]
fn waiting_is_not_being_stuck_until_it_has_gone_on_very_long() {
    assert_stuck(
        |state, _| act(state, "terminal", json!({"command": ""}), "running", None),
        60,
        62,
        "waiting",
    );
    assert_stuck(|state, _| run(state, "sleep 30; curl -f localhost", "refused", 7), 60, 62, "waiting");
    assert_eq!(play(|state, n| run(state, ["sleep 30", "cat log"][n as usize % 2], "", 0)), (vec![], None));
    assert_stuck(
        |state, _| act(state, "terminal", json!({"command": "ls"}), "NOT run", None),
        4,
        6,
        "same result",
    );
}

#[test]
fn progress_or_a_word_from_the_user_is_never_stuck() {
    assert_eq!(play(|state, n| run(state, "tail -1 log", &n.to_string(), 0)), (vec![], None));
    let edit_and_test = |state: &mut State, n: u64| match n % 2 {
        0 => run(state, "make test", "1 failed", 1),
        _ => run(state, &format!("edit {n}"), "", 0),
    };
    assert_eq!(play(edit_and_test), (vec![], None));
    let told_to = |state: &mut State, _| {
        say(state, "again");
        run(state, "make", "no", 2);
    };
    assert_eq!(play(told_to), (vec![], None));
}
