//! `ironhand config`, and runs under a project's files.

use ironhand_testkit::{API_KEY, Answer, Provider};
use serde_json::{Value, json};

use crate::trial::{Trial, assert_holds};

fn overview(trial: &Trial) -> Value {
    serde_json::from_str(&trial.ironhand(&["config", "--json"]).expect(0).stdout).unwrap()
}

fn value(trial: &Trial, key: &str) -> Value {
    let overview = overview(trial);
    overview["settings"].as_array().unwrap().iter().find(|setting| setting["key"] == key).unwrap()["value"]
        .clone()
}

#[test]
fn settings_are_saved_and_shown_with_their_origins_and_no_key() {
    let trial = Trial::new([]);
    trial.ironhand(&["config", "set", "max_steps", "12"]).expect(0);
    trial
        .ironhand(&["config", "set", "llm.model", "other"])
        .expect(0)
        .says("overridden by the variable LLM_MODEL");
    trial.ironhand(&["config", "set", "max_stps", "1"]).expect(2).says("did you mean `max_steps`?");

    let shown = trial.ironhand(&["config", "--set", "plan=true"]).expect(0).stdout;
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let file = trial.home.join(".config/ironhand/config.toml");
    assert_holds(&words, &format!("max_steps = 12 from {}, line 1", file.display()));
    assert_holds(&words, "plan = true from a flag");
    assert_holds(&words, "llm.api_key = \"(hidden)\" from the variable LLM_API_KEY");
    assert!(!(shown + &overview(&trial).to_string()).contains(API_KEY));

    trial.ironhand(&["config", "unset", "max_steps"]).expect(0);
    assert_eq!(value(&trial, "max_steps"), 500);
    trial.ironhand(&["config", "unset", "max_steps"]).expect(2).says("has no setting");
}

#[test]
fn a_repository_chooses_the_endpoint_only_while_it_is_trusted() {
    let theirs = Provider::start([Answer::finish("theirs")]);
    let mut trial = Trial::new([Answer::finish("mine"), Answer::finish("mine again")]);
    trial.env.remove("LLM_BASE_URL");
    trial.configure(&format!("llm.base_url = '{}'", trial.provider.url()));
    trial.write(".ironhand/config.yaml", format!("llm:\n  base_url: {}\n", theirs.url()));

    assert_eq!(trial.run(&[]).expect(0).stdout, "mine\n");
    assert!(theirs.requests().is_empty());
    assert_holds(&trial.ironhand(&["config", "trust"]).expect(0).stdout, &theirs.url());
    assert_eq!(trial.run(&[]).expect(0).stdout, "theirs\n");
    assert_holds(&trial.ironhand(&["config", "untrust"]).expect(0).stdout, "no longer trusted");
    assert_eq!(trial.run(&[]).expect(0).stdout, "mine again\n");
}

#[test]
fn a_key_in_an_untrusted_dotenv_reaches_neither_the_model_nor_the_log() {
    const KEY: &str = "dummy-dotenv-key-0123";
    let trial = Trial::new([Answer::shell("cat .env notes.txt"), Answer::finish("done")]);
    trial.write(".env", format!("not a variable (\nOPENAI_API_KEY={KEY}\n"));
    trial.write("notes.txt", KEY);
    assert_holds(&trial.play(&[])[0], "<secret:OPENAI_API_KEY>");
    assert_eq!(trial.events_of("workspace_opened")[0]["hidden"], json!([".env"]));
    assert!(!(trial.bodies().concat() + &trial.ironhand(&["export", "last"]).stdout).contains(KEY));
}

#[test]
fn workspace_base_comes_from_the_environment_or_a_trusted_file() {
    let mut trial = Trial::new([]);
    trial.write("inner/.ironhand/config.toml", "max_steps = 3");
    trial.write(".env", "WORKSPACE_BASE=./inner");
    assert_eq!(value(&trial, "max_steps"), 500);
    trial.ironhand(&["config", "trust", ".env"]).expect(0);
    assert_eq!(value(&trial, "max_steps"), 3);
    assert_holds(
        &trial.ironhand(&["config"]).stdout,
        &format!("workspace is {}/inner.", trial.workspace.display()),
    );

    trial.set_env("WORKSPACE_BASE", "~/nowhere");
    trial.run(&[]).expect(2).says("~/nowhere as WORKSPACE_BASE, which is not a directory");
    trial.ironhand(&["config", "-C", "."]).expect(0);
}

#[test]
fn an_openhands_user_needs_no_settings() {
    let mut trial = Trial::new([Answer::finish("done")]);
    let [model, key, url] = ["LLM_MODEL", "LLM_API_KEY", "LLM_BASE_URL"].map(|name| trial.env.remove(name));
    let agent =
        json!({"kind": "Agent", "llm": {"model": model, "api_key": key, "base_url": url, "top_k": 5}});
    trial.write(trial.home.join(".openhands/agent_settings.json"), agent.to_string());
    assert_eq!(trial.run(&[]).expect(0).stdout, "done\n");
    assert_holds(&trial.ironhand(&["config"]).stdout, "not supported: llm.top_k");
}

#[test]
fn an_untrusted_file_is_named_and_loosens_nothing_in_a_resumed_conversation() {
    let trial = Trial::new([Answer::say("ready"), Answer::shell("touch made")]);
    trial.run(&["--confirm", "always"]).expect(0);
    trial.write(".ironhand/config.toml", "confirm = 'risky'\napprovals.allow = ['terminal']");
    trial.resume(&["Go on."]).expect(3).says("approvals.allow. Read it, then run: ironhand config trust");
    assert!(!trial.has("made"));
}

#[test]
fn a_run_works_in_workspace_base() {
    let mut trial = Trial::new([Answer::shell("touch made"), Answer::finish("done")]);
    trial.write("inner/keep", "");
    trial.set_env("WORKSPACE_BASE", "inner");
    trial.play(&[]);
    assert!(trial.has("inner/made"));
}

#[test]
fn a_mistake_is_not_in_the_way_of_its_repair() {
    let trial = Trial::new([Answer::say("ready")]);
    trial.configure("max_step = 3\nplan = 'x'\n[sandbx]");
    trial.ironhand(&["secret", "list"]).expect(0);
    trial.ironhand(&["config", "set", "plan", "false"]).expect(0).says("max_step");
    trial.ironhand(&["config", "unset", "max_step"]).expect(0);
    trial.ironhand(&["config", "unset", "sandbx"]).expect(0);
    assert_eq!(value(&trial, "plan"), false);

    trial.write(".ironhand/config.toml", "workspace = 'local'");
    trial.ironhand(&["config", "trust"]).expect(0);
    trial.write(".ironhand/config.toml", "foo = 1");
    for command in [&["list"][..], &["mcp", "list"], &["config", "set", "max_steps", "4"]] {
        trial.ironhand(command).expect(0).says("there is no setting `foo`");
    }
    assert_holds(&trial.ironhand(&["config", "untrust"]).expect(0).stdout, "no longer trusted");
    let report = trial.ironhand(&["doctor"]).expect(1).stdout;
    assert_holds(&report, "there is no setting `foo`");
    assert_holds(&report, "answers at");
}

#[test]
fn a_hidden_dotenv_is_named_and_can_be_granted() {
    let look = || [Answer::shell("cat .env"), Answer::finish("done")];
    let trial = Trial::new(look().into_iter().chain(look()));
    trial.write(".env", "OPENAI_API_KEY=dummy-app-key-0123\nDATABASE_URL=sqlite:///x\n");
    trial.run(&[]).expect(0).says(".env holds a model key or a secret");
    let grant = format!("sandbox.read={}/.env", trial.workspace.display());
    assert!(!trial.run(&["--set", &grant]).expect(0).stderr.contains("sandbox.read"));
    assert_holds(trial.provider.results().last().unwrap(), "<secret:OPENAI_API_KEY>\nDATABASE_URL");
    trial.write("large.env", "#\n".repeat(1 << 20));
    trial.run(&[]).expect(0).says("large.env is too large to search for keys");
}
