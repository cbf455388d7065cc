//! Tasks that start by the clock.

use std::collections::BTreeSet;

use ironhand_testkit::rigs::PostgresServer;
use ironhand_testkit::{Answer, Provider};
use rustix::process::Signal;

use super::HOLD;
use super::served::Served;
use crate::trial::{Trial, wait_until};

fn scheduling(cron: &str, command: &'static str) -> Trial {
    let answer = move |turns| if turns == 0 { Answer::shell(command) } else { Answer::say("Done.") };
    let trial = Trial::with_provider(Provider::responding(move |request| answer(request.model_turns())));
    trial.configure(&format!(
        "[server.schedules.chores]\ncron = \"{cron}\"\nmessage = \"Tidy up.\"\nverify = \"true\"\n"
    ));
    trial
}

#[test]
fn a_schedule_waits_for_its_last_run_and_outlasts_a_kill() {
    let trial = scheduling("* * * * * *", HOLD);
    let mut server = Served::start(&trial, &[]);
    wait_until("two skipped starts", || server.log().matches("a start is skipped").count() >= 2);
    let all = server.get("/conversations")["items"].take();
    assert_eq!((all.as_array().unwrap().len(), all[0]["title"].as_str()), (1, Some("chores")));
    server.stop(Signal::KILL);
    trial.write("go", "");
    server.start_again();
    wait_until("the next start", || server.log().matches("a scheduled task has started").count() >= 2);
    let first = server.events(&format!("/conversations/{}", all[0]["id"].as_str().unwrap()));
    assert_eq!(
        ["user_message", "verification"].map(|kind| first.iter().filter(|it| it["kind"] == kind).count()),
        [1, 1]
    );
}

#[test]
fn a_wrong_schedule_stops_the_server_from_starting() {
    for (cron, more, says) in [
        ("at three", "server.max_runs=1", "server.schedules.chores: `cron` must be like"),
        ("0 0 30 2 *", "server.max_runs=1", "no time that is still to come"),
        ("0 3 * * *", "server.schedules.chores.time_zone=Paris", "such as Europe/Paris"),
        ("0 3 * * *", "server.schedules.chores.message=\" \"", "no `message`"),
    ] {
        scheduling(cron, "true").ironhand(&["serve", "--port", "0", "--set", more]).expect(2).says(says);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_several_servers_one_makes_each_start() {
    let (database, mut trial) = (PostgresServer::start(), scheduling("*/2 * * * * *", "true"));
    trial.set_env("IRONHAND_STORE_URL", &database.url);
    let [mut first, second, _third] =
        [(); 3].map(|()| Served::start(&trial, &["--set=server.schedules.chores.time_zone=Asia/Kolkata"]));
    let starts = || {
        second
            .log()
            .lines()
            .filter(|line| line.contains("a scheduled task has started"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    wait_until("two starts", || starts().len() >= 2);
    first.stop(Signal::KILL);
    wait_until("two more", || starts().len() >= 4);

    let (starts, all) = (starts(), second.get("/conversations")["items"].take());
    let id_in =
        |line: &String| serde_json::from_str::<serde_json::Value>(line).unwrap()["conversation"].to_string();
    assert_eq!(starts.iter().map(id_in).collect::<BTreeSet<_>>().len(), starts.len());
    assert!(!second.log().contains("ERROR"));
    let second_of = |it: &serde_json::Value| {
        let events = second.events(&format!("/conversations/{}", it["id"].as_str().unwrap()));
        events[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
    };
    let seconds: BTreeSet<_> = all.as_array().unwrap().iter().map(second_of).collect();
    assert!(
        all.as_array().unwrap().len() as i64 <= (seconds.last().unwrap() - seconds.first().unwrap()) / 2 + 2
    );
}
