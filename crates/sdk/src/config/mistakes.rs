//! Checks settings, and puts what is wrong into words. A value is never repeated: it may be a misplaced key.

use toml::{Table, Value};

use super::document::Entry;
use super::{Settings, schema};
use crate::Error;

/// How alike two names must be, from 0 to 1, for one to be taken for the other.
const LIKENESS: f64 = 0.8;
const OTHER_NAMES: [(&str, &str); 3] =
    [("max_iterations", "max_steps"), ("max_budget_per_task", "max_cost"), ("num_retries", "max_retries")];

pub(super) struct Mistake {
    pub key: String,
    pub message: String,
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::config(mistake.message)
    }
}

pub(super) fn validate(given: &Table) -> Result<Settings, Mistake> {
    serde_path_to_error::deserialize(given.clone()).map_err(|error| {
        let (key, cause) = (error.path().to_string(), error.inner().message());
        let message = match (cause.starts_with("unknown field "), cause.rsplit_once(", expected ")) {
            (true, Some((_, known))) => match suggestion(&key) {
                Some(meant) => format!("there is no setting `{key}`; did you mean `{meant}`?"),
                None => format!("there is no setting `{key}`; use {known}"),
            },
            (_, Some((_, wanted))) => format!("the setting `{key}` must be {}", in_plain_words(wanted)),
            (_, None) => format!("the setting `{key}` is wrong: {cause}"),
        };
        Mistake { key, message }
    })
}

/// A rule is repeated in its error, since it is no place for a key.
pub(super) fn check_rules(entry: &Entry) -> Result<(), Mistake> {
    let key = entry.key();
    let rules = entry.value.as_array().filter(|_| key.starts_with("approvals."));
    let mut rules = rules.into_iter().flatten().filter_map(Value::as_str);
    let checked = rules.try_for_each(|text| crate::approvals::parse_rule(&key, text).map(drop));
    checked.map_err(|message| Mistake { key, message })
}

/// A key without a value counts as not set, unless a default such as `network: true` would quietly take its place.
pub(super) fn among_blanks(blanks: &[String]) -> Option<Mistake> {
    let keys = if blanks.is_empty() { Vec::new() } else { schema::keys() };
    let mistake = |key: &String| match keys.iter().find(|known| known.key == *key) {
        Some(known) if known.is_table || known.default.is_null() || known.default.is_array() => None,
        Some(_) => {
            let message = format!("the setting `{key}` has no value: give it one, or remove the line");
            Some(Mistake { key: key.clone(), message })
        }
        None => validate(&Entry::new(key, Table::new(), None).alone()).err(),
    };
    blanks.iter().filter(|key| !key.starts_with("profiles.")).find_map(mistake)
}

/// The same name in another table, or else the most similar one in this table.
fn suggestion(wrong: &str) -> Option<String> {
    let (table, name) = split(wrong);
    let name = name.to_lowercase().replace(['-', ' '], "_");
    let name = OTHER_NAMES.iter().find(|(other, _)| *other == name).map_or(&*name, |(_, ours)| ours);
    let like = if table.starts_with("profiles.") { "llm." } else { table };

    let keys: Vec<_> = schema::keys().into_iter().map(|known| known.key).collect();
    let beside = keys.iter().map(|key| split(key)).filter(|(table, _)| *table == like);
    let scored = beside.map(|(_, known)| (strsim::jaro_winkler(name, known), known));
    let nearest = scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score >= LIKENESS);
    let is_slip = nearest.is_some_and(|(_, known)| strsim::damerau_levenshtein(name, known) <= 1);
    let elsewhere =
        keys.iter().find(|key| !is_slip && (split(key).1 == name || key.replace('.', "_") == name));
    elsewhere.cloned().or(nearest.map(|(_, known)| format!("{table}{known}")))
}

/// The table with its dot, and the name in it.
fn split(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('.').map_or(0, |dot| dot + 1))
}

fn in_plain_words(wanted: &str) -> &str {
    match wanted {
        "a boolean" => "true or false",
        "a sequence" => "a list, such as [\"a\", \"b\"]",
        "a string" | "path string" => "text, in quotes",
        "u8" => "a whole number from 0 to 255",
        "u32" | "u64" | "usize" => "a whole number that is not negative",
        "f64" => "a number",
        "string only" => "one of its words, in quotes",
        _ if wanted.starts_with("a nonzero ") => "a whole number from 1",
        _ if wanted.starts_with("struct ") || wanted == "a map" => "a table",
        _ => wanted,
    }
}
