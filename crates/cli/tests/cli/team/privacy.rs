//! Nobody gets at another's conversation or files, unless it is shared, and then only to read.

use serde_json::{Value, json};

use super::{Office, begin, column, holding, outcome, sign_in};
use crate::server::served::{Caller, answer};
use crate::trial::{assert_holds, wait_until};

const NULL: Value = Value::Null;
const ABSENT: &str = "00000000-0000-4000-8000-000000000000";
/// All that a reader may call. The rest of the table is refused.
const READS: [&str; 12] = [
    "GET ",
    "GET /attempts",
    "GET /blobs/{blob}",
    "GET /cost",
    "GET /delegates/{action}",
    "GET /diff",
    "GET /events",
    "GET /export",
    "GET /run",
    "GET /sharing",
    "GET /steps",
    "SOCKET /socket",
];

/// The status and the body, or for a socket its close code or first message.
fn try_route(caller: &Caller, (method, route): &(String, String), id: &str) -> (u16, Value) {
    let parts = route.split('/').map(|part| {
        if part == "{id}" {
            id
        } else if part.starts_with('{') {
            "1"
        } else {
            part
        }
    });
    let path = parts.collect::<Vec<_>>().join("/");
    if method != "SOCKET" {
        return answer(caller.bare(method, &path).bearer_auth(&caller.token).body("{}"));
    }
    let mut socket = caller.any_socket(&path);
    socket.send(json!({"type": "auth", "token": caller.token}));
    let status = match socket.next()["closed"].as_u64() {
        Some(code) => code as u16 - 3600,
        None => 101,
    };
    let headers = [
        ("Connection", "upgrade"),
        ("Upgrade", "websocket"),
        ("Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="),
    ];
    let request = headers
        .into_iter()
        .fold(caller.bare("GET", &path), |request, (name, value)| request.header(name, value));
    assert_eq!(
        request.bearer_auth(&caller.token).send().unwrap().status(),
        status,
        "with the token in a header"
    );
    (status, NULL)
}

#[test]
#[ignore = "needs Docker"]
fn every_route_and_socket_refuses_anothers_conversation() {
    let office = Office::new();
    let server = office.serve();
    let emails =
        ["owner@acme.test", "reader@acme.test", "colleague@acme.test", "admin@acme.test", "admin@other.test"];
    let [owner, reader, colleague, admin, stranger] = emails.map(|email| sign_in(&server, email));
    let at = begin(&owner, "echo mine > file", json!({}));
    outcome(&owner, &at);
    owner.ok("PUT", &format!("{at}/sharing"), json!({"people": ["reader@acme.test"]}));
    let (id, before) = (at.rsplit('/').next().unwrap(), owner.events(&at));

    let mut routes = ironhand_server::route_table();
    // A route that took a conversation under another name would not be checked.
    assert!(
        routes.iter().all(|(_, path)| path.contains("{id}")
            == (path.contains("/conversations/") || path.contains("/sockets/")))
    );
    routes.retain(|(_, path)| path.contains("{id}"));
    let counts = ["/api/v1/", "/api/conversations/", "/sockets/"]
        .map(|start| routes.iter().filter(|it| it.1.starts_with(start)).count());
    assert!(counts[0] >= 40 && counts[1] >= 26 && counts[2] >= 1, "{counts:?}");
    for route in &routes {
        let unknown = try_route(&owner, route, ABSENT);
        assert_eq!(unknown.0, 404, "{route:?}");
        for other in [&colleague, &admin, &stranger, &*server] {
            for name in [id, &id[..8], &id.replace('-', "")] {
                assert_eq!(try_route(other, route, name), unknown, "{route:?}");
            }
        }
        let (given, short) =
            (try_route(&reader, route, id), route.1.replace("/api/v1/conversations/{id}", ""));
        assert_eq!(given.0 != 403, READS.contains(&&*format!("{} {short}", route.0)), "{route:?}: {given:?}");
    }
    assert_eq!(owner.events(&at), before);
    for other in [&colleague, &admin, &stranger, &*server] {
        assert_eq!(other.get("/conversations")["items"], json!([]));
    }

    // The same requests do reach it for its owner. Deleting comes last.
    routes.sort_by_key(|(method, path)| method == "DELETE" && path.ends_with("{id}"));
    for route in &routes[..routes.len() - 1] {
        let given = try_route(&owner, route, id);
        assert!(given != try_route(&owner, route, ABSENT) && given.0 != 403, "{route:?}: {given:?}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn ids_keys_paths_and_commands_of_others_lead_nowhere() {
    let office = Office::new();
    let server = office.serve();
    let [one, two] = ["one@acme.test", "two@acme.test"].map(|email| sign_in(&server, email));
    let theirs = |who: &Caller, path: &str, body: Value| {
        answer(who.bare("POST", path).bearer_auth(&who.token).body(body.to_string()))
    };
    let keyed = |who: &Caller| {
        answer(
            who.request("POST", "/conversations")
                .header("Idempotency-Key", "1")
                .body(r#"{"directory": "app"}"#),
        )
        .1
    };
    let (first, second) = (keyed(&one), keyed(&two));
    assert!(
        first["id"] != second["id"]
            && first["directory"] != second["directory"]
            && keyed(&one)["id"] == first["id"]
    );

    let id = "5e3a1c52-0000-4000-8000-000000000001";
    let request = |id: &Value| json!({"conversation_id": id, "agent": {"llm": {"model": "openai/scripted"}}, "workspace": {"working_dir": "app"}});
    assert_eq!([&one, &two].map(|who| theirs(who, "/api/conversations", request(&id.into())).0), [201, 409]);
    assert_eq!(
        theirs(
            &two,
            &format!("/api/conversations/{}/fork", second["id"].as_str().unwrap()),
            json!({"id": id})
        )
        .0,
        409
    );
    assert_eq!(theirs(&two, "/api/conversations", request(&first["id"])).0, 400);

    let (directory, own) = (first["directory"].as_str().unwrap(), second["directory"].as_str().unwrap());
    std::fs::write(format!("{directory}/file"), "of the first").unwrap();
    let probe = format!("ln -s {directory} link; cat link/file; grep -c {own} /proc/mounts");
    let heard = outcome(&two, &begin(&two, &probe, json!({"directory": "app"})));
    assert_holds(&heard, "No such file or directory\n0");
    assert!(std::fs::read_link(format!("{own}/link")).is_ok());
    for named in [directory, "app/link", "..", "/", office.workspace.to_str().unwrap()] {
        two.refuses("POST", "/conversations", json!({"directory": named}), 403, "not in the server's roots");
        two.refuses("GET", &format!("/folders?directory={named}"), NULL, 403, "not in the server's roots");
        assert_eq!(
            answer(two.bare("GET", &format!("/api/file/download?path={named}/file")).bearer_auth(&two.token))
                .0,
            403
        );
    }
    server.refuses(
        "POST",
        "/conversations",
        json!({"directory": directory}),
        403,
        "not in the server's roots",
    );
    two.refuses("POST", "/conversations", json!({"directory": "app/inner"}), 403, "directly in your own");
    two.refuses("POST", "/conversations", json!({"directory": "app", "worktree": true}), 403, "no worktrees");

    let command =
        theirs(&one, "/api/bash/start_bash_command", json!({"command": "cat file", "cwd": "app"})).1;
    let outputs =
        |who: &Caller| answer(who.bare("GET", "/api/bash/bash_events/search").bearer_auth(&who.token)).1;
    wait_until("the command", || column(&outputs(&one), "stdout") == ["of the first"]);
    assert_eq!(outputs(&two)["items"], json!([]));
    assert_eq!(
        theirs(&two, &format!("/api/bash/bash_commands/{}/stop", command["id"].as_str().unwrap()), NULL).0,
        404
    );

    theirs(
        &one,
        "/api/bash/start_bash_command",
        json!({"command": "sleep 617", "cwd": "app", "timeout": 600}),
    );
    let admin = sign_in(&server, "admin@acme.test");
    let containers = || office.tool("docker", &["ps", "--quiet"]);
    let is_sleeping = |id: &str| office.sh(&format!("docker top {id} || true")).contains("sleep 617");
    let mut sleeping = None;
    wait_until("the command", || {
        sleeping = containers().lines().find(|id| is_sleeping(id)).map(String::from);
        sleeping.is_some()
    });
    admin.ok("PUT", "/organisation/members/one@acme.test", json!({"role": "viewer"}));
    wait_until("its sandbox to end", || !containers().contains(sleeping.as_ref().unwrap()));
}

#[test]
#[ignore = "needs Docker"]
fn forks_and_attempts_are_their_owners_and_get_that_ones_secrets() {
    let office = Office::new();
    let server = office.serve();
    let [one, two] = ["one@acme.test", "two@acme.test"].map(|email| sign_in(&server, email));
    one.ok("PUT", "/secrets/WORD", json!({"value": "of-the-first-1"}));
    two.ok("PUT", "/secrets/WORD", json!({"value": "of-the-second-2"}));
    let at =
        begin(&one, "echo ${WORD:7:5} $WORD | tee file", json!({"secrets": {"WORD": null}, "attempts": 2}));
    let heard = outcome(&one, &at);
    assert!(heard.starts_with("Heard: first ") && !heard.contains("first-1"), "{heard}");
    wait_until("the choice", || one.get(&format!("{at}/attempts"))["is_open"] == false);
    one.post(&format!("{at}/fork"), json!({}));
    assert_eq!([&one, &two].map(|who| column(&who.get("/conversations"), "id").len()), [3, 0]);
    assert_eq!(column(&one.get("/folders"), "path").len(), 2);

    one.ok("PUT", &format!("{at}/sharing"), json!({"everybody": true}));
    assert_eq!(column(&two.get("/conversations"), "shared_by"), ["one@acme.test"]);
    assert_eq!(
        [&one, &two].map(|who| column(&who.get(&format!("{at}/attempts")), "conversation").len()),
        [2, 1]
    );
    assert_eq!(column(&sign_in(&server, "admin@other.test").get("/conversations"), "id").len(), 0);
    assert_eq!(two.get(&format!("{at}/directory?step=1"))["entries"][0]["name"], "file");
}

#[test]
#[ignore = "needs Docker"]
fn a_persons_files_are_never_copied_without_a_sandbox() {
    let mut office = Office::new();
    let without_bubblewrap = office.home.display().to_string();
    office.set("sandbox.mechanism", "bubblewrap").set_env("PATH", without_bubblewrap);
    let server = office.serve();
    let one = sign_in(&server, "one@acme.test");
    let at = begin(&one, "echo one | tee file", json!({}));
    assert_eq!(outcome(&one, &at), "Heard: one");
    let (_, refusal) = one.call("POST", &format!("{at}/fork"), json!({}));
    assert_holds(&refusal.to_string(), "`bwrap` is not installed");
    assert_eq!(column(&one.get("/conversations"), "id").len(), 1);
}

#[test]
#[ignore = "needs Docker and PostgreSQL"]
fn taking_access_away_on_one_server_ends_sockets_previews_and_runs_on_another() {
    let (database, mut office) = (ironhand_testkit::rigs::PostgresServer::start(), Office::new());
    office.set_env("IRONHAND_STORE_URL", &database.url);
    let (first, second) = (office.serve(), office.serve());
    let [owner, reader] = ["owner@acme.test", "reader@acme.test"].map(|email| sign_in(&first, email));
    let (admin, owner_there) = (sign_in(&second, "admin@acme.test"), sign_in(&second, "owner@acme.test"));
    let at = begin(&owner, "python3 -u -m http.server 3000", json!({}));
    let closed = |socket: &mut crate::server::served::Socket| {
        socket.until(|it| it["closed"].is_number()).pop().unwrap()["closed"].clone()
    };

    owner_there.ok("PUT", &format!("{at}/sharing"), json!({"everybody": true}));
    let mut reading = reader.socket(&format!("{at}/socket"));
    reading.until(|message| message.to_string().contains("Serving HTTP"));
    owner_there.ok("PUT", &format!("{at}/sharing"), json!({}));
    assert_eq!(closed(&mut reading), 4004);

    let issued = owner.post("/tokens", json!({"name": "laptop"}));
    let laptop = holding(&first, &issued);
    let mut terminal = laptop.socket(&format!("{at}/terminal"));
    terminal.next();
    let link = laptop.post(&format!("{at}/previews"), json!({"port": 3000}));
    let (host, entrance) = crate::server::gateway::parts(&link);
    let entered = crate::server::gateway::visit(&second, host, entrance).send().unwrap();
    let cookie = entered.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
    let preview = || {
        crate::server::gateway::visit(&second, host, "/").header("Cookie", &cookie).send().unwrap().status()
    };
    assert_eq!(preview(), 200);
    owner_there.ok("DELETE", &format!("/tokens/{}", issued["id"].as_str().unwrap()), NULL);
    assert_eq!((closed(&mut terminal), preview().as_u16()), (json!(4001), 403));

    admin.ok("PUT", "/organisation/members/owner@acme.test", json!({"role": "viewer"}));
    wait_until("the sandbox to end", || owner.get(&at)["is_awake"] == false);
    assert_eq!(owner.settle(&at)["report"]["reason"], "interrupted");
    owner.refuses("POST", &format!("{at}/run"), NULL, 403, "only read");
}
