//! Changes one key in the user's file, and leaves the rest as they wrote it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use toml::Value;
use toml_edit::{DocumentMut, Item, TableLike};

use super::document::{self, Document};
use super::{Config, read_text, read_value};
use crate::{Error, ErrorKind, Result};

impl Config {
    /// Writes one key to the user's file, and keeps the rest of that as it is. The value is as for [`set`](Self::set).
    pub fn save(&self, key: &str, value: &str) -> Result<()> {
        let key = key.trim();
        if key.ends_with(".api_key") {
            return Err(Error::config(
                "a key is not written among the settings. Store it with `ironhand secret set LLM_API_KEY`, or \
                 under another name that `api_key_env` gives",
            ));
        }
        self.rewrite(key, |present| match read_value(key, value, present)?.value {
            Value::Table(_) => Err(Error::config(format!("`{key}` is a table: set its keys one by one"))),
            value => Ok(Some(value)),
        })
    }

    /// Takes one key out of the user's file.
    pub fn unsave(&self, key: &str) -> Result<()> {
        let absent = || Error::not_found(format!("{} has no setting `{key}`", self.file().display()));
        self.rewrite(key.trim(), |present| {
            present.filter(|it| !it.is_table()).map(|_| None).ok_or_else(absent)
        })
    }

    fn rewrite(&self, key: &str, change: impl FnOnce(Option<&Value>) -> Result<Option<Value>>) -> Result<()> {
        let file = self.file();
        let failed =
            |error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", file.display()));
        let _lock = ironhand_mcp::lock_beside(&file).map_err(failed)?;
        let text = read_text(&file)?.unwrap_or_default();
        let old = Document::parse(&file, &text)?;
        let value = change(document::get(&old.table, key))?;

        let is_toml = file.extension().is_some_and(|extension| extension == "toml");
        let new = if is_toml {
            in_toml(&text, key, value.as_ref())
        } else {
            in_yaml(&text, &old, key, value.as_ref())
        };
        let mut expected = values(&old);
        match value {
            Some(value) => expected.insert(key.into(), value),
            None => expected.remove(key),
        };
        let is_right = |new: &String| Document::parse(&file, new).is_ok_and(|new| values(&new) == expected);
        let new = new.filter(is_right).ok_or_else(|| {
            Error::config(format!(
                "`{key}` cannot be changed without disturbing {}: edit it by hand",
                file.display()
            ))
        })?;
        let new = if has_windows_line_ends(&file) { new.replace('\n', "\r\n") } else { new };
        ironhand_mcp::write_private(&file, new.as_bytes()).map_err(failed)
    }
}

fn values(document: &Document) -> BTreeMap<String, Value> {
    let entries = document.entries().into_iter().filter(|entry| !entry.value.is_table());
    entries.map(|entry| (entry.key(), entry.value)).collect()
}

fn has_windows_line_ends(file: &Path) -> bool {
    std::fs::read(file).is_ok_and(|bytes| bytes.contains(&b'\r'))
}

/// Every setting's value is written the same way in JSON, TOML and YAML.
fn written(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(written).collect::<Vec<_>>().join(", ")),
        value => json!(value).to_string(),
    }
}

fn in_toml(text: &str, key: &str, value: Option<&Value>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    // In a file of only comments they count as its end, and would move below the first key.
    let heading = if document.is_empty() { text.trim_end() } else { "" };
    if !heading.is_empty() {
        document.set_trailing("");
    }
    let (mut names, mut table) = (key.split('.'), document.as_table_mut() as &mut dyn TableLike);
    let last = names.next_back()?;
    for name in names {
        let mut inner = toml_edit::Table::new();
        inner.set_implicit(true);
        table = table.entry(name).or_insert(Item::Table(inner)).as_table_like_mut()?;
    }
    match value {
        Some(value) => {
            let mut value: toml_edit::Value = written(value).parse().ok()?;
            match table.get_mut(last).and_then(Item::as_value_mut) {
                Some(old) => {
                    value.decor_mut().clone_from(old.decor());
                    *old = value;
                }
                None => _ = table.insert(last, value.into()),
            }
        }
        None => _ = table.remove(last),
    }
    Some(if heading.is_empty() { document.to_string() } else { format!("{heading}\n{document}") })
}

/// Edits by lines, which suits the usual block style. The caller checks the outcome.
fn in_yaml(text: &str, old: &Document, key: &str, value: Option<&Value>) -> Option<String> {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let names: Vec<_> = key.split('.').collect();
    let line_of = |depth: usize| old.lines.get(&names[..depth].join("."))?.checked_sub(1);

    let (range, new) = match (1..=names.len()).rev().find_map(|depth| Some((depth, line_of(depth)?))) {
        Some((depth, at)) if depth == names.len() => {
            let (head, rest) = lines.get(at)?.split_once(':')?;
            let is_inside =
                |line: &&String| indent(line) > indent(head) || line.trim_start().starts_with("- ");
            let end = at + 1 + lines[at + 1..].iter().take_while(is_inside).count();
            let comment = rest.rfind(" #").map(|at| &rest[at..]).filter(|it| !it.contains(['"', '\'']));
            let line = |value| format!("{head}: {}{}", written(value), comment.unwrap_or_default());
            (at..end, value.map(line).into_iter().collect())
        }
        Some((depth, at)) => {
            let is_content = |line: &&String| !line.trim().is_empty() && !line.trim_start().starts_with('#');
            let (own, next) = (indent(lines.get(at)?), lines[at + 1..].iter().find(is_content));
            let inner = next.map(|line| indent(line)).filter(|&inner| inner > own).unwrap_or(own + 2);
            (at + 1..at + 1, nested(&names[depth..], inner, value?))
        }
        None => (lines.len()..lines.len(), nested(&names, 0, value?)),
    };
    lines.splice(range, new);
    Some(lines.join("\n") + "\n")
}

fn nested(names: &[&str], indent: usize, value: &Value) -> Vec<String> {
    let line = |(depth, name): (usize, &&str)| {
        let value = if depth + 1 == names.len() { format!(" {}", written(value)) } else { String::new() };
        format!("{}{name}:{value}", " ".repeat(indent + 2 * depth))
    };
    names.iter().enumerate().map(line).collect()
}
