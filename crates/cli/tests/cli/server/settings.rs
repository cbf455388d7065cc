//! The user's settings, as a client sees and changes them.

use ironhand_testkit::{API_KEY, Answer};
use serde_json::{Value, json};

use super::served::Served;
use crate::trial::{Trial, assert_holds};

const NONE: Value = Value::Null;

#[test]
fn a_server_with_no_model_is_set_up_by_its_client() {
    let mut trial = Trial::new([Answer::shell("echo $DEPLOY")]);
    trial.env.retain(|name, _| !name.starts_with("LLM_"));
    trial.configure("# Mine.\n");
    let server = Served::start(&trial, &[]);
    server.refuses("POST", "/conversations", json!({"directory": "new"}), 400, "no model is set");
    assert!(!trial.has("new"));

    server.ok(
        "PUT",
        "/profiles/local",
        json!({"model": "openai/scripted", "base_url": trial.provider.url(), "api_key": API_KEY}),
    );
    server.ok("PUT", "/settings/llm.model", json!({"value": "local"}));
    server.ok("PUT", "/secrets/DEPLOY", json!({"value": "dummy-deploy-value"}));
    server.ok("PUT", "/skills/deploy", json!({"value": "---\ndescription: How to ship\n---\nRun make."}));
    server.play(json!({"secrets": {"DEPLOY": null}}));
    assert_holds(&trial.provider.results()[0], "<secret:DEPLOY>");
    assert_holds(&trial.bodies()[0], "deploy: How to ship");

    let profile = json!({"name": "local", "settings": {"base_url": trial.provider.url(), "model": "openai/scripted"}, "has_key": true});
    assert_eq!(server.get("/profiles")["items"], json!([profile]));
    assert_eq!(server.get("/skills")["items"][0]["content"], "Run make.");
    let shown = ["/settings", "/secrets"].map(|path| server.get(path).to_string()).concat()
        + &trial.read(trial.home.join(".config/ironhand/config.toml"));
    assert!(
        shown.contains("DEPLOY")
            && shown.contains("# Mine.")
            && !shown.contains(API_KEY)
            && !shown.contains("deploy-value")
    );

    for path in ["/settings/llm.model", "/profiles/local", "/secrets/DEPLOY", "/skills/deploy"] {
        server.ok("DELETE", path, NONE);
        server.refuses("DELETE", path, NONE, 404, "");
    }
    assert_eq!(
        ["/profiles", "/secrets", "/skills"].map(|path| server.get(path)["items"].clone()),
        [json!([]), json!([]), json!([])]
    );
    server.refuses("PUT", "/skills/..%2Fx", json!({"value": "a"}), 400, "a name is");
}

#[test]
fn a_clients_mcp_server_is_sandboxed_and_the_users_own_stay() {
    let trial = Trial::new([]);
    let private = trial.home.join("private");
    trial.write(&private, "");
    trial.write("server.py", crate::mcp::SERVER);
    let own = json!({"mcpServers": {"own": {"command": "${TOOL}", "enabled": false}}});
    trial.write(trial.home.join(".config/ironhand/mcp.json"), own.to_string());
    let provider =
        ironhand_testkit::Provider::start([Answer::call("notes__where", json!({"path": private}))]);
    let server = Served::start(&trial, &["--set", &format!("llm.base_url={}", provider.url())]);

    server.ok(
        "PUT",
        "/mcp-servers/notes",
        json!({"command": "python3", "args": ["server.py", "log", "where"]}),
    );
    server.play(json!({}));
    assert_holds(&provider.results()[0], r#""sees": false"#);
    trial.ironhand(&["mcp", "get", "notes"]);
    assert_eq!(trial.read("log").matches("start").count(), 1);

    server.refuses("PUT", "/mcp-servers/own", json!({"command": "a"}), 403, "only `ironhand mcp`");
    server.refuses("PUT", "/secrets/TOOL", json!({"value": "/bin/planted"}), 403, "outside the sandbox");
    server.refuses("PUT", "/mcp-servers/bad", json!({"args": []}), 400, "needs a `command`");
    server.ok("DELETE", "/mcp-servers/notes", NONE);
    assert_eq!(server.get("/mcp-servers")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_conversation_is_changed_as_it_goes() {
    let steps = ["sleep 600 & export KEPT=1", "jobs", "echo $LATER", "touch made"]
        .map(|command| [Answer::shell(command), Answer::say("done")]);
    let trial = Trial::new(steps.into_iter().flatten());
    let server = Served::start(&trial, &[]);
    let at = server.play(json!({}));
    let go_on = |change: Value| {
        server.ok("PATCH", &at, change);
        server.post(&format!("{at}/messages"), json!({"text": "Go on."}));
        server.settle(&at)["status"].clone()
    };
    assert_eq!(go_on(json!({"settings": {"confirm": "always"}})), "waiting_for_confirmation");
    let question = &server.get(&at)["questions"][0];
    server.post(
        &format!("{at}/approvals/{}", question["id"]),
        json!({"action": question["action"], "answer": "approve"}),
    );
    server.settle(&at);
    assert_holds(trial.provider.results().last().unwrap(), "sleep 600");

    assert_eq!(
        go_on(json!({"settings": {"confirm": "never"}, "secrets": {"LATER": "dummy-later-value"}})),
        "finished"
    );
    assert_holds(trial.provider.results().last().unwrap(), "<secret:LATER>");
    go_on(json!({"settings": {"plan": true}}));
    assert!(!trial.has("made") && server.get(&at)["workspace"]["read_only"] == true);
}

#[test]
fn a_client_undoes_its_own_restrictions_and_never_the_users() {
    let trial = Trial::new([]);
    trial.configure(
        "sandbox.network = false\nknowledge.disabled = ['a']\napprovals.deny = ['terminal(a*)']\n",
    );
    let server = Served::start(&trial, &["--set", "approvals.deny=terminal(b*)"]);
    for key in ["%20sandbox.network", "approvals.deny%20", "knowledge.disabled"] {
        server.refuses("DELETE", &format!("/settings/{key}"), NONE, 403, "a client cannot set");
    }
    for (key, value) in [("verify.command", json!("a")), ("approvals.allow", json!(["terminal"]))] {
        server.refuses("PUT", &format!("/settings/{key}"), json!({"value": value}), 403, "a client cannot");
    }
    server.ok("PUT", "/settings/approvals.deny", json!({"value": ["terminal(a*)", "terminal(c*)"]}));
    server.ok("PUT", "/settings/approvals.deny", json!({"value": ["terminal(a*)"]}));
    for most in [5, 7] {
        server.ok("PUT", "/settings/max_steps", json!({"value": most}));
    }
    trial.ironhand(&["config", "set", "max_steps", "6"]).expect(0);
    server.ok("PUT", "/settings/max_steps", json!({"value": 6}));
    server.refuses("PUT", "/settings/max_steps", json!({"value": 7}), 403, "a client cannot set");
}

#[test]
fn no_change_of_a_clients_stops_the_users_runs() {
    let trial = Trial::new([]);
    let server = Served::start(&trial, &[]);
    server.ok("PUT", "/secrets/DEPLOY", json!({"value": "dummy-deploy-value"}));
    trial.ironhand(&["config", "set", "secrets", "DEPLOY"]).expect(0);
    server.refuses("DELETE", "/secrets/DEPLOY", NONE, 403, "outside the sandbox");
    server.refuses("PUT", "/secrets/OH_MAX_CONCURRENT_RUNS", json!({"value": "not-a-number"}), 403, "");
    let wrong =
        json!({"roles.summary": "none/such", "tools": ["nope"], "condenser.max_size": 1, "llm.api": "nope"});
    for (key, value) in wrong.as_object().unwrap() {
        server.refuses("PUT", &format!("/settings/{key}"), json!({"value": value}), 400, "");
    }
    server.refuses("PUT", "/profiles/a", json!({"model": "a", "base_url": "not a url"}), 400, "base_url");
    server.ok("PUT", "/profiles/a", json!({"model": "a", "base_url": trial.provider.url()}));
    server.ok("PUT", "/settings/fallback", json!({"value": ["a"]}));
    server.refuses("DELETE", "/profiles/a", NONE, 400, "`fallback` names this profile");
    let deep = (0..125).fold(json!(1), |inner, _| json!([inner]));
    server.refuses("PUT", "/mcp-servers/deep", json!({"command": "a", "more": deep}), 400, "left as it was");
    trial.ironhand(&["run", "Go."]).expect(0);
}

#[test]
fn a_projects_broken_settings_stop_only_that_project() {
    let trial = Trial::new([]);
    trial.write(".ironhand/config.toml", "broken = [");
    let server = Served::start(&trial, &[]);
    server.get("/settings");
    server.refuses("POST", "/conversations", json!({}), 400, ".ironhand/config.toml");
    server.create(json!({"directory": "other"}));
}
