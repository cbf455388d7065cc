//! HumanEvalFix, from the rows of HumanEvalPack. The agent gets the function with its documentation and no tests,
//! which is the benchmark's `docs` variant.

use std::time::Duration;

use super::row::Row;
use crate::files::Files;
use crate::task::{Environment, Grader, Solution, Task};

/// The benchmark allows ten seconds. A busy machine must not fail a right answer.
const TEST_TIME: Duration = Duration::from_secs(30);
/// Printed after the last test, since code that exits early would otherwise pass.
const LAST_WORDS: &str = "All the hidden tests ran.";

/// Python takes these only at the top.
const FIRST_LINES: &str = "/^from __future__ import/";

struct Language {
    /// What a task's id starts with.
    name: &'static str,
    extension: &'static str,
    interpreter: &'static str,
    prelude: &'static str,
    print: &'static str,
}

const LANGUAGES: [Language; 2] = [
    Language {
        name: "Python",
        extension: "py",
        interpreter: "python3",
        // The benchmark's runner imports these for every solution, and does not run it as the main module.
        prelude: "import collections, copy, datetime, functools, hashlib, heapq, itertools, math, re, statistics, string, sys\n\
                  from typing import *\nfrom collections import *\n__name__ = 'solution'\n",
        print: "print",
    },
    Language {
        name: "JavaScript",
        extension: "js",
        interpreter: "node",
        // The tests use `console.assert`, which by itself only prints.
        prelude: "console.assert = (holds) => { if (!holds) throw new Error('an assertion failed') };\n",
        print: ";console.log",
    },
];

pub(super) fn read(row: &Row, id: String) -> Result<Task, String> {
    let prefix = id.split('/').next().unwrap_or_default();
    let Language { extension, interpreter, prelude, print, .. } =
        LANGUAGES.iter().find(|language| language.name == prefix).ok_or_else(|| {
            format!("`task_id` is {id:?}, and only ids that start with Python/ or JavaScript/ are supported")
        })?;
    let (file, head, function) =
        (format!("solution.{extension}"), row.text("prompt")?, row.text("entry_point")?);
    let tests = format!("\n{}\n{print}('{LAST_WORDS}')\n", row.text("test")?);
    let script = format!(
        "{{ sed -n '{FIRST_LINES}p' {file}; cat .hidden/prelude; sed '{FIRST_LINES}d' {file}; cat .hidden/tests; }} >.hidden/all.{extension}\n\
         {interpreter} .hidden/all.{extension} | tee .hidden/output\n\
         grep -qF '{LAST_WORDS}' .hidden/output"
    );
    let hidden = [(".hidden/prelude".into(), prelude.to_string()), (".hidden/tests".into(), tests)];
    Ok(Task {
        prompt: format!(include_str!("../../prompts/human_eval.md"), function = function, file = file),
        environment: Environment {
            files: Files::of_texts([(file.clone(), head.clone() + &row.text("buggy_solution")?)])?,
            // Without it, every answer would seem wrong.
            setup: Some(format!("{interpreter} --version")),
            ..Environment::default()
        },
        grader: Grader::Check { files: Files::of_texts(hidden)?, script, timeout: TEST_TIME },
        solution: row
            .optional_text("canonical_solution")?
            .map(|body| Solution::running(format!("cat >{file}"), head + &body)),
        id,
    })
}
