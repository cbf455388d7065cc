//! Checks what a run needs, by trying it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ironhand_events::{Content, Request, Turn, Usage};
use ironhand_llm::Images;
use ironhand_workspace::protocol::Exec;
use ironhand_workspace::{BackendKind, Workspace};
use tokio::time::timeout;

use crate::hosting::Permit;
use crate::sandbox::{self, Place};
use crate::{Config, Error, ErrorKind, History, Result};

const MODEL_TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
/// It prefers the project's environment, as the tool does.
const PYTHON_PROBE: &str = r#""$(type -P .venv/bin/python venv/bin/python python3 python | head -n 1)" -c '
import importlib.util, platform, sys
print(platform.python_version(), sys.version_info >= (3, 8), bool(importlib.util.find_spec("ipykernel")))'"#;

/// One finding of [`doctor`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked, such as `model`.
    pub subject: &'static str,
    /// What that means for runs.
    pub health: Health,
    /// What was found, with the fix if one is needed.
    pub detail: String,
}

/// What a [`Finding`] means for runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// It works.
    Good,
    /// Runs will work, but less well than they could.
    Warning,
    /// Runs will fail.
    Bad,
}

/// Opens the store, runs bash, Python and Chromium in a sandbox around `directory`, and asks the model for one word.
pub async fn doctor(config: &Config, directory: impl AsRef<Path>) -> Vec<Finding> {
    let check = |subject, finding: Result<String>| match finding {
        Ok(detail) => Finding { subject, health: Health::Good, detail },
        Err(error) => Finding { subject, health: Health::Bad, detail: error.to_string() },
    };
    let (mut warnings, mut tools) = (Vec::new(), Vec::new());
    let on_settings = |detail| Finding { subject: "config", health: Health::Warning, detail };
    let mut checks: Vec<_> = config.warnings().into_iter().map(on_settings).collect();
    if let Err(error) = config.check_secrets() {
        checks.retain(|warning| warning.detail != error.to_string());
        checks.push(check("secrets", Err(error)));
    }
    checks.push(check("store", try_store(config).await));
    checks.push(check("sandbox", try_sandbox(config, directory.as_ref(), &mut warnings, &mut tools).await));
    checks.extend(warnings.into_iter().map(|detail| Finding {
        subject: "sandbox",
        health: Health::Warning,
        detail,
    }));
    checks.extend(tools);
    checks.push(check("model", try_model(config).await));
    checks
}

async fn try_store(config: &Config) -> Result<String> {
    let store = config.open_store().await?;
    store.ensure_room().await?;
    let count = History::open(config).await?.list().await?.len();
    Ok(format!("{} holds {count} conversation{}", store.place(), if count == 1 { "" } else { "s" }))
}

async fn try_sandbox(
    config: &Config,
    directory: &Path,
    warnings: &mut Vec<String>,
    tools: &mut Vec<Finding>,
) -> Result<String> {
    // `doctor` is often run in the home folder, which no sandbox accepts. An empty folder then stands in, as it does
    // where the directory would have to be copied.
    let name = uuid::Uuid::new_v4().to_string();
    let (stand_in, mut config) =
        (std::env::temp_dir().join(format!("ironhand-doctor-{name}")), config.clone());
    (config.settings.sandbox.keep, config.settings.sandbox.repository, config.settings.sandbox.ports) =
        Default::default();
    let open = async |directory: &Path| sandbox::open(&config, &Place::at(directory)?, &name).await;
    let is_copied = config.backend().is_guest() && config.backend() != BackendKind::Docker;
    let opened = if is_copied && std::fs::create_dir(&stand_in).is_ok() {
        open(&stand_in).await
    } else {
        open(directory).await
    };
    let opened = match opened {
        Err(error) if error.kind() == ErrorKind::Config && std::fs::create_dir(&stand_in).is_ok() => {
            let again = open(&stand_in).await;
            warnings.extend(again.is_ok().then(|| error.to_string()));
            again.or(Err(error))
        }
        opened => opened,
    };
    let finding = async {
        let (workspace, from_opening) = opened.map_err(|error| match &config.settings.executor {
            Some(path) if error.kind() == ErrorKind::Sandbox => {
                let fix = "First make sure that it is this version of Ironhand, or remove the setting";
                Error::new(error.kind(), format!("{error}\n`executor` is {}. {fix}.", path.display()))
            }
            _ => error,
        })?;
        warnings.extend(from_opening);
        let probe = Exec { command: "echo bash ${BASH_VERSION%%(*}; type -P git".into(), ..Exec::default() };
        let output = workspace.exec(&probe, &[]).await;
        if output.is_ok() {
            let (python, browser) = tokio::join!(try_python(&workspace), try_browser(&config, &workspace));
            tools.extend([optional("python", python), optional("browser", browser)]);
        }
        workspace.close().await;
        let output = output.map_err(|failure| Error::new(ErrorKind::Sandbox, failure))?;
        warnings.extend(
            (output.exit_code != 0).then(|| "git is not on PATH, and most tasks need it. Install it.".into()),
        );
        let (sandbox, stdout) = (workspace.description(), String::from_utf8_lossy(&output.stdout));
        let (confinement, network) =
            (sandbox.confinement.as_deref().unwrap_or("none"), if sandbox.network { "on" } else { "off" });
        let place: String =
            sandbox.image.iter().chain(&sandbox.location).map(|part| format!(", {part}")).collect();
        Ok(format!("{confinement}{place}, network {network}, {}", stdout.lines().next().unwrap_or_default()))
    };
    let finding = finding.await;
    let _ = std::fs::remove_dir(&stand_in);
    let _ = crate::copies::remove(&config.folders.temp(&name));
    finding
}

/// Only the tasks that need it fail without it.
fn optional(subject: &'static str, finding: Result<String, String>) -> Finding {
    match finding {
        Ok(detail) => Finding { subject, health: Health::Good, detail },
        Err(detail) => Finding { subject, health: Health::Warning, detail },
    }
}

async fn try_python(workspace: &Workspace) -> Result<String, String> {
    let probe = Exec { command: PYTHON_PROBE.into(), ..Exec::default() };
    let output = timeout(PROBE_TIMEOUT, workspace.exec(&probe, &[]))
        .await
        .map_err(|_| "Python does not start in time")?;
    let stdout = String::from_utf8_lossy(&output.map_err(|failure| failure.to_string())?.stdout).into_owned();
    match stdout.split_whitespace().collect::<Vec<_>>()[..] {
        [version, "False", _] => Err(format!("Python {version} is too old for the `python` tool. Install 3.8 or later.")),
        [version, _, "True"] => Ok(format!("{version}, with a Jupyter kernel")),
        [version, _, _] => Ok(format!("{version}. For magics, install ipykernel")),
        _ => Err("No python3 runs in the sandbox, so the `python` tool fails. Install it, or grant its folder with sandbox.read.".into()),
    }
}

async fn try_browser(config: &Config, workspace: &Workspace) -> Result<String, String> {
    let finding = ironhand_browser::try_out(&config.settings.browser, workspace, &config.masker()).await;
    // Those words are for the model.
    finding.map_err(|problem| problem.replace("The user can", "You can"))
}

/// Asks the agent's model for one word, and says who answered.
pub async fn try_model(config: &Config) -> Result<String> {
    let model = config.agent_model(&Default::default())?;
    let question = Arc::new(Turn::User(vec![Content::text("Reply with the one word: ready")]));
    let request = Request::new("Be brief.".into(), [].into(), vec![question]);
    let body = ironhand_llm::encode(model.spec(), &request, &Images::new()).map_err(Error::internal)?;
    let guess = Usage::new(20, 1);
    let (name, endpoint) = (&model.spec().name, model.endpoint());
    let meter = config.meter();
    if let Some(meter) = &meter
        && let Permit::OverBudget(why) = meter.permit(name, model.facts().cost(guess)).await?
    {
        return Err(Error::new(ErrorKind::Forbidden, why));
    }
    match timeout(MODEL_TIMEOUT, model.call(body, &|_| {})).await {
        Ok(Ok(reply)) => {
            if let Some(meter) = meter {
                let usage = reply.usage.unwrap_or(guess);
                meter.count(name, usage, model.facts().cost(usage)).await;
            }
            Ok(format!("{name} answers at {endpoint}"))
        }
        Ok(Err(error)) => Err(Error::new(ErrorKind::Model, error)),
        Err(_) => {
            let message = format!("{name} did not answer at {endpoint} within {} s", MODEL_TIMEOUT.as_secs());
            Err(Error::new(ErrorKind::Model, message))
        }
    }
}
