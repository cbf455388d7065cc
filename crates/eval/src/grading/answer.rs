//! Finds the answer in the agent's last message, and compares it with the right one.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Grade;

/// Markdown and TeX that models put around an answer.
const DRESSING: [char; 7] = ['*', '`', '$', '"', '\'', '_', ' '];
const WRAPPERS: [(&str, &str); 5] =
    [("\\boxed{", "}"), ("\\text{", "}"), ("\\(", "\\)"), ("\\[", "\\]"), ("\\$", "")];
const MOST_READINGS: usize = 500;
pub(crate) const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

#[derive(Debug, Serialize)]
pub(crate) enum Expected {
    Choice { choices: Vec<String>, right: usize },
    Text(String),
}

impl Expected {
    pub(crate) fn example(&self) -> &str {
        match self {
            Self::Choice { right, .. } => LETTERS.get(*right..=*right).unwrap_or_default(),
            Self::Text(text) => text,
        }
    }

    pub(crate) fn grade(&self, message: &str) -> Grade {
        let Some(given) = given(message) else {
            return Grade::unresolved("its last message has no line with `ANSWER:`");
        };
        let is_right = match self {
            // A few of GPQA's questions have the same choice twice.
            Self::Choice { choices, right } => {
                chosen(given, choices).is_some_and(|it| it.trim() == choices[*right].trim())
            }
            Self::Text(text) => {
                let value = number(text.trim_start_matches('$'));
                readings(given)
                    .iter()
                    .any(|it| normal(it) == normal(text) || value.is_some() && number(it) == value)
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

/// What follows the last `ANSWER:` that starts a line, or else the last of any, or else a message of one line.
fn given(message: &str) -> Option<&str> {
    let lower = message.to_ascii_lowercase();
    let labels = || {
        lower.rmatch_indices("answer").filter_map(|(start, word)| {
            Some((start, message[start + word.len()..].trim_start_matches(DRESSING).strip_prefix(':')?))
        })
    };
    let starts_line = |start: usize| {
        let before = lower[..start].rsplit('\n').next().unwrap_or_default();
        matches!(before.trim_matches(|c: char| !c.is_alphanumeric()), "" | "final")
    };
    let after = labels().find(|(start, _)| starts_line(*start)).or(labels().next()).map(|(_, after)| after);
    let text = after.or(Some(message).filter(|it| it.trim().lines().count() == 1))?;
    text.lines().map(str::trim).find(|line| !["", "**", "$$", "```", "\\["].contains(line))
}

/// The text with none, some and all of its dressing, since a right answer may have such signs of its own.
fn readings(given: &str) -> BTreeSet<&str> {
    let (mut all, mut waiting) = (BTreeSet::new(), vec![given]);
    while let Some(text) = waiting.pop().filter(|_| all.len() < MOST_READINGS) {
        if all.insert(text) {
            waiting.extend(
                [text.strip_prefix(DRESSING), text.strip_suffix(DRESSING), text.strip_suffix('.')]
                    .into_iter()
                    .flatten(),
            );
            waiting.extend(
                WRAPPERS.iter().filter_map(|(start, end)| text.strip_prefix(start)?.strip_suffix(end)),
            );
        }
    }
    all
}

/// By its letter alone, by its text, or by a letter that is set off from what follows. `A or B` is none, nor is `A proton`.
fn chosen<'a>(given: &str, choices: &'a [String]) -> Option<&'a String> {
    let is_letter =
        |text: &str| text.len() == 1 && LETTERS[..choices.len()].contains(&text.to_ascii_uppercase());
    let by_text = |text: &str| {
        choices.iter().find(|choice| readings(text).iter().any(|it| normal(it) == normal(choice)))
    };
    let bare = readings(given).into_iter().min_by_key(|it| it.len())?;
    if let Some(choice) = by_text(given).filter(|_| !is_letter(bare)) {
        return Some(choice);
    }
    let (letter, rest) =
        bare.trim_start_matches(['(', '[']).split_at_checked(1).filter(|(it, _)| is_letter(it))?;
    let (choice, rest) =
        (&choices[LETTERS.find(&letter.to_ascii_uppercase())?], rest.trim_start_matches(DRESSING));
    let words: Vec<_> = rest.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let hedges = matches!(words[..], ["or" | "and", other, ..] | [other] if is_letter(other));
    let is_its_text = by_text(rest.trim_start_matches([')', ']', '.', ':'])) == Some(choice);
    let is_set_off = rest.is_empty() || rest.starts_with([')', ']', '.', ':', '(', '-', '–', '—']);
    (is_its_text || is_set_off && !hedges).then_some(choice)
}

fn normal(text: &str) -> String {
    text.trim_end_matches('.').to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A decimal number in one spelling, so that long ones are compared exactly. Commas count only between thousands.
fn number(text: &str) -> Option<String> {
    let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_grouped = whole.split(',').skip(1).all(|group| group.len() == 3) && !whole.starts_with("0,");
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

    fn choice(right: usize) -> Expected {
        Expected::Choice { choices: ["E. coli", "A", "x", "y", "z"].map(String::from).into(), right }
    }

    #[test]
    fn signs_that_belong_to_the_answer_count() {
        let text = |text: &str| Expected::Text(text.into());
        check(&choice(4), &["ANSWER: E"], &["ANSWER: E. coli"]);
        check(&choice(1), &["ANSWER: B) A"], &["ANSWER: A"]);
        check(&text("A*"), &["**ANSWER: A***"], &["ANSWER: A"]);
        check(&text("__init__"), &["ANSWER: `__init__`"], &["ANSWER: init"]);
        check(&text("*"), &["ANSWER: *"], &["ANSWER: +"]);
        check(&text("125"), &["ANSWER: \\(125\\)", "ANSWER: \\$125"], &["ANSWER: 0,125"]);
    }

    #[test]
    fn a_choice_is_read_as_models_write_it() {
        check(
            &choice(0),
            &[
                "A",
                "ANSWER: E. coli",
                "ANSWER: \\boxed{\\text{A}}",
                "ANSWER: A\nWhy this is the answer: it is.",
                "So.\nANSWER: A",
                "**Answer:** (a).",
                "Answer: B\nNo.\n**ANSWER**: A) Iron",
                "É\nanswer:\n\n$\\boxed{A}$",
            ],
            &[
                "",
                "ANSWER: B",
                "ANSWER: A or B",
                "ANSWER: (A) or (B)",
                "ANSWER: (A), (B)",
                "ANSWER: A proton",
                "ANSWER: Argon",
                "A\nor B",
                "ANSWER:",
            ],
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
