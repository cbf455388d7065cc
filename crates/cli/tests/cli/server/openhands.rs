//! The unmodified `openhands-sdk`, against our server. Each case's other half is in `client.py`.

use ironhand_testkit::{Answer, Provider, Received};
use serde_json::{Value, json};

use super::served::Served;
use super::{beside_tests, rig};
use crate::trial::{Trial, wait};

/// A model that the client scripts: a message `do: [...]` lists the calls of each reply that follows it.
pub(super) fn obedient() -> Provider {
    Provider::responding(|request: &Received| {
        let body = request.json();
        let messages = body["messages"].as_array().unwrap();
        let text = |message: &Value| {
            message["content"]
                .as_str()
                .or(message["content"][0]["text"].as_str())
                .unwrap_or_default()
                .to_owned()
        };
        let script = messages
            .iter()
            .enumerate()
            .rev()
            .find_map(|(at, message)| Some((at, text(message).strip_prefix("do: ")?.to_owned())));
        let Some((at, script)) = script.filter(|_| request.offers_tools()) else {
            return Answer::say("An aside.");
        };
        let replies: Vec<Vec<(String, Value)>> =
            serde_json::from_str(script.lines().next().unwrap()).unwrap();
        let calls =
            replies.get(messages[at..].iter().filter(|message| message["role"] == "assistant").count());
        let call = |(tool, arguments): &(String, Value)| match tool.as_str() {
            "refuse" => Answer::error(400, json!({"error": {"message": "not today"}})),
            _ => Answer::call(tool, arguments.clone()),
        };
        calls.into_iter().flatten().map(call).reduce(Answer::and).unwrap_or(Answer::say("All done."))
    })
}

pub(super) fn client(trial: &Trial, arguments: &[&str]) -> String {
    python(trial, &[&[&*beside_tests("client.py")], arguments].concat())
}

/// The Python that has the client.
pub(crate) fn python(trial: &Trial, arguments: &[&str]) -> String {
    let mut python = trial.program(rig("IRONHAND_CLIENTS", "python"));
    python.envs([
        ("OPENHANDS_SUPPRESS_BANNER", "1"),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ("DO_NOT_TRACK", "1"),
        ("LOG_LEVEL", "ERROR"),
        ("LOG_JSON", "true"),
    ]);
    wait(python.arg("-I").args(arguments).spawn().unwrap()).expect(0).stdout
}

/// Importing the client takes most of the time, so each test has several cases.
fn check(cases: &[&str]) -> Trial {
    let mut trial = Trial::with_provider(obedient());
    trial.set_env("SESSION_API_KEY", "dummy-server-token");
    trial.write("notes.py", crate::mcp::SERVER);
    {
        let server = Served::start(&trial, &[]);
        server.ok("PUT", "/secrets/STORED", json!({"value": "dummy-stored-value"}));
        client(&trial, &[&[&*server.url], cases].concat());
    }
    trial
}

#[test]
#[ignore = "needs the clients' rig"]
fn its_client_runs_confirms_and_steers() {
    check(&[
        "every_tool_has_its_class",
        "slow_callbacks",
        "totals_on_the_way",
        "confirmation",
        "failures",
        "steering",
        "history",
        "attaching",
        "large_events",
    ]);
}

#[test]
#[ignore = "needs the clients' rig"]
fn its_client_brings_its_settings_and_uses_the_workspace() {
    let trial =
        check(&["extensions", "condenser", "servers_own_settings", "refusals", "workspace", "other_clients"]);
    let bodies = trial.bodies().concat();
    for told in [
        "Sign as Pat.",
        "Always be brief.",
        "Deploys need a ticket.",
        "A {{ plain }} prompt.",
        "You review.",
        "Be quick.",
    ] {
        assert!(bodies.contains(told), "the model was never told {told:?}");
    }
    assert!(!bodies.contains("dummy-stored-value") && !bodies.contains("dummy-given-value"));
}
