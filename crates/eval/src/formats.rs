//! Reads a task set in any format, and finds every mistake in it before anything is run.

mod harbor;
mod human_eval;
mod plain;
mod questions;
mod row;
mod swe_bench;
mod table;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use ironhand_sdk::Result;
use serde::{Deserialize, Serialize};

use self::row::Row;
use crate::task::Task;
use crate::usage;

const MOST_MISTAKES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    SweBench,
    Harbor,
    Humanevalfix,
    Questions,
    Plain,
}

#[derive(Debug)]
pub struct TaskSet {
    pub path: PathBuf,
    pub format: Format,
    pub tasks: Vec<Task>,
}

/// Which of a set's tasks to take. A mistake in one that is left out does not count.
#[derive(Debug, Default)]
pub struct Selection {
    /// With none, all are taken.
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub limit: Option<usize>,
}

/// From a row, its id and the set's path.
type ReadRow = fn(&Row, String, &Path) -> Result<Task, String>;

/// What was found at one place in a set.
struct Found {
    place: String,
    id: Option<String>,
    task: Result<Task, String>,
}

impl TaskSet {
    /// Without a `format`, the fields of the first row tell it.
    pub fn read(path: &Path, format: Option<Format>, selection: &Selection) -> Result<Self> {
        let (format, found) = match format {
            None | Some(Format::Harbor) if path.is_dir() => {
                (Format::Harbor, harbor::read(path).map_err(usage)?)
            }
            _ => read_rows(path, format).map_err(usage)?,
        };
        Ok(Self { path: path.into(), format, tasks: selection.apply(path, found).map_err(usage)? })
    }
}

fn read_rows(path: &Path, format: Option<Format>) -> Result<(Format, Vec<Found>), String> {
    let rows = table::read(path)?;
    let format = match (format, rows.iter().find_map(|(_, row)| row.as_ref().ok())) {
        (Some(format), _) => format,
        (None, Some(row)) => Format::of(row).map_err(|why| format!("{}: {why}", path.display()))?,
        (None, None) => Format::Plain,
    };
    let (id_fields, read): (&[&str], ReadRow) = match format {
        Format::SweBench => (&["instance_id"], |row, id, _| swe_bench::read(row, id)),
        Format::Humanevalfix => (&["task_id"], |row, id, _| human_eval::read(row, id)),
        Format::Questions => (&["id", "Record ID", "question_id"], |row, id, _| questions::read(row, id)),
        Format::Plain => (&["id"], plain::read),
        Format::Harbor => {
            return Err(format!("{} is a file, and Harbor's tasks are folders", path.display()));
        }
    };
    let found = rows.into_iter().zip(1_usize..).map(|((place, row), number)| {
        let named = row.and_then(|row| match id_fields.iter().find(|name| row.has(name)) {
            None if format == Format::Questions => Ok((number.to_string(), row)),
            field => Ok((row.label(field.unwrap_or(&id_fields[0]))?, row)),
        });
        let id = named.as_ref().ok().map(|(id, _)| id.clone());
        Found { place, id, task: named.and_then(|(id, row)| read(&row, id, path)) }
    });
    Ok((format, found.collect()))
}

impl Format {
    pub const ALL: [Self; 5] =
        [Self::SweBench, Self::Harbor, Self::Humanevalfix, Self::Questions, Self::Plain];

    pub fn name(self) -> &'static str {
        match self {
            Self::SweBench => "swe-bench",
            Self::Harbor => "harbor",
            Self::Humanevalfix => "humanevalfix",
            Self::Questions => "questions",
            Self::Plain => "plain",
        }
    }

    fn of(row: &Row) -> Result<Self, String> {
        let signs = [
            ("instance_id", Self::SweBench),
            ("problem_statement", Self::SweBench),
            ("buggy_solution", Self::Humanevalfix),
            ("question", Self::Questions),
            ("check", Self::Plain),
            ("prompt", Self::Plain),
        ];
        let found = signs.into_iter().find(|(field, _)| row.names().any(|name| row::is_same(name, field)));
        found.map(|(_, format)| format).ok_or_else(|| {
            let names: Vec<_> = row.names().take(8).map(|name| format!("{name:?}")).collect();
            format!(
                "its fields ({}) fit no format. A task needs `prompt` and `check`, or `question`, or the fields of \
                 SWE-bench or HumanEvalFix. In CSV, the first line names them",
                names.join(", ")
            )
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Selection {
    fn apply(&self, path: &Path, mut found: Vec<Found>) -> Result<Vec<Task>, String> {
        let is_known = |id: &&String| found.iter().any(|it| it.id.as_ref().is_none_or(|own| own == *id));
        if let Some(unknown) = self.only.iter().chain(&self.skip).find(|id| !is_known(id)) {
            return Err(format!("{} has no task {unknown:?}; --dry-run lists its ids", path.display()));
        }
        let is_wanted =
            |id: &String| (self.only.is_empty() || self.only.contains(id)) && !self.skip.contains(id);
        found.retain(|it| it.id.as_ref().is_none_or(is_wanted));
        found.truncate(self.limit.unwrap_or(usize::MAX));

        let (mut tasks, mut mistakes, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        for Found { place, id, task } in found {
            match (task, id.and_then(|id| places.insert(id, place.clone()))) {
                (Err(why), _) => mistakes.push(format!("{place}: {why}")),
                (Ok(task), Some(other)) => mistakes
                    .push(format!("{place}: the id {:?} is also that of {other}; rename one", task.id)),
                (Ok(task), None) => tasks.push(task),
            }
        }
        match mistakes.len() {
            0 if tasks.is_empty() => Err(format!("{} has no tasks to run", path.display())),
            0 => Ok(tasks),
            _ => Err(list_mistakes(&mistakes)),
        }
    }
}

pub(crate) fn list_mistakes(mistakes: &[String]) -> String {
    if let [only] = mistakes {
        return only.clone();
    }
    let shown: String = mistakes.iter().take(MOST_MISTAKES).map(|it| format!("\n  {it}")).collect();
    let more = mistakes.len().saturating_sub(MOST_MISTAKES);
    let more = if more > 0 { format!("\n  and {more} more") } else { String::new() };
    format!("{} tasks cannot be run:{shown}{more}", mistakes.len())
}

fn read_text(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    ironhand_sdk::decode_text(&bytes).map_err(|error| format!("{} {error}", path.display()))
}

/// The number of the line that holds this byte.
fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}
