//! `ironhand mcp`, and the file that it edits.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::trial::{Trial, assert_holds, wait};

fn saved(trial: &Trial) -> Value {
    serde_json::from_str(&trial.read(trial.mcp_file())).unwrap()
}

#[test]
fn servers_are_added_listed_and_removed_and_the_rest_of_the_file_is_kept() {
    let trial = Trial::new([]);
    let before =
        json!({"theme": "dark", "mcpServers": {"old": {"command": "old\u{1b}[2J", "autoApprove": ["x"]}}});
    let real = trial.home.join("dotfiles/mcp.json");
    trial.write(&real, format!("\u{feff}{before:#}").replace('\n', "\r\n"));
    trial.configure("");
    symlink(&real, trial.mcp_file()).unwrap();

    trial.sh(r#"
        "$0" mcp add web --transport http --header 'Authorization: Bearer dummy-one' 'https://a.test/mcp?k=dummy-two'
        "$0" mcp add local --transport stdio --env 'KEY=a=${LATER}' npx -- -y notes --token dummy-three
        "$0" mcp disable local"#);
    let local = json!({
        "command": "npx", "args": ["-y", "notes", "--token", "dummy-three"], "env": {"KEY": "a=${LATER}"}, "enabled": false
    });
    assert_eq!(saved(&trial)["mcpServers"]["local"], local);
    assert_eq!(
        trial.ironhand(&["mcp", "list"]).expect(0).stdout,
        "NAME   TRANSPORT  STATE     TARGET\n\
         local  stdio      disabled  npx -y notes --token …\n\
         old    stdio      enabled   old␛[2J\n\
         web    http       enabled   https://a.test/mcp?…\n"
    );
    trial.sh(r#""$0" mcp enable local"#);
    trial.ironhand(&["mcp", "list"]).expect(0).says("`local`: the variable LATER is not set");

    trial.sh(r#""$0" mcp remove web; "$0" mcp remove local"#);
    assert_eq!(saved(&trial).to_string(), before.to_string());
    assert!(trial.mcp_file().is_symlink());
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn additions_at_the_same_time_are_all_kept() {
    let trial = Trial::new([]);
    let adding: Vec<_> = (0..8).map(|n| trial.spawn(&["mcp", "add", &format!("s{n}"), "true"])).collect();
    adding.into_iter().for_each(|child| drop(wait(child).expect(0)));
    assert_eq!(saved(&trial)["mcpServers"].as_object().unwrap().len(), 8);
}

#[test]
fn mistakes_are_explained_and_change_nothing() {
    let trial = Trial::new([]);
    trial.set_servers(json!({"old": {"command": "true"}}));
    let before = saved(&trial);
    for (line, expected) in [
        ("add old true", "of that name already"),
        ("add new --transport sse https://a.test/sse", "`sse` transport is not supported"),
        ("add new --transport http a.test/hush", "starts with https://"),
        ("add new --header hush https://a.test", "write --header 'NAME: VALUE'"),
        ("add new --env A=hush https://a.test", "variables are for programs"),
        ("add new --auth oauth true", "OAuth are for HTTP servers"),
        ("remove new", "there is no MCP server `new`"),
        ("login old", "it is a program"),
    ] {
        let args: Vec<_> = ["mcp"].into_iter().chain(line.split(' ')).collect();
        assert!(!trial.ironhand(&args).expect(2).says(expected).stderr.contains("hush"));
    }
    assert_eq!(saved(&trial), before);

    let broken = "{\"mcpServers\": {\n\"a\": {\"command\": \"hush\",}}}";
    trial.write(trial.mcp_file(), broken);
    for ended in [trial.ironhand(&["mcp", "add", "new", "true"]), trial.run(&[])] {
        assert!(
            !ended.expect(2).says("mcp.json is not JSON: trailing comma at line 2").stderr.contains("hush")
        );
    }
    assert_eq!(trial.read(trial.mcp_file()), broken);
}

#[test]
fn check_starts_the_server_and_says_what_came_of_it() {
    let trial = Trial::new([]);
    trial.set_servers(json!({"notes": trial.notes_server("b,a"), "gone": {"command": "no-such-server"}}));
    for _ in 0..2 {
        assert_holds(&trial.ironhand(&["mcp", "check", "notes"]).expect(0).stdout, "Tools: 2\n  a\n  b\n");
    }
    assert_eq!(trial.noted("start"), 2);
    trial.ironhand(&["mcp", "check", "gone"]).expect(1).says("there is no program `no-such-server`");
}
