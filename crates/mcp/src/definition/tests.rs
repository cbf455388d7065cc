use serde_json::json;

use super::*;

fn variables(name: &str) -> Option<String> {
    let set = [("A", "1"), ("EMPTY", ""), ("NESTED", "${A}"), ("MY_TOKEN", "dummy-from-variable")];
    set.into_iter().find(|(known, _)| *known == name).map(|(_, value)| value.into())
}

fn entry(fields: Value) -> Entry {
    Entry { name: "a".into(), fields }
}

#[test]
fn variables_are_filled_in_once() {
    for (text, expected) in [
        ("${A}/${A:-2}/${B:-x:-y}", "1/1/x:-y"),
        ("[${EMPTY}] [${EMPTY:-d}] [${B:-}]", "[] [d] []"),
        ("${NESTED}", "${A}"),
        ("$A ${ ${a b} ${A} ${", "$A ${ ${a b} 1 ${"),
    ] {
        assert_eq!(expand(text, &variables).unwrap(), expected);
    }
}

#[test]
fn a_wrong_entry_is_explained_without_its_values() {
    for (fields, expected) in [
        (json!("hush"), "needs a `command` or a `url`"),
        (json!({"command": "hush", "url": "hush"}), "both"),
        (json!({"command": "x", "args": "hush"}), "`args` must be a list"),
        (json!({"command": "x", "env": {"A=hush": ""}}), "names in `env`"),
        (json!({"command": "x", "env": {"A": ["hush"]}}), "`env` must be an object"),
        (json!({"command": "x", "enabled": "false"}), "true or false"),
        (json!({"command": "hush${B}"}), "the variable B is not set"),
        (json!({"command": "x", "type": "http"}), "transport must be"),
        (json!({"url": "hush.test/mcp"}), "starts with https://"),
        (json!({"url": "https://a.test", "transport": "sse"}), "`sse` transport is not supported"),
        (json!({"url": "https://a.test", "headers": {"A": "hush\nhush"}}), "one line"),
    ] {
        let problem = entry(fields).resolve(&variables).err().unwrap();
        assert!(problem.contains(expected) && !problem.contains("hush"), "{problem}");
    }
}

#[test]
fn credentials_are_told_from_other_values() {
    let program = entry(json!({
        "command": "run",
        "args": ["--api-key", "dummy-1", "--token=dummy-2", "--header", "Authorization: Bearer dummy-3", "-v",
                 "postgres://me:dummy-4@db.test/x", "--port", 80, "${MY_TOKEN}"],
        "env": {"NODE_ENV": "production", "GITHUB_PAT": "dummy-5", "KEY_FILE": "/", "DB_PASSWORD": "stock"},
    }));
    let mut found = program.secrets(&variables);
    found.sort();
    assert_eq!(found, ["dummy-1", "dummy-2", "dummy-3", "dummy-4", "dummy-5", "dummy-from-variable"]);
    assert_eq!(
        program.target(),
        "run --api-key … --token=… --header Authorization: Bearer … -v postgres://me:…@db.test/x --port 80 ${MY_TOKEN}"
    );

    let key = "d0mmy".repeat(6);
    let remote =
        entry(json!({"url": format!("https://a.test/{key}/mcp?api_key=dummy-6&v=2"), "auth": "oauth"}));
    assert_eq!(remote.secrets(&variables), ["dummy-6", &key]);
    assert_eq!(remote.target(), "https://a.test/…/mcp?…");
}
