//! The `recall` tool: nothing that was condensed away is lost to the model.

use ironhand_events::{Content, Entry, View};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Tool, ToolError, read_only, tool};

const NAME: &str = "recall";
const PAGE_BYTES: usize = 32_000;
const MOST_MATCHES: usize = 60;
const MOST_MATCHES_IN_A_STEP: usize = 5;
/// How much of a long line is shown on each side of a match.
const CONTEXT_CHARACTERS: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct Recall {
    /// Words that one line must all hold, in any case.
    query: Option<String>,
    step: Option<u64>,
    /// For a step that is too long for one.
    page: Option<usize>,
}

pub fn recall() -> impl Tool {
    read_only(tool(
        NAME,
        include_str!("../prompts/recall.md"),
        async |arguments: Recall, context: Context| look_back(&context.0.whole_view().await?, &arguments),
    ))
}

fn look_back(view: &View, Recall { query, step, page }: &Recall) -> Result<Vec<Content>, ToolError> {
    let entries: Vec<_> =
        view.entries().iter().filter(|entry| step.is_none_or(|step| entry.step == step)).collect();
    let words: Vec<_> =
        query.iter().flat_map(|query| query.split_whitespace()).map(str::to_lowercase).collect();
    match step {
        Some(step) if entries.is_empty() => {
            let last = view.entries().last().map_or(0, |entry| entry.step);
            Err(ToolError::new(format!(
                "There is no step {step} in this history. The present step is {last}."
            )))
        }
        Some(_) if words.is_empty() => show(&entries, page.unwrap_or(1)),
        None if words.is_empty() => Err(ToolError::new("Give a `query`, a `step`, or both.")),
        Some(_) => Ok(vec![Content::text(search(&entries, &words, MOST_MATCHES))]),
        None => Ok(vec![Content::text(search(&entries, &words, MOST_MATCHES_IN_A_STEP))]),
    }
}

fn show(entries: &[&Entry], page: usize) -> Result<Vec<Content>, ToolError> {
    let text: String = entries.iter().map(|entry| entry.transcript(usize::MAX)).collect();
    let pages = text.len().div_ceil(PAGE_BYTES);
    if !(1..=pages).contains(&page) {
        return Err(ToolError::new(format!("That step has pages 1 to {pages}.")));
    }
    let [start, end] = [page - 1, page].map(|page| text.floor_char_boundary(page * PAGE_BYTES));
    let more = if page < pages {
        format!("\n[Page {page} of {pages}. Ask for the next with `page`.]")
    } else {
        String::new()
    };
    let parts = entries.iter().flat_map(|entry| entry.turn.content());
    let images = parts.filter(|part| page == 1 && matches!(part, Content::Image { .. })).cloned();
    Ok([Content::text(format!("{}{more}", &text[start..end]))].into_iter().chain(images).collect())
}

/// The latest steps come first. Earlier look-ups would only repeat what they found, and are left out.
fn search(entries: &[&Entry], words: &[String], most_in_a_step: usize) -> String {
    let is_look_up = |entry: &Entry| {
        let exchange = entry.turn.exchange().filter(|exchange| !exchange.results.is_empty());
        exchange.is_some_and(|exchange| exchange.calls().all(|(call, _)| call.name == NAME))
    };
    let (mut rows, mut total) = (Vec::new(), 0);
    for entry in entries.iter().rev().filter(|entry| !is_look_up(entry)) {
        let text = entry.transcript(usize::MAX);
        let matches: Vec<_> = text.lines().filter_map(|line| excerpt(line, words)).collect();
        total += matches.len();
        let shown = matches.iter().take(most_in_a_step.min(MOST_MATCHES - rows.len()));
        rows.extend(shown.map(|line| format!("step {}: {line}", entry.step)));
    }
    match total - rows.len() {
        0 if rows.is_empty() => "No line holds all of those words.".into(),
        0 => rows.join("\n"),
        more => format!("{}\n[{more} more lines match. Add words, or name a step.]", rows.join("\n")),
    }
}

fn excerpt(line: &str, words: &[String]) -> Option<String> {
    let lower = line.to_lowercase();
    let places: Option<Vec<_>> = words.iter().map(|word| lower.find(word)).collect();
    let skipped = lower[..*places?.first()?].chars().count().saturating_sub(CONTEXT_CHARACTERS);
    Some(line.chars().skip(skipped).take(3 * CONTEXT_CHARACTERS).collect())
}
