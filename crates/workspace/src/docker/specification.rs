//! What a container gets: the policy as mounts, the limits, and few privileges.

use std::path::Path;

use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType};
use ironhand_docker::Image;
use ironhand_executor::{Container, LAUNCH_VARIABLE, Launch, PRELOAD_VARIABLE};

use super::claims::LABEL;
use crate::kit::Kit;
use crate::links::{Resolved, real_or_future};
use crate::policy::{Access, Policy, placeholder, source_of};
use crate::{OpenError, Options};

pub(super) const KIT_FOLDER: &str = "/.ironhand";
/// What package managers need, and no more.
pub(crate) const CAPABILITIES: [&str; 7] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];
/// The kernel refuses to fork only this far beyond the limit, so that the executor can still act on it.
const PROCESS_SLACK: u64 = 256;
/// Docker's default of 64 MB is too little for Chromium, and for Python's worker pools.
const SHARED_MEMORY: i64 = 1 << 30;

pub(super) struct Specification<'a> {
    pub options: &'a Options,
    pub policy: &'a Policy,
    pub image: &'a Image,
    pub kit: &'a Kit,
    pub is_copy: bool,
    /// Whether the engine is on this machine.
    pub is_here: bool,
}

impl Specification<'_> {
    pub(super) fn body(&self) -> Result<ContainerCreateBody, OpenError> {
        let (sandbox, docker) = (&self.options.sandbox, &self.options.docker);
        let mut mounts = if self.is_copy { Vec::new() } else { self.mounts_of_policy()? };
        for written in &docker.mounts {
            mounts.push(self.extra_mount(written)?);
        }
        let is_users = |mount: &&Mount| mount.typ == Some(MountType::BIND) && mount.read_only == Some(false);
        let container = Container {
            users_folder: (!self.is_copy).then(|| KIT_FOLDER.into()),
            may_become_root: docker.sudo,
            users_trees: mounts
                .iter()
                .filter(is_users)
                .filter_map(|mount| Some(mount.target.as_ref()?.into()))
                .collect(),
        };
        let launch =
            Launch::Contain(container).encode().map_err(|error| OpenError::Settings(error.to_string()))?;
        let memory = self.options.memory_bytes(self.is_here).map(signed);
        let host = HostConfig {
            mounts: Some(mounts),
            memory,
            memory_swap: memory,
            nano_cpus: sandbox.max_cpus.map(|cpus| (cpus.0 * 1e9) as i64),
            pids_limit: (sandbox.max_processes > 0)
                .then(|| signed(sandbox.max_processes.saturating_add(PROCESS_SLACK))),
            shm_size: Some(SHARED_MEMORY),
            network_mode: if sandbox.has_own_network() {
                docker.network.clone()
            } else {
                Some("none".into())
            },
            cap_drop: Some(vec!["ALL".into()]),
            cap_add: Some(CAPABILITIES.map(String::from).into()),
            security_opt: Some(security_options(
                !self.is_copy && Path::new("/sys/fs/selinux/enforce").exists(),
            )),
            // An engine that remaps users would make the user's files a stranger's.
            userns_mode: (!self.is_copy).then(|| "host".into()),
            runtime: docker.runtime.clone(),
            // Its output is the protocol, with the content of every file that is read.
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..HostConfig::default()
        };
        let mut words = self.kit.command_line(KIT_FOLDER);
        Ok(ContainerCreateBody {
            image: Some(self.image.id.clone()),
            cmd: Some(words.split_off(1)),
            entrypoint: Some(words),
            env: Some(vec![
                format!("{LAUNCH_VARIABLE}={launch}"),
                format!("{PRELOAD_VARIABLE}={}", self.image.preload),
                "LD_PRELOAD=".into(),
            ]),
            user: Some("0:0".into()),
            working_dir: Some("/".into()),
            labels: Some([(LABEL.into(), self.options.name.clone())].into()),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..HealthConfig::default() }),
            open_stdin: Some(true),
            stdin_once: Some(true),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(false),
            host_config: Some(host),
            ..ContainerCreateBody::default()
        })
    }

    fn mounts_of_policy(&self) -> Result<Vec<Mount>, OpenError> {
        let mut mounts = vec![mount(
            MountType::BIND,
            Some(&self.kit.in_cache(self.options)?),
            Path::new(KIT_FOLDER),
            true,
        )];
        for (path, access) in &self.policy.rules {
            let Some(source) = source_of(path, self.options).filter(|source| source.exists()) else {
                continue;
            };
            mounts.push(match access {
                Access::Hidden if source.is_dir() => mount(MountType::TMPFS, None, path, true),
                Access::Hidden => mount(MountType::BIND, Some(&placeholder(self.options)?), path, true),
                _ => mount(MountType::BIND, Some(&source), path, *access == Access::Read),
            });
        }
        Ok(mounts)
    }

    fn would_expose(&self, source: &Path) -> bool {
        let mut private = self.options.private.iter().map(|path| real_or_future(path));
        self.options.root.starts_with(source)
            || private.any(|path| path.starts_with(source) || source.starts_with(path))
    }

    fn extra_mount(&self, written: &str) -> Result<Mount, OpenError> {
        let wrong = |what: &str| OpenError::Settings(format!("docker.mounts has `{written}`, {what}"));
        let (source, target, is_read_only) = match written.trim().split(':').collect::<Vec<_>>()[..] {
            [source, target] | [source, target, "rw"] if target.starts_with('/') => {
                (source, target, self.options.read_only)
            }
            [source, target, "ro"] if target.starts_with('/') => (source, target, true),
            _ => return Err(wrong("which is not SOURCE:/TARGET or SOURCE:/TARGET:ro")),
        };
        let path = self.options.expand_home(Path::new(source));
        if !source.contains(['/', '~']) && !source.starts_with('.') {
            return Ok(mount(MountType::VOLUME, Some(&path), Path::new(target), is_read_only));
        }
        if !path.is_absolute() {
            return Err(wrong("whose source must start with / or ~/, or be a volume's name"));
        }
        // The engine follows links each time that it starts the container.
        match Resolved::new(&path).filter(|_| self.is_here) {
            Some(found) if found.is_controlled(&self.options.writable()) => Err(wrong(
                "whose source commands could turn into a link to anywhere. Mount a folder outside the workspace",
            )),
            Some(found) if self.would_expose(&found.real) => Err(wrong(
                "which would show the workspace or Ironhand's own files unprotected. Use sandbox.read or sandbox.write",
            )),
            None if self.is_here => Err(wrong("whose source does not exist")),
            _ => Ok(mount(MountType::BIND, Some(&path), Path::new(target), is_read_only)),
        }
    }
}

/// Under SELinux a container may not touch the user's files. Relabelling them would outlast the run, so the
/// container goes without a label instead.
fn security_options(mounts_under_selinux: bool) -> Vec<String> {
    ["no-new-privileges"]
        .into_iter()
        .chain(mounts_under_selinux.then_some("label=disable"))
        .map(String::from)
        .collect()
}

fn mount(kind: MountType, source: Option<&Path>, target: &Path, is_read_only: bool) -> Mount {
    let [source, target] = [source, Some(target)].map(|path| Some(path?.to_string_lossy().into_owned()));
    Mount { typ: Some(kind), source, target, read_only: Some(is_read_only), ..Mount::default() }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
