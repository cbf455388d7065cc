//! Judging work: by a check, and against other attempts.

use ironhand_events::{Request, Turn, Verification, keep_both_ends, left_out};

use crate::condense::TokenRate;
use crate::prompts::Prompt;
use crate::{PromptError, Prompts, side_request};

const MOST_TOKENS: u64 = 100_000;
const TEST_FOLDERS: [&str; 7] = ["test", "tests", "spec", "specs", "__tests__", "testdata", "e2e"];

/// What to tell the agent when the check has failed.
pub fn check_failed(
    prompts: &Prompts,
    Verification { exit_code, timed_out, output, tests, .. }: &Verification,
) -> Result<String, PromptError> {
    let output = match tests {
        Some(tests) if tests.explains_failure() && !timed_out => tests.counts() + &tests.describe_failures(),
        _ => output.clone(),
    };
    prompts.render(Prompt::CheckFailed {
        exit_code: *exit_code,
        timed_out: *timed_out,
        output: output.trim_end(),
    })
}

/// Whether a path is a test's, by the conventions of the common languages.
pub fn is_test(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut words = stem.split(['_', '-', '.']);
    folders.split('/').any(|folder| TEST_FOLDERS.contains(&folder.to_lowercase().as_str()))
        || words.any(|word| ["test", "tests", "spec", "conftest"].contains(&word))
        || ["Test", "Tests", "Spec"].iter().any(|end| stem.ends_with(end))
}

/// Asks which patch is best. Each has its attempt's number, and `room` is the judge's limit in tokens.
pub fn question(
    prompts: &Prompts,
    task: &str,
    patches: &[(usize, String)],
    room: Option<u64>,
) -> Result<Request, PromptError> {
    let share = TokenRate::default().bytes(room.unwrap_or(MOST_TOKENS).min(MOST_TOKENS)) * 3
        / 4
        / (patches.len() + 1);
    let mut text = format!("<task>\n{}\n</task>", keep_both_ends(task, share, left_out));
    for (number, patch) in patches {
        text +=
            &format!("\n\n<patch number=\"{number}\">\n{}</patch>", keep_both_ends(patch, share, left_out));
    }
    Ok(side_request(&prompts.render(Prompt::Judge {})?, Turn::said(text)))
}

/// The numbers on the last line that names the best.
pub fn best(answer: &str) -> Vec<usize> {
    let answer = answer.to_lowercase();
    let line = answer
        .lines()
        .rev()
        .find_map(|line| line.trim_start_matches(['*', '#', '`', ' ']).strip_prefix("best"));
    let list = line.and_then(|line| line.split_once(':')).map_or("", |(_, list)| list);
    let list = list.split(['(', '.']).next().unwrap_or_default();
    list.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_paths() {
        let tests = [
            "tests/a.rs",
            "src/x/tests.rs",
            "test_a.py",
            "a_test.go",
            "a.spec.ts",
            "src/FooTest.java",
            "conftest.py",
        ];
        assert_eq!(tests.map(is_test), [true; 7]);
        assert_eq!(["src/latest.py", "contest/main.c", "inspect.rs", "app.spec"].map(is_test), [false; 4]);
    }

    #[test]
    fn the_verdict_is_the_last_line_that_gives_one() {
        assert_eq!(best("Best: 1 at first sight.\nBut no.\n**Best:** 2, 3 (4 fails)"), [2, 3]);
        assert_eq!(best("Patch 2 is nice."), [0; 0]);
    }
}
