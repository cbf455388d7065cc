//! Harbor's task folders, which Terminal-Bench uses: an instruction, an environment, and tests that write a reward.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::Value;
use walkdir::WalkDir;

use super::row::duration;
use super::{Found, line_at, read_text};
use crate::files::Files;
use crate::task::{Environment, Grader, Image, Solution, Task};

const SETTINGS: &str = "task.toml";
/// Harbor's downloads have a folder or two above each task.
const DEEPEST: usize = 3;
const TEST_TIME: Duration = Duration::from_secs(600);
/// What would change a task, and cannot be honoured.
const UNSUPPORTED: [&str; 10] = [
    "steps",
    "environment.tpu",
    "environment.mcp_servers",
    "environment.skills_dir",
    "environment.healthcheck",
    "agent.network_mode",
    "verifier.network_mode",
    "verifier.environment",
    "verifier.collect",
    "environment.gpus",
];
/// And what can be only with one of these values.
const RESTRICTED: [(&str, &[&str]); 4] = [
    ("environment.os", &["linux"]),
    ("verifier.environment_mode", &["shared"]),
    ("agent.user", &["root"]),
    ("verifier.user", &["root"]),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    agent: Phase,
    verifier: Phase,
    environment: Machine,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Phase {
    timeout_sec: Option<Seconds>,
    env: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Machine {
    docker_image: Option<String>,
    workdir: Option<String>,
    cpus: Option<f64>,
    memory_mb: Option<u64>,
    /// The older form of `memory_mb`.
    memory: Option<Megabytes>,
    network_mode: Option<Network>,
    allowed_hosts: Vec<String>,
    /// The older form of `network_mode`.
    allow_internet: Option<bool>,
    env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Network {
    Public,
    #[serde(rename = "no-network")]
    Off,
    Allowlist,
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
struct Seconds(Duration);

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Megabytes(u64);

/// `path` is one task, or has tasks below it.
pub(super) fn read(path: &Path) -> Result<Vec<Found>, String> {
    let (mut found, mut has_older_tasks) = (Vec::new(), false);
    let mut folders =
        WalkDir::new(path).max_depth(DEEPEST).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = folders.next() {
        let folder = entry.map_err(|error| error.to_string())?.into_path();
        has_older_tasks |= folder.join("task.yaml").exists();
        if folder.join(SETTINGS).exists() || folder.join("instruction.md").exists() {
            folders.skip_current_dir();
            let real = folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?;
            let id = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let task = read_task(&real, id.clone());
            found.push(Found { place: folder.display().to_string(), id: Some(id), task });
        }
    }
    match (found.is_empty(), has_older_tasks) {
        (false, _) => Ok(found),
        (true, true) => Err(format!(
            "{} has tasks in Terminal-Bench's first format; convert them with `harbor task migrate`",
            path.display()
        )),
        (true, false) => Err(format!(
            "{} has no folder with a {SETTINGS}; name a folder of Harbor's tasks, or a file of tasks",
            path.display()
        )),
    }
}

fn read_task(folder: &Path, id: String) -> Result<Task, String> {
    let read = |name: &str| match folder.join(name) {
        path if path.is_symlink() => Err(format!("{name} is a link; put the file itself there")),
        path if !path.is_file() => Err(format!("{name} is missing")),
        path => read_text(&path),
    };
    let Settings { agent, verifier, environment: machine } = settings(&read(SETTINGS)?)?;
    let prompt = without_canary(&read("instruction.md")?);
    if prompt.is_empty() {
        return Err("instruction.md is empty".into());
    }
    if !folder.join("tests/test.sh").is_file() {
        return Err("tests/test.sh is missing".into());
    }
    let (image, files) = image(&folder.join("environment"), machine.docker_image)?;
    let mut secrets = Vec::new();
    let environment = Environment {
        image: Some(image),
        directory: Some(machine.workdir.unwrap_or(".".into())),
        files,
        variables: variables("environment.env", machine.env, &mut secrets)?,
        hosts: match (machine.network_mode, machine.allow_internet) {
            (Some(Network::Allowlist), _) => Some(machine.allowed_hosts),
            (Some(Network::Off), _) | (None, Some(false)) => Some(Vec::new()),
            _ => None,
        },
        cpus: machine.cpus,
        memory_mb: machine.memory_mb.or(machine.memory.map(|it| it.0)),
        time_limit: agent.timeout_sec.map(|it| it.0),
        ..Environment::default()
    };
    let grader = Grader::Reward {
        tests: Files::of_folder(&folder.join("tests"))?,
        variables: variables("verifier.env", verifier.env, &mut secrets)?,
        timeout: verifier.timeout_sec.map_or(TEST_TIME, |it| it.0),
    };
    let solution =
        folder.join("solution/solve.sh").is_file().then(|| Files::of_folder(&folder.join("solution")));
    let solution = solution.transpose()?.map(|files| Solution {
        files,
        ..Solution::running("chmod +x /solution/solve.sh && /solution/solve.sh", "")
    });
    Ok(Task { id, prompt, environment: Environment { secrets, ..environment }, grader, solution })
}

fn settings(text: &str) -> Result<Settings, String> {
    let mistake = |error: &toml::de::Error, field: String| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        format!("{SETTINGS}, line {line}: {field}{}", error.message())
    };
    let all: Value = toml::from_str(text).map_err(|error| mistake(&error, String::new()))?;
    let get = |key: &str| {
        let is_nothing = |it: &&Value| it.as_integer() == Some(0) || it.as_array().is_some_and(Vec::is_empty);
        key.split('.').try_fold(&all, |table, name| table.get(name)).filter(|it| !is_nothing(it))
    };
    let is_beyond = |(key, allowed): &(&str, &[&str])| {
        get(key).is_some_and(|value| !value.as_str().is_some_and(|text| allowed.contains(&text)))
    };
    if let Some((key, _)) =
        UNSUPPORTED.map(|key| (key, &[][..])).into_iter().chain(RESTRICTED).find(is_beyond)
    {
        return Err(format!(
            "{SETTINGS} sets `{key}`, which Ironhand cannot honour; leave the task out with --skip"
        ));
    }
    let document = toml::Deserializer::parse(text).map_err(|error| mistake(&error, String::new()))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| mistake(error.inner(), format!("`{}`: ", error.path())))
}

/// The image, and the files to put into its working directory.
fn image(folder: &Path, name: Option<String>) -> Result<(Image, Files), String> {
    if folder.join("docker-compose.yaml").exists() {
        return Err("environment/docker-compose.yaml asks for more than one plain container; leave the task out with --skip".into());
    }
    let dockerfile = folder.join("Dockerfile");
    match (name, dockerfile.symlink_metadata().is_ok_and(|it| it.is_file())) {
        (Some(name), false) if folder.exists() => Ok((Image::Named(name), Files::of_folder(folder)?)),
        (Some(name), _) => Ok((Image::Named(name), Files::default())),
        (None, true) => {
            Ok((Image::Built { dockerfile, context: Files::of_folder(folder)? }, Files::default()))
        }
        (None, false) => {
            Err(format!("it needs environment/Dockerfile, or `environment.docker_image` in {SETTINGS}"))
        }
    }
}

/// Harbor fills `${NAME}` from the host. Here a task gets only what the user passes, under the name that it has.
fn variables(
    table: &str,
    written: BTreeMap<String, String>,
    secrets: &mut Vec<String>,
) -> Result<BTreeMap<String, String>, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in written {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || value.contains('\0') {
            return Err(format!("{SETTINGS}: `{table}.{name}` cannot be a variable"));
        }
        match value.strip_prefix("${").and_then(|it| it.strip_suffix('}')).map(|it| it.split_once(":-")) {
            None => _ = variables.insert(name, value),
            Some(Some((_, default))) => _ = variables.insert(name, default.into()),
            Some(None) => secrets.push(name),
        }
    }
    Ok(variables)
}

/// Comments at the top mark the file as a benchmark's, and are not for the agent.
fn without_canary(instruction: &str) -> String {
    let is_canary = |line: &&str| {
        let line = line.trim().to_lowercase();
        line.contains("canary")
            && (line.starts_with('#') || line.starts_with("<!--") && line.ends_with("-->"))
    };
    instruction.lines().skip_while(is_canary).collect::<Vec<_>>().join("\n").trim().into()
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        duration(seconds).map(Self).ok_or("it must be a number of seconds above 0")
    }
}

impl TryFrom<String> for Megabytes {
    type Error = &'static str;

    fn try_from(size: String) -> Result<Self, Self::Error> {
        let size = size.trim().to_uppercase();
        let in_unit =
            |(unit, factor): (char, f64)| Some(size.strip_suffix(unit)?.parse::<f64>().ok()? * factor);
        let megabytes = [('G', 1024.0), ('M', 1.0), ('K', 1.0 / 1024.0)].into_iter().find_map(in_unit);
        megabytes
            .filter(|&it| it >= 1.0)
            .map(|it| Self(it as u64))
            .ok_or(r#"it must be a size such as "2G" or "512M""#)
    }
}
