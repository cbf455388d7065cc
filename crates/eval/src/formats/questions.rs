//! Questions with one right answer: GPQA's columns, or a question and an answer, with or without choices.

use ironhand_sdk::events::BlobId;
use serde_json::Value;

use super::row::{Row, missing};
use crate::grading::{Expected, LETTERS};
use crate::task::{Environment, Grader, Solution, Task};

pub(super) fn read(row: &Row, id: String) -> Result<Task, String> {
    let question = row.text("question")?;
    let listed = ["choices", "options"].into_iter().find(|name| row.has(name));
    let (choices, right) = match listed {
        Some(field) => given_choices(row, field)?,
        None if row.names().any(|name| name.to_lowercase().contains("correct")) && !row.has("answer") => {
            shuffled_choices(row, &question)?
        }
        None => {
            // GSM8K gives its working first.
            let answer = row.label("answer")?.rsplit("\n#### ").next().unwrap_or_default().trim().to_owned();
            let prompt = format!(include_str!("../../prompts/question.md"), question = question.trim());
            return Ok(task(id, prompt, Expected::Text(answer)));
        }
    };
    let lines: Vec<_> =
        LETTERS.chars().zip(&choices).map(|(letter, text)| format!("{letter}) {}", text.trim())).collect();
    let prompt = format!(
        include_str!("../../prompts/choice.md"),
        question = question.trim(),
        choices = lines.join("\n")
    );
    Ok(task(id, prompt, Expected::Choice { choices, right }))
}

fn task(id: String, prompt: String, expected: Expected) -> Task {
    let solution = Some(Solution::running("cat", format!("ANSWER: {}", expected.example())));
    Task { id, prompt, environment: Environment::default(), grader: Grader::Answer(expected), solution }
}

/// GPQA always has the right answer first. The order depends only on the texts, so all runs ask the same.
fn shuffled_choices(row: &Row, question: &str) -> Result<(Vec<String>, usize), String> {
    let fields = ["Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3"];
    let mut choices = fields.iter().map(|name| row.label(name)).collect::<Result<Vec<_>, _>>()?;
    let right = choices[0].clone();
    choices.sort_by_cached_key(|text| {
        BlobId::of(format!("{}\n{text}", question.trim()).as_bytes()).as_str().to_owned()
    });
    let index = choices.iter().position(|text| *text == right).unwrap_or_default();
    Ok((choices, index))
}

fn given_choices(row: &Row, field: &str) -> Result<(Vec<String>, usize), String> {
    let choices = row.list(field)?;
    if !(2..=LETTERS.len()).contains(&choices.len()) {
        return Err(format!("`{field}` must have from 2 to 26 items, and has {}", choices.len()));
    }
    let answer = row.label("answer")?;
    let index = match row.get("answer").ok_or_else(|| missing("answer"))? {
        // As in MMLU.
        Value::Number(number) => number.as_u64().and_then(|index| usize::try_from(index).ok()),
        _ => {
            let by_letter = LETTERS.find(&answer).filter(|&index| answer.len() == 1 && index < choices.len());
            match (by_letter, choices.iter().position(|text| text.trim() == answer)) {
                (Some(one), Some(other)) if one != other => {
                    return Err(format!(
                        "`answer` is {answer:?}, the letter of one choice and the text of another; give its index from 0 as a JSON number"
                    ));
                }
                (by_letter, by_text) => by_letter.or(by_text),
            }
        }
    };
    match index.filter(|&index| index < choices.len()) {
        Some(index) => Ok((choices, index)),
        None => Err(format!(
            "`answer` is {answer:?}, which is none of `{field}`; give its letter, its text, or its index from 0 as a JSON number"
        )),
    }
}
