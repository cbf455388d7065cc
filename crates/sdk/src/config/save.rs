//! Changes one key in the user's file, and leaves the rest as they wrote it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use toml::{Table, Value};
use toml_edit::{Array, DocumentMut, Item, TableLike};

use super::document::{self, Document};
use super::overview::is_name;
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
            value => self.check_names(key, &value, present).map(|()| Some(value)),
        })
    }

    /// People paste a key where its name belongs, so no error repeats one.
    fn check_names(&self, key: &str, value: &Value, present: Option<&Value>) -> Result<()> {
        let is_known = |name: &str| self.variable(name).is_some();
        let refused = |what: &str| {
            Error::config(format!(
                "`{key}` takes the name of {what}, not its value. Export the value, or store it with `ironhand \
                 secret set NAME`, and then give that name"
            ))
        };
        if key.ends_with(".api_key_env") && value.as_str().is_some_and(|it| !is_name(it) && !is_known(it)) {
            return Err(refused("a variable"));
        }
        let is_new = |name: &&Value| present.and_then(Value::as_array).is_none_or(|old| !old.contains(name));
        let secrets = value.as_array().filter(|_| key == "secrets").into_iter().flatten().filter(is_new);
        secrets.filter_map(Value::as_str).try_for_each(|name| match is_known(name) {
            true => self.secret_for_commands(name).map(drop),
            false => Err(refused("a secret that exists")),
        })
    }

    /// Takes one key out of the user's file.
    pub fn unsave(&self, key: &str) -> Result<()> {
        let absent = || Error::not_found(format!("{} has no setting `{key}`", self.file().display()));
        self.rewrite(key.trim(), |present| {
            present.filter(|it| it.as_table().is_none_or(Table::is_empty)).map(|_| None).ok_or_else(absent)
        })
    }

    /// Replaces a profile in the user's file, all at once. Returns the one that was there.
    pub(crate) fn save_profile(&self, name: &str, fields: &Table) -> Result<Option<Table>> {
        let (key, mut replaced) = (format!("profiles.{name}"), None);
        self.edit_file(|file, mut text| {
            let old = Document::parse(file, &text)?.table;
            replaced = document::get(&old, &key).and_then(Value::as_table).cloned();
            for (field, value) in fields {
                text = changed(file, &text, &format!("{key}.{field}"), |_| Ok(Some(value.clone())))?;
            }
            for field in replaced.iter().flat_map(Table::keys).filter(|field| !fields.contains_key(*field)) {
                text = changed(file, &text, &format!("{key}.{field}"), |_| Ok(None))?;
            }
            if fields.is_empty() && replaced.is_some() {
                text = changed(file, &text, &key, |_| Ok(None)).unwrap_or(text);
            }
            Ok(text)
        })?;
        Ok(replaced)
    }

    fn rewrite(&self, key: &str, change: impl FnOnce(Option<&Value>) -> Result<Option<Value>>) -> Result<()> {
        self.edit_file(|file, text| changed(file, &text, key, change))
    }

    fn edit_file(&self, edit: impl FnOnce(&Path, String) -> Result<String>) -> Result<()> {
        let file = self.file();
        let failed =
            |error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", file.display()));
        let _lock = ironhand_mcp::lock_beside(&file).map_err(failed)?;
        let new = edit(&file, read_text(&file)?.unwrap_or_default())?;
        let new = if has_windows_line_ends(&file) { new.replace('\n', "\r\n") } else { new };
        ironhand_mcp::write_private(&file, new.as_bytes()).map_err(failed)
    }
}

/// The file's text with one key changed.
fn changed(
    file: &Path,
    text: &str,
    key: &str,
    change: impl FnOnce(Option<&Value>) -> Result<Option<Value>>,
) -> Result<String> {
    let old = Document::parse(file, text)?;
    let blank = old.blanks.iter().any(|blank| blank == key).then(|| Table::new().into());
    let present = document::get(&old.table, key).or(blank.as_ref());
    let value = change(present)?;
    let added = match (present, &value) {
        (Some(Value::Array(old)), Some(Value::Array(new))) => new.strip_prefix(&old[..]),
        _ => None,
    };

    let is_toml = file.extension().is_some_and(|extension| extension == "toml");
    let new = if is_toml {
        in_toml(text, key, value.as_ref(), added)
    } else {
        in_yaml(text, &old, key, value.as_ref(), added)
    };
    let mut expected = values(&old);
    let line = old.lines.get(key).filter(|_| is_toml && value.is_none());
    match value {
        Some(value) => expected.insert(key.into(), value),
        None => expected.remove(key),
    };
    let is_right = |new: &String| Document::parse(file, new).is_ok_and(|new| values(&new) == expected);
    // The editor of TOML would take the comments above a key away with it.
    let cut = line.into_iter().flat_map(|line| without_lines_from(text, *line));
    cut.chain(new).find(is_right).ok_or_else(|| {
        Error::config(format!(
            "`{key}` cannot be changed without disturbing {}: edit it by hand",
            file.display()
        ))
    })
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

/// The text without that line, then without the next as well, and so on.
fn without_lines_from(text: &str, line: usize) -> impl Iterator<Item = String> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    (line..=lines.len()).map(move |end| [&lines[..line.saturating_sub(1)], &lines[end..]].concat().concat())
}

/// In a list of several lines, the item gets its own, and the comment after the last item stays with that.
fn append(list: &mut Array, item: toml_edit::Value) {
    let text =
        |raw: Option<&toml_edit::RawString>| raw.and_then(|it| it.as_str()).unwrap_or_default().to_owned();
    let last = list.iter().last().map(|last| last.decor().clone()).unwrap_or_default();
    let tail = text(last.suffix()) + &text(Some(list.trailing()));
    let Some((comments, closing)) = tail.rsplit_once('\n') else { return list.push(item) };
    let indent = text(last.prefix()).rsplit_once('\n').map_or("  ", |(_, indent)| indent).to_owned();
    list.iter_mut().last().into_iter().for_each(|last| last.decor_mut().set_suffix(""));
    list.push_formatted(item.decorated(format!("{comments}\n{indent}"), ""));
    list.set_trailing(format!("\n{closing}"));
    list.set_trailing_comma(true);
}

/// `added` is how `value` differs, if it only lengthens a list.
fn in_toml(text: &str, key: &str, value: Option<&Value>, added: Option<&[Value]>) -> Option<String> {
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
            match (table.get_mut(last).and_then(Item::as_value_mut), added) {
                (Some(toml_edit::Value::Array(list)), Some(added)) => {
                    for item in added {
                        append(list, written(item).parse().ok()?);
                    }
                }
                (Some(old), _) => {
                    value.decor_mut().clone_from(old.decor());
                    *old = value;
                }
                (None, _) => _ = table.insert(last, value.into()),
            }
        }
        None => _ = table.remove(last),
    }
    Some(if heading.is_empty() { document.to_string() } else { format!("{heading}\n{document}") })
}

/// Edits by lines, which suits the usual block style. The caller checks the outcome.
fn in_yaml(
    text: &str,
    old: &Document,
    key: &str,
    value: Option<&Value>,
    added: Option<&[Value]>,
) -> Option<String> {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_content = |line: &&String| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let names: Vec<_> = key.split('.').collect();
    let line_of = |depth: usize| old.lines.get(&names[..depth].join("."))?.checked_sub(1);

    let (range, new) = match (1..=names.len()).rev().find_map(|depth| Some((depth, line_of(depth)?))) {
        Some((depth, at)) if depth == names.len() => {
            let (head, rest) = lines.get(at)?.split_once(':')?;
            let is_item = |line: &&String| line.trim_start().starts_with("- ");
            let is_inside =
                |line: &&String| indent(line) > indent(head) || is_item(line) || !is_content(line);
            let below: Vec<_> = lines[at + 1..].iter().take_while(is_inside).collect();
            let inside = &below[..below.iter().rposition(is_content).map_or(0, |last| last + 1)];
            let end = at + 1 + inside.len();
            let comment = rest.rfind(" #").map(|at| &rest[at..]).filter(|it| !it.contains(['"', '\'']));
            let line = |value| format!("{head}: {}{}", written(value), comment.unwrap_or_default());
            match (added, inside.iter().copied().find(is_item)) {
                (Some(added), Some(first)) => {
                    let item = |item| format!("{}- {}", " ".repeat(indent(first)), written(item));
                    (end..end, added.iter().map(item).collect())
                }
                // A list in brackets is written anew, which would lose the comments inside it.
                (Some(_), None) if inside.iter().any(|line| line.contains(" #")) => return None,
                _ => (at..end, value.map(line).into_iter().collect()),
            }
        }
        Some((depth, at)) => {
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
