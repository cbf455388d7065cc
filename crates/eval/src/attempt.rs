//! One attempt at one task: a new sandbox, the agent's run, and the grading.

mod remains;
mod solver;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use ironhand_sdk::hosting::evaluation::{backend, has_open_network, with_variables};
use ironhand_sdk::hosting::{self, Purse};
use ironhand_sdk::{Config, Error, ErrorKind, Result, Sandbox};
use serde_json::json;
use uuid::Uuid;

pub(crate) use self::remains::recover;
use self::solver::{Solver, Work};
use crate::grading::{self, Grade, patch, reward};
use crate::record::{Outcome, Record};
use crate::run::Shared;
use crate::shell::{CHORE_TIME, Shell, broken, quote};
use crate::task::{Grader, Image, Task};
use crate::{settings, unwritable};

pub(crate) const PATCH: &str = "patch.diff";
pub(crate) const LOG: &str = "tests.log";
/// In the executor's folder, which an agent has no reason to tidy up.
const MARK: &str = "/.ironhand/attempt";

struct Attempt<'a> {
    shared: &'a Shared,
    task: &'a Task,
    id: Uuid,
    /// The workspace, unless that is a directory of the image's.
    directory: PathBuf,
    record: Record,
}

/// An error from here ends the whole run: the journal cannot be written.
pub(crate) async fn make(shared: &Shared, task: &Task, number: u32) -> Result<Record> {
    let (id, began) = (Uuid::new_v4(), Instant::now());
    let record = Record {
        id: id.to_string(),
        task: task.id.clone(),
        digest: task.digest(),
        attempt: number,
        ..Record::default()
    };
    shared.folder.append(&record)?;
    let mut attempt = Attempt { shared, task, id, directory: remains::directory(id), record };
    let grade = match Box::pin(attempt.run()).await {
        Ok(grade) => grade,
        Err(_) if shared.stop.is_cancelled() => Grade::new(Outcome::Abandoned, "it was interrupted"),
        Err(error) => Grade::new(Outcome::Error, error.to_string()),
    };
    let Grade { outcome, detail, reward, log } = grade;
    let record = Record { outcome, detail, reward, seconds: began.elapsed().as_secs_f64(), ..attempt.record };
    if !log.is_empty() {
        shared.folder.save(&record, LOG, log)?;
    }
    remains::settle(shared, record).await
}

impl Attempt<'_> {
    async fn run(&mut self) -> Result<Grade> {
        let config = self.prepare().await?;
        let own_limit = config.cost_limit().unwrap_or(f64::INFINITY);
        let purse = self.shared.purse.clone().map(|total| Arc::new(Purse::within(total, own_limit)));
        let solver = match self.shared.uses_solutions {
            true => Solver::solution(&config, &self.directory).await?,
            false => Solver::agent(&config, &self.directory, self.id, purse).await?,
        };
        let stop = self.shared.stop.clone();
        let next = stop.run_until_cancelled(Box::pin(self.solve(&solver))).await;
        solver.close().await.iter().for_each(|warning| self.shared.warn(warning));
        match (next.ok_or_else(interrupted)??, &self.task.grader) {
            (Next::Done(grade), _) => Ok(grade),
            (Next::Test(patch), Grader::Patch(Ok(suite))) => {
                self.in_new_sandbox(&config, async |shell| suite.grade(shell, &patch).await).await
            }
            (Next::Test(_), _) => {
                Ok(Grade::new(Outcome::Ungraded, self.task.why_ungraded().unwrap_or_default()))
            }
        }
    }

    /// Makes the workspace and the image ready, and returns the settings for them.
    async fn prepare(&self) -> Result<Config> {
        let (environment, directory) = (&self.task.environment, &self.directory);
        DirBuilder::new().mode(0o700).recursive(true).create(directory).map_err(unwritable(directory))?;
        if environment.directory.is_none() {
            environment.files.write_to(directory).map_err(unwritable(directory))?;
        }
        let mut config = settings::for_task(&self.shared.config, environment)?;
        // A task that keeps the agent off the network still needs it for its build, if the user allows that.
        let may_go_online = match environment.image {
            Some(Image::Named(_)) => true,
            Some(Image::Built { .. }) => has_open_network(&self.shared.config),
            None => false,
        };
        if may_go_online && backend(&config) == "docker" {
            let provided = self.shared.stop.run_until_cancelled(Box::pin(provide(config, directory))).await;
            config = provided.ok_or_else(interrupted)??;
        }
        if environment.uses_bashrc && !self.shared.uses_solutions {
            let variables =
                self.in_new_sandbox(&config, async |shell| shell.variables_of_bashrc().await).await?;
            config = with_variables(config, variables);
        }
        Ok(config)
    }

    async fn solve(&mut self, solver: &Solver) -> Result<Next> {
        let (shell, environment) = (&solver.shell, &self.task.environment);
        let is_in_place = environment.directory.is_some();
        if is_in_place {
            shell.chore("marking the container", &format!(": >{MARK}"), &[]).await?;
            shell.put(&environment.files, ".").await?;
        }
        let Shared { source, uses_solutions, .. } = self.shared;
        // It is opened, since Landlock lets `test -r` succeed on what it would refuse.
        if !uses_solutions
            && shell.run(&format!("true < {}", quote(source)), &[], CHORE_TIME).await?.exit_code == 0
        {
            self.shared.warn(&format!(
                "The agent can read {source}, with its tests and answers. Move it out of the sandbox's sight."
            ));
        }
        if let Some(setup) = &environment.setup {
            shell.set_up(setup).await?;
        }
        let baseline = match self.task.grader {
            Grader::Patch(_) => patch::baseline(shell).await?,
            Grader::Reward { .. } => shell.chore("making /logs", reward::PREPARE, &[]).await?,
            Grader::Check { .. } | Grader::Answer(_) => String::new(),
        };

        let began = Instant::now();
        let work = solver.work(self.task).await;
        self.record.agent_seconds = began.elapsed().as_secs_f64();
        let Some(Work { answer, stopped_by }) = work? else {
            return Ok(Next::Done(Grade::new(Outcome::Abandoned, "the total budget is used up")));
        };
        self.record.stopped_by = stopped_by;
        if is_in_place && shell.run(&format!("[ -e {MARK} ]"), &[], CHORE_TIME).await?.exit_code != 0 {
            return Err(broken("the container was lost, and the agent's work with it"));
        }

        Ok(Next::Done(match &self.task.grader {
            Grader::Answer(expected) => expected.grade(&answer),
            Grader::Check { files, script, timeout } => {
                grading::check(shell, files, script, *timeout, &answer).await?
            }
            Grader::Reward { tests, variables, timeout } => {
                reward::grade(shell, tests, variables, *timeout).await?
            }
            Grader::Patch(_) => {
                let patch = patch::since(shell, &baseline).await?;
                self.shared.folder.save(&self.record, PATCH, patch.as_deref().unwrap_or_default())?;
                match patch {
                    Ok(patch) if !patch.is_empty() => return Ok(Next::Test(patch)),
                    // Counting only these of a task that cannot be graded would pull the rate down.
                    _ if self.task.why_ungraded().is_some() => return Ok(Next::Test(String::new())),
                    Ok(_) => Grade::unresolved("it changed nothing"),
                    Err(why) => Grade::unresolved(why),
                }
            }
        }))
    }

    async fn in_new_sandbox<T>(
        &self,
        config: &Config,
        work: impl AsyncFnOnce(&Shell) -> Result<T>,
    ) -> Result<T> {
        let sandbox = Box::pin(Sandbox::open(config, &self.directory)).await?;
        let shell = Shell(hosting::workbench_of(&sandbox, config));
        let outcome = self.shared.stop.run_until_cancelled(work(&shell)).await;
        sandbox.close().await;
        outcome.ok_or_else(interrupted)?
    }
}

/// What is left to do once the agent's sandbox has gone.
enum Next {
    Done(Grade),
    Test(String),
}

/// Pulls or builds the image, and returns settings that name it.
async fn provide(config: Config, directory: &Path) -> Result<Config> {
    let (name, _) = ironhand_sdk::provide_image(&config, directory).await?;
    config
        .set("image.name", json!(name))?
        .set("image.pull", "never")?
        .set("image.packages", "[]")?
        .set("image.setup", "[]")
}

fn interrupted() -> Error {
    Error::new(ErrorKind::Unavailable, "it was interrupted")
}
