//! The `native` backend: this machine, in a sandbox that needs no daemon and no image.
//!
//! One [`Policy`] says what commands may reach. Bubblewrap or Landlock then enforces as much as it can.

mod bubblewrap;
mod landlock;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use ironhand_executor::protocol::HomeEntry;
use ironhand_executor::{LandlockSupport, Launch};

use crate::client::Services;
use crate::policy::{Policy, Terms, environment, git};
use crate::{Backend, Connection, Description, Mechanism, OpenError, Options, Reach, Workspace, process};

struct Native {
    terms: Terms,
    enforcer: Enforcer,
    description: Description,
    read_only_description: Description,
    git_config: OnceLock<String>,
}

enum Enforcer {
    Bubblewrap(PathBuf),
    Landlock,
}

pub(crate) async fn open(options: &Options) -> Result<(Workspace, Vec<String>), OpenError> {
    let policy = Arc::new(Policy::for_machine(options)?);
    let unavailable = |name, why| OpenError::Unavailable(format!("{name} cannot be used: {why}"));
    match options.sandbox.mechanism {
        Mechanism::Bubblewrap => {
            with_bubblewrap(options, &policy).await.map_err(|why| unavailable("bubblewrap", why))
        }
        Mechanism::Landlock => {
            with_landlock(options, &policy).await.map_err(|why| unavailable("Landlock", why))
        }
        Mechanism::Auto => {
            let no_bubblewrap = match with_bubblewrap(options, &policy).await {
                Ok(opened) => return Ok(opened),
                Err(why) => why,
            };
            let (workspace, mut warnings) =
                with_landlock(options, &policy).await.map_err(|why| no_sandbox(&no_bubblewrap, &why))?;
            warnings.insert(
                0,
                format!("Using Landlock, the weaker sandbox, in place of bubblewrap: {no_bubblewrap}."),
            );
            Ok((workspace, warnings))
        }
    }
}

fn no_sandbox(no_bubblewrap: &str, no_landlock: &str) -> OpenError {
    OpenError::Unavailable(format!(
        "no sandbox works here, so nothing was run.\n  bubblewrap: {no_bubblewrap}\n  Landlock: {no_landlock}\n\
         Install bubblewrap and allow it user namespaces, or use Linux 6.2 or later. \
         In a throwaway container or virtual machine, `--workspace local` runs with no sandbox."
    ))
}

async fn with_bubblewrap(
    options: &Options,
    policy: &Arc<Policy>,
) -> Result<(Workspace, Vec<String>), String> {
    let program = process::find_trusted("bwrap", options).ok_or("`bwrap` is not installed")?;
    let description = Description {
        confinement: Some("bubblewrap".into()),
        temp: bubblewrap::TEMP.into(),
        home: policy.home.clone(),
        hides_folders: true,
        keeps_path_of_copies: true,
        denial_signs: &["Read-only file system", "read-only file system", "could not write config file"],
        denial_advice: advice(&options.root, " Git's hooks and config are read-only."),
        ..describe(options, policy)
    };
    let mut warnings = Vec::new();
    if options.sandbox.has_own_network() && !LandlockSupport::detect().is_ok_and(LandlockSupport::has_scopes)
    {
        warnings.extend(bubblewrap::exposed_desktop(options));
    }
    start(options, policy, Enforcer::Bubblewrap(program), description, warnings).await
}

async fn with_landlock(options: &Options, policy: &Arc<Policy>) -> Result<(Workspace, Vec<String>), String> {
    if options.sandbox.is_proxied() || !options.sandbox.network && !options.sandbox.ports.is_empty() {
        let key = if options.sandbox.is_proxied() { "allow_hosts" } else { "ports with the network off" };
        return Err(format!("it cannot honour sandbox.{key}"));
    }
    let warnings = landlock::shortfalls(policy, LandlockSupport::detect()?);
    let description = Description {
        confinement: Some("landlock".into()),
        temp: policy.temp.clone(),
        home: policy.home.clone(),
        denial_signs: &["Permission denied", "permission denied"],
        denial_advice: advice(options.directory(), ""),
        root: options.directory().into(),
        ..describe(options, policy)
    };
    start(options, policy, Enforcer::Landlock, description, warnings).await
}

fn describe(options: &Options, policy: &Policy) -> Description {
    Description { hidden: policy.hidden_in_workspace(options), takes_grants: true, ..options.description() }
}

fn advice(root: &Path, more: &str) -> String {
    format!(
        "The sandbox allows writes only in {}, $TMPDIR and its own $HOME.{more} \
         The user can grant a path with `--set sandbox.write=PATH` (or sandbox.read), or in config.toml.",
        root.display()
    )
}

async fn start(
    options: &Options,
    policy: &Arc<Policy>,
    enforcer: Enforcer,
    description: Description,
    warnings: Vec<String>,
) -> Result<(Workspace, Vec<String>), String> {
    let denial_advice = "In plan mode, the sandbox allows writes only in $TMPDIR and its own $HOME.".into();
    let native = Native {
        terms: Terms::new(options, policy.clone()),
        read_only_description: Description { read_only: true, denial_advice, ..description.clone() },
        enforcer,
        description,
        git_config: OnceLock::new(),
    };
    let started = Workspace::start_with(native, Services::new(options, None)).await;
    let (workspace, from_executor) = started.map_err(|error| error.to_string())?;
    Ok((
        workspace,
        [policy.warnings.clone(), environment::withheld(options), warnings, from_executor].concat(),
    ))
}

#[async_trait]
impl Backend for Native {
    fn description(&self) -> &Description {
        if self.terms.is_read_only() { &self.read_only_description } else { &self.description }
    }

    fn change_reach(&self, change: &Reach) -> Result<(), OpenError> {
        self.terms.change(change, |policy| {
            if let (Enforcer::Landlock, Reach::Grant { path, write: true }) = (&self.enforcer, change)
                && let Some(hidden) = policy.hidden().find(|hidden| hidden.starts_with(path))
            {
                let why = "which Landlock cannot hide in a writable folder. Ask for less";
                return Err(OpenError::Settings(format!(
                    "{} holds {}, {why}",
                    path.display(),
                    hidden.display()
                )));
            }
            Ok(())
        })
    }

    async fn connect(&self) -> Result<Connection, OpenError> {
        let (options, policy) = self.terms.current();
        let (options, policy) = (&*options, &*policy);
        let mut hello = options.hello(
            &self.description.root,
            environment::for_commands(options, &policy.home, &self.description.temp),
        );
        hello.home.clone_from(&policy.home_entries);
        let (command, launch) = match &self.enforcer {
            Enforcer::Bubblewrap(program) => {
                (bubblewrap::command(program, policy, options)?, Launch::Namespaced)
            }
            Enforcer::Landlock => {
                let rules = landlock::rules(policy, options);
                (process::executor_command(options), Launch::Supervise { policy: Some(rules) })
            }
        };
        let mut connection = process::spawn(command, &launch, hello, options).await?;
        // Git is asked only now, so that it runs while the sandbox starts.
        let git_config =
            || HomeEntry::File(self.git_config.get_or_init(|| git::user_config(options)).clone());
        connection.hello.home.entry(".gitconfig".into()).or_insert_with(git_config);
        Ok(connection)
    }

    fn audit(&self) -> Vec<String> {
        self.terms.audit()
    }
}
