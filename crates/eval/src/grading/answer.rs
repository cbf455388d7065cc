//! Finds the answer in the agent's last message, and compares it with the right one.

use serde::Serialize;

use super::Grade;

/// Markdown and TeX that models put around an answer.
const DRESSING: [char; 7] = ['*', '`', '$', '"', '\'', '_', ' '];

#[derive(Debug, Serialize)]
pub(crate) enum Expected {
    /// Any of these letters.
    Choice(String),
    Text(String),
}

impl Expected {
    pub(crate) fn example(&self) -> &str {
        match self {
            Self::Choice(letters) => letters.get(..1).unwrap_or_default(),
            Self::Text(text) => text,
        }
    }

    pub(crate) fn grade(&self, message: &str) -> Grade {
        let Some(given) = given(message) else {
            return Grade::unresolved("its last message has no line with `ANSWER:`");
        };
        let is_right = match self {
            Self::Choice(letters) => letter(given).is_some_and(|letter| letters.contains(letter)),
            Self::Text(text) => {
                let (given, text) = (normal(given), normal(text));
                given == text || number(&given).is_some_and(|value| Some(value) == number(&text))
            }
        };
        let shown: String = given.chars().take(200).collect();
        match is_right {
            true => Grade::resolved(),
            false => {
                Grade::unresolved(format!("it answered {shown:?}, and the answer is {:?}", self.example()))
            }
        }
    }
}

/// What follows the last `ANSWER:`, or else a message of one line.
fn given(message: &str) -> Option<&str> {
    let lower = message.to_ascii_lowercase();
    let after = lower.rmatch_indices("answer").find_map(|(start, word)| {
        message[start + word.len()..].trim_start_matches(DRESSING).strip_prefix(':')
    });
    let text = after.or(Some(message).filter(|it| it.trim().lines().count() == 1))?;
    text.lines().map(bare).find(|line| !line.is_empty())
}

fn bare(text: &str) -> &str {
    let text = text.trim().trim_end_matches('.').trim_matches(DRESSING).trim_end_matches('.');
    text.strip_prefix("\\boxed{").and_then(|it| it.strip_suffix('}')).unwrap_or(text)
}

/// A letter alone, or set off from its choice's text. `A or B` is none, and neither is `A proton`.
fn letter(given: &str) -> Option<char> {
    let mut rest = given.trim_start_matches(['(', '[']).chars();
    let letter = rest.next().filter(char::is_ascii_alphabetic)?;
    let rest = rest.as_str().trim_start_matches(DRESSING);
    (rest.is_empty() || rest.starts_with([')', ']', '.', ':', '(', '-', '–', '—']))
        .then(|| letter.to_ascii_uppercase())
}

fn normal(text: &str) -> String {
    bare(text).to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A decimal number in one spelling, so that long ones are compared exactly. Commas count only between thousands.
fn number(text: &str) -> Option<String> {
    let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_grouped = whole.split(',').skip(1).all(|group| group.len() == 3);
    let whole = whole.replace(',', "");
    let all = format!("{whole}{fraction}");
    (is_grouped && !all.is_empty() && all.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| format!("{sign}{}.{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0')))
}

#[cfg(test)]
mod tests {
    use super::Expected;
    use crate::Outcome;

    #[track_caller]
    fn check(expected: &Expected, right: &[&str], wrong: &[&str]) {
        for (messages, outcome) in [(right, Outcome::Resolved), (wrong, Outcome::Unresolved)] {
            messages.iter().for_each(|it| assert_eq!(expected.grade(it).outcome, outcome, "{it}"));
        }
    }

    #[test]
    fn a_choice_is_read_as_models_write_it() {
        check(
            &Expected::Choice("A".into()),
            &[
                "A",
                "So.\nANSWER: A",
                "**Answer:** (a).",
                "Answer: B\nNo.\n**ANSWER**: A) Iron",
                "É\nanswer:\n\n$\\boxed{A}$",
            ],
            &["", "ANSWER: B", "ANSWER: A or B", "ANSWER: A proton", "ANSWER: Argon", "A\nor B", "ANSWER:"],
        );
    }

    #[test]
    fn a_text_may_differ_in_case_and_a_number_in_spelling() {
        check(
            &Expected::Text("New  York".into()),
            &["ANSWER: `new york`."],
            &["ANSWER: York", "Not New York"],
        );
        check(
            &Expected::Text("1200.5".into()),
            &["ANSWER: $1,200.50"],
            &["ANSWER: 12,00.5", "ANSWER: -1200.5"],
        );
        check(&Expected::Text("9007199254740993".into()), &["9007199254740993.0"], &["9007199254740992"]);
    }
}
