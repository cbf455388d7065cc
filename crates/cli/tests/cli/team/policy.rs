//! What admins allow: models, addresses, sandboxes, runs at once, and money.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ironhand_testkit::rigs::PostgresServer;
use ironhand_testkit::{API_KEY, Answer, Provider, stand_in};
use serde_json::{Value, json};

use super::{Office, RUN, begin, column, outcome, set_policy, sign_in};
use crate::server::served::Caller;
use crate::trial::{assert_holds, wait_until};
use crate::workspaces::site::BARE;

const NULL: Value = Value::Null;
const NOT_LISTED: &str = "is not among the addresses";

fn host_of(url: &str) -> &str {
    url.split('/').nth(2).unwrap()
}

#[test]
fn no_address_of_a_persons_is_contacted_until_an_admin_lists_it() {
    let mut office = Office::without_engine();
    let contacts = Arc::new(AtomicUsize::new(0));
    let counter = contacts.clone();
    let inner = stand_in(move |_| (404, counter.fetch_add(1, Ordering::Relaxed).into()));
    let own = Provider::start([Answer::say("ready")]);
    office.set_env("OLLAMA_API_BASE", &inner);
    office.set("team.addresses", json!([host_of(&own.url())]));
    let server = office.serve();
    let [admin, one] = ["admin@acme.test", "one@acme.test"].map(|email| sign_in(&server, email));
    let model_at = |url: &str| json!({"settings": {"llm.model": "openai/mine", "llm.base_url": url, "llm.api_key": API_KEY}});
    one.refuses("POST", "/models/trial", model_at(&own.url()), 400, NOT_LISTED);

    // An admin's list reaches no further than the operator's.
    for addresses in [json!([]), json!([host_of(&inner), host_of(&own.url())])] {
        set_policy(&admin, json!({"addresses": addresses}));
        for (method, path, body, status) in [
            ("POST", "/models/trial", model_at(&inner), 400),
            ("PUT", "/profiles/inner", json!({"model": "ollama/any"}), 400),
            ("POST", "/conversations", model_at(&inner), 400),
            ("POST", "/conversations", json!({"settings": {"fallback": ["ollama/any"]}}), 400),
            ("PUT", "/profiles/inner", json!({"model": "any", "base_url": inner}), 400),
            ("PUT", "/mcp-servers/inner", json!({"url": inner}), 403),
            (
                "PUT",
                "/mcp-servers/inner",
                json!({"url": format!("http://${{UNSET:-{}}}", host_of(&inner))}),
                403,
            ),
            ("PUT", "/forges", json!({"kind": "gitea", "url": inner, "token": "any"}), 403),
            (
                "POST",
                "/forges/sign-in",
                json!({"kind": "gitea", "url": inner, "client_id": "a", "redirect": "b"}),
                403,
            ),
        ] {
            one.refuses(method, path, body, status, NOT_LISTED);
        }
    }
    assert_holds(one.post("/models/trial", model_at(&own.url()))["text"].as_str().unwrap(), "answers at");
    assert_eq!(contacts.load(Ordering::Relaxed), 0);
}

#[test]
fn a_forge_that_is_listed_cannot_redirect_to_a_host_that_is_not() {
    let office = Office::without_engine();
    let server = office.serve();
    let (admin, inner) =
        (sign_in(&server, "admin@acme.test"), stand_in(|_| (200, json!({"login": "inner"}))));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (forge, head) = (
        listener.local_addr().unwrap().to_string(),
        format!("HTTP/1.1 302 So\r\nLocation: {inner}\r\nConnection: close\r\n\r\n"),
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = std::io::Read::read(&mut stream, &mut [0; 4096]);
            let _ = std::io::Write::write_all(&mut stream, head.as_bytes());
        }
    });
    let account = json!({"kind": "gitea", "url": format!("http://{forge}"), "token": "any"});
    set_policy(&admin, json!({"addresses": [forge]}));
    admin.refuses("PUT", "/forges", account.clone(), 409, NOT_LISTED);
    set_policy(&admin, json!({"addresses": [forge, host_of(&inner)]}));
    admin.ok("PUT", "/forges", account);
}

#[test]
fn a_policy_with_a_mistake_or_wider_than_the_server_is_refused_whole() {
    let mut office = Office::without_engine();
    office.set("sandbox.allow_hosts", "pypi.org");
    let server = office.serve();
    let admin = sign_in(&server, "admin@acme.test");
    let before = admin.get("/organisation/policy");
    for (policy, says) in [
        (json!({"budgets": 5}), "unknown field `budgets`"),
        (json!({"budget": -1}), "below 0"),
        (json!({"max_runs": 0}), "1 to 1000"),
        (json!({"max_cpus": 0}), "above 0"),
        (json!({"models": ["*/gpt"]}), "its start and then *"),
        (json!({"addresses": ["https://a.test/v1"]}), "is not a host"),
        (json!({"allow_hosts": ["else.test"]}), "the server's own settings do not allow"),
        (json!({"images": ["mine:1"]}), "server.images"),
    ] {
        admin.refuses("PUT", "/organisation/policy", policy, 400, says);
    }
    assert_eq!(admin.get("/organisation/policy"), before);
}

#[test]
#[ignore = "needs Docker"]
fn a_new_policy_reaches_conversations_that_are_awake() {
    let mut office = Office::new();
    office.set("server.images", BARE);
    let server = office.serve();
    let [admin, one] = ["admin@acme.test", "one@acme.test"].map(|email| sign_in(&server, email));
    let inner = stand_in(|_| panic!("it was contacted"));
    let at = begin(
        &one,
        "true",
        json!({"settings": {"image.name": BARE}, "mcp_servers": {"inner": {"url": inner}}}),
    );
    let sandbox = || {
        let (_, workspace) = (outcome(&one, &at), &one.get(&at)["workspace"]);
        (workspace["image"] == BARE, workspace["network"] == true)
    };
    let go_on = || one.post(&format!("{at}/messages"), json!({"text": format!("{RUN}true")}));
    assert_eq!(sandbox(), (true, true));
    assert_holds(&Value::from(one.events(&at)).to_string(), NOT_LISTED);

    set_policy(&admin, json!({"network": false, "images": [], "max_memory_mb": 300, "max_cpus": 0.5}));
    go_on();
    assert_eq!((sandbox(), &one.get("/server")["images"]), ((false, false), &json!([])));
    let container = office.tool("docker", &["ps", "--quiet", "--filter", &format!("name={}", &at[15..23])]);
    let limits = &office.json("docker", &["inspect", &container])[0]["HostConfig"];
    assert_eq!((&limits["Memory"], &limits["NanoCpus"]), (&json!(300 << 20), &json!(500_000_000)));
    for (key, value) in
        [("sandbox.network", json!(true)), ("image.name", json!(BARE)), ("sandbox.max_memory_mb", json!(0))]
    {
        one.refuses("PATCH", &at, json!({"settings": {key: value}}), 403, "a client cannot set");
    }

    set_policy(&admin, json!({"models": ["openai/script*"]}));
    go_on();
    assert!(sandbox().1);
    one.refuses(
        "POST",
        &format!("{at}/model"),
        json!({"name": "openai/dear"}),
        400,
        "it allows openai/script*",
    );
    one.refuses(
        "POST",
        "/conversations",
        json!({"settings": {"roles.summary": "openai/dear"}}),
        400,
        "does not allow",
    );
    // In the middle of a run too.
    one.post(
        &format!("{at}/messages"),
        json!({"text": format!("{RUN}until [ -e go ]; do echo waiting-$((1+1)); sleep 0.1; done")}),
    );
    one.socket(&format!("{at}/socket")).until(|message| message.to_string().contains("waiting-2"));
    set_policy(&admin, json!({"models": []}));
    let calls = office.provider.requests().len();
    one.post(&format!("{at}/commands"), json!({"command": "touch go"}));
    assert_holds(&one.settle(&at)["error"].to_string(), "does not allow the model openai/scripted");
    assert_eq!(office.provider.requests().len(), calls);
}

#[test]
#[ignore = "needs Docker"]
fn budgets_count_every_call_and_outlast_deletions_and_restarts() {
    let office = Office::new();
    let mut server = office.serve();
    let [admin, one, two] =
        ["admin@acme.test", "one@acme.test", "two@acme.test"].map(|email| sign_in(&server, email));
    set_policy(&admin, json!({"budget": 0.55, "budget_per_person": 0.35}));
    let first = begin(&one, "true", json!({}));
    outcome(&one, &first);
    one.post(&format!("{first}/ask"), json!({"text": "Why?"}));
    one.ok("DELETE", &first, NULL);
    server.stop(rustix::process::Signal::KILL);
    server.start_again();

    let stopped = |who: &Caller, at: &str| {
        let report = &who.settle(at)["report"];
        assert_eq!(report["reason"], "cost_limit", "{report}");
        report["detail"].as_str().unwrap().to_owned()
    };
    let second = begin(&one, "true", json!({}));
    assert_holds(&stopped(&one, &second), "Your budget for this month is $0.35, of which $0.40 is spent");
    one.refuses("POST", "/models/trial", json!({}), 403, "Your budget");
    assert_holds(
        &stopped(&two, &begin(&two, "true", json!({}))),
        "Your organisation's budget for this month is $0.55",
    );
    let unpriced = begin(
        &two,
        "true",
        json!({"settings": {"llm.model": "mine", "profiles.mine.model": "openai/unknown", "profiles.mine.base_url": office.provider.url()}}),
    );
    assert_holds(&two.settle(&unpriced)["error"].to_string(), "the price of openai/unknown is unknown");
    let stranger = sign_in(&server, "admin@other.test");
    outcome(&stranger, &begin(&stranger, "true", json!({})));

    set_policy(&admin, json!({"budget": 1}));
    one.post(&format!("{second}/run"), NULL);
    outcome(&one, &second);
    let usage = admin.get("/organisation/usage");
    assert_eq!(column(&usage, "email"), ["one@acme.test", "two@acme.test"]);
    assert_eq!((&usage["total"]["calls"], &usage["total"]["output_tokens"]), (&json!(6), &json!(6000)));
    assert!((one.get("/me")["account"]["spent"].as_f64().unwrap() - 0.5).abs() < 1e-9);
    assert_eq!(admin.get("/organisation/usage?month=2020-01")["items"], json!([]));
}

#[test]
#[ignore = "needs Docker"]
fn nobody_sets_their_own_price_or_reads_an_answer_for_free() {
    let mut office = Office::new();
    office.provider = Provider::start([Answer::say("word ".repeat(4_000)).stalled()]);
    let url = office.provider.url();
    office.set_env("LLM_BASE_URL", &url);
    let server = office.serve();
    let [admin, one] = ["admin@acme.test", "one@acme.test"].map(|email| sign_in(&server, email));
    set_policy(&admin, json!({"budget": 100, "addresses": ["models.test"]}));
    let own = "https://models.test/v1";
    for (address, key, value) in
        [(own, "output_price", json!(1e12)), (&url, "base_model", json!("openai/gpt-4o"))]
    {
        let settings = json!({"profiles.mine.model": "a", "profiles.mine.base_url": address, format!("profiles.mine.{key}"): value});
        one.refuses("POST", "/conversations", json!({"settings": settings}), 403, key);
    }
    let other = begin(&one, "true", json!({"settings": {"llm.model": "openai/dear"}}));
    assert_holds(&one.settle(&other)["error"].to_string(), "the price of openai/dear is unknown");

    let at = one.create(json!({}));
    let mut socket = one.socket(&format!("{at}/socket"));
    one.post(&format!("{at}/messages"), json!({"text": "Write."}));
    socket.until(|message| message.to_string().contains("word word"));
    one.post(&format!("{at}/interrupt"), NULL);
    one.settle(&at);
    assert!(one.get("/me")["account"]["spent"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs Docker and PostgreSQL"]
fn runs_beyond_the_limits_wait_on_one_server_or_two() {
    for database in [None, Some(PostgresServer::start())] {
        let mut office = Office::new();
        database.iter().for_each(|database| office.set_env("IRONHAND_STORE_URL", &database.url));
        let (first, second) = (office.serve(), database.as_ref().map(|_| office.serve()));
        let second = second.as_ref().unwrap_or(&first);
        let admin = sign_in(&first, "admin@acme.test");
        set_policy(&admin, json!({"max_runs": 2, "max_runs_per_person": 1}));
        let people = [(&first, "one"), (second, "one"), (second, "two"), (&first, "three")];
        let people = people.map(|(server, name)| sign_in(server, &format!("{name}@acme.test")));
        let mut all = Vec::new();
        for (number, person) in people.iter().enumerate() {
            all.push(begin(
                person,
                "until [ -e go ]; do sleep 0.1; done",
                json!({"directory": number.to_string()}),
            ));
            office.provider.wait_for_requests(1 + number / 2);
        }
        let activities =
            || people.iter().zip(&all).map(|(who, at)| who.get(at)["activity"].clone()).collect::<Vec<_>>();
        let release = |number: usize| {
            people[number].post(&format!("{}/commands", all[number]), json!({"command": "touch go"}))
        };
        assert_eq!(activities(), ["running", "queued", "running", "queued"]);
        release(2);
        wait_until("the turn to pass on", || activities() == ["running", "queued", "resting", "running"]);
        set_policy(&admin, json!({}));
        wait_until("the limit to be lifted", || activities() == ["running", "running", "resting", "running"]);
        for number in [0, 1, 3] {
            release(number);
            outcome(&people[number], &all[number]);
        }
    }
}
