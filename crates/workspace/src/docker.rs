//! The `docker` backend: a container of any image that has bash.
//!
//! The executor is the container's first process, and speaks on its standard input and output. So no port is
//! published, and the container stops by itself when the host does, however that ends.

mod attachment;
mod claims;
mod specification;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
use bollard::query_parameters::{CreateContainerOptions, UploadToContainerOptions};
use ironhand_docker::{Engine, EngineChoice, Image, Project, explain, is_not_found};
use ironhand_executor::protocol::{Guest, Welcome};
use tokio_util::io::ReaderStream;

use self::claims::Claim;
pub(crate) use self::specification::CAPABILITIES;
use self::specification::{KIT_FOLDER, Specification};
use crate::client::Services;
use crate::kit::Kit;
use crate::mirror::Mirror;
use crate::policy::environment::has_url_login;
use crate::policy::{Policy, Terms};
use crate::settings::Files;
use crate::{Backend, Connection, Description, OpenError, Options, Reach, Workspace, lock, process};

const COPIES: &str = "/workspace";
const RESUMED: &str = "This is a new container: what was installed in the last one, and all its files outside the workspace, are gone.";
const RESUMED_IN_PLACE: &str =
    "This is a new container: everything is as the image has it, the workspace too.";
const ADVICE: &str = "The container has only the workspace of the user's files, and git's hooks and config are read-only. \
    The user can grant a path with `--set sandbox.write=PATH` (or sandbox.read), or in config.toml.";

struct Docker {
    engine: Engine,
    image: Image,
    kit: Kit,
    terms: Terms,
    expected: Description,
    /// As usual, and in plan mode.
    settled: OnceLock<[Description; 2]>,
    container: Mutex<Option<Container>>,
    news: Mutex<Vec<String>>,
    warnings: Mutex<Vec<String>>,
}

struct Container {
    claim: Arc<Claim>,
    /// Whether its mounts are no longer the ones wanted.
    is_outdated: bool,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    let policy = Arc::new(Policy::for_guest(options)?);
    let (engine, mut warnings) = (connect(options).await?, policy.warnings.clone());
    let in_place = options.image.directory.as_deref();
    let is_copy = match options.docker.files {
        // Nothing of this machine's is mounted then either.
        _ if in_place.is_some() => true,
        Files::Auto => !engine.is_local() || options.sandbox.repository.is_some(),
        chosen => chosen == Files::Copy,
    };
    check_wishes(options, is_copy)?;
    let image =
        find_image(&engine, options, &policy, options.sandbox.has_own_network(), &mut warnings).await?;
    if image.os != "linux" {
        return Err(OpenError::Settings(format!(
            "{} is an image for {}, and Ironhand needs Linux",
            image.name, image.os
        )));
    }
    let expected = Description {
        confinement: Some("docker".into()),
        image: Some(image.name.clone()),
        location: (!engine.is_local()).then(|| engine.address.clone()),
        is_mirrored: is_copy && in_place.is_none(),
        is_detached: in_place.is_some(),
        takes_grants: !is_copy,
        can_install: options.docker.sudo,
        root: match in_place {
            Some(directory) => image.directory.join(directory),
            None if is_copy => Path::new(COPIES).join(options.copy_name()),
            None => options.root.clone(),
        },
        hidden: policy.hidden_in_workspace(options),
        denial_signs: if is_copy { &[] } else { &["Read-only file system", "could not write config file"] },
        denial_advice: if is_copy { String::new() } else { ADVICE.into() },
        ..options.description()
    };
    let mirror = if expected.is_mirrored { Some(Mirror::new(options, &policy).await?) } else { None };
    let (kit, terms) =
        (Kit::for_system(options, &image.os, &image.architecture)?, Terms::new(options, policy));
    let (settled, container, from_engine) = Default::default();
    let resumed = if in_place.is_some() { RESUMED_IN_PLACE } else { RESUMED };
    let news = Mutex::new(Vec::from_iter((options.epoch > 0).then(|| resumed.into())));
    let docker = Docker {
        engine: engine.clone(),
        image,
        kit,
        terms,
        expected,
        settled,
        container,
        news,
        warnings: from_engine,
    };
    let (started, ()) = tokio::join!(
        Workspace::start_with(docker, Services::new(options, mirror)),
        claims::reap(&engine, options)
    );
    let (workspace, more) = started?;
    let warnings = [warnings, more, workspace.audit()].concat();
    Ok((workspace, warnings))
}

/// Pulls or builds the image that a container would get, with the network whatever the sandbox has.
/// Returns its name, and warnings.
pub async fn provide_image(options: &Options) -> Result<(String, Vec<String>), OpenError> {
    let (policy, mut warnings) = (Policy::for_guest(options)?, Vec::new());
    let image = find_image(&connect(options).await?, options, &policy, true, &mut warnings).await?;
    Ok((image.name, warnings))
}

async fn connect(options: &Options) -> Result<Engine, OpenError> {
    let choice = EngineChoice {
        host: options.docker.host.as_deref(),
        context: options.docker.context.as_deref(),
        environment: &options.environment_without_secrets(),
        ssh: process::find_trusted("ssh", options),
    };
    Ok(Engine::connect(&choice).await?)
}

async fn find_image(
    engine: &Engine,
    options: &Options,
    policy: &Policy,
    has_network: bool,
    warnings: &mut Vec<String>,
) -> Result<Image, OpenError> {
    // The agent may have edited the Dockerfile since, and a build has none of the limits.
    if let Some(name) = &options.earlier_image
        && let Some(image) = engine.find_image(name).await?
    {
        return Ok(image);
    }
    let hidden: Vec<PathBuf> =
        policy.hidden_in_workspace(options).iter().map(|path| options.root.join(path)).collect();
    Ok(engine
        .provide(
            &options.image,
            &Project { root: &options.root, hidden: &hidden, has_network },
            &*options.progress,
            warnings,
        )
        .await?)
}

fn check_wishes(options: &Options, is_copy: bool) -> Result<(), OpenError> {
    let sandbox = &options.sandbox;
    let needs_mount = [
        ("--plan", options.read_only),
        ("sandbox.read", !sandbox.read.is_empty()),
        ("sandbox.write", !sandbox.write.is_empty()),
    ];
    let problem = match needs_mount.iter().find(|(_, is_wanted)| *is_wanted && is_copy) {
        Some((option, _)) => {
            format!(
                "a container that works on a copy (docker.files) or in image.directory cannot honour `{option}`"
            )
        }
        None if options.image.directory.is_some() && sandbox.repository.is_some() => {
            "image.directory is worked on in place, so it cannot go with sandbox.repository".into()
        }
        None if !is_copy && sandbox.repository.is_some() => {
            "sandbox.repository needs docker.files to be `copy`".into()
        }
        None if options.docker.network.is_some() && sandbox.is_proxied() => {
            "docker.network would lead past sandbox.allow_hosts; set only one of them".into()
        }
        None => return Ok(()),
    };
    Err(OpenError::Settings(problem))
}

#[async_trait]
impl Backend for Docker {
    fn description(&self) -> &Description {
        self.settled.get().map_or(&self.expected, |both| &both[usize::from(self.terms.is_read_only())])
    }

    async fn connect(&self) -> Result<Connection, OpenError> {
        let (options, policy) = self.terms.current();
        let name = match self.reusable().await {
            Some(name) => name,
            None => self.create(&options, &policy).await?,
        };
        let mut hello = options.hello_to_guest(
            &self.expected.root,
            Guest { is_copy: self.expected.is_mirrored, is_contained: true },
        );
        hello.home.extend(policy.home_entries.clone());
        let proxies = self
            .engine
            .proxies()
            .into_iter()
            .filter(|(_, it)| options.sandbox.has_own_network() && !has_url_login(it));
        hello.environment = proxies.chain(hello.environment).collect();
        // The kernel sees to that.
        hello.limits.memory_bytes = None;
        attachment::start(&self.engine, name, hello).await.map_err(|error| self.cannot("started", &error))
    }

    fn change_reach(&self, change: &Reach) -> Result<(), OpenError> {
        if !self.expected.takes_grants {
            return Err(OpenError::Settings(
                "a container that works on a copy cannot honour `--plan` or a grant".into(),
            ));
        }
        self.terms.change(change, |_| Ok(()))?;
        lock(&self.container).iter_mut().for_each(|container| container.is_outdated = true);
        Ok(())
    }

    fn welcomed(&self, welcome: &Welcome) {
        let (usual, denial_advice) =
            (self.expected.settled(welcome), "In plan mode, the workspace is read-only.".into());
        let _ = self.settled.set([usual.clone(), Description { read_only: true, denial_advice, ..usual }]);
    }

    fn audit(&self) -> Vec<String> {
        [std::mem::take(&mut *lock(&self.warnings)), self.terms.audit()].concat()
    }

    fn news(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.news))
    }

    async fn release(&self) {
        let container = lock(&self.container).take();
        if let Some(container) = container {
            container.claim.remove_container(&self.engine).await;
        }
    }
}

impl Docker {
    /// A container that has only stopped is started again, with all that was installed in it.
    async fn reusable(&self) -> Option<String> {
        let (claim, is_outdated) =
            lock(&self.container).as_ref().map(|it| (it.claim.clone(), it.is_outdated))?;
        let state = self.engine.api.inspect_container(&claim.name, None).await.ok().and_then(|it| it.state);
        let is_stopped = state
            .and_then(|it| it.status)
            .is_some_and(|it| it == bollard::models::ContainerStateStatusEnum::EXITED);
        if is_stopped && !is_outdated {
            return Some(claim.name.clone());
        }
        self.release().await;
        let files = if self.expected.is_mirrored {
            "is as after the last step, without its ignored files"
        } else if self.expected.is_detached {
            "is as the image has it"
        } else {
            "is intact"
        };
        lock(&self.news).push(format!(
            "The container has been replaced. The workspace {files}; running processes, installed packages and all other files are gone."
        ));
        None
    }

    async fn create(&self, options: &Options, policy: &Policy) -> Result<String, OpenError> {
        let is_copy = self.expected.is_mirrored || self.expected.is_detached;
        let claim = Arc::new(Claim::new(options)?);
        let body = Specification {
            options,
            policy,
            image: &self.image,
            kit: &self.kit,
            is_copy,
            is_here: self.engine.is_local(),
        }
        .body()?;
        // On record first, so that a creation which is given up half way is still cleared away.
        *lock(&self.container) = Some(Container { claim: claim.clone(), is_outdated: true });
        let named =
            CreateContainerOptions { name: Some(claim.name.clone()), ..CreateContainerOptions::default() };
        let created = self
            .engine
            .api
            .create_container(Some(named), body)
            .await
            .map_err(|error| self.cannot("created", &error))?;
        // Few kernels account for swap, and the limit on memory holds without it.
        let dropped_limits =
            created.warnings.iter().filter(|warning| !warning.to_lowercase().contains("swap"));
        lock(&self.warnings).extend(dropped_limits.map(|warning| format!("Docker says: {warning}")));
        if is_copy {
            let unreadable =
                |error| OpenError::Unavailable(format!("the executor cannot be packed: {error}"));
            let archive = tokio::fs::File::from(
                self.kit.archive(KIT_FOLDER.trim_start_matches('/')).map_err(unreadable)?,
            );
            let (at_root, archive) = (
                UploadToContainerOptions { path: "/".into(), ..Default::default() },
                ReaderStream::with_capacity(archive, 1 << 20),
            );
            let upload = self.engine.api.upload_to_container(
                &claim.name,
                Some(at_root),
                bollard::body_try_stream(archive),
            );
            upload.await.map_err(|error| self.cannot("given its executor", &error))?;
        }
        lock(&self.container).iter_mut().for_each(|container| container.is_outdated = false);
        Ok(claim.name.clone())
    }

    fn cannot(&self, verb: &str, error: &bollard::errors::Error) -> OpenError {
        let why = explain(error);
        let fix = match () {
            () if why.contains("bind source path does not exist") => {
                ". If the engine cannot see this machine's files, set docker.files to `copy`"
            }
            () if why.to_lowercase().contains("unknown runtime") || why.contains("invalid runtime") => {
                ". `docker info` lists those for docker.runtime"
            }
            () if why.contains("CPUs") => " (sandbox.max_cpus)",
            () if why.contains("memory limit") => " (sandbox.max_memory_mb)",
            () if is_not_found(error) && why.contains("network") => ". See docker.network",
            () => "",
        };
        OpenError::Unavailable(format!("a container of {} could not be {verb}: {why}{fix}", self.image.name))
    }
}
