//! The reference server, `@modelcontextprotocol/server-everything`.

use ironhand_testkit::Answer;
use serde_json::json;

use super::{Web, call};
use crate::trial::{Trial, assert_holds, wait_until};

/// Left alone, the server takes a fixed port on every interface.
const ON_LOOPBACK: &str = "
const { Server } = require('net'), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1', () => console.log(`http://127.0.0.1:${this.address().port}`));
};
";

fn script() -> String {
    std::env::var("IRONHAND_MCP_EVERYTHING").expect("scripts/test-rigs sets IRONHAND_MCP_EVERYTHING")
}

fn tour() -> Trial {
    let code = "print(sorted(all__get_structured_content(location='Chicago')))";
    Trial::new([
        Answer::call("load_tools", json!({"name": "mcp_all"})),
        Answer::call("all__get_sum", json!({"a": 2, "b": 40})),
        Answer::call("all__get_sum", json!({"a": "two"})),
        call("all__get_tiny_image"),
        Answer::call("all__get_resource_reference", json!({"resourceType": "Text", "resourceId": 1})),
        Answer::call("python", json!({"code": code})),
        Answer::call("all__trigger_long_running_operation", json!({"duration": 600, "steps": 600})),
        Answer::call("all__echo", json!({"message": "still here"})),
        Answer::finish("Done."),
    ])
}

fn take(trial: &Trial) {
    let results = trial.play(&["--set", "mcp.call_timeout=5"]);
    assert!(trial.offered(0).is_empty() && trial.bodies()[0].len() < 12_000);
    for (index, expected) in [
        (1, "is 42"),
        (2, "Invalid arguments"),
        (4, "[Resource demo://resource/dynamic/text/1]"),
        (5, "['conditions', 'humidity', 'temperature']"),
        (6, "no answer came within 5 s"),
    ] {
        assert_holds(&results[index], expected);
    }
    assert_eq!(results[7], "Echo: still here");
    assert_eq!(trial.events_of("action_result")[3]["content"][1]["media_type"], "image/png");
}

#[test]
#[ignore = "needs node and the reference MCP server"]
fn the_reference_server_works_over_stdio() {
    let trial = tour();
    trial.ironhand(&["mcp", "add", "all", "node", &script(), "stdio"]).expect(0);
    take(&trial);
    wait_until("the server to end", || trial.processes().is_empty());
}

#[test]
#[ignore = "needs node and the reference MCP server"]
fn the_reference_server_works_over_http() {
    let trial = tour();
    let preload = trial.home.join("loopback.cjs");
    trial.write(&preload, ON_LOOPBACK);
    let web =
        Web::start(trial.program("node").arg("--require").arg(preload).args([&script(), "streamableHttp"]));
    trial.ironhand(&["mcp", "add", "all", &web.url()]).expect(0);
    take(&trial);
}
