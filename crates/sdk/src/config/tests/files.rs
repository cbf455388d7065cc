use serde_json::json;

use super::rig::*;
use crate::Config;

const USERS_YAML: &str = "home/.config/ironhand/config.yaml";

#[test]
fn every_value_knows_its_origin() {
    let mut rig = Rig::with(&[
        (USERS, "max_steps = 9\n[approvals]\ndeny = ['a']"),
        ("work/.ironhand/config.yml", "plan: true\napprovals:\n  deny: [b]\n"),
        ("work/.env", "PORT=1\nLLM_BASE_URL=http://localhost:1"),
    ]);
    rig.export("LLM_MODEL", "m");
    let config = rig.trusting("work/.env").set("approvals.deny", "c").unwrap();
    let settings = config.overview().settings;
    let origins = |key: &str| {
        let all = settings.iter().find(|setting| setting.key == key).unwrap().origins.join("; ");
        all.replace(rig.path("").to_str().unwrap(), "")
    };
    assert_eq!(
        ["workspace", "llm.model", "llm.base_url", "approvals.deny"].map(origins),
        [
            "",
            "the variable LLM_MODEL",
            "work/.env, line 2",
            "home/.config/ironhand/config.toml, line 3; work/.ironhand/config.yml, line 3; a flag"
        ]
    );
    assert_eq!(config.settings.approvals.deny, ["a", "b", "c"]);
}

#[test]
fn yaml_says_what_toml_does() {
    let toml =
        "max_cost = 2.5\nsandbox.network = false\nllm.temperature = 1\n[profiles.'gpt-4.1']\nmodel = 'm'";
    let yaml = "---\nmax_cost: 2.5\nsandbox:\n  network: off\nllm.temperature: 1\nroles:\nprofiles:\n  gpt-4.1: {model: m}";
    let expected = json!({"max_cost": 2.5, "llm.temperature": 1, "profiles.gpt-4.1.model": "m", "sandbox.network": false});
    for file in [(USERS, toml), (USERS_YAML, yaml)] {
        assert_eq!(given(&Rig::with(&[file]).config()), expected);
    }
    assert_eq!(given(&Rig::with(&[(USERS_YAML, "# nothing yet\n")]).config()), json!({}));
    let both = Rig::with(&[(USERS, toml), (USERS_YAML, yaml)]);
    assert_holds(&both.load().unwrap_err().to_string(), "keep one of them");
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    for (file, text, expected) in [
        (
            USERS,
            "\n[sandbx]\n\nnetwork = false",
            "line 2: there is no setting `sandbx`; did you mean `sandbox`?",
        ),
        (USERS, "model = 'sk-123'", "did you mean `llm.model`?"),
        (USERS, "LLM_MODEL = 'sk-123'", "did you mean `llm.model`?"),
        (USERS, "[llm]\nmax_iterations = 3", "did you mean `max_steps`?"),
        (USERS, "[profiles.a]\nbase-url = 'sk-123'", "did you mean `profiles.a.base_url`?"),
        (USERS, "[store]\nzzz = 1", "there is no setting `store.zzz`; use one of `fsync`, `url`"),
        (PROJECTS, "\napprovals.deny = ['Bash(ls)', 'x(']", "line 2: approvals.deny has the rule `x(`"),
        (PROJECTS, "[aprovals]", "line 1: there is no setting `aprovals`; did you mean `approvals`?"),
        (
            USERS_YAML,
            "tools: [a]\nllm:\n  modle: sk-123",
            "line 3: there is no setting `llm.modle`; did you mean `llm.model`?",
        ),
        (USERS_YAML, "llm:\n  model: 4.10", "line 2: the setting `llm.model` must be text, in quotes"),
        (USERS_YAML, "sandbox:\n  read: sk-123", "line 2: the setting `sandbox.read` must be a list"),
        (USERS_YAML, "sandbox:\n  network:", "line 2: the setting `sandbox.network` has no value"),
        (USERS_YAML, "sandbox:\n  netwrk:", "did you mean `sandbox.network`?"),
        (USERS_YAML, "plan: true\nplan: false", "line 2: "),
        (USERS_YAML, "llm:\n  api_key: \"sk-123\n", "config.yaml, line "),
        (USERS_YAML, "max_steps = sk-123", "must hold settings by name"),
        (USERS_YAML, "plan: true\n---\nplan: false", "config.yaml"),
    ] {
        let message = Rig::with(&[(file, text)]).load().unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("sk-123"), "{text}\n{message}");
    }
}

#[test]
fn the_overview_shows_no_key() {
    let file = "[llm]\napi_key = 'k1'\napi_key_env = 'sk-k2'\nbase_url = 'https://me:k3@host/v1?key=k4'\n\
                [verify]\ncommand = 'check long-secret-k5'";
    let rig = Rig::with(&[(USERS, file)]);
    rig.store("TOKEN", "long-secret-k5");
    let expected = json!({
        "llm.api_key": "(hidden)",
        "llm.api_key_env": "(hidden)",
        "llm.base_url": "https://…@host/v1?…",
        "verify.command": "check <secret:TOKEN>",
    });
    assert_eq!(given(&rig.config()), expected);
}

#[test]
fn saving_keeps_the_rest_of_the_file() {
    let save_all = |file, before: &str| {
        let rig = Rig::with(&[(file, before)]);
        let config = rig.config();
        for (key, value) in
            [("llm.model", "4.10"), ("llm.vision", "off"), ("sandbox.read", "/b \"c\""), ("stuck.polls", "9")]
        {
            config.save(key, value).unwrap();
        }
        config.unsave("plan").unwrap();
        rig.read(file)
    };
    assert_eq!(
        save_all(
            USERS,
            "plan = true\r\nsandbox.read = ['/a']\r\n# Mine\r\n[llm]\r\nmodel  = 'old' # why\r\n"
        ),
        "sandbox.read = ['/a', \"/b \\\"c\\\"\"]\r\n# Mine\r\n[llm]\r\nmodel  = \"4.10\" # why\r\nvision = false\r\n\r\n\
         [stuck]\r\npolls = 9\r\n"
    );
    assert_eq!(
        save_all(USERS_YAML, "plan: true\nsandbox:\n  read:\n  - /a\n# Mine\nllm:\n    model: old # why\n"),
        "sandbox:\n  read:\n  - /a\n  - \"/b \\\"c\\\"\"\n# Mine\nllm:\n    vision: false\n    model: \"4.10\" # why\n\
         stuck:\n  polls: 9\n"
    );
    let rig = Rig::with(&[(USERS, "#:schema ./schema.json\n")]);
    rig.config().save("max_cost", "none").unwrap();
    assert_eq!(rig.read(USERS), "#:schema ./schema.json\nmax_cost = \"none\"\n");
}

#[test]
fn comments_outlast_a_removal_and_a_longer_list() {
    for (file, before, after) in [
        (
            USERS,
            "# Top\nplan = true\n[sandbox]\nread = [\n  '/a', # one\n  '/b' # two\n]\n",
            "# Top\n[sandbox]\nread = [\n  '/a', # one\n  '/b', # two\n  \"/c\",\n]\n",
        ),
        (
            USERS_YAML,
            "# Top\nplan: true\nsandbox:\n  read:\n    - /a # one\n\n# two\n    - /b\n  # End\n",
            "# Top\nsandbox:\n  read:\n    - /a # one\n\n# two\n    - /b\n    - \"/c\"\n  # End\n",
        ),
    ] {
        let rig = Rig::with(&[(file, before)]);
        rig.config().unsave("plan").unwrap();
        rig.config().save("sandbox.read", "/c").unwrap();
        assert_eq!(rig.read(file), after);
    }
}

#[test]
fn tools_are_saved_as_the_flag_takes_them() {
    let rig = Rig::with(&[]);
    rig.config().save("tools", "terminal, grep").unwrap();
    assert_eq!(given(&rig.config()), json!({"tools": ["terminal", "grep"]}));
}

#[test]
fn what_cannot_be_saved_leaves_the_file_alone() {
    let before = "llm: {model: a, temperature: 1}\n";
    let rig = Rig::with(&[(USERS_YAML, before)]);
    for (key, value, expected) in [
        ("llm.model", "b", "edit it by hand"),
        ("max_step", "1", "did you mean `max_steps`?"),
        ("max_steps", "0", "must be a whole number from 1"),
        ("llm.api_key", "sk-123", "ironhand secret set"),
        ("llm.api_key_env", "sk-123", "takes the name of a variable"),
        ("secrets", "sk-123", "takes the name of a secret"),
        ("secrets", "ABSENT", "a secret that exists"),
        ("approvals.deny", "terminal(git push", "must end with `)`"),
        ("llm", "{api_key = 'sk-123'}", "one by one"),
    ] {
        assert_holds(&rig.config().save(key, value).unwrap_err().to_string(), expected);
    }
    assert_eq!(rig.read(USERS_YAML), before);
}

#[test]
fn the_published_schema_is_the_generated_one() {
    let published: serde_json::Value =
        serde_json::from_str(include_str!("../../../../../docs/config.schema.json")).unwrap();
    assert!(published == Config::schema(), "run: cargo run -- config schema > docs/config.schema.json");
}

#[test]
fn every_default_in_the_schema_is_a_valid_value() {
    let config = Rig::with(&[]).config();
    let defaults: Vec<_> = config.overview().settings.into_iter().filter(|it| !it.value.is_null()).collect();
    assert!(defaults.len() > 30);
    defaults.iter().try_fold(config, |config, it| config.set(&it.key, &it.value)).unwrap();
}
