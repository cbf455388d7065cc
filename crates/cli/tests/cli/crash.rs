//! Kills, signals, damage and a full disk.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use ironhand_testkit::{Answer, Provider};
use rustix::process::Signal;
use serde_json::Value;

use crate::trial::{BINARY, MODELS, TASK, Trial, assert_holds, signal, wait, wait_until};

fn start_until(trial: &Trial, file: &str) -> std::process::Child {
    let agent = trial.spawn(&["run", TASK]);
    wait_until(file, || trial.has(file));
    agent
}

/// Changes the log behind Ironhand's back.
fn tamper(trial: &Trial, sql: &str) {
    let database = rusqlite::Connection::open(trial.home.join(".local/share/ironhand/ironhand.db")).unwrap();
    let unguard = "DROP TRIGGER IF EXISTS events_never_change; DROP TRIGGER IF EXISTS events_go_only_with_their_conversation";
    database.execute_batch(&format!("{unguard}; {sql}")).unwrap();
}

/// For a run whose commands each add a word of their own to `ran`. Returns its events.
pub(crate) fn check_exactly_once(trial: &Trial, acknowledged: &[Value]) -> Vec<Value> {
    let events = trial.events();
    acknowledged
        .iter()
        .for_each(|event| assert_eq!(&events[event["id"].as_u64().unwrap() as usize - 1], event));
    let ran = trial.read("ran");
    assert_eq!(ran.lines().collect::<HashSet<_>>().len(), ran.lines().count(), "{ran}");

    let of_kind = |kind: &'static str| events.iter().filter(move |event| event["kind"] == kind);
    for action in of_kind("action_proposed").filter(|action| action["tool"] == "terminal") {
        let results: Vec<_> =
            of_kind("action_result").filter(|result| result["action"] == action["id"]).collect();
        let word = action["arguments"]["command"].as_str().unwrap().split(' ').nth(1).unwrap();
        match (&results[..], ran.lines().any(|line| line == word)) {
            ([result], true) => assert_ne!(result["outcome"], "skipped"),
            ([result], false) => assert_ne!(result["outcome"], "done"),
            _ => panic!("{action} has {} results", results.len()),
        }
    }
    events
}

#[test]
fn a_killed_run_resumes_with_its_shell_and_without_repeating_the_command() {
    let trial = Trial::new([
        Answer::shell("mkdir sub; cd sub; export KEEP=41"),
        Answer::shell("echo ran >> ../mark; setsid sleep 300 & sleep 300")
            .and(Answer::shell("touch ../dependent")),
        Answer::shell("echo $(basename $PWD)-$((KEEP+1))"),
    ]);
    let agent = start_until(&trial, "mark");
    assert!(!trial.processes().is_empty());
    signal(&agent, Signal::KILL);
    wait(agent);
    wait_until("every process to end", || trial.processes().is_empty());
    assert_holds(&trial.ironhand(&["list"]).stdout, " paused ");

    trial.resume(&[]).expect(0).says("previous run ended without warning");
    assert!(trial.read("mark") == "ran\n" && !trial.has("dependent"));
    let results = trial.provider.results();
    ["Interrupted", "Not run"].iter().for_each(|part| assert_holds(&results[1], part));
    ["new shell", "sub-42"].iter().for_each(|part| assert_holds(&results[2], part));
}

#[test]
fn kills_at_random_moments_lose_no_event_and_repeat_no_command() {
    const KILLS: usize = 40;
    // A function of the request, like a real model: asked the same again, it answers the same.
    let trial = Trial::with_provider(Provider::responding(|request| {
        let step = request.model_turns();
        if request.latest_text().contains("Stop now.") {
            return Answer::finish("Stopped.");
        }
        Answer::shell(format!("echo {step}a >> ran")).and(Answer::shell(format!("echo {step}b >> ran")))
    }));
    trial.run(&["--max-steps", "1"]).expect(3);

    let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(7), Vec::new());
    for kill in 0..KILLS {
        let asked = trial.provider.requests().len();
        let agent = trial.spawn(&["run", "--resume", "last", "--json", "--model", MODELS[kill % 2]]);
        // Every fourth kill falls in start-up and recovery, the rest in the loop.
        if kill % 4 != 0 {
            trial.provider.wait_for_requests(asked + 1);
        }
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        signal(&agent, Signal::KILL);
        acknowledged
            .extend(wait(agent).stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
        wait_until("every process to end", || trial.processes().is_empty());
    }
    trial.resume(&["Stop now."]).expect(0);

    assert!(acknowledged.len() > KILLS);
    let events = check_exactly_once(&trial, &acknowledged);
    assert!(events.iter().any(|event| event["outcome"] == "interrupted"), "no kill fell in a command");
}

#[test]
fn a_signal_stops_the_command_and_its_batch_and_leaves_no_process() {
    for stop in [Signal::INT, Signal::TERM, Signal::HUP] {
        let stubborn = Answer::shell("trap '' INT; echo so far; setsid sleep 300 & touch mark; sleep 300");
        let trial = Trial::new([stubborn.and(Answer::shell("touch next"))]);
        let agent = start_until(&trial, "mark");
        signal(&agent, stop);
        wait(agent).expect(130).says("Interrupted · 1 step");
        wait_until("every process to end", || trial.processes().is_empty());

        trial.resume(&[]).expect(0);
        ["so far", "The run was interrupted", "Not run"]
            .iter()
            .for_each(|part| assert_holds(&trial.provider.results()[0], part));
        assert!(!trial.has("next"));
    }
}

#[test]
fn a_signal_cuts_off_the_model_in_mid_reply() {
    let trial = Trial::new([Answer::say("I was saying").stalled()]);
    let agent = trial.spawn(&["run", TASK]);
    trial.provider.wait_for_requests(1);
    signal(&agent, Signal::INT);
    wait(agent).expect(130);
    trial.resume(&[]).expect(0);
    let requests = trial.provider.requests();
    assert!(requests[0].body == requests[1].body);
}

#[test]
fn a_second_process_is_refused_while_readers_are_not() {
    let trial = Trial::new([Answer::shell("touch mark; until [ -e go ]; do sleep 0.01; done")]);
    let agent = start_until(&trial, "mark");
    let refusal = format!("is in use by process {}", agent.id());
    trial.resume(&[]).expect(1).says(&refusal);
    trial.ironhand(&["delete", "last"]).expect(1).says(&refusal);
    assert_holds(&trial.ironhand(&["list"]).expect(0).stdout, " running ");
    assert_holds(&trial.ironhand(&["show", "last"]).expect(0).stdout, "$ touch mark");
    trial.write("go", "");
    wait(agent).expect(0);
}

#[test]
fn a_missing_damaged_or_unknown_event_is_reported_and_the_rest_goes_on() {
    let result = "record ->> 'kind' = 'action_result'";
    let damages = [
        (format!("DELETE FROM events WHERE {result}"), "missing"),
        (format!("UPDATE events SET record = zeroblob(200) WHERE {result}"), "it is damaged"),
        (format!("UPDATE events SET record = json_set(record, '$.kind', 'dance') WHERE {result}"), "`dance` is unknown"),
        ("DELETE FROM events WHERE id > (SELECT id FROM events WHERE record ->> 'kind' = 'action_proposed')".into(), "missing"),
    ];
    for (damage, why) in damages {
        let trial = Trial::new([Answer::shell("echo ran >> mark")]);
        trial.run(&["--max-steps", "1"]).expect(3);
        tamper(&trial, &damage);
        assert_holds(&trial.ironhand(&["show", "last"]).expect(0).says(why).stdout, TASK);
        trial.resume(&[]).expect(0).says("Part of the log cannot be read").says(why);
        assert_eq!(trial.read("mark"), "ran\n");
        assert_holds(&trial.provider.results()[0], "Interrupted");
        assert_eq!(trial.events().last().unwrap()["status"], "finished");
    }
}

#[test]
fn a_store_that_cannot_be_opened_is_named_and_left_alone() {
    let trial = Trial::new([]);
    trial.run(&[]).expect(0);
    tamper(&trial, "PRAGMA user_version = 999");
    trial.run(&[]).expect(1).says("written by a newer Ironhand");
    let (database, garbage) =
        (trial.home.join(".local/share/ironhand/ironhand.db"), "not a database ".repeat(999));
    fs::write(&database, &garbage).unwrap();
    trial.run(&[]).expect(1).says("ironhand.db is damaged");
    assert!(fs::read_to_string(&database).unwrap() == garbage);
}

#[test]
fn a_moved_workspace_is_one_error_and_can_be_followed() {
    let mut trial = Trial::new([Answer::shell("true"), Answer::shell("touch here")]);
    trial.run(&["--max-steps", "1"]).expect(3);
    let id = trial.events()[0]["conversation"].as_str().unwrap().to_owned();
    let moved = trial.workspace.with_file_name("moved");
    fs::rename(std::mem::replace(&mut trial.workspace, moved), &trial.workspace).unwrap();
    trial.ironhand(&["run", "--resume", &id]).expect(2).says("work does not exist").says("-C");
    trial.ironhand(&["run", "--resume", &id, "-C", "."]).expect(0);
    assert!(trial.has("here") && trial.events()[0]["conversation"] == id);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_stops_the_run_with_the_last_result_recorded() {
    let mut trial = Trial::new([Answer::shell("echo ran >> mark; cat /dev/zero > $TMPDIR/filler; seq 3000")
        .and(Answer::shell("touch second"))]);
    let disk = trial.scratch.path().join("disk");
    fs::create_dir(&disk).unwrap();
    trial.set_env("IRONHAND_HOME", disk.display());
    let script = r#"mount -t tmpfs -o size=4m small "$IRONHAND_HOME" || exit
        "$0" run Task; echo "full: $?"; ls
        cat /dev/zero >> "$IRONHAND_HOME"/cache/tmp/*/filler
        "$0" list > /dev/null; echo "list: $?"
        "$0" run --resume last; echo "still full: $?"
        rm "$IRONHAND_HOME"/cache/tmp/*/filler
        "$0" run --resume last; echo "freed: $?"; ls"#;
    let ended =
        wait(trial.program("unshare").args(["--mount", "bash", "-c", script, BINARY]).spawn().unwrap())
            .expect(0);
    assert_eq!(
        ended.stdout, "full: 1\nmark\nlist: 0\nstill full: 1\ndone\nfreed: 0\nmark\nsecond\n",
        "{}",
        ended.stderr
    );
    assert_eq!(ended.stderr.matches("error: the disk that holds").count(), 2, "{}", ended.stderr);
    ended.says("$ touch second");
    assert_eq!(trial.read("mark"), "ran\n");
    assert_holds(&trial.provider.results()[0], "3000\n[exit code 0]");
}
