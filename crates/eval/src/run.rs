//! A whole run: which attempts are still to be made, and the workers that make them.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use ironhand_sdk::hosting::{Purse, evaluation};
use ironhand_sdk::{Config, Error, ErrorKind, History, Preview, Result};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::folder::{self, Folder, Manifest};
use crate::formats::{TaskSet, list_mistakes};
use crate::record::{Outcome, Record};
use crate::task::Task;
use crate::{attempt, settings, usage};

/// A wrong key or a stopped engine fails every task, and there is no use in pulling each one's image to see that.
const MOST_ERRORS_IN_A_ROW: usize = 5;
const SOLUTIONS: &str = "the tasks' own solutions";

pub struct Plan {
    pub set: TaskSet,
    pub config: Config,
    pub folder: PathBuf,
    /// Otherwise it is named after the set, as another set's may be.
    pub is_folder_chosen: bool,
    pub workers: usize,
    /// How often each task is tried. Every attempt is graded by itself.
    pub attempts: u32,
    /// US dollars, for all that has been and will be run in this folder.
    pub total_cost: Option<f64>,
    /// Whether each task's own solution stands in for the agent.
    pub uses_solutions: bool,
}

/// What happens during a run.
pub enum News<'a> {
    /// How many attempts there are in all, and the records of those that are already done.
    Planned {
        total: usize,
        done: &'a [&'a Record],
    },
    Started,
    Ended(&'a Record),
    Warning(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Every attempt has been made, though some may have ended in an error.
    Complete,
    Interrupted,
    OutOfMoney,
    KeptFailing,
}

/// A plan that has been checked. Nothing has been written or spent yet.
pub struct Run {
    plan: Plan,
    manifest: Manifest,
}

/// What the attempts of a run have in common.
pub(crate) struct Shared {
    pub config: Config,
    pub folder: Folder,
    pub history: History,
    pub purse: Option<Arc<Purse>>,
    pub stop: CancellationToken,
    pub uses_solutions: bool,
    /// The real path of the set.
    pub source: String,
    tell: Box<dyn Fn(News<'_>) + Send + Sync>,
    warned: Mutex<HashSet<String>>,
}

impl Run {
    pub fn check(mut plan: Plan) -> Result<Self> {
        plan.config = settings::for_run(plan.config)?;
        let mistakes: Vec<_> = plan.set.tasks.iter().filter_map(|task| plan.mistake(task)).collect();
        if !mistakes.is_empty() {
            return Err(usage(list_mistakes(&mistakes)));
        }
        if !plan.uses_solutions {
            // So that a change to one changes no digest.
            plan.set.tasks.iter_mut().for_each(|task| task.solution = None);
        }
        let source = plan.set.path.canonicalize().unwrap_or(plan.set.path.clone());
        if let Ok(earlier) = folder::read_manifest(&plan.folder)
            && !plan.is_folder_chosen
            && earlier.source != source.to_string_lossy()
        {
            return Err(usage(format!(
                "{} holds a run of {}; name a folder with --output",
                plan.folder.display(),
                earlier.source
            )));
        }
        let model = if plan.uses_solutions { SOLUTIONS.into() } else { plan.model()? };
        let manifest = Manifest {
            version: env!("CARGO_PKG_VERSION").into(),
            task_set: plan.set.path.display().to_string(),
            source: source.to_string_lossy().into(),
            format: plan.set.format,
            model,
            settings: settings::decisive(&plan.config),
            attempts: plan.attempts,
            tasks: plan.set.tasks.iter().map(|task| (task.id.clone(), task.digest())).collect(),
        };
        Ok(Self { plan, manifest })
    }

    /// Makes every attempt that has no final outcome in the folder yet.
    pub async fn go(
        self,
        stop: CancellationToken,
        tell: impl Fn(News<'_>) + Send + Sync + 'static,
    ) -> Result<Ending> {
        let Self { plan, manifest } = self;
        let mut shared = Shared {
            folder: Folder::open(&plan.folder, &manifest)?,
            history: History::open(&plan.config).await?,
            config: plan.config,
            purse: None,
            stop,
            uses_solutions: plan.uses_solutions,
            source: manifest.source.clone(),
            tell: Box::new(tell),
            warned: Mutex::default(),
        };
        let mut records = folder::read_records(&plan.folder)?;
        for record in records.iter_mut().filter(|record| record.outcome == Outcome::Started) {
            *record = attempt::recover(&shared, record.clone()).await?;
        }
        let spent: f64 = records.iter().map(|record| record.spent.known_cost).sum();
        shared.purse = plan.total_cost.map(|total| Purse::new(total - spent).into());
        notices(&plan.set.tasks, &manifest, &records).iter().for_each(|notice| shared.warn(notice));

        let (latest, mut done, mut waiting) = (folder::latest(&records), Vec::new(), Vec::new());
        let tasks: Vec<_> = plan.set.tasks.into_iter().map(Arc::new).collect();
        // Round by round, so that a run which stops short has tried all tasks about equally often.
        for number in 1..=plan.attempts {
            for (task, (_, digest)) in tasks.iter().zip(&manifest.tasks) {
                match latest.get(&(digest.as_str(), number)).filter(|record| record.outcome.is_final()) {
                    Some(record) => done.push(*record),
                    None => waiting.push((task.clone(), number)),
                }
            }
        }
        (shared.tell)(News::Planned { total: done.len() + waiting.len(), done: &done });
        // Otherwise the tasks that always fail would come first, and end every later run.
        waiting.sort_by_cached_key(|(task, number)| {
            let is_its = |record: &&Record| record.task == task.id && record.attempt == *number;
            records.iter().filter(is_its).filter(|record| record.outcome == Outcome::Error).count()
        });
        work(Arc::new(shared), waiting, plan.workers).await
    }
}

async fn work(shared: Arc<Shared>, waiting: Vec<(Arc<Task>, u32)>, workers: usize) -> Result<Ending> {
    let (mut waiting, mut running) = (waiting.into_iter(), JoinSet::new());
    let (mut ending, mut errors_in_a_row) = (Ok(Ending::Complete), 0);
    loop {
        while ending == Ok(Ending::Complete)
            && !shared.stop.is_cancelled()
            && running.len() < workers
            && let Some((task, number)) = waiting.next()
        {
            (shared.tell)(News::Started);
            let shared = shared.clone();
            running.spawn(async move { attempt::make(&shared, &task, number).await });
        }
        let Some(ended) = running.join_next().await else { break };
        match ended.map_err(|panic| Error::new(ErrorKind::Internal, panic)).flatten() {
            Ok(record) => {
                (shared.tell)(News::Ended(&record));
                errors_in_a_row = if record.outcome == Outcome::Error { errors_in_a_row + 1 } else { 0 };
                if record.outcome == Outcome::Abandoned {
                    ending = ending.map(|_| Ending::OutOfMoney);
                } else if errors_in_a_row >= MOST_ERRORS_IN_A_ROW && waiting.len() > 0 {
                    ending = ending.map(|_| Ending::KeptFailing);
                }
            }
            Err(error) => {
                shared.stop.cancel();
                ending = ending.and(Err(error));
            }
        }
    }
    ending.map(|ending| if shared.stop.is_cancelled() { Ending::Interrupted } else { ending })
}

impl Plan {
    fn mistake(&self, task: &Task) -> Option<String> {
        let why = match settings::for_task(&self.config, &task.environment) {
            Err(error) => error.to_string(),
            Ok(_) if self.uses_solutions && task.solution.is_none() => {
                "it has no solution of its own; leave it out with --skip".into()
            }
            Ok(_) => return None,
        };
        Some(format!("{}: {why}", task.id))
    }

    /// The name of the agent's model, unless it could not start.
    fn model(&self) -> Result<String> {
        let first = self.set.tasks.first().map(|task| settings::for_task(&self.config, &task.environment));
        let mut config = first.transpose()?.unwrap_or_else(|| self.config.clone());
        // A total needs prices just as much.
        if let Some(total) = self.total_cost {
            config = config.set("max_cost", total)?;
        }
        evaluation::check_start(&config)?;
        Ok(Preview::of(&config).model()?.unwrap_or_default().name)
    }
}

impl Shared {
    /// Says each thing once.
    pub(crate) fn warn(&self, text: &str) {
        if self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(text.into()) {
            (self.tell)(News::Warning(text));
        }
    }
}

/// What the user should know before the money is spent.
fn notices(tasks: &[Task], manifest: &Manifest, records: &[Record]) -> Vec<String> {
    let mut ungraded = BTreeMap::<_, usize>::new();
    tasks.iter().filter_map(Task::why_ungraded).for_each(|why| *ungraded.entry(why).or_default() += 1);
    let ungraded = ungraded.into_iter().map(|(why, count)| {
        format!("{count} of the tasks will get a prediction and no grade, since {why}. Grade those with `swebench`.")
    });
    let changed = manifest.tasks.iter().filter(|(id, digest)| {
        let last = records.iter().rfind(|record| record.task == *id && record.outcome.is_final());
        last.is_some() && !records.iter().any(|record| record.digest == *digest)
    });
    ungraded
        .chain(changed.map(|(id, _)| format!("{id} has changed since it was run, so it is run again.")))
        .collect()
}
