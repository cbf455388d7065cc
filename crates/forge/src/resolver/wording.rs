//! What the resolver writes on a forge, and in a commit.

use std::collections::BTreeMap;

use ironhand_sdk::events::{Status, StopReason, Verification};
use ironhand_sdk::hosting::{keep_both_ends, left_out};
use ironhand_sdk::{Conversation, Report};

use crate::Subject;

pub(super) const BROKE: &str = "Ironhand could not finish this, because of a fault on its own side. Whoever runs it can find the cause in its log.";
const LONGEST_SUBJECT: usize = 100;
const LONGEST_OUTPUT: usize = 4000;

/// The model's, if that has the shape of one, and otherwise one from the title.
pub(super) fn commit_message(asked: &str, subject: Subject, title: &str) -> String {
    let asked = asked.trim().lines().filter(|line| !line.starts_with("```")).collect::<Vec<_>>().join("\n");
    let is_fit =
        asked.lines().next().is_some_and(|first| (1..=LONGEST_SUBJECT).contains(&first.chars().count()))
            && !asked.contains('\0');
    match subject {
        _ if is_fit => asked,
        Subject::Issue(_) => format!("Resolve: {title}").chars().take(LONGEST_SUBJECT).collect(),
        Subject::Pull(_) => "Address the review".into(),
    }
}

pub(super) fn description(issue: u64, report: &Report, conversation: &Conversation) -> String {
    format!(
        "Fixes #{issue}.\n\n{}\n\n{}",
        report.answer.as_deref().unwrap_or_default().trim(),
        account(report, conversation)
    )
}

pub(super) fn follow_up(
    summary: &str,
    commit: Option<&str>,
    report: &Report,
    conversation: &Conversation,
) -> String {
    format!("{}\n\n{}", reply(summary, commit), account(report, conversation))
}

pub(super) fn reply(text: &str, commit: Option<&str>) -> String {
    let state =
        commit.map_or("No file was changed.".into(), |commit| format!("The branch is now at {commit}."));
    format!("{text}\n\n{state}").trim().into()
}

pub(super) fn failure(subject: Subject, why: &str, report: &Report, conversation: &Conversation) -> String {
    let effect =
        if matches!(subject, Subject::Issue(_)) { "opened no pull request" } else { "pushed nothing" };
    let output =
        report.verification.as_ref().filter(|check| !check.passed()).map(|check| fenced(&check.output));
    let parts = [
        Some(format!("Ironhand {effect}. {why}")),
        report.answer.clone(),
        output,
        Some(account(report, conversation)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub(super) fn why_stopped(report: &Report) -> String {
    match (report.status, report.reason) {
        (_, Some(StopReason::Unverified)) => "The check still fails.",
        (_, Some(StopReason::StepLimit)) => "It used all the steps that it was allowed.",
        (_, Some(StopReason::TimeLimit)) => "It used all the time that it was allowed.",
        (_, Some(StopReason::CostLimit)) => "It reached its cost limit.",
        (Status::Stuck, _) => "It was getting nowhere.",
        (Status::WaitingForConfirmation, _) => {
            "An action needed an approval, and nobody was there to give it."
        }
        _ => "It was stopped.",
    }
    .into()
}

/// The summary, and the paragraphs that begin as `Thread 2:` does.
pub(super) fn split_answer(answer: &str) -> (String, BTreeMap<usize, String>) {
    let (mut parts, mut current) = (BTreeMap::<usize, String>::new(), 0);
    for mut line in answer.lines() {
        let heading = line
            .trim_start_matches(['*', '#', '-', ' '])
            .strip_prefix("Thread ")
            .and_then(|rest| rest.split_once(':'));
        if let Some((number, rest)) =
            heading.and_then(|(number, rest)| Some((number.trim_end_matches('*').parse().ok()?, rest)))
        {
            (current, line) = (number, rest.trim_start_matches('*'));
        }
        parts.entry(current).or_default().extend([line, "\n"]);
    }
    parts.values_mut().for_each(|text| *text = text.trim().into());
    (parts.remove(&0).unwrap_or_default(), parts)
}

/// The check and the cost, which are Ironhand's own findings and not the model's words.
fn account(report: &Report, conversation: &Conversation) -> String {
    let (spent, model) = (conversation.spent(), conversation.model().name);
    let cost = spent.cost().map_or("price unknown".into(), |dollars| format!("${dollars:.2}"));
    let check = report.verification.as_ref().map_or("none was run".into(), check);
    format!(
        "---\n\n- **Check:** {check}\n- **Cost:** {cost}, for {} tokens in and {} out with {}",
        spent.usage.input,
        spent.usage.output,
        code(&model)
    )
}

fn check(check: &Verification) -> String {
    let counts = check.tests.as_ref().map(|report| format!(" ({})", report.counts())).unwrap_or_default();
    let changed: Vec<_> = check.changed_tests.iter().flatten().map(|test| code(&test.path)).collect();
    let warning = if changed.is_empty() {
        String::new()
    } else {
        format!("\n- **Existing tests that were changed or deleted:** {}", changed.join(", "))
    };
    format!("{} {}{counts}{warning}", code(&check.command), if check.passed() { "passed" } else { "failed" })
}

fn code(text: &str) -> String {
    let (text, ticks) = (text.replace(['\n', '\r'], " "), ticks_around(text, 1));
    if ticks.len() == 1 { format!("`{text}`") } else { format!("{ticks} {text} {ticks}") }
}

fn fenced(text: &str) -> String {
    let ticks = ticks_around(text, 3);
    format!("{ticks}\n{}\n{ticks}", keep_both_ends(text.trim(), LONGEST_OUTPUT, left_out))
}

/// More than any run of them in the text.
fn ticks_around(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_split_by_thread() {
        let (summary, replies) = split_answer(
            "Done.\nThread safety: kept.\n\n**Thread 2:** Renamed.\nTwice.\n\n- **Thread 1**: No.",
        );
        assert_eq!(
            (&*summary, replies),
            ("Done.\nThread safety: kept.", [(1, "No.".into()), (2, "Renamed.\nTwice.".into())].into())
        );
    }

    #[test]
    fn output_cannot_end_its_fence() {
        assert_eq!([fenced("a\n````\nb"), code("echo `a`")], ["`````\na\n````\nb\n`````", "`` echo `a` ``"]);
    }

    #[test]
    fn a_reply_that_is_no_commit_message_gives_way_to_the_title() {
        let message = |asked: &str| commit_message(asked, Subject::Issue(1), "It breaks");
        assert_eq!(
            [message("```\nMend it\n\nWhy.\n```"), message(""), message(&"word ".repeat(40))],
            ["Mend it\n\nWhy.", "Resolve: It breaks", "Resolve: It breaks"]
        );
    }
}
