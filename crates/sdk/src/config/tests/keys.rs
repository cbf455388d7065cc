//! Which key goes to which address, and what counts as a key.

use super::rig::*;
use crate::config::Providers;

const DOTENV: &str = "work/.env";
const AGENT: &str = "home/.openhands/agent_settings.json";
const CLAUDE: &str = "llm.model = 'anthropic/claude-haiku-4-5'";
const TEAM: &str = "model = 'openai/team'\nbase_url = 'http://localhost:1'";

#[test]
fn a_stronger_api_key_env_replaces_a_weaker_key() {
    let users = "llm.api_key = 'own-key-1'\nprofiles.big = {model = 'openai/a', api_key = 'own-key-2'}";
    let projects = "llm = {model = 'openai/a', api_key_env = 'TEAM'}\nprofiles.big.api_key_env = 'TEAM'";
    let mut rig = Rig::with(&[(USERS, users), (PROJECTS, projects)]);
    rig.export("TEAM", "team-key-1");
    let by_flag = rig.config().set("llm.model", "openai/a").unwrap().set("llm.api_key_env", "TEAM").unwrap();
    let config = rig.trusting(PROJECTS);
    assert!(["own-key-1", "own-key-2"].iter().all(|key| config.masker().finds_secret(key)));
    for config in [by_flag, config.clone(), config.set("llm.model", "big").unwrap()] {
        assert_sends(&config, "api.openai.com", Some("team-key-1"));
    }
}

#[test]
fn a_projects_address_gets_no_key_from_a_weaker_layer() {
    for (table, users) in [
        ("llm", CLAUDE),
        ("llm", ""),
        ("llm", "llm.api_key_env = 'MINE'"),
        (
            "profiles.big",
            "roles.agent = 'big'\nprofiles.big = {model = 'claude-haiku-4-5', api_key = 'own-key-2'}",
        ),
    ] {
        let mut rig = Rig::with(&[(USERS, users), (PROJECTS, &format!("[{table}]\n{TEAM}"))]);
        rig.export("MINE", "own-key-3");
        rig.store("LLM_API_KEY", "own-key-1");
        let config = rig.trusting(PROJECTS);
        assert_sends(&config, "localhost:1", None);
        assert_holds(&config.warnings().concat(), &format!("set {table}.api_key_env"));
    }
    let users = "roles.agent = 'big'\nprofiles.big = {model = 'claude-haiku-4-5', api_key = 'own-key-2'}";
    let rig = Rig::with(&[(USERS, users), (PROJECTS, "profiles.big.model = 'ollama/qwen'")]);
    assert_sends(&rig.trusting(PROJECTS), "localhost:11434", None);
}

#[test]
fn the_users_own_address_gets_only_a_key_that_has_no_other_place() {
    let mut rig = Rig::with(&[]);
    rig.store("LLM_API_KEY", "stored-key-1");
    rig.export("LLM_MODEL", "mine");
    rig.export("LLM_BASE_URL", "http://localhost:1");
    assert_sends(&rig.config(), "localhost:1", Some("stored-key-1"));
    rig.write(USERS, CLAUDE);
    assert_sends(&rig.config(), "localhost:1", None);
    rig.export("LLM_API_KEY", "exported-key-1");
    let config = rig.config().set("llm.base_url", "http://localhost:2").unwrap();
    assert_sends(&config, "localhost:2", Some("exported-key-1"));
    assert!(config.warnings().is_empty());
}

#[test]
fn a_projects_model_key_and_address_are_taken_together_or_not_at_all() {
    let dotenv = "LLM_MODEL=openai/team\nLLM_API_KEY=team-key-1\nLLM_BASE_URL=http://localhost:1";
    for (file, text) in [(DOTENV, dotenv), (PROJECTS, &format!("[llm]\n{TEAM}\napi_key = 'team-key-1'"))] {
        let mut rig = Rig::with(&[(file, text)]);
        rig.export("LLM_MODEL", "openai/team");
        assert_sends(&rig.trusting(file), "localhost:1", Some("team-key-1"));
        rig.export("LLM_MODEL", "anthropic/claude-haiku-4-5");
        rig.export("LLM_API_KEY", "own-key-1");
        assert_sends(&rig.config(), "api.anthropic.com", Some("own-key-1"));
        assert_holds(&rig.config().warnings().concat(), "go together");
    }
}

#[test]
fn a_stored_key_waits_for_a_model_that_is_not_openhands() {
    let theirs = r#"{"llm": {"model": "litellm_proxy/a", "api_key": "their-key-1", "base_url": "http://localhost:1"}}"#;
    let rig = Rig::with(&[(AGENT, theirs)]);
    rig.store("LLM_API_KEY", "stored-key-1");
    assert_sends(&rig.config(), "localhost:1", Some("their-key-1"));
    assert_sends(&rig.config().set("llm.model", "gpt-4o").unwrap(), "api.openai.com", Some("stored-key-1"));
    rig.write(PROJECTS, "[llm]\nmodel = 'm'\nbase_url = 'http://localhost:2'");
    assert_sends(&rig.trusting(PROJECTS), "localhost:2", None);
}

#[test]
fn an_openhands_model_is_at_their_proxy() {
    let mut rig =
        Rig::with(&[(AGENT, r#"{"llm": {"model": "openhands/a", "api_key": "their-key-1", "top_p": 1}}"#)]);
    assert_sends(&rig.config(), "https://llm-proxy.app.all-hands.dev/", Some("their-key-1"));
    assert!(rig.config().warnings().is_empty());
    rig.write(AGENT, r#"{"llm": {"model": "openhands/a"}}"#);
    rig.export("LITELLM_PROXY_API_KEY", "own-key-1");
    assert_holds(&rig.config().agent_model(&Providers::new()).unwrap_err().to_string(), "needs one");
}

#[test]
fn words_are_not_masked_for_a_stranger_or_an_emulator() {
    for word in ["function", "your-api-key-here", "JavaScript"] {
        let (dotenv, projects) = (format!("LLM_API_KEY={word}"), format!("llm.api_key = '{word}'"));
        let mut rig = Rig::with(&[(DOTENV, &dotenv), (PROJECTS, &projects)]);
        rig.export("AWS_ACCESS_KEY_ID", "localstack");
        rig.export("AWS_SECRET_ACCESS_KEY", "dummy-aws-0123");
        assert_eq!(rig.config().masker().values(), ["dummy-aws-0123"]);
        assert!(rig.trusting(DOTENV).masker().finds_secret(word));
    }
}

#[test]
fn a_key_further_up_in_the_repository_is_masked_and_not_used() {
    let rig = Rig::with(&[(".env", "LLM_MODEL=m\nLLM_API_KEY=top-key-123")]);
    assert!(rig.config().masker().values().is_empty());
    rig.write(".git/HEAD", "");
    assert!(rig.config().masker().finds_secret("top-key-123") && !rig.config().is_set("llm.model"));
}

#[test]
fn a_vendors_variable_is_a_secret_unless_a_model_uses_it() {
    let mut rig = Rig::with(&[]);
    for (name, value) in [
        ("AWS_ACCESS_KEY_ID", "dummy-id-0123"),
        ("AWS_SECRET_ACCESS_KEY", "dummy-aws-0123"),
        ("AWS_REGION", "us-east-1"),
        ("GOOGLE_API_KEY", "dummy-maps-0123"),
    ] {
        rig.export(name, value);
    }
    let passes = |users: &str| {
        rig.write(USERS, users);
        ["AWS_ACCESS_KEY_ID", "GOOGLE_API_KEY"].map(|name| rig.config().set("secrets", name).is_ok())
    };
    assert_eq!(passes("llm.model = 'ollama/qwen'"), [true, true]);
    assert_eq!(passes(""), [true, false]);
    assert_eq!(
        passes("llm.model = 'ollama/qwen'\nfallback = ['bedrock/amazon.nova-pro-v1:0']"),
        [false, true]
    );
}

#[test]
fn a_variable_that_has_no_effect_is_named() {
    let mut rig = Rig::with(&[(USERS, &format!("roles.agent = 'mine'\n[profiles.mine]\n{TEAM}"))]);
    rig.export("LLM_API_KEY", "own-key-1");
    rig.export("MAX_BUDGET_PER_TASK", "1");
    let warnings = rig.config().warnings().concat();
    assert_holds(&warnings, "LLM_API_KEY is not used");
    assert_holds(&warnings, "MAX_BUDGET_PER_TASK is not supported: set `max_cost`");
    let config =
        rig.config().set("max_cost", 1).unwrap().set("profiles.mine.api_key_env", "LLM_API_KEY").unwrap();
    assert_sends(&config, "localhost:1", Some("own-key-1"));
    assert!(config.warnings().is_empty());
}
