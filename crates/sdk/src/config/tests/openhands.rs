use serde_json::json;

use super::rig::*;
use crate::config::Providers;
use crate::mcp;

const AGENT: &str = "home/.openhands/agent_settings.json";
const AGENT_SETTINGS: &str = r#"{
  "kind": "Agent",
  "llm": {
    "model": "litellm_proxy/claude-sonnet-4-5",
    "api_key": "proxy-key-1",
    "base_url": "http://localhost:1/",
    "top_p": 0.9, "seed": null, "usage_id": "agent", "max_input_tokens": 200000, "native_tool_calling": true
  },
  "tools": [],
  "condenser": {"llm": {"model": "x", "api_key": "proxy-key-1"}}
}"#;
const CONFIG: &str = r#"
[core]
workspace_base = "./workspace"
max_iterations = 40
max_budget_per_task = 0.0
jwt_secret = "not-shown"
[llm]
model = "anthropic/claude-sonnet-4-5"
api_key = "main-key-1"
base_url = ""
input_cost_per_token = 0.000003
native_tool_calling = false
num_retries = -1
[llm.cheap]
model = "openai/gpt-4o-mini"
[agent]
enable_browsing = false
disabled_microagents = ["npm"]
[security]
confirmation_mode = true
[condenser]
type = "llm"
llm_config = "cheap"
[mcp]
sse_servers = ["http://localhost:1/sse"]
shttp_servers = [{url = "http://localhost:1/mcp", api_key = "server-key-1"}]
stdio_servers = [{name = "time", command = "uvx", args = ["mcp-server-time"]}]
"#;

#[test]
fn config_toml_is_translated_and_the_rest_is_listed() {
    let rig = Rig::with(&[("work/config.toml", CONFIG)]);
    assert_eq!(given(&rig.config()), json!({"max_steps": 40, "confirm": "always"}));
    assert!(mcp::list(&rig.config()).unwrap().is_empty());

    let config = rig.trusting("work/config.toml");
    let expected = json!({
        "max_steps": 40,
        "confirm": "always",
        "knowledge.disabled": ["npm"],
        "llm.model": "anthropic/claude-sonnet-4-5",
        "llm.api_key": "(hidden)",
        "llm.input_price": 3.0,
        "llm.actions": "text",
        "profiles.cheap.model": "openai/gpt-4o-mini",
        "profiles.cheap.input_price": 3.0,
        "profiles.cheap.actions": "text",
        "roles.summary": "cheap",
        "condenser.kind": "llm",
    });
    assert_eq!(given(&config), expected);
    let retries =
        "llm.num_retries (the setting `llm.max_retries` must be a whole number that is not negative)";
    let unsupported = ["core.jwt_secret", retries, "agent.enable_browsing", "mcp.sse_servers"];
    assert_eq!(config.overview().files[0].unsupported, unsupported);
    let servers: Vec<_> = mcp::list(&config).unwrap().into_iter().map(|it| (it.name, it.problem)).collect();
    assert_eq!(servers, [("http1".into(), None), ("time".into(), None)]);
    assert!(config.masker().finds_secret("server-key-1"));
}

#[test]
fn the_group_that_the_agent_names_is_its_model() {
    let text = "[llm]\nmodel = 'openai/a'\napi_key = 'main-key-1'\n[llm.b]\nmodel = 'openai/b'\n[agent]\nllm_config = 'b'";
    let config = Rig::with(&[("home/.openhands/config.toml", text)]).config();
    assert_eq!(config.settings.llm.model.as_deref(), Some("openai/b"));
    assert_sends(&config, "api.openai.com", Some("main-key-1"));
    assert!(config.warnings().is_empty());
}

#[test]
fn another_programs_config_toml_is_left_alone() {
    for text in
        ["baseURL = 'x'\n[security]\nexec = 1", "[llm]\nmodel = 'm'\n[server]\nport = 1", "not toml ["]
    {
        assert!(Rig::with(&[("work/config.toml", text)]).config().overview().files.is_empty(), "{text}");
    }
}

#[test]
fn a_file_that_may_be_another_programs_is_offered_only_to_who_lacks_a_model() {
    let mut rig = Rig::with(&[("work/config.toml", "[llm]\nmodel = 'llama3'\nchunk_size = 100")]);
    assert_eq!(rig.config().untrusted_files().len(), 1);
    rig.export("LLM_MODEL", "ollama/qwen");
    assert!(rig.config().warnings().is_empty());
}

#[test]
fn agent_settings_give_the_model_with_one_line_of_warning() {
    let config = Rig::with(&[(AGENT, AGENT_SETTINGS), ("home/.openhands/config.toml", CONFIG)]).config();
    assert_sends(&config, "localhost:1/", Some("proxy-key-1"));
    assert!(config.settings.llm.context_window == Some(200_000) && config.settings.llm.actions.is_none());
    let overview = config.overview();
    assert_eq!(overview.files[1].unsupported, ["llm.top_p", "condenser.llm"]);
    let model = overview.settings.iter().find(|setting| setting.key == "llm.model").unwrap();
    assert_holds(&model.origins[0], "agent_settings.json, line 4");
    assert_eq!(config.warnings().len(), 1);
    assert_eq!(config.directory().unwrap().file_name().unwrap(), "work");
}

#[test]
fn their_address_and_key_never_mix_with_the_users() {
    let with = |variables: &[(&str, &str)]| {
        let mut rig = Rig::with(&[(AGENT, AGENT_SETTINGS)]);
        variables.iter().for_each(|(name, value)| rig.export(name, value));
        rig
    };
    let own = with(&[("LLM_MODEL", "openai/gpt-4o"), ("LLM_API_KEY", "own-key-1")]).config();
    assert_sends(&own, "api.openai.com", Some("own-key-1"));
    assert!(own.warnings().is_empty() && own.settings.llm.context_window.is_none());

    let by_flag = |rig: Rig, model| rig.config().set("llm.model", model).unwrap();
    let key = [("LLM_API_KEY", "own-key-1")];
    assert_sends(&by_flag(with(&key), "openai/gpt-4o"), "api.openai.com", Some("own-key-1"));
    assert_sends(&by_flag(with(&[]), "ollama/qwen"), "localhost:11434", None);
    assert_sends(&by_flag(with(&[]), "litellm_proxy/other"), "localhost:1/", Some("proxy-key-1"));
    assert_sends(&with(&[("LLM_BASE_URL", "http://localhost:2")]).config(), "localhost:2", None);

    let rig = with(&[]);
    rig.write(USERS, "llm.model = 'litellm_proxy/other'");
    assert_sends(&rig.config(), "localhost:4000", None);
    rig.write(USERS, "roles.agent = 'ollama/qwen'");
    assert_sends(&rig.config(), "localhost:11434", None);
}

#[test]
fn a_broken_file_of_theirs_is_a_warning() {
    let rig = Rig::with(&[(AGENT, "{\"llm\": "), ("home/.openhands/mcp.json", "[]")]);
    let config = rig.config();
    assert_eq!(config.warnings().len(), 2);
    assert_holds(&config.agent_model(&Providers::new()).unwrap_err().to_string(), "agent_settings.json");
}

#[test]
fn their_servers_can_be_replaced_and_disabled_without_touching_their_file() {
    let theirs = r#"{"mcpServers": {"a": {"command": "theirs"}, "b": {"command": "theirs"}}}"#;
    let rig = Rig::with(&[("home/.openhands/mcp.json", theirs)]);
    let config = rig.config();
    assert_holds(&mcp::remove(&config, "a").unwrap_err().to_string(), "ironhand mcp disable");
    mcp::set_enabled(&config, "a", false).unwrap();
    mcp::add(&config, "b", mcp::Server::command("mine", [""; 0])).unwrap();
    let listed: Vec<_> =
        mcp::list(&config).unwrap().into_iter().map(|it| (it.target, it.is_enabled)).collect();
    assert_eq!(listed, [("theirs".into(), false), ("mine".into(), true)]);
    assert_eq!(rig.read("home/.openhands/mcp.json"), theirs);
}
