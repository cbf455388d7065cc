//! The patches of a SWE-bench run, in the form that the official harness loads.

use std::fs;

use ironhand_sdk::Result;
use serde_json::json;

use super::Report;
use crate::{folder, usage};

/// One file for each attempt's number, since that harness takes one patch for each task.
pub(super) fn write(report: &Report) -> Result<()> {
    // It names a folder and a report after this.
    let name =
        format!("ironhand-{}", report.model).replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    for number in 1..=report.attempts_per_task {
        let mut lines = String::new();
        for attempt in
            report.tasks.iter().flat_map(|task| &task.attempts).filter(|it| it.record.attempt == number)
        {
            let Some(path) = attempt.files.get("patch").map(|path| report.folder.join(path)) else {
                continue;
            };
            let patch = fs::read_to_string(&path)
                .map_err(|error| usage(format!("{} cannot be read: {error}", path.display())))?;
            lines += &json!({"instance_id": attempt.record.task, "model_name_or_path": name, "model_patch": patch}).to_string();
            lines.push('\n');
        }
        let file =
            if number == 1 { "predictions.jsonl".into() } else { format!("predictions.{number}.jsonl") };
        folder::write(&report.folder.join(file), lines)?;
    }
    Ok(())
}
