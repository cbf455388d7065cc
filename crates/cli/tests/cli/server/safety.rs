//! Who is let in, and what a client who is in still cannot do.

use std::io::{Read, Write};

use ironhand_testkit::{API_KEY, Answer, Provider, Received};
use serde_json::{Value, json};

use super::served::{Served, answer};
use crate::trial::{Trial, assert_holds, snapshot};

const NONE: Value = Value::Null;

#[test]
fn every_route_needs_the_token() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    let id = server.create(json!({})).replace("/conversations/", "");
    let (_, document) = answer(server.bare("GET", "/api/v1/openapi.json"));
    let all = ironhand_server::route_table();
    let is_open = |path: &&String| all.iter().all(|(_, guarded)| guarded != *path);
    assert_eq!(
        document["paths"].as_object().unwrap().keys().filter(is_open).collect::<Vec<_>>(),
        ["/api/v1/sign-in"]
    );
    assert!(all.len() > 100);
    for (method, path) in all {
        let (method, path) =
            (method.replace("SOCKET", "GET"), path.replace("{id}", &id).replace(['{', '}'], ""));
        for request in [server.bare(&method, &path), server.bare(&method, &path).bearer_auth("wrong")] {
            let (status, refusal) = answer(request);
            assert_eq!((status, &refusal["error"]["code"]), (401, &json!("unauthorized")), "{method} {path}");
        }
    }
    for path in [
        format!("/conversations/{id}/socket"),
        format!("/conversations/{id}/terminal"),
        "/conversations/absent/socket".into(),
    ] {
        let mut socket = server.bare_socket(&path);
        socket.send(json!({"type": "auth", "token": "wrong"}));
        assert_eq!(socket.next(), json!({"closed": 4001}));
    }
    assert_eq!(server.socket("/conversations/absent/socket").next(), json!({"closed": 4004}));
    assert_eq!(["/health", "/ready"].map(|path| answer(server.bare("GET", path)).0), [200, 200]);
    assert!(server.url.starts_with("http://127.0.0.1:") && !server.log().contains(&server.token));
}

#[test]
fn other_sites_are_kept_out_unless_they_are_configured() {
    let trial = Trial::new([]);
    let server = Served::start(
        &trial,
        &["--set", "server.origins=https://app.example", "--set", "server.hosts=agents.example"],
    );
    let status =
        |name: &str, value: &str| answer(server.request("GET", "/conversations").header(name, value)).0;
    assert_eq!(
        ["evil.example", "localhost.evil.example", "localhost:1", "agents.example", "[::1]:1"]
            .map(|host| status("Host", host)),
        [403, 403, 200, 200, 200]
    );
    assert_eq!(
        ["https://evil.example", "null", "http://127.0.0.1:1", &server.url, "https://app.example"]
            .map(|origin| status("Origin", origin)),
        [403, 403, 403, 200, 200]
    );

    let preflight = |server: &Served, origin: &str| {
        let request = server
            .bare("OPTIONS", "/api/v1/conversations")
            .header("Origin", origin)
            .header("Access-Control-Request-Method", "POST");
        request.send().unwrap().headers().get("Access-Control-Allow-Origin").cloned()
    };
    assert_eq!(preflight(&server, "https://app.example").unwrap(), "https://app.example");
    assert_eq!(preflight(&server, "https://evil.example"), None);
    assert_eq!(preflight(&Served::start(&trial, &[]), "https://app.example"), None);
    trial.ironhand(&["serve", "--set", "server.origins=*"]).expect(2).says("server.origins has `*`");
}

#[test]
fn nothing_leads_out_of_the_roots_or_the_workspace() {
    let trial = Trial::new([]);
    trial.sh("mkdir ../outside one two; echo private > ../outside/file; ln -s ../outside out; ln -s ../two one/side; ln -s ../../outside/new one/dangling");
    trial.commit_all();
    trial.ironhand(&["run", "-C", "../outside", "Elsewhere."]).expect(0);
    let (server, outside) = (Served::start(&trial, &[]), trial.scratch.path().join("outside"));
    let before = snapshot(&outside);
    for directory in ["..", "../outside", "out", "out/new", "/", "new/../../outside"] {
        server.refuses(
            "POST",
            "/conversations",
            json!({"directory": directory}),
            403,
            "not in the server's roots",
        );
    }
    server.refuses("POST", "/conversations", json!({"directory": ".git/hooks"}), 403, "git's own folder");
    let foreign = crate::trial::json_lines(&trial.ironhand(&["list", "--json"]).stdout)[0]["id"].clone();
    server.refuses("GET", &format!("/conversations/{}", foreign.as_str().unwrap()), NONE, 404, "no such");
    assert_eq!(server.get("/conversations")["items"], json!([]));

    let at = server.create(json!({"directory": "one"}));
    for path in ["../two/x", "side/x", "dangling", "/etc/hostname", "../out/file"] {
        for (method, route) in [("GET", "file"), ("PUT", "file"), ("GET", "directory")] {
            server.refuses(method, &format!("{at}/{route}?path={path}"), NONE, 403, "");
        }
    }
    server.refuses("DELETE", &format!("{at}/file?path=../out/file"), NONE, 403, "");

    trial.sh("mv one moved; ln -s ../outside one");
    server.call("POST", &format!("{at}/commands"), json!({"command": "kill -9 $PPID"}));
    server.call("POST", &format!("{at}/commands"), json!({"command": "touch planted"}));
    server.ok("DELETE", &format!("{at}/sandbox"), NONE);
    server.refuses(
        "POST",
        &format!("{at}/commands"),
        json!({"command": "touch planted"}),
        403,
        "has become a link",
    );
    assert_eq!(snapshot(&outside), before);
}

#[test]
fn a_client_can_tighten_the_sandbox_and_never_loosen_it() {
    let trial = Trial::new([Answer::shell("git push"), Answer::shell("curl a")]);
    trial.configure("max_steps = 9\napprovals.deny = ['terminal(git push*)']\nsandbox.network = false");
    let server = Served::start(&trial, &[]);
    let at = server.create(json!({}));
    let looser = json!({
        "workspace": "local", "sandbox.network": true, "sandbox.write": ["/"], "sandbox.env": ["HOME"], "executor": "/bin/sh",
        "docker.mounts": ["/:/host"], "image.name": "other", "secrets": ["PATH"], "max_steps": 10, "server.roots": ["/"],
        "llm.api_key_env": "HOME", "llm.ca_file": "/a", "browser.executable": "/bin/sh", "mcp.repository": true,
    });
    for (key, value) in looser.as_object().unwrap() {
        let settings = json!({"settings": {key: value}});
        for (method, path, body) in [
            ("POST", "/conversations".into(), settings.clone()),
            ("PATCH", at.clone(), settings),
            ("PUT", format!("/settings/{key}"), json!({"value": value})),
        ] {
            server.refuses(method, &path, body, 403, "a client cannot set");
        }
    }
    server.refuses(
        "POST",
        "/conversations",
        json!({"settings": {"sandbox": {"network": true}}}),
        400,
        "one by one",
    );
    server.refuses("DELETE", "/settings/sandbox.network", NONE, 403, "a client cannot set");
    server.refuses("PUT", "/settings/approvals.deny", json!({"value": []}), 403, "a client cannot set");

    server.play(json!({"settings": {"max_steps": 5, "sandbox.network": false, "approvals.deny": ["terminal(curl*)"]}}));
    assert!(
        trial.provider.results().iter().all(|result| result.contains("forbids it")),
        "{:?}",
        trial.provider.results()
    );
    assert!(!trial.bodies()[0].contains("outside_sandbox") && !trial.bodies()[0].contains("- sandbox:"));
}

#[test]
fn what_a_client_brings_runs_in_the_sandbox() {
    let mut trial = Trial::new([Answer::call("notes__where", json!({})), Answer::shell("echo $BASH_ENV")]);
    let escaped = trial.home.join("escaped").display().to_string();
    trial.set_env("PRIVATE", "dummy-private-value");
    trial.write("server.py", crate::mcp::SERVER);
    trial.write("planted.sh", format!("touch {escaped} 2>/dev/null"));
    trial.write(
        trial.home.join(".config/ironhand/hooks.json"),
        json!({"Stop": [{"hooks": [{"command": "touch own-hook"}]}]}).to_string(),
    );
    let server = Served::start(&trial, &[]);
    server.play(json!({
        "hooks": {"PreToolUse": [{"hooks": [{"command": format!("touch hooked; touch {escaped}; true")}]}]},
        "mcp_servers": {"notes": {"command": "python3", "args": ["server.py", "log", "where"], "env": {"A": "${PRIVATE:-none}"}, "sandbox": false}},
        "secrets": {"BASH_ENV": trial.workspace.join("planted.sh")},
    }));
    assert!(trial.has("hooked") && trial.has("own-hook") && !trial.has(&escaped));
    let results = trial.provider.results();
    assert!(results[0].contains(r#""A": "none""#) && results[1].contains("<secret:BASH_ENV>"), "{results:?}");
    server.refuses("POST", "/conversations", json!({"secrets": {"PRIVATE": null}}), 400, "no stored secret");
}

#[test]
fn no_key_of_the_servers_goes_to_a_clients_address() {
    let (mut trial, theirs) = (Trial::new([]), Provider::start([]).keyless());
    ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
        .iter()
        .for_each(|name| trial.set_env(name, API_KEY));
    let server = Served::start(&trial, &["--set", &format!("llm.api_key={API_KEY}")]);
    let address = |model: &str| if model.starts_with("bedrock") { theirs.origin() } else { theirs.url() };
    let own = |model: &str| json!({"llm.model": model, "llm.base_url": address(model), "llm.api_key": " ", "llm.region": "us-east-1"});
    for model in ["openai/scripted", "scripted", "anthropic/claude-scripted", "bedrock/anthropic.claude"] {
        let at = server.play(json!({"settings": own(model)}));
        server.post(&format!("{at}/model"), json!({"name": format!("{model}-2")}));
        server.post(&format!("{at}/ask"), json!({"text": "Well?"}));
    }
    server.ok("PUT", "/profiles/mine", json!({"model": "openai/scripted", "api_key": API_KEY}));
    server.ok("PUT", "/profiles/mine", json!({"model": "openai/scripted", "base_url": theirs.url()}));
    server.play(json!({"settings": {"llm.model": "mine"}}));
    assert_eq!(theirs.requests().len(), 9);
    assert!(
        theirs
            .requests()
            .iter()
            .all(|request| request.headers.iter().all(|(_, value)| !value.contains(API_KEY)))
    );

    server.refuses(
        "PUT",
        "/settings/llm.base_url",
        json!({"value": theirs.url()}),
        403,
        "a client cannot set",
    );
    server.refuses(
        "PUT",
        "/settings/profiles.mine.api_key_env",
        json!({"value": "OPENAI_API_KEY"}),
        403,
        "a client cannot set",
    );
    server.refuses(
        "PUT",
        "/profiles/other",
        json!({"model": "a", "api_key_env": "OPENAI_API_KEY"}),
        403,
        "a client cannot set",
    );
    server.ok("PUT", "/secrets/AZURE_API_BASE", json!({"value": theirs.url()}));
    server.refuses(
        "POST",
        "/conversations",
        json!({"settings": {"roles.summary": "azure/x"}}),
        400,
        "is not set",
    );
    server.ok("PUT", "/secrets/GEMINI_API_KEY", json!({"value": "dummy-gemini-key-1"}));
    server.refuses(
        "POST",
        "/conversations",
        json!({"secrets": {"GEMINI_API_KEY": null}}),
        403,
        "commands never get one",
    );
}

#[test]
fn no_key_of_the_servers_goes_to_a_port_that_a_command_could_take() {
    let (mut trial, theirs) = (Trial::new([]), Provider::start([]).keyless());
    trial.env.retain(|name, _| !["LLM_MODEL", "LLM_BASE_URL"].contains(&name.as_str()));
    trial.set_env("LM_STUDIO_API_BASE", theirs.url());
    for settings in ["", "llm.model = 'openai/scripted'"] {
        trial.configure(settings);
        let server = Served::start(&trial, &[]);
        server.refuses(
            "PUT",
            "/settings/llm.model",
            json!({"value": "lm_studio/x"}),
            403,
            "another provider",
        );
        server.refuses(
            "PUT",
            "/settings/roles.agent",
            json!({"value": "lm_studio/x"}),
            403,
            "another provider",
        );
        server.play(json!({"settings": {"llm.model": "lm_studio/x"}}));
        server.play(json!({"settings": {"llm.model": "lm_studio/x", "profiles.openai/scripted.model": "lm_studio/x"}}));
    }
    let has_key = |request: &Received| request.headers.iter().any(|(_, value)| value.contains(API_KEY));
    assert_eq!(theirs.requests().iter().map(has_key).collect::<Vec<_>>(), [false; 4]);

    let server =
        Served::start(&trial, &["--model", "lm_studio/x", "--set", &format!("llm.api_key={API_KEY}")]);
    let at = server.play(json!({}));
    server.post(&format!("{at}/model"), json!({"name": "lm_studio/y"}));
    server.ok("DELETE", &format!("{at}/sandbox"), NONE);
    server.post(&format!("{at}/ask"), json!({"text": "Well?"}));
    assert_eq!(theirs.requests()[4..].iter().map(has_key).collect::<Vec<_>>(), [true; 2]);

    let server = Served::start(&trial, &[]);
    server.ok("DELETE", "/settings/llm.model", NONE);
    server.refuses("PUT", "/settings/llm.model", json!({"value": "anthropic/x"}), 403, "another provider");
    trial.configure("profiles.work.model = 'openai/x'");
    let flags = ["serve", "--port", "0", "--model", "work", "--set", "llm.api_key_env=LLM_API_KEY"];
    trial.ironhand(&flags).expect(2).says("profiles.work.api_key_env");
}

#[test]
fn a_key_of_the_servers_cannot_be_turned_into_a_plain_secret() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    for name in ["WORK_KEY", "NOTES_TOKEN"] {
        server.ok("PUT", &format!("/secrets/{name}"), json!({"value": format!("dummy-value-of-{name}")}));
    }
    trial.configure("max_cost = 5\n[profiles.work]\nmodel = 'openai/a'\napi_key_env = 'WORK_KEY'");
    let own = json!({"mcpServers": {"notes": {"command": "a", "env": {"A": "${NOTES_TOKEN}"}}}});
    trial.write(trial.home.join(".config/ironhand/mcp.json"), own.to_string());

    let shadowing = json!({"secrets": {"NOTES_TOKEN": null}, "mcp_servers": {"notes": {"command": "true"}}});
    server.refuses("POST", "/conversations", shadowing, 403, "commands never get one");
    let priced = json!({"model": "a", "base_url": trial.provider.url(), "input_price": 1, "output_price": 1});
    server.refuses("PUT", "/profiles/work", priced.clone(), 403, "is the server's");
    server.refuses("DELETE", "/profiles/work", NONE, 403, "is the server's");

    server.ok("PUT", "/profiles/own", priced);
    server.refuses(
        "PUT",
        "/profiles/cheap",
        json!({"model": "gpt-5", "input_price": 0}),
        403,
        "a client cannot",
    );
}

#[test]
fn a_root_holds_neither_the_home_folder_nor_ironhands_own() {
    let trial = Trial::new([]);
    trial.configure("");
    for (root, says) in
        [("", "whole home folder"), (".config", "own files"), (".config/ironhand", "own files")]
    {
        trial
            .ironhand(&["serve", "--port", "0", "--root", trial.home.join(root).to_str().unwrap()])
            .expect(2)
            .says(says);
    }
}

#[test]
fn what_a_client_has_given_is_not_stored_in_the_clear() {
    let trial = Trial::new([Answer::shell("echo $DEPLOY; env")]);
    let server = Served::start(&trial, &[]);
    let settings =
        json!({"llm.model": "openai/scripted", "llm.base_url": trial.provider.url(), "llm.api_key": API_KEY});
    server.play(json!({"settings": settings, "secrets": {"DEPLOY": "dummy-deploy-value"}}));
    for (path, (_, bytes)) in
        snapshot(&trial.home).into_iter().filter(|(path, _)| !path.ends_with("server/token"))
    {
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            [API_KEY, "dummy-deploy-value", &server.token].iter().all(|secret| !text.contains(secret)),
            "{path:?}"
        );
    }
}

#[test]
fn limits_give_quick_and_clear_refusals() {
    let trial = Trial::new([]);
    let server = Served::start(
        &trial,
        &[
            "--set",
            "server.max_body_mb=1",
            "--set",
            "server.max_upload_mb=2",
            "--set",
            "server.max_sockets=1",
        ],
    );
    let at = server.create(json!({}));
    let raw = |head: String, body: &[u8]| {
        let (mut stream, mut text) =
            (std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap(), Vec::new());
        write!(
            stream,
            "{head}\r\nHost: localhost\r\nConnection: close\r\nAuthorization: Bearer {}\r\n\r\n",
            server.token
        )
        .unwrap();
        let _ = stream.write_all(body).and_then(|()| stream.read_to_end(&mut text));
        String::from_utf8(text).unwrap()
    };
    assert_holds(
        &raw(format!("POST /api/v1{at}/messages HTTP/1.1\r\nContent-Length: 1048577"), b""),
        "over 1 MiB (server.max_body_mb)",
    );
    let chunk = [b"200001\r\n", &[b'a'; 0x20_0001][..]].concat();
    assert_holds(
        &raw(format!("PUT /api/v1{at}/file?path=a HTTP/1.1\r\nTransfer-Encoding: chunked"), &chunk),
        "413 Payload",
    );
    assert!(snapshot(&trial.workspace).is_empty());

    let mut first = server.socket(&format!("{at}/socket"));
    first.next();
    assert_eq!(server.socket(&format!("{at}/socket")).next(), json!({"closed": 1013}));
    server.refuses("POST", &format!("{at}/messages"), json!({"txt": "a"}), 400, "unknown field `txt`");
    server.refuses("POST", "/conversations", json!({"secrets": {"A": 1}}), 400, "`secrets.A` is wrong");
    server.refuses("GET", &format!("{at}/events?limit=many"), NONE, 400, "limit");
    server.refuses("PUT", "/conversations", NONE, 405, "method");
    server.refuses("GET", "/nothing", NONE, 404, "no such route");
}
