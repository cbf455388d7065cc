//! From the user's settings to those of one task. A task can narrow the sandbox, and never widen it.

use std::collections::BTreeMap;

use ironhand_sdk::hosting::evaluation::{
    backend, has_open_network, is_chosen, is_set, passes_secret, with_variables,
};
use ironhand_sdk::{Config, Result};
use serde_json::{Value, json};

use crate::task::{Environment, Image};
use crate::usage;

/// Results under two values of one of these are not one measurement.
const DECISIVE: [&str; 14] = [
    "image.name",
    "llm.actions",
    "llm.max_output_tokens",
    "llm.reasoning_effort",
    "llm.temperature",
    "max_cost",
    "max_steps",
    "max_time",
    "sandbox.allow_hosts",
    "sandbox.max_cpus",
    "sandbox.max_memory_mb",
    "sandbox.network",
    "tools",
    "verify.command",
];

/// What all tasks share.
pub(crate) fn for_run(config: Config) -> Result<Config> {
    let backend = backend(&config);
    if backend == "local" && !is_chosen(&config, "workspace") {
        return Err(usage(
            "the settings choose the `local` workspace, where tasks and the agent would run on this machine with no \
             sandbox. Pass --workspace native, or --workspace local if you mean it",
        ));
    }
    let shared = format!("{backend}.directory");
    if let Some(key) =
        [&shared, "image.directory", "sandbox.repository"].into_iter().find(|key| is_set(&config, key))
    {
        return Err(usage(format!(
            "each attempt gets a workspace of its own from its task, so `{key}` cannot be set"
        )));
    }
    // Nothing is rewound, and the check of the user's own project is not for these tasks.
    let config = unless_chosen(config, "checkpoints.enabled", "false")?;
    let config = clear(config, "verify.command", r#""""#)?;
    clear(clear(config, "verify.rollback", "false")?, "sandbox.keep", "false")
}

pub(crate) fn for_task(config: &Config, task: &Environment) -> Result<Config> {
    if let Some(name) = task.secrets.iter().find(|name| !passes_secret(config, name)) {
        return Err(usage(format!("it asks for the variable {name}; pass that with --secret {name}")));
    }
    let mut config = with_variables(config.clone(), task.variables.clone());
    if let Some(image) = &task.image {
        config = in_image(config, image, task.directory.as_deref())?;
    }
    match task.hosts.as_deref() {
        Some([]) => config = config.set("sandbox.network", false)?,
        Some(hosts) if has_open_network(&config) => {
            config = config.set("sandbox.allow_hosts", json!(hosts))?
        }
        _ => {}
    }
    let limits = [
        ("sandbox.max_cpus", task.cpus.map(|cpus| json!(cpus))),
        ("sandbox.max_memory_mb", task.memory_mb.map(|megabytes| json!(megabytes))),
        ("max_time", task.time_limit.map(|time| json!(time.as_secs_f64()))),
    ];
    let mut limits = limits.into_iter().filter_map(|(key, value)| Some((key, value?)));
    limits.try_fold(config, |config, (key, value)| unless_chosen(config, key, &value.to_string()))
}

fn in_image(config: Config, image: &Image, directory: Option<&str>) -> Result<Config> {
    let config = clear(clear(config, "image.packages", "[]")?, "image.setup", "[]")?;
    let mut config = match image {
        Image::Named(name) => config.set("image.name", json!(name))?,
        Image::Built { dockerfile, .. } => {
            let [file, context] =
                [Some(&**dockerfile), dockerfile.parent()].map(|it| it.map(|it| it.to_string_lossy()));
            config.set("image.dockerfile", json!(file))?.set("image.context", json!(context))?
        }
    };
    if let Some(directory) = directory {
        config = config.set("image.directory", json!(directory))?;
    }
    match (backend(&config), image) {
        ("docker", _) | ("kubernetes", Image::Named(_)) => Ok(config),
        ("kubernetes", _) => Err(usage(
            "a cluster builds nothing; push its image, and name that as `environment.docker_image` in task.toml",
        )),
        (other, _) => Err(usage(format!(
            "it needs an image, which the `{other}` workspace cannot have; pass --workspace docker or kubernetes"
        ))),
    }
}

/// Those of the settings that have to stay the same when a run goes on.
pub(crate) fn decisive(config: &Config) -> BTreeMap<String, Value> {
    let settings = config.overview().settings.into_iter();
    let decisive = settings.filter(|setting| DECISIVE.contains(&setting.key.as_str()));
    let is_empty = |value: &Value| value.is_null() || *value == "" || *value == json!([]);
    decisive.filter(|it| !is_empty(&it.value)).map(|setting| (setting.key, setting.value)).collect()
}

fn unless_chosen(config: Config, key: &str, value: &str) -> Result<Config> {
    if is_chosen(&config, key) { Ok(config) } else { config.set(key, value) }
}

/// Undoes what a file has set.
fn clear(config: Config, key: &str, nothing: &str) -> Result<Config> {
    if is_set(&config, key) { unless_chosen(config, key, nothing) } else { Ok(config) }
}
