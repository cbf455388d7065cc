//! What a run has measured, as a fold over its journal.

mod charts;
mod comparison;
mod html;
mod predictions;
mod statistics;
pub(crate) mod trajectory;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use ironhand_sdk::Result;
use ironhand_sdk::events::Usage;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::comparison::{Change, Comparison};
pub use self::html::percent;
use self::statistics::{Rate, Spread};
use crate::formats::Format;
use crate::record::{Outcome, Record};
use crate::{attempt, folder};

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(skip)]
    pub folder: PathBuf,
    /// Of the Ironhand that last ran it.
    pub version: String,
    pub task_set: String,
    pub format: Format,
    pub model: String,
    pub settings: BTreeMap<String, Value>,
    pub attempts_per_task: u32,
    /// Of attempts.
    pub counts: Counts,
    /// The mean over the graded tasks of the share of their attempts that resolved: pass@1.
    pub rate: Option<Rate>,
    /// The same if every attempt without a grade had failed.
    pub rate_at_worst: f64,
    /// The share of the graded tasks that at least one attempt resolved: pass@k.
    pub rate_at_least_once: Option<f64>,
    pub cost: Cost,
    pub tokens: Usage,
    /// These are of the attempts that came to an end.
    pub steps: Option<Spread>,
    pub agent_seconds: Option<Spread>,
    pub tasks: Vec<TaskResult>,
}

#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub resolved: usize,
    pub unresolved: usize,
    pub ungraded: usize,
    pub errors: usize,
    /// Not begun, under way or abandoned.
    pub pending: usize,
    /// Those that have ended, after an earlier try had ended in an error.
    pub made_again: usize,
}

/// In US dollars.
#[derive(Debug, Serialize)]
pub struct Cost {
    /// All that was spent in this folder, also on errors, abandoned attempts and tasks that are now left out.
    pub total: f64,
    /// The calls that are not in it, since their price is unknown.
    pub unpriced_calls: u64,
    pub per_attempt: Option<Spread>,
    /// What the graded attempts cost, over the number that resolved.
    pub per_resolved: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct TaskResult {
    pub id: String,
    pub digest: String,
    pub resolved: usize,
    pub graded: usize,
    pub attempts: Vec<AttemptResult>,
}

#[derive(Debug, Serialize)]
pub struct AttemptResult {
    #[serde(flatten)]
    pub record: Record,
    /// Paths from the run's folder, by what they hold.
    pub files: BTreeMap<&'static str, String>,
}

impl Report {
    /// It may be read while the run goes on.
    pub fn read(folder: &Path) -> Result<Self> {
        let (manifest, records) = (folder::read_manifest(folder)?, folder::read_records(folder)?);
        let latest = folder::latest(&records);
        let result = |(id, digest): (String, String)| {
            let own = (1..=manifest.attempts).filter_map(|number| latest.get(&(digest.as_str(), number)));
            let attempts: Vec<_> = own.map(|record| AttemptResult::of(record, folder)).collect();
            let outcomes = || attempts.iter().map(|attempt| attempt.record.outcome);
            let resolved = outcomes().filter(|&outcome| outcome == Outcome::Resolved).count();
            TaskResult {
                id,
                digest,
                resolved,
                graded: outcomes().filter(|it| it.is_graded()).count(),
                attempts,
            }
        };
        let tasks: Vec<_> = manifest.tasks.into_iter().map(result).collect();

        let all = || tasks.iter().flat_map(|task| &task.attempts).map(|attempt| &attempt.record);
        let ended = || all().filter(|record| record.outcome.is_final());
        let count = |outcome| all().filter(|record| record.outcome == outcome).count();
        let (total, resolved) = (tasks.len() * manifest.attempts as usize, count(Outcome::Resolved));
        let shares: Vec<_> = tasks.iter().filter_map(TaskResult::share).collect();
        let graded_cost: Option<f64> =
            all().filter(|it| it.outcome.is_graded()).map(|it| it.spent.cost()).sum();
        let errors = records.iter().filter(|record| record.outcome == Outcome::Error);
        let failed: HashSet<_> = errors.map(|record| (&record.digest, record.attempt)).collect();
        let mut tokens = Usage::default();
        records.iter().for_each(|record| tokens += record.spent.usage);
        Ok(Self {
            folder: folder.into(),
            version: manifest.version,
            task_set: manifest.task_set,
            format: manifest.format,
            model: manifest.model,
            settings: manifest.settings,
            attempts_per_task: manifest.attempts,
            counts: Counts {
                resolved,
                unresolved: count(Outcome::Unresolved),
                ungraded: count(Outcome::Ungraded),
                errors: count(Outcome::Error),
                made_again: ended().filter(|it| failed.contains(&(&it.digest, it.attempt))).count(),
                pending: total - ended().count() - count(Outcome::Error),
            },
            rate: Rate::of(&shares),
            rate_at_worst: resolved as f64 / total.max(1) as f64,
            rate_at_least_once: statistics::mean(shares.iter().map(|share| share.ceil())),
            cost: Cost {
                total: records.iter().fold(0.0, |sum, record| sum + record.spent.known_cost),
                unpriced_calls: records.iter().map(|record| record.spent.unpriced_calls).sum(),
                per_attempt: ended()
                    .map(|record| record.spent.cost())
                    .collect::<Option<Vec<_>>>()
                    .and_then(Spread::of),
                per_resolved: graded_cost.filter(|_| resolved > 0).map(|cost| cost / resolved as f64),
            },
            tokens,
            steps: Spread::of(ended().map(|record| record.steps as f64).collect()),
            agent_seconds: Spread::of(ended().map(|record| record.agent_seconds).collect()),
            tasks,
        })
    }

    /// Writes it into the run's folder, with the predictions of a SWE-bench run. Returns the page.
    pub fn write(&self) -> Result<PathBuf> {
        if self.format == Format::SweBench {
            predictions::write(self)?;
        }
        folder::write_json(&self.folder.join("report.json"), self)?;
        let page = self.folder.join("report.html");
        let context = json!({"report": self, "charts": charts::of(self)});
        folder::write(&page, html::render(include_str!("../templates/report.html"), &context)?)?;
        Ok(page)
    }
}

impl TaskResult {
    /// How many of its graded attempts resolved it, from 0 to 1.
    pub fn share(&self) -> Option<f64> {
        (self.graded > 0).then(|| self.resolved as f64 / self.graded as f64)
    }
}

impl AttemptResult {
    fn of(record: &Record, run: &Path) -> Self {
        let known = [
            ("trajectory", trajectory::PAGE),
            ("events", trajectory::EVENTS),
            ("patch", attempt::PATCH),
            ("tests", attempt::LOG),
        ];
        let paths = known.into_iter().map(|(kind, name)| (kind, format!("{}/{name}", record.folder())));
        Self { record: record.clone(), files: paths.filter(|(_, path)| run.join(path).exists()).collect() }
    }
}
