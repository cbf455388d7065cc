//! OpenHands' files, as Ironhand's settings. They belong to another program, so nothing in them stops a run.

mod models;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use toml::Value;

use super::document::{self, Document, Entry};
use super::mistakes::validate;
use super::source::{Kind, Source};
use super::{decode_text, read_text};
use crate::{Error, Result};

const TABLES: [&str; 9] =
    ["agent", "condenser", "core", "extended", "kubernetes", "llm", "mcp", "sandbox", "security"];
/// Keys that few other programs have in a `config.toml`.
const TELLING_KEYS: [&str; 9] = [
    "agent.enable_browsing",
    "agent.llm_config",
    "core.max_budget_per_task",
    "core.max_iterations",
    "core.save_trajectory_path",
    "core.workspace_base",
    "sandbox.base_container_image",
    "sandbox.runtime_container_image",
    "security.confirmation_mode",
];

/// What one of OpenHands' keys comes to.
enum Meaning {
    Setting(&'static str, Value),
    /// It asks for nothing, or for what Ironhand does anyway.
    Nothing,
    Unsupported,
}

/// The weakest first.
pub(super) fn of_user(environment: &BTreeMap<String, String>) -> Vec<Source> {
    let path_in = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = path_in("OPENHANDS_PERSISTENCE_DIR").or(path_in("HOME").map(|home| home.join(".openhands")));
    let Some(folder) = folder.filter(|folder| folder.is_dir()) else { return Vec::new() };
    let read = |name| {
        let path = folder.join(name);
        let source = read_text(&path).transpose()?.and_then(|text| match name {
            "mcp.json" => servers_file(&path, &text),
            _ => Document::parse(&path, &text).map(|document| translate(&path, &document, false)),
        });
        Some(source.unwrap_or_else(|error| Source::failed(&path, Kind::OpenHands, error)))
    };
    ["config.toml", "agent_settings.json", "mcp.json"].into_iter().filter_map(read).collect()
}

/// A project's `config.toml`, unless that is some other program's.
pub(super) fn of_project(path: &Path, bytes: &[u8]) -> Option<Source> {
    let text = decode_text(bytes).ok()?;
    let document = match Document::parse(path, &text) {
        Ok(document) => document,
        Err(error) => {
            let is_like_it = ["[core]", "[llm]"].iter().all(|table| text.contains(table));
            return is_like_it.then(|| Source::failed(path, Kind::OpenHands, error));
        }
    };
    let has = |key: &str| document::get(&document.table, key).is_some();
    let has_only_its_tables = document.table.keys().all(|name| TABLES.contains(&name.as_str()));
    let is_certain = TELLING_KEYS.into_iter().any(has);
    (is_certain || has("llm.model") && has_only_its_tables)
        .then(|| Source { is_incidental: !is_certain, ..translate(path, &document, true) })
}

fn servers_file(path: &Path, text: &str) -> Result<Source> {
    let servers = ironhand_mcp::parse_document(text).and_then(|document| ironhand_mcp::entries(&document));
    let servers = servers.map_err(|problem| Error::config(format!("{} {problem}", path.display())))?;
    Ok(Source { servers, ..Source::new(path, Kind::OpenHands) })
}

fn translate(path: &Path, document: &Document, is_projects: bool) -> Source {
    let mut source = Source::new(path, Kind::OpenHands);
    // The program writes `agent_settings.json` itself, and only the model in it is the user's choice.
    let is_by_hand = path.extension().is_some_and(|extension| extension == "toml");
    for entry in document.entries().into_iter().filter(|entry| !is_empty(&entry.value)) {
        let key = entry.key();
        let (table, meaning) = match (&entry.path[..], key.as_str(), &entry.value) {
            ([llm, name], ..) if llm == "llm" => (vec![llm.clone()], models::meaning(name, &entry.value)),
            ([first, ..], ..) if !is_by_hand => {
                source
                    .unsupported
                    .extend((first != "kind").then(|| entry.path[..entry.path.len().min(2)].join(".")));
                continue;
            }
            ([llm, group, name], ..) if llm == "llm" && document.table[llm][group].get("model").is_some() => {
                (vec!["profiles".into(), group.clone()], models::meaning(name, &entry.value))
            }
            // In the user's file, it would take every run away from the directory that it was started in.
            (_, "core.workspace_base", Value::String(base)) if is_projects => {
                source.workspace_base = Some(base.clone());
                continue;
            }
            (_, "mcp.stdio_servers" | "mcp.shttp_servers", Value::Array(servers)) => {
                source.servers.extend(servers.iter().enumerate().map(server));
                continue;
            }
            _ => (Vec::new(), meaning(&key, &entry.value, document)),
        };
        match meaning {
            Meaning::Setting(name, value) => {
                let mut ours = Entry::new(name, value, entry.line);
                ours.path.splice(..0, table);
                match validate(&ours.alone()) {
                    Ok(_) => source.entries.push(ours),
                    Err(mistake) => source.unsupported.push(format!("{key} ({})", mistake.message)),
                }
            }
            Meaning::Nothing => {}
            Meaning::Unsupported => source.unsupported.push(key),
        }
    }
    source.unsupported.dedup();
    let chosen = document::get(&document.table, "agent.llm_config").and_then(Value::as_str);
    models::complete_groups(&mut source.entries, chosen);
    source
}

fn meaning(key: &str, value: &Value, document: &Document) -> Meaning {
    let same = |ours| Meaning::Setting(ours, value.clone());
    let other = |key| document::get(&document.table, key).filter(|value| !is_empty(value));
    let is_group = |name: &str| other("llm").and_then(|llm| llm.get(name)?.get("model")).is_some();
    match (key, value) {
        ("core.max_iterations", _) => same("max_steps"),
        ("core.max_budget_per_task", _) if number(value) == Some(0.0) => Meaning::Nothing,
        ("core.max_budget_per_task", _) => same("max_cost"),
        ("agent.disabled_microagents", _) => same("knowledge.disabled"),
        ("agent.llm_config", Value::String(name)) if is_group(name) => Meaning::Nothing,
        ("condenser.llm_config", Value::String(name)) if is_group(name) => same("roles.summary"),
        (
            "agent.enable_browsing" | "agent.enable_cmd" | "agent.enable_editor" | "agent.enable_jupyter",
            Value::Boolean(true),
        )
        | ("security.confirmation_mode", Value::Boolean(false)) => Meaning::Nothing,
        ("security.confirmation_mode", Value::Boolean(true)) => {
            let policy = if other("security.security_analyzer").is_some() { "risky" } else { "always" };
            Meaning::Setting("confirm", policy.into())
        }
        ("condenser.type", Value::String(kind)) if kind == "llm" => same("condenser.kind"),
        ("condenser.type", Value::String(kind)) if kind == "noop" => {
            Meaning::Setting("condenser.kind", "none".into())
        }
        ("sandbox.base_container_image", _) => same("image.name"),
        ("sandbox.use_host_network", Value::Boolean(false)) => Meaning::Nothing,
        ("sandbox.use_host_network", Value::Boolean(true)) => {
            Meaning::Setting("docker.network", "host".into())
        }
        // A mount at /workspace is how OpenHands names the project, which here is the current directory.
        ("sandbox.volumes", Value::String(all)) if !all.contains(":/workspace") => Meaning::Setting(
            "docker.mounts",
            Value::Array(all.split(',').map(|it| it.trim().into()).collect()),
        ),
        ("condenser.max_size", _) => same("condenser.max_size"),
        ("condenser.keep_first", _) => same("condenser.keep_first"),
        _ => Meaning::Unsupported,
    }
}

/// An item of `stdio_servers` or `shttp_servers`. The second kind has no name, and may be just an address.
fn server((index, written): (usize, &Value)) -> ironhand_mcp::Entry {
    let mut fields = if written.is_table() { json!(written) } else { json!({"url": written}) };
    if let Some(key) = fields.get("api_key").cloned() {
        fields["auth"] = key;
    }
    let name = fields["name"].as_str().map_or_else(|| format!("http{}", index + 1), String::from);
    ironhand_mcp::Entry { name, fields }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.as_table().is_some_and(toml::Table::is_empty),
    }
}
