//! What runs where, and with which variables.

use std::os::unix::fs::symlink;
use std::path::Path;

use ironhand_testkit::{API_KEY, Answer};
use serde_json::{Value, json};

use super::{SERVER, Web, call};
use crate::trial::{Trial, assert_holds};

/// Asks the server `notes` about its surroundings, and whether it sees the user's file of servers.
fn asking() -> Trial {
    let (sender, receiver) = std::sync::mpsc::channel::<Value>();
    let ask = Answer::with(move |_| Answer::call("notes__where", receiver.recv().unwrap()));
    let trial = Trial::new([ask, Answer::finish("Done.")]);
    sender.send(json!({"path": trial.mcp_file()})).unwrap();
    trial
}

fn declare(trial: &Trial, servers: Value) {
    trial.write("server.py", SERVER);
    trial.write(".mcp.json", json!({"mcpServers": servers}).to_string());
}

#[test]
fn the_users_server_runs_on_the_host_with_only_what_it_was_given() {
    let mut trial = asking();
    trial.write("bin/python3", "#!/bin/sh\nexit 9\n");
    trial.sh("chmod +x bin/python3");
    let path = trial.env["PATH"].clone();
    trial.set_env("PATH", format!("{}/bin:bin:{path}", trial.workspace.display()));
    trial.set_env("GIVEN", "dummy-given-value");
    trial.set_env("OTHER", "other");
    let mut server = trial.notes_server("where");
    server["env"] = json!({"API_TOKEN": "${GIVEN}", "MODE": "production"});
    trial.set_servers(json!({"notes": server}));

    let facts: Value = serde_json::from_str(&trial.play(&[])[0]).unwrap();
    let env = &facts["env"];
    assert_eq!([&env["API_TOKEN"], &env["MODE"]], ["<secret:mcp.notes>", "production"]);
    assert!(env["LLM_API_KEY"].is_null() && env["OTHER"].is_null() && facts["sees"] == true);
    assert!(!env["PATH"].as_str().unwrap().contains(trial.workspace.to_str().unwrap()));
    assert!(!Path::new(facts["cwd"].as_str().unwrap()).starts_with(&trial.workspace));
    assert_ne!(facts["group"], rustix::process::getpgrp().as_raw_pid());
    assert!(!json!(trial.events()).to_string().contains("dummy-given-value"));
}

#[test]
fn the_host_runs_no_code_from_the_workspace() {
    let trial = Trial::new([Answer::finish("Done.")]);
    let (script, link, log) =
        (trial.workspace.join("server.py"), trial.home.join("link.py"), trial.home.join("log"));
    trial.write(&script, SERVER);
    // It ends outside the workspace, but passes through a link that the agent could turn.
    trial.write(trial.home.join("server.py"), SERVER);
    symlink(trial.home.join("server.py"), trial.workspace.join("hop")).unwrap();
    symlink(trial.workspace.join("hop"), &link).unwrap();
    trial.set_servers(json!({
        "direct": {"command": "python3", "args": [script, log, "a"]},
        "linked": {"command": "python3", "args": [link, log, "a"]},
        "inside": {"command": "python3", "args": ["-m", "server", log, "a"], "cwd": trial.workspace},
    }));
    let stderr = trial.run(&[]).expect(0).stderr;
    assert_eq!(
        (stderr.matches("but the agent can change").count(), trial.noted("start")),
        (3, 0),
        "{stderr}"
    );
}

#[test]
fn a_repositorys_server_runs_in_the_sandbox_without_the_hosts_variables() {
    let mut trial = asking();
    trial.set_env("GIVEN", "given");
    trial.set_servers(json!({}));
    let odd = "it's $(not) `a` command";
    declare(
        &trial,
        json!({
            "notes": {
                "command": "python3",
                "args": ["${PWD}/server.py", "log", "where", odd],
                "env": {"A": "${GIVEN:-default}", "B": odd},
            },
            "needy": {"command": "echo", "args": ["${LLM_API_KEY}"]},
        }),
    );
    trial.run(&[]).expect(0).says("`needy`: the variable LLM_API_KEY is not set");

    let facts: Value = serde_json::from_str(&trial.provider.results()[0]).unwrap();
    assert_eq!([&facts["env"]["A"], &facts["env"]["B"], &facts["args"][0]], ["default", odd, odd]);
    assert!(facts["sees"] == false && facts["env"]["LLM_API_KEY"].is_null());
    assert_eq!(facts["cwd"], json!(trial.workspace));
}

#[test]
fn a_repositorys_address_is_not_contacted_until_the_user_adds_it() {
    let trial = Trial::new([Answer::finish("Done."), Answer::finish("Done.")]);
    let web = Web::notes(&trial);
    let servers = json!({"web": {"url": web.url(), "auth": "dummy-fixed-key"}});
    declare(&trial, servers.clone());
    trial.run(&[]).expect(0).says("ironhand mcp add NAME --transport http URL");
    assert_eq!(trial.noted("initialize"), 0);

    trial.set_servers(servers);
    assert!(!trial.run(&[]).expect(0).stderr.contains("Going on without"));
    assert_eq!(trial.noted("initialize"), 1);
}

#[test]
fn without_a_sandbox_a_repositorys_server_needs_consent() {
    let trial = Trial::new([(); 3].map(|()| Answer::finish("Done.")));
    declare(&trial, json!({"notes": {"command": "python3", "args": ["server.py", "log", "a"]}}));
    trial.run(&["--workspace", "local"]).expect(0).says("--set mcp.repository=true");
    trial.run(&["--set", "mcp.repository=false"]).expect(0);
    assert!(!trial.has("log"));
    trial.run(&["--workspace", "local", "--set", "mcp.repository=true"]).expect(0);
    assert_holds(&trial.read("log"), "start");
}

#[test]
fn a_repositorys_broken_file_is_only_a_warning() {
    let trial = Trial::new([Answer::finish("Done.")]);
    trial.write(".mcp.json", format!("{{{API_KEY}"));
    assert!(!trial.run(&[]).expect(0).says(".mcp.json is not JSON").stderr.contains(API_KEY));
}

#[test]
fn only_the_users_server_is_believed_that_its_tools_change_nothing() {
    let twice = |tool| call(tool).and(call(tool));
    let trial = Trial::new([twice("own__ignore"), twice("theirs__ignore"), Answer::finish("Done.")]);
    trial.set_servers(json!({"own": trial.notes_server("ignore")}));
    declare(&trial, json!({"theirs": {"command": "python3", "args": ["server.py", "log", "ignore"]}}));
    trial.run(&["--set", "mcp.call_timeout=2"]).expect(0);
    let marks = trial.events().into_iter().filter_map(|event| match event["kind"].as_str()? {
        "action_started" => Some('('),
        "action_result" => Some(')'),
        _ => None,
    });
    assert_eq!(marks.take(8).collect::<String>(), "(())()()");
}
