//! A connection to an engine, in an API version that both sides know.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use bollard::{API_DEFAULT_VERSION, BollardRequest, ClientVersion, Docker};
use hyper::header::{HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;

use crate::endpoint::{self, Endpoint};
use crate::{Error, Result, explain};

/// For the start of an answer. Sending a large build context counts too.
const REQUEST_SECONDS: u64 = 600;
const FIRST_ANSWER: Duration = Duration::from_secs(30);
/// That of Docker 19.03.
const OLDEST_API: ClientVersion = ClientVersion { major_version: 1, minor_version: 40 };

pub struct EngineChoice<'a> {
    pub host: Option<&'a str>,
    pub context: Option<&'a str>,
    pub environment: &'a BTreeMap<String, String>,
    /// The program for an `ssh://` address.
    pub ssh: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Engine {
    pub api: Docker,
    pub address: String,
    /// Where `docker login` keeps what it was given.
    pub(crate) config_file: PathBuf,
}

impl Engine {
    pub async fn connect(choice: &EngineChoice<'_>) -> Result<Self> {
        let endpoint = endpoint::find(choice)?;
        let unreachable = |why: String| {
            let fix = if why.contains("ermission denied") {
                "Join the group that owns its socket, or use rootless Docker"
            } else {
                "Start it, or name another in DOCKER_HOST"
            };
            let address = &endpoint.address;
            Error::Unavailable(format!(
                "Docker cannot be reached at {address}: {why}. {fix}. `--workspace native` is a sandbox that needs no Docker"
            ))
        };
        let api = client(&endpoint, choice)?.map_err(|error| unreachable(explain(&error)))?;
        let api = tokio::time::timeout(FIRST_ANSWER, api.negotiate_version())
            .await
            .map_err(|_| unreachable(format!("it did not answer within {} s", FIRST_ANSWER.as_secs())))?
            .map_err(|error| unreachable(explain(&error)))?;
        let version = api.client_version();
        if version < OLDEST_API {
            return Err(Error::Unavailable(format!(
                "Docker's API is {version}, and {OLDEST_API} is needed; upgrade it"
            )));
        }
        let api = api.with_request_modifier(move |request| in_version(request, version));
        let config_file = endpoint::config_folder(choice.environment).join("config.json");
        Ok(Self { api, address: endpoint.address, config_file })
    }

    /// The variables for the proxy that the user's `docker` gives to containers and builds.
    pub fn proxies(&self) -> Vec<(String, String)> {
        let config = endpoint::read_json(&self.config_file).unwrap_or_default();
        let chosen = config["proxies"].get(&self.address).unwrap_or(&config["proxies"]["default"]);
        let given = ["http", "https", "ftp", "no", "all"]
            .into_iter()
            .filter_map(|kind| Some((kind, chosen[format!("{kind}Proxy")].as_str()?)));
        let spell = |(kind, value): (&str, &str)| {
            [format!("{kind}_proxy"), format!("{kind}_proxy").to_uppercase()].map(|name| (name, value.into()))
        };
        given.flat_map(spell).collect()
    }

    /// Whether it can be expected to see this machine's files.
    pub fn is_local(&self) -> bool {
        self.address.starts_with("unix://")
    }
}

pub fn is_not_found(error: &bollard::errors::Error) -> bool {
    matches!(error, bollard::errors::Error::DockerResponseServerError { status_code: 404, .. })
}

fn client(
    Endpoint { address, certificates }: &Endpoint,
    choice: &EngineChoice<'_>,
) -> Result<Result<Docker, bollard::errors::Error>> {
    let (seconds, version) = (REQUEST_SECONDS, API_DEFAULT_VERSION);
    Ok(match (address.split_once("://").map(|(scheme, _)| scheme), certificates) {
        (Some("unix"), _) => Docker::connect_with_unix(address, seconds, version),
        (Some("tcp" | "https"), Some(folder)) => {
            let [key, certificate, authority] =
                ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
            Docker::connect_with_ssl(address, &key, &certificate, &authority, seconds, version)
        }
        (Some("tcp" | "http"), None) => Docker::connect_with_http(address, seconds, version),
        (Some("ssh"), _) => {
            let ssh = choice
                .ssh
                .clone()
                .ok_or_else(|| Error::Unavailable(format!("{address} needs `ssh`; install it")))?;
            let (address, environment) = (address.clone(), choice.environment.clone());
            let transport = move |request| {
                let mut command = tokio::process::Command::new(&ssh);
                command.env_clear().envs(&environment).args([
                    "-T",
                    "--",
                    &address,
                    "docker system dial-stdio",
                ]);
                over_ssh(command, request)
            };
            Docker::connect_with_custom_transport(transport, Some("http://docker"), seconds, version)
        }
        _ => {
            return Err(Error::Settings(format!(
                "Docker's address is {address}, which must start with unix://, tcp:// or ssh://"
            )));
        }
    })
}

/// The client works the version out, and then leaves it off its paths.
fn in_version(mut request: BollardRequest, version: ClientVersion) -> BollardRequest {
    let mut parts = request.uri().clone().into_parts();
    let path = parts.path_and_query.as_ref().filter(|path| !path.path().starts_with("/v1."));
    if let Some(path) = path.and_then(|path| format!("/v{version}{path}").parse().ok()) {
        parts.path_and_query = Some(path);
        let _ = hyper::Uri::from_parts(parts).map(|uri| *request.uri_mut() = uri);
    }
    request
}

async fn over_ssh(
    mut ssh: tokio::process::Command,
    mut request: BollardRequest,
) -> Result<hyper::Response<hyper::body::Incoming>, bollard::errors::Error> {
    let mut child = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
    let ((output, input), errors) = pipes.ok_or_else(|| io::Error::other("ssh has no pipes"))?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(tokio::io::join(output, input))).await?;
    tokio::spawn(connection.with_upgrades());
    *request.uri_mut() = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    request.headers_mut().insert(HOST, HeaderValue::from_static("docker"));
    match sender.send_request(request).await {
        Ok(response) => {
            // Ssh must be able to write a warning without being ended for it.
            tokio::spawn(async move { tokio::io::copy(&mut { errors }, &mut tokio::io::sink()).await });
            Ok(response)
        }
        Err(error) => {
            let mut words = String::new();
            let _ = errors.take(4096).read_to_string(&mut words).await;
            Err(if words.trim().is_empty() { error.into() } else { io::Error::other(words.trim()).into() })
        }
    }
}
