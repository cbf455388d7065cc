//! From a request for a conversation to a brief. What has no counterpart is refused by name.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ironhand_sdk::events::ToolSpec;
use ironhand_sdk::hosting::Brief;
use serde_json::{Map, Value, json};

use super::{fields, is_given, items, text, unsupported};
use crate::problem::{Problem, Result};

/// The client sends these defaults whether or not its user has thought of them.
pub(super) const USUAL_ITERATIONS: u64 = 500;
const USUAL_EFFORT: &str = "high";
const USUAL_TIMEOUT: u64 = 300;
/// Starts the `usage_id` of a model that the client has got from one of the server's profiles.
const PROFILE_MARK: &str = "profile:";
const SECRETS_ROUTE: &str = "/api/settings/secrets/";

/// OpenHands' name for each tool, and ours.
const TOOLS: [(&str, &str); 13] = [
    ("terminal", "terminal"),
    ("bash", "terminal"),
    ("fileeditor", "file_editor"),
    ("tasktracker", "task_tracker"),
    ("browser", "browser"),
    ("task", "task"),
    ("delegate", "task"),
    ("glob", "glob"),
    ("grep", "grep"),
    ("applypatch", "apply_patch"),
    ("finish", "finish"),
    ("think", "think"),
    ("invokeskill", "invoke_skill"),
];
/// The fields of a model that only need another name.
const RENAMED: [(&str, &str); 10] = [
    ("model", "model"),
    ("api_key", "api_key"),
    ("base_url", "base_url"),
    ("api_version", "api_version"),
    ("temperature", "temperature"),
    ("max_output_tokens", "max_output_tokens"),
    ("max_input_tokens", "context_window"),
    ("num_retries", "max_retries"),
    ("aws_region_name", "region"),
    ("model_canonical_name", "base_model"),
];
const UNSUPPORTED_IN_MODEL: [&str; 12] = [
    "aws_access_key_id",
    "aws_bedrock_runtime_endpoint",
    "aws_profile_name",
    "aws_role_name",
    "extra_headers",
    "is_subscription",
    "litellm_extra_body",
    "ollama_base_url",
    "provider_connection_id",
    "seed",
    "top_k",
    "top_p",
];
const STUCK_PATTERNS: [&str; 5] = ["repeats", "errors", "alternations", "thoughts", "polls"];

type Settings = BTreeMap<String, Value>;

pub(super) fn brief(request: &Value) -> Result<Brief> {
    let (agent, context) = (&request["agent"], &request["agent"]["agent_context"]);
    refuse_unsupported(request)?;
    let mut brief = Brief { never_waits: true, ..Brief::default() };
    brief.settings = model("llm", &agent["llm"])?;
    brief.settings.extend(condenser(agent)?);
    brief.settings.extend(limits(request));
    if is_given(&request["confirmation_policy"]) {
        brief.settings.insert("confirm".into(), policy(&request["confirmation_policy"])?.into());
    }
    brief.client_tools = items(&request["client_tools"]).map(client_tool).collect();
    brief.settings.insert("tools".into(), tools(agent, &brief.client_tools)?.into());
    if is_given(&context["disabled_skills"]) {
        brief.settings.insert("knowledge.disabled".into(), context["disabled_skills"].clone());
    }

    let servers = agent["mcp_config"].get("mcpServers").unwrap_or(&agent["mcp_config"]);
    brief.mcp_servers =
        fields(servers).map(|(name, it)| Ok((name.clone(), mcp_server(it)?))).collect::<Result<_>>()?;
    brief.secrets = secrets(&context["secrets"])?;
    brief.secrets.extend(secrets(&request["secrets"])?);
    brief.hooks = is_given(&request["hook_config"]).then(|| hooks(&request["hook_config"]));
    brief.system_prompt = agent["system_prompt"].as_str().map(String::from);
    brief.instructions = context["system_message_suffix"].as_str().map(String::from);
    brief.skills = items(&context["skills"]).map(skill).collect::<Result<_>>()?;
    brief.agents = items(&request["agent_definitions"]).map(delegate).collect::<Result<_>>()?;
    Ok(brief)
}

/// Ironhand judges risk itself, and a threshold that it has no policy for gets the stricter one.
pub(super) fn policy(policy: &Value) -> Result<&'static str> {
    match (text(&policy["kind"]), text(&policy["threshold"])) {
        ("NeverConfirm", _) => Ok("never"),
        ("ConfirmRisky", "HIGH" | "") => Ok("risky"),
        ("AlwaysConfirm" | "ConfirmRisky", _) => Ok("always"),
        (kind, _) => Err(unsupported(
            &format!("the policy `{kind}`"),
            "Use NeverConfirm, ConfirmRisky or AlwaysConfirm",
        )),
    }
}

pub(super) fn check_analyzer(analyzer: &Value) -> Result<()> {
    match text(&analyzer["kind"]) {
        "" | "LLMSecurityAnalyzer" | "PatternSecurityAnalyzer" => Ok(()),
        kind => Err(unsupported(
            &format!("the analyzer `{kind}`"),
            "It judges each action itself, and heeds the model's rating",
        )),
    }
}

pub(super) fn secrets(secrets: &Value) -> Result<BTreeMap<String, Option<String>>> {
    let read = |(name, secret): (&String, &Value)| match secret.as_str().or(secret["value"].as_str()) {
        Some(value) => Ok((name.clone(), Some(value.to_owned()))),
        None if text(&secret["url"]).ends_with(&format!("{SECRETS_ROUTE}{name}")) => Ok((name.clone(), None)),
        None => Err(unsupported(
            &format!("the secret {name}, which has no value"),
            "It fetches none from elsewhere: send the value",
        )),
    };
    fields(secrets).map(read).collect()
}

fn refuse_unsupported(request: &Value) -> Result<()> {
    let agent = &request["agent"];
    if !agent.is_object() {
        return Err(Problem::invalid("the request needs an `agent`"));
    }
    if !["", "Agent"].contains(&text(&agent["kind"])) {
        return Err(unsupported(&format!("an agent of the kind `{}`", text(&agent["kind"])), "Use `Agent`"));
    }
    let is_own_template = !["", "system_prompt.j2"].contains(&text(&agent["system_prompt_filename"]));
    let given = [
        (
            is_given(&request["plugins"]),
            "`plugins`",
            "Put their skills, hooks and MCP servers in the project",
        ),
        (
            is_given(&agent["critic"]),
            "a `critic`",
            "A Stop hook or verify.command can hold the agent to a check",
        ),
        (is_given(&agent["persona"]), "a `persona`", "Use system_message_suffix"),
        (is_given(&agent["filter_tools_regex"]), "`filter_tools_regex`", "List only the tools that you want"),
        (is_own_template, "`system_prompt_filename`", "Send the text as system_prompt"),
    ];
    given
        .into_iter()
        .find(|(is_given, ..)| *is_given)
        .map_or(Ok(()), |(_, what, instead)| Err(unsupported(what, instead)))?;
    check_analyzer(&request["security_analyzer"])
}

/// The settings of the table `table`.
fn model(table: &str, llm: &Value) -> Result<Settings> {
    if let Some(name) = UNSUPPORTED_IN_MODEL.into_iter().find(|name| is_given(&llm[name])) {
        return Err(unsupported(
            &format!("the model's `{name}`"),
            "Leave it out, or set the model up on the server",
        ));
    }
    if let Some(profile) = text(&llm["usage_id"])
        .strip_prefix(PROFILE_MARK)
        .filter(|_| table == "llm" && !is_given(&llm["api_key"]))
    {
        return Ok([("llm.model".into(), profile.into())].into());
    }
    let per_million = |name: &str| llm[name].as_f64().map(|price| json!(price * 1e6));
    let others = [
        ("reasoning_effort", Some(llm["reasoning_effort"].clone()).filter(|it| it != USUAL_EFFORT)),
        ("idle_timeout", Some(llm["timeout"].clone()).filter(|it| it != USUAL_TIMEOUT && it != 0)),
        ("api", Some(llm["api_mode"].clone()).filter(|it| it != "auto")),
        ("input_price", per_million("input_cost_per_token")),
        ("output_price", per_million("output_cost_per_token")),
        ("actions", (llm["native_tool_calling"] == false).then(|| "text".into())),
        ("cache_markers", (llm["caching_prompt"] == false).then(|| 0.into())),
        ("vision", (llm["disable_vision"] == true).then(|| false.into())),
    ];
    let all = RENAMED.map(|(theirs, ours)| (ours, Some(llm[theirs].clone()))).into_iter().chain(others);
    Ok(all
        .filter_map(|(name, value)| Some((format!("{table}.{name}"), value.filter(|it| !it.is_null())?)))
        .collect())
}

/// Without one, the server's own condenser stays.
fn condenser(agent: &Value) -> Result<Settings> {
    let (condenser, mut settings) = (&agent["condenser"], Settings::new());
    match text(&condenser["kind"]) {
        "" => {}
        "NoOpCondenser" => _ = settings.insert("condenser.kind".into(), "none".into()),
        "LLMSummarizingCondenser" => {
            settings.insert("condenser.kind".into(), "llm".into());
            settings.extend(
                ["max_size", "keep_first", "max_tokens"]
                    .map(|name| (format!("condenser.{name}"), condenser[name].clone())),
            );
            let is_same = |name: &str| condenser["llm"][name] == agent["llm"][name];
            if condenser["llm"].is_object() && !["model", "base_url", "api_key"].into_iter().all(is_same) {
                settings.extend(model("profiles.condenser", &condenser["llm"])?);
                settings.insert("roles.summary".into(), "condenser".into());
            }
        }
        kind => {
            return Err(unsupported(
                &format!("the condenser `{kind}`"),
                "Use LLMSummarizingCondenser or NoOpCondenser",
            ));
        }
    }
    Ok(settings)
}

fn limits(request: &Value) -> impl Iterator<Item = (String, Value)> {
    let steps = Some(request["max_iterations"].clone()).filter(|most| most != USUAL_ITERATIONS);
    let unwatched = STUCK_PATTERNS.iter().filter(|_| request["stuck_detection"] == false);
    unwatched
        .map(|pattern| (format!("stuck.{pattern}"), 0.into()))
        .chain(steps.map(|most| ("max_steps".into(), most)))
}

fn tools(agent: &Value, client_tools: &[ToolSpec]) -> Result<Vec<&'static str>> {
    let usual = json!(["finish", "think"]);
    let included = items(agent.get("include_default_tools").filter(|it| !it.is_null()).unwrap_or(&usual));
    let named = items(&agent["tools"]).map(|tool| &tool["name"]).chain(included).map(text);
    let ours = |name: &str| {
        let plain = name.replace('_', "").to_lowercase();
        let plain = plain.trim_end_matches("set").trim_end_matches("tool");
        TOOLS.into_iter().find(|(theirs, _)| *theirs == plain).map(|(_, ours)| ours).ok_or_else(|| {
            let instead = "It runs no Python of the client's. Offer that through an MCP server, or among `client_tools`";
            unsupported(&format!("the tool `{name}`"), instead)
        })
    };
    let named = named.filter(|name| client_tools.iter().all(|tool| tool.name != *name)).map(ours);
    named.chain(["mcp", "invoke_skill"].map(Ok)).collect()
}

fn client_tool(tool: &Value) -> ToolSpec {
    let parameters = tool.get("parameters").cloned().unwrap_or(json!({"type": "object", "properties": {}}));
    ToolSpec { name: text(&tool["name"]).into(), description: text(&tool["description"]).into(), parameters }
}

fn mcp_server(server: &Value) -> Result<Value> {
    let mut ours: Map<_, _> = fields(server)
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let Some(auth) = server["auth"].as_object().and_then(|_| ours.remove("auth")) else {
        return Ok(ours.into());
    };
    let (value, mut headers) =
        (text(&auth["value"]), server["headers"].as_object().cloned().unwrap_or_default());
    match (text(&auth["strategy"]), auth["header_name"].as_str()) {
        ("none", _) => {}
        ("api_key", Some(name)) => _ = headers.insert(name.into(), value.into()),
        ("api_key" | "bearer", _) => {
            _ = headers.insert("Authorization".into(), format!("Bearer {value}").into())
        }
        ("basic", _) => {
            let login =
                BASE64_STANDARD.encode(format!("{}:{}", text(&auth["username"]), text(&auth["password"])));
            headers.insert("Authorization".into(), format!("Basic {login}").into());
        }
        ("header", _) => headers.extend(auth["headers"].as_object().cloned().unwrap_or_default()),
        (strategy, _) => {
            return Err(unsupported(
                &format!("an MCP server's `{strategy}` login"),
                "Add it on the server with `ironhand mcp`",
            ));
        }
    }
    ours.insert("headers".into(), headers.into());
    Ok(ours.into())
}

/// The client adds the fields of other types of hook to every one.
fn hooks(config: &Value) -> Value {
    let hook = |hook: &Value| json!({"type": hook["type"], "command": hook["command"], "timeout": hook["timeout"], "async": hook["async_"] == true || hook["async"] == true});
    let group = |group: &Value| json!({"matcher": group["matcher"], "hooks": items(&group["hooks"]).map(hook).collect::<Value>()});
    fields(config)
        .map(|(event, groups)| (event.clone(), items(groups).map(group).collect::<Value>()))
        .collect()
}

/// Its file's path, and its text.
fn skill(skill: &Value) -> Result<(String, String)> {
    let (name, trigger) = (text(&skill["name"]), &skill["trigger"]);
    if is_given(&skill["mcp_tools"]) {
        return Err(unsupported(
            &format!("the `mcp_tools` of the skill `{name}`"),
            "Put them in the agent's mcp_config",
        ));
    }
    let settings = json!({
        "name": name,
        "description": skill["description"],
        "triggers": trigger.get("keywords").unwrap_or(&trigger["triggers"]),
        "paths": trigger["paths"],
        "disable-model-invocation": skill["disable_model_invocation"],
    });
    let file = if skill["is_agentskills_format"] == true {
        format!("{name}/SKILL.md")
    } else {
        format!("{name}.md")
    };
    Ok((file, markdown(&settings, &skill["content"])))
}

fn delegate(agent: &Value) -> Result<(String, String)> {
    let name = text(&agent["name"]);
    if let Some(field) =
        ["hooks", "mcp_config", "max_budget_per_run"].into_iter().find(|field| is_given(&agent[field]))
    {
        return Err(unsupported(
            &format!("the `{field}` of the agent `{name}`"),
            "Set that for the whole conversation",
        ));
    }
    let kept = ["name", "description", "model", "skills", "permission_mode", "max_iteration_per_run"];
    let mut settings: Value = kept.into_iter().map(|field| (field, agent[field].clone())).collect();
    if is_given(&agent["tools"]) {
        let named: Value = items(&agent["tools"]).map(|name| json!({"name": name})).collect();
        settings["tools"] = tools(&json!({"tools": named}), &[])?.into();
    }
    Ok((name.into(), markdown(&settings, &agent["system_prompt"])))
}

/// JSON is YAML too.
fn markdown(settings: &Value, body: &Value) -> String {
    let lines: String = fields(settings)
        .filter(|(_, value)| is_given(value))
        .map(|(name, value)| format!("{name}: {value}\n"))
        .collect();
    format!("---\n{lines}---\n{}", text(body))
}
