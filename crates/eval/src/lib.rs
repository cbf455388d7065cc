//! The evaluation harness: runs a set of tasks, grades each attempt and reports. Internal to Ironhand.
//!
//! Each of the `formats` is read into the one kind of `task`. A [`Run`] hands `attempt`s to its workers, and appends
//! a [`Record`] of each to a journal in its folder. A [`Report`] is a fold over that journal, and so is resuming.
//!
//! Whatever a task or a model wrote runs only through the `shell`, which is inside the sandbox.

mod attempt;
mod files;
mod folder;
mod formats;
mod grading;
mod record;
mod report;
mod run;
mod settings;
mod shell;
mod task;

use std::path::Path;

use ironhand_sdk::{Error, ErrorKind};
pub use tokio_util::sync::CancellationToken;

pub use self::formats::{Format, Selection, TaskSet};
pub use self::record::{Outcome, Record};
pub use self::report::{Change, Comparison, Report, percent};
pub use self::run::{Ending, News, Plan, Run};
pub use self::task::Task;

fn usage(message: impl ToString) -> Error {
    Error::new(ErrorKind::Config, message)
}

fn unwritable<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", path.display()))
}
