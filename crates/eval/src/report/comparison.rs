//! Two runs, task by task.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ironhand_sdk::Result;
use serde::Serialize;
use serde_json::json;

use super::statistics::{Rate, mean, sign_test};
use super::{Report, TaskResult, html};
use crate::record::{Outcome, Record};
use crate::{folder, usage};

/// Every figure is of the tasks that were the same in both runs, and graded in both.
#[derive(Debug, Serialize)]
pub struct Comparison<'a> {
    pub before: Side<'a>,
    pub after: Side<'a>,
    pub better: usize,
    pub worse: usize,
    pub same: usize,
    /// Of the exact sign test, two-sided.
    pub p_value: f64,
    /// The worse first, and then the better.
    pub tasks: Vec<Pair<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Side<'a> {
    pub folder: String,
    pub model: &'a str,
    pub rate: Rate,
    /// Means over the graded attempts.
    pub cost: Option<f64>,
    pub steps: Option<f64>,
    pub agent_seconds: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Pair<'a> {
    pub id: &'a str,
    pub change: Change,
    pub before: Option<&'a TaskResult>,
    pub after: Option<&'a TaskResult>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Worse,
    Better,
    Same,
    /// The task itself differs between the runs.
    TaskChanged,
    /// One of the runs has no grade for it.
    NotGraded,
}

impl<'a> Comparison<'a> {
    pub fn of(before: &'a Report, after: &'a Report) -> Result<Self> {
        let mut later: HashMap<_, _> = after.tasks.iter().map(|task| (task.id.as_str(), task)).collect();
        let mut tasks: Vec<_> = before
            .tasks
            .iter()
            .map(|task| Pair::of(&task.id, Some(task), later.remove(task.id.as_str())))
            .collect();
        tasks.extend(later.into_iter().map(|(id, task)| Pair::of(id, None, Some(task))));
        tasks.sort_by_key(|pair| (pair.change, pair.id));
        let shared = || tasks.iter().filter(|pair| pair.change <= Change::Same);
        let sides = Side::of(before, shared().filter_map(|pair| pair.before).collect())
            .zip(Side::of(after, shared().filter_map(|pair| pair.after).collect()));
        let Some((before, after)) = sides else {
            let [before, after] = [before, after].map(|report| report.folder.display());
            return Err(usage(format!(
                "{before} and {after} have graded no task in common; run both on the same set"
            )));
        };
        let count = |change| tasks.iter().filter(|pair| pair.change == change).count();
        let (better, worse, same) = (count(Change::Better), count(Change::Worse), count(Change::Same));
        Ok(Self { before, after, better, worse, same, p_value: sign_test(better, worse), tasks })
    }

    /// Writes it into the later run's folder, and returns the page.
    pub fn write(&self) -> Result<PathBuf> {
        let (before, after) = (Path::new(&self.before.folder), Path::new(&self.after.folder));
        folder::write_json(&after.join("comparison.json"), self)?;
        let context = json!({"comparison": self, "roots": {"before": link(after, before), "after": "./"}});
        let page = after.join("comparison.html");
        folder::write(&page, html::render(include_str!("../../templates/comparison.html"), &context)?)?;
        Ok(page)
    }
}

impl<'a> Side<'a> {
    fn of(report: &'a Report, tasks: Vec<&TaskResult>) -> Option<Self> {
        let average = |value: fn(&Record) -> Option<f64>| {
            let records = tasks.iter().flat_map(|task| &task.attempts).map(|attempt| &attempt.record);
            let values: Option<Vec<_>> =
                records.filter(|record| record.outcome.is_graded()).map(value).collect();
            mean(values?.into_iter())
        };
        Some(Self {
            folder: report.folder.display().to_string(),
            model: &report.model,
            rate: Rate::of(&tasks.iter().filter_map(|task| task.share()).collect::<Vec<_>>())?,
            cost: average(|record| record.spent.cost()),
            steps: average(|record| Some(record.steps as f64)),
            agent_seconds: average(|record| Some(record.agent_seconds)),
        })
    }
}

impl<'a> Pair<'a> {
    fn of(id: &'a str, before: Option<&'a TaskResult>, after: Option<&'a TaskResult>) -> Self {
        // Equally many of each, since "1 of 1" is more often above "4 of 5" than below it.
        let count = [before, after].iter().map(|task| task.map_or(0, |task| task.graded)).min().unwrap_or(0);
        let resolved = |task: &TaskResult| {
            let graded = task.attempts.iter().map(|it| it.record.outcome).filter(|it| it.is_graded());
            graded.take(count).filter(|&outcome| outcome == Outcome::Resolved).count()
        };
        let change = match (before.map(resolved), after.map(resolved)) {
            _ if count == 0 => Change::NotGraded,
            _ if before.map(|task| &task.digest) != after.map(|task| &task.digest) => Change::TaskChanged,
            (before, after) if after > before => Change::Better,
            (before, after) if after < before => Change::Worse,
            _ => Change::Same,
        };
        Self { id, change, before, after }
    }
}

/// A relative link from one folder to another, so that the two can be moved together.
fn link(from: &Path, to: &Path) -> String {
    let [from, to] = [from, to].map(|path| path.canonicalize().unwrap_or(path.into()));
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    let escaped = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let down =
        to.iter().skip(shared).map(|name| name.as_bytes().iter().map(escaped).collect::<String>() + "/");
    format!("./{}{}", "../".repeat(from.iter().count() - shared), down.collect::<String>())
}
