//! SWE-bench's rows: an issue, an image with the repository in it, and the tests that have to pass.

use serde_json::Value;

use super::row::{Row, wrong};
use crate::grading::{Parser, Suite};
use crate::task::{Environment, Grader, Image, Solution, Task};

const REPOSITORY: &str = "/testbed";

pub(super) fn read(row: &Row, id: String) -> Result<Task, String> {
    let issue = row.text("problem_statement")?;
    let image = row.optional_text("image")?.unwrap_or_else(|| published_image(&id));
    Ok(Task {
        prompt: format!(include_str!("../../prompts/swe_bench.md"), issue = issue.trim()),
        environment: Environment {
            image: Some(Image::Named(image.trim().into())),
            directory: Some(REPOSITORY.into()),
            uses_bashrc: true,
            ..Environment::default()
        },
        grader: Grader::Patch(suite(row)?),
        solution: row.optional_text("patch")?.map(|patch| Solution::running("git apply -", patch)),
        id,
    })
}

/// The name under which SWE-bench publishes an instance's image.
fn published_image(id: &str) -> String {
    format!("swebench/sweb.eval.x86_64.{}:latest", id.to_lowercase().replace("__", "_1776_"))
}

/// The outer error is a mistake in the row. The inner one says why a sound row cannot be graded here.
fn suite(row: &Row) -> Result<Result<Suite, String>, String> {
    let Some(script) = row.command("eval_script")? else {
        return Ok(Err("the row has no `eval_script`".into()));
    };
    let (must_fix, must_keep) = (row.list("FAIL_TO_PASS")?, row.list("PASS_TO_PASS")?);
    if must_fix.is_empty() && must_keep.is_empty() {
        return Err("`FAIL_TO_PASS` and `PASS_TO_PASS` are both empty, so any change would pass".into());
    }
    let counts_only_failures = match row.get("eval_type") {
        None => false,
        Some(kind) if kind == "pass_and_fail" || kind == "fail_only" => kind == "fail_only",
        Some(other) => return Err(wrong("eval_type", "`pass_and_fail` or `fail_only`", other)),
    };
    let name = row.text("log_parser")?;
    Ok(match Parser::named(name.trim()) {
        None => Err(format!("Ironhand has no `{name}`")),
        Some(_) if needs_downloads(row) => Err("the tests need the files of `image_assets`".into()),
        Some(parser) => Ok(Suite { script, parser, must_fix, must_keep, counts_only_failures }),
    })
}

fn needs_downloads(row: &Row) -> bool {
    let Some(assets) = row.get("image_assets") else { return false };
    let parsed = assets.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let assets = parsed.as_ref().unwrap_or(assets);
    ["patch", "test_patch"].iter().any(|part| assets[part].as_array().is_some_and(|files| !files.is_empty()))
}
