//! Which engine to use: the settings, `DOCKER_HOST`, a context, or a socket in one of the usual places.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{EngineChoice, Error, Result, hex};

const SYSTEM_SOCKET: &str = "/var/run/docker.sock";

type Environment = BTreeMap<String, String>;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Endpoint {
    pub address: String,
    /// A folder with `ca.pem`, `cert.pem` and `key.pem`.
    pub certificates: Option<PathBuf>,
}

pub(crate) fn find(choice: &EngineChoice<'_>) -> Result<Endpoint> {
    let (variable, folder) = (|name| variable(choice.environment, name), config_folder(choice.environment));
    let direct = |address: &str| Endpoint {
        address: address.into(),
        certificates: variable("DOCKER_TLS_VERIFY")
            .map(|_| variable("DOCKER_CERT_PATH").map_or(folder.clone(), PathBuf::from)),
    };
    let context = match (choice.host, choice.context, variable("DOCKER_HOST")) {
        (Some(_), Some(_), _) => {
            return Err(Error::Settings("set docker.host or docker.context, not both".into()));
        }
        (Some(address), ..) | (None, None, Some(address)) => return Ok(direct(address)),
        (None, chosen, _) => match chosen.or(variable("DOCKER_CONTEXT")) {
            Some(name) => Some(name.to_owned()),
            None => read_json(&folder.join("config.json"))?["currentContext"].as_str().map(String::from),
        },
    };
    match context.filter(|name| !["", "default"].contains(&name.as_str())) {
        Some(name) => of_context(&folder, &name),
        None => Ok(direct(
            &variable("DOCKER_HOST").map_or_else(|| usual_socket(choice.environment), String::from),
        )),
    }
}

pub(crate) fn config_folder(environment: &Environment) -> PathBuf {
    let in_home = || Path::new(variable(environment, "HOME").unwrap_or("/")).join(".docker");
    variable(environment, "DOCKER_CONFIG").map_or_else(in_home, PathBuf::from)
}

fn of_context(folder: &Path, name: &str) -> Result<Endpoint> {
    let (contexts, id) = (folder.join("contexts"), hex(&Sha256::digest(name)));
    let description = read_json(&contexts.join("meta").join(&id).join("meta.json"))?;
    let address = description["Endpoints"]["docker"]["Host"].as_str().ok_or_else(|| {
        Error::Settings(format!("there is no Docker context `{name}`; `docker context ls` shows them all"))
    })?;
    let certificates = Some(contexts.join("tls").join(id).join("docker")).filter(|folder| folder.is_dir());
    Ok(Endpoint { address: address.into(), certificates })
}

/// Those of Docker, rootless Docker, rootless Podman and Docker Desktop.
fn usual_socket(environment: &Environment) -> String {
    let own = [
        ("XDG_RUNTIME_DIR", "docker.sock"),
        ("XDG_RUNTIME_DIR", "podman/podman.sock"),
        ("HOME", ".docker/run/docker.sock"),
    ];
    let own =
        own.into_iter().filter_map(|(base, name)| Some(Path::new(variable(environment, base)?).join(name)));
    let found = [PathBuf::from(SYSTEM_SOCKET)].into_iter().chain(own).find(|socket| socket.exists());
    format!("unix://{}", found.unwrap_or(SYSTEM_SOCKET.into()).display())
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// A file that is missing or empty is `null`.
pub(crate) fn read_json(path: &Path) -> Result<Value> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let parsed = if bytes.trim_ascii().is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes) };
    parsed.map_err(|error| Error::Settings(format!("{} is not valid JSON: {error}", path.display())))
}
