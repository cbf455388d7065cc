//! `--attempts`: several tries at once, of which only the best reaches the user.

use std::sync::mpsc;

use ironhand_testkit::{Answer, Provider, Received, Tokens};
use rustix::process::Signal;

use crate::trial::{Ended, TASK, Trial, assert_holds, json_lines, signal, snapshot, wait, wait_until};

const MODELS: [&str; 4] = ["--attempts", "3", "--attempt-models", "openai/0,openai/1,openai/2"];

/// The models `0`, `1` and `2` each run their command and finish. A request without tools gets `verdict`.
pub(crate) fn contestants(commands: [&str; 3], verdict: Answer) -> impl Fn(&Received) -> Answer + use<> {
    let commands = commands.map(String::from);
    move |request| match request.json()["model"].as_str().unwrap().parse::<usize>() {
        _ if !request.offers_tools() => verdict.clone(),
        Ok(number) if request.model_turns() == 0 => Answer::shell(&commands[number]),
        number => Answer::say(format!("Answer {}.", number.unwrap_or(9))),
    }
}

fn contest(commands: [&str; 3], verdict: Answer) -> Trial {
    let trial = Trial::with_provider(Provider::responding(contestants(commands, verdict)));
    trial.sh("echo start > value; echo spare > other");
    trial
}

fn run(trial: &Trial, flags: &[&str]) -> Ended {
    trial.run(&[&MODELS[..], flags, &["--set", "verify.retries=0"]].concat())
}

#[test]
fn exactly_the_right_attempts_files_reach_the_user() {
    const RIGHT: &str = "echo right > value; rm other; mkdir -p new/empty; ln -s ../value new/link; echo run > new/tool; chmod 750 new/tool";
    let trial = contest(
        ["echo wrong > value; touch litter", RIGHT, "rm value; echo spoilt > other"],
        Answer::empty(),
    );
    let expected = contest([""; 3], Answer::empty());
    expected.sh(RIGHT);
    let before = snapshot(&trial.workspace);

    let ended = run(&trial, &["--verify", "grep -q right value"])
        .expect(0)
        .says("Attempt 2 wins. It alone passed the check.");
    assert_eq!(
        (ended.stdout.as_str(), snapshot(&trial.workspace)),
        ("Answer 1.\n", snapshot(&expected.workspace))
    );
    assert!(trial.provider.requests().iter().all(Received::offers_tools));

    // The others stay open to inspection and to more work, on their own copies.
    let loser = trial.events_of("choice")[0]["attempts"][0].as_str().unwrap().to_owned();
    assert_holds(&trial.ironhand(&["diff", &loser]).expect(0).stdout, "+wrong");
    trial.ironhand(&["run", "--resume", &loser, "--verify", "test -e litter && touch more"]).expect(0);
    assert!(!trial.has("more"));
    let copies = || std::fs::read_dir(trial.home.join(".local/share/ironhand/copies")).unwrap().count();
    trial.ironhand(&["delete", &loser]).expect(0);
    assert_eq!(copies(), 2);

    trial.ironhand(&["rewind", "last", "--step", "0"]).expect(0);
    assert_eq!(snapshot(&trial.workspace), before);
}

#[test]
fn a_judge_chooses_among_those_that_pass_and_the_smallest_patch_breaks_a_tie() {
    let commands = ["seq 3 >> value", "seq 2 >> value", "seq 1 >> value"];
    for (verdict, lines, says) in [
        (Answer::say("The first is thorough.\nBest: 1"), 4, "The judge preferred it: The first is thorough."),
        (Answer::say("Best: 1, 2"), 3, "smallest patch of those that the judge preferred"),
        (Answer::say("Best: 7"), 2, "named none of them"),
        (Answer::error(400, "no"), 2, "The judge failed"),
    ] {
        let trial = contest(commands, verdict);
        run(&trial, &[]).expect(0).says(says);
        assert_eq!(trial.read("value").lines().count(), lines);
        assert_holds(
            &trial.provider.requests().pop().unwrap().latest_text(),
            " start\n+1\n+2\n</patch>\n\n<patch number=\"3\">",
        );
    }
}

#[test]
fn nothing_is_applied_when_no_attempt_passes() {
    let trial = contest(["touch a", "touch b", "touch c"], Answer::empty());
    let before = snapshot(&trial.workspace);
    let events = json_lines(&run(&trial, &["--verify", "false", "--json"]).expect(3).stdout);
    let choices = events
        .iter()
        .filter(|event| event["kind"] == "choice" && event["reason"] == "No attempt passed the check.");
    assert_eq!(choices.map(|event| event["attempt"].as_u64().unwrap()).sum::<u64>(), 1 + 2 + 3);
    assert_eq!(snapshot(&trial.workspace), before);
}

#[test]
fn edits_made_meanwhile_are_never_overwritten() {
    for (edited, code, expected) in [("other", 0, ["agent\n", "mine"]), ("value", 3, ["mine", "spare\n"])] {
        let (asked, is_asked) = mpsc::channel();
        let (release, released) = mpsc::channel::<()>();
        let (answer, released) = (
            contestants(["echo agent > value; touch added"; 3], Answer::empty()),
            std::sync::Mutex::new(released),
        );
        let trial = Trial::with_provider(Provider::responding(move |request| {
            let _ = (asked.send(()), released.lock().unwrap().recv());
            answer(request)
        }));
        trial.sh("echo start > value; echo spare > other");
        let agent = trial.spawn(&[&["run", TASK], &MODELS[..]].concat());
        is_asked.recv().unwrap();
        trial.write(edited, "mine");
        drop(release);
        let ended = wait(agent).expect(code);
        assert_eq!(
            (["value", "other"].map(|name| trial.read(name)), trial.has("added")),
            (expected.map(String::from), code == 0)
        );
        assert_eq!(ended.stderr.contains("value: it was edited meanwhile"), code == 3);
        if code == 0 {
            trial.ironhand(&["rewind", "last", "--undo=1"]).expect(0);
            assert_eq!(["value", "other"].map(|name| trial.read(name)), ["start\n", "mine"]);
        }
    }
}

#[test]
fn the_attempts_share_one_budget() {
    let endless = |request: &Received| {
        Answer::shell(format!("echo {}", request.model_turns())).usage(Tokens::new(2_000, 800))
    };
    let trial = Trial::with_provider(Provider::responding(endless));
    trial.configure("[llm]\ninput_price = 10\noutput_price = 100");
    trial.run(&["--attempts", "3", "--max-cost", "1.05"]).expect(3).says("shared max_cost");
    assert_eq!(trial.provider.requests().len(), 10);
}

#[test]
fn an_interrupt_stops_them_all_and_applies_nothing() {
    let trial = contest(["touch done", "sleep 300", "sleep 300"], Answer::empty());
    let agent = trial.spawn(&[&["run", TASK], &MODELS[..]].concat());
    trial.provider.wait_for_requests(4);
    signal(&agent, Signal::INT);
    wait(agent).expect(130);
    wait_until("every process to end", || trial.processes().is_empty());
    assert!(!trial.has("done"));
}

#[test]
fn the_winner_arrives_whole_or_not_at_all() {
    let trial = contest(["echo value > .gitignore; echo new > value"; 3], Answer::empty());
    run(&trial, &[]).expect(0);
    assert_eq!(trial.read("value"), "new\n");

    let trial = contest(["echo new > value; truncate -s 11M big"; 3], Answer::empty());
    run(&trial, &[]).expect(3).says("big: it was too large");
    assert_eq!(trial.read("value"), "start\n");
}
