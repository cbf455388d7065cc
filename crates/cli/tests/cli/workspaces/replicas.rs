//! Two servers on one PostgreSQL, and what becomes of their runs when one of them, or the database, fails.

use std::io::ErrorKind;
use std::sync::Mutex;

use ironhand_testkit::rigs::PostgresServer;
use ironhand_testkit::{Answer, Provider};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite;

use super::site::{Place, Site};
use crate::server::served::{Served, answer};
use crate::trial::{assert_holds, wait_until};

const COMMANDS: [&str; 3] = [
    "echo first >> log",
    "echo second >> log; until [ -e ~/go-${PWD##*/} ]; do echo waiting-$((1+1)); sleep 1; done; echo released; (exit 5)",
    "echo third >> log",
];
const GO: &str = "touch ~/go-${PWD##*/}";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Kill,
    Freeze,
    Shutdown,
    DatabaseCrash,
}

macro_rules! faults {
    ($($name:ident: $fault:ident in $place:ident, $count:literal, $needs:literal;)*) => {
        $(#[test]
        #[ignore = $needs]
        fn $name() {
            every_run_finishes(Fault::$fault, Place::$place, $count)
        })*
    };
}

faults! {
    a_killed_servers_pods_are_taken_over: Kill in Kubernetes, 20, "needs PostgreSQL and Kubernetes";
    a_frozen_servers_pods_are_taken_over: Freeze in Kubernetes, 20, "needs PostgreSQL and Kubernetes";
    pods_outlast_a_crash_of_the_database: DatabaseCrash in Kubernetes, 4, "needs PostgreSQL and Kubernetes";
    a_killed_servers_runs_are_taken_over: Kill in Socket, 4, "needs PostgreSQL";
    a_frozen_servers_runs_are_taken_over: Freeze in Socket, 4, "needs PostgreSQL";
    a_server_that_shuts_down_hands_its_runs_on: Shutdown in Socket, 4, "needs PostgreSQL";
    runs_outlast_a_crash_of_the_database: DatabaseCrash in Socket, 20, "needs PostgreSQL";
}

fn site(place: Place, database: &PostgresServer) -> Site {
    let mut site = Site::new(place, []);
    site.provider = Provider::responding(|request| match COMMANDS.get(request.model_turns()) {
        Some(command) => Answer::shell(*command),
        None => Answer::say("Done."),
    });
    let url = site.provider.url();
    site.set_env("LLM_BASE_URL", url);
    site.set_env("IRONHAND_STORE_URL", &database.url);
    site.set("store.lease_time", "6s").set("server.max_runs", 20);
    site
}

fn start_two(site: &Site) -> [Served<'_>; 2] {
    let flags = site.flags();
    [(); 2].map(|()| Served::start(site, &flags.iter().map(String::as_str).collect::<Vec<_>>()))
}

fn every_run_finishes(fault: Fault, place: Place, count: usize) {
    // One small node has no room for two such crowds of pods.
    static CLUSTER: Mutex<()> = Mutex::new(());
    let _alone = (place == Place::Kubernetes).then(|| CLUSTER.lock());
    let mut database = PostgresServer::start();
    let site = site(place, &database);
    let servers = start_two(&site);
    let [first, second] = &servers;
    // Each is followed through the server that is not its home, until its second command is under way.
    let begin = |number: usize| {
        let conversation =
            servers[number % 2].create(json!({"directory": format!("p{number}"), "message": "Go."}));
        let mut socket = servers[1 - number % 2].socket(&format!("{conversation}/socket"));
        let seen = socket.until(|message| message.to_string().contains("waiting-2"));
        (conversation, seen, socket)
    };
    let begun: Vec<_> = std::thread::scope(|scope| {
        let four_at_once =
            |start| (start..start + 4).map(|number| scope.spawn(move || begin(number))).collect::<Vec<_>>();
        (0..count)
            .step_by(4)
            .flat_map(|start| four_at_once(start).into_iter().map(|it| it.join().unwrap()))
            .collect()
    });
    let logged = |text: &str| first.log().matches(text).count();
    let release = |server: &Served, conversation: &str| {
        server.post(&format!("{conversation}/commands"), json!({"command": GO}))
    };

    match fault {
        Fault::Kill => first.signal(Signal::KILL),
        Fault::Freeze => first.signal(Signal::STOP),
        Fault::Shutdown => {
            first.ask_to_stop();
            wait_until("the shutdown", || logged("shutting down") == 1);
            begun.iter().for_each(|(conversation, ..)| drop(release(second, conversation)));
        }
        Fault::DatabaseCrash => {
            // Some results arrive while it is away.
            begun.iter().step_by(3).for_each(|(conversation, ..)| drop(release(first, conversation)));
            database.crash_and_restart();
        }
    }
    let moved = if fault == Fault::DatabaseCrash { 0 } else { count / 2 };
    wait_until("the runs to be taken over, with no client asking", || logged("going on with a run") == moved);
    if fault == Fault::Freeze {
        first.signal(Signal::CONT);
        wait_until("the loss to be noticed", || logged("its lease was lost") == moved);
    }

    let server = if matches!(fault, Fault::Kill | Fault::Shutdown) { second } else { first };
    begun.iter().for_each(|(conversation, ..)| drop(release(server, conversation)));
    for (number, (conversation, seen, mut socket)) in begun.into_iter().enumerate() {
        assert_eq!(server.settle(&conversation)["report"]["answer"], "Done.");
        assert_eq!(site.read(format!("p{number}/log")), "first\nsecond\nthird\n");
        let events = server.events(&conversation);
        assert!(events.iter().zip(1..).all(|(event, id)| event["id"] == id));
        let sent: Vec<_> =
            seen.iter().filter(|it| it["type"] == "event").map(|it| it["event"].clone()).collect();
        assert!(sent.len() > 5 && events.starts_with(&sent));
        let of_kind = |kind: &str| events.iter().filter(|event| event["kind"] == kind).collect::<Vec<_>>();
        assert_eq!(["action_started", "action_result", "reply"].map(|kind| of_kind(kind).len()), [3, 3, 4]);
        assert_holds(&of_kind("action_result")[1].to_string(), "waiting-2\\nreleased\\n[exit code 5]");
        assert!(!Value::from(events.clone()).to_string().contains("has been replaced"));
        if moved > 0 && number % 2 == 0 {
            // No subscriber is left waiting on a server that has lost its conversation.
            let end = std::iter::repeat_with(|| socket.0.read()).find_map(Result::err).unwrap();
            assert!(
                !matches!(&end, tungstenite::Error::Io(it) if it.kind() == ErrorKind::WouldBlock),
                "{end}"
            );
        }
    }
    assert_eq!((logged("going on with a run"), logged("ERROR")), (moved, 0));
    if place == Place::Kubernetes {
        let all = server.get("/conversations")["items"].as_array().unwrap().clone();
        all.iter().for_each(|it| {
            drop(server.ok("DELETE", &format!("/conversations/{}", it["id"].as_str().unwrap()), Value::Null))
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn either_server_steers_a_conversation_and_neither_skips_the_token() {
    let database = PostgresServer::start();
    let site = site(Place::Native, &database);
    let [first, second] = &start_two(&site);
    let conversation = first.create(json!({"message": "Go."}));
    second
        .socket(&format!("{conversation}/socket"))
        .until(|message| message.to_string().contains("waiting-2"));
    assert_eq!(second.get("/conversations")["items"][0]["activity"], "running");
    assert_eq!(second.get(&conversation[..23])["is_awake"], true);
    for path in
        [format!("/api/v1{conversation}"), format!("/api{conversation}"), "/api/v1/conversations/0".into()]
    {
        assert_eq!(second.bare("GET", &path).send().unwrap().status(), 401);
    }
    site.command(&["run", "--resume", "last"])
        .spawn()
        .map(crate::trial::wait)
        .unwrap()
        .expect(1)
        .says("in use by process");

    second.post(&format!("{conversation}/interrupt"), Value::Null);
    assert_eq!(second.settle(&conversation)["report"]["reason"], "interrupted");
    second.ok("DELETE", &conversation, Value::Null);
    for server in [first, second] {
        server.refuses("GET", &conversation, Value::Null, 404, "no such conversation");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_second_try_goes_where_the_first_did_and_a_broken_one_is_not_called_undone() {
    let database = PostgresServer::start();
    let site = site(Place::Native, &database);
    let servers = start_two(&site);
    let create = |server: &Served| {
        answer(
            server
                .request("POST", "/conversations")
                .header("Idempotency-Key", "once")
                .body(r#"{"title": "One"}"#),
        )
    };
    let [(made, conversation), (found, again)] = servers.each_ref().map(create);
    assert_eq!((made, found, &conversation["id"]), (201, 200, &again["id"]));

    let (id, [first, second]) = ("5e3a1c52-0000-4000-8000-000000000001", &servers);
    let theirs = json!({"conversation_id": id, "agent": {"llm": {"model": site.env["LLM_MODEL"]}}, "workspace": {"working_dir": "theirs"}});
    for (server, most) in [(first, 5), (second, 9)] {
        let (status, said) = answer(
            server.bare("POST", "/api/conversations").bearer_auth(&server.token).body(theirs.to_string()),
        );
        assert_eq!(status, 201, "{said}");
        server.ok("DELETE", &format!("/conversations/{id}"), Value::Null);
        server.ok("PUT", "/settings/max_steps", json!({"value": most}));
    }

    let commands = format!("/conversations/{}/commands", again["id"].as_str().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            second.refuses(
                "POST",
                &commands,
                json!({"command": "touch begun; sleep 60"}),
                502,
                "may or may not",
            )
        });
        wait_until("the command", || site.has("begun"));
        first.signal(Signal::KILL);
    });
}
