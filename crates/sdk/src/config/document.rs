//! A file's keys and values, with the line of each key. No error here quotes a value, since that may be a key.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use toml::de::DeTable;
use toml::{Table, Value};

use super::source::Origin;
use crate::{Error, Result};

pub(super) struct Document {
    pub table: Table,
    /// By dotted key, tables included.
    pub lines: BTreeMap<String, usize>,
    /// The keys that have no value, which YAML and JSON allow.
    pub blanks: Vec<String>,
}

/// One setting's value. Its path is not one text, because a profile's name may hold a dot.
#[derive(Clone)]
pub(super) struct Entry {
    pub path: Vec<String>,
    pub value: Value,
    pub line: Option<usize>,
}

/// A line, if it is known, and what is wrong there.
type Fault = (Option<usize>, String);

impl Document {
    /// The format goes by the file's name.
    pub(super) fn parse(file: &Path, text: &str) -> Result<Self> {
        let parsed = match file.extension().and_then(|extension| extension.to_str()) {
            Some("yaml" | "yml") => Self::yaml(text),
            Some("json") => Self::json(text),
            _ => Self::toml(text),
        };
        parsed.map_err(|(line, problem)| Error::config(format!("{}: {problem}", Origin::file(file, line))))
    }

    fn toml(text: &str) -> Result<Self, Fault> {
        let line_at = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let fault =
            |error: toml::de::Error| (error.span().map(|span| line_at(span.start)), error.message().into());
        let (spanned, mut lines) = (DeTable::parse(text).map_err(fault)?, BTreeMap::new());
        let mut tables = vec![(String::new(), spanned.get_ref())];
        while let Some((prefix, table)) = tables.pop() {
            for (name, value) in table {
                let key = format!("{prefix}{}", name.get_ref());
                tables.extend(value.get_ref().as_table().map(|inner| (format!("{key}."), inner)));
                lines.insert(key, line_at(name.span().start));
            }
        }
        Ok(Self { table: text.parse().map_err(fault)?, lines, blanks: Vec::new() })
    }

    fn yaml(text: &str) -> Result<Self, Fault> {
        let value = serde_saphyr::from_str(text).map_err(|error| {
            let (line, message) =
                (error.location().map(|at| at.line() as usize), error.without_snippet().to_string());
            (line, message.split(" at line ").next().unwrap_or_default().to_owned())
        })?;
        Self::of(value, text)
    }

    fn json(text: &str) -> Result<Self, Fault> {
        Self::of(
            serde_json::from_str(text).map_err(|error| (None, format!("it is not JSON: {error}")))?,
            text,
        )
    }

    /// JSON is YAML too, so one reader finds the lines of both.
    fn of(value: Json, text: &str) -> Result<Self, Fault> {
        let lines = serde_saphyr::from_str(text).map(|Lines(lines)| lines).unwrap_or_default();
        let blanks = blanks("", &value);
        match without_nulls(value) {
            Some(Value::Table(table)) => Ok(Self { table, lines, blanks }),
            Some(_) => Err((None, "it must hold settings by name, such as `max_steps: 100`".into())),
            None => Ok(Self { table: Table::new(), lines, blanks }),
        }
    }

    /// In the file's order.
    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = flatten(&self.table);
        entries.iter_mut().for_each(|entry| entry.line = self.lines.get(&entry.key()).copied());
        entries.sort_by_key(|entry| entry.line);
        entries
    }
}

impl Entry {
    pub(super) fn new(key: &str, value: impl Into<Value>, line: Option<usize>) -> Self {
        Self { path: key.split('.').map(String::from).collect(), value: value.into(), line }
    }

    pub(super) fn key(&self) -> String {
        self.path.join(".")
    }

    /// `model`, if this is `llm.model`.
    pub(super) fn in_llm(&self) -> Option<&str> {
        match &self.path[..] {
            [table, name] if table == "llm" => Some(name),
            _ => None,
        }
    }

    /// A file that has nothing else.
    pub(super) fn alone(&self) -> Table {
        let mut table = Table::new();
        put(&mut table, &self.path, self.value.clone());
        table
    }
}

/// Every value that is not a table, and every empty table.
pub(super) fn flatten(table: &Table) -> Vec<Entry> {
    // `llm.model: x` in YAML means what it does in TOML.
    let mut waiting: Vec<_> = table.iter().map(|(key, value)| Entry::new(key, value.clone(), None)).collect();
    let mut entries = Vec::new();
    while let Some(Entry { path, value, line }) = waiting.pop() {
        match value {
            Value::Table(inner) if !inner.is_empty() => {
                waiting.extend(inner.into_iter().map(|(name, value)| Entry {
                    path: [&path[..], &[name]].concat(),
                    value,
                    line,
                }))
            }
            value => entries.push(Entry { path, value, line }),
        }
    }
    entries.reverse();
    entries
}

pub(super) fn get<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    let mut names = key.split('.');
    names.next().and_then(|first| names.try_fold(table.get(first)?, |value, name| value.get(name)))
}

pub(super) fn put(table: &mut Table, path: &[String], value: Value) {
    match path {
        [] => {}
        [name] => _ = table.insert(name.clone(), value),
        [first, rest @ ..] => {
            let mut inner = match table.remove(first) {
                Some(Value::Table(inner)) => inner,
                _ => Table::new(),
            };
            put(&mut inner, rest, value);
            table.insert(first.clone(), Value::Table(inner));
        }
    }
}

fn blanks(prefix: &str, value: &Json) -> Vec<String> {
    let below = |(name, value): (&String, &Json)| match value {
        Json::Null => vec![format!("{prefix}{name}")],
        _ => blanks(&format!("{prefix}{name}."), value),
    };
    value.as_object().into_iter().flatten().flat_map(below).collect()
}

fn without_nulls(value: Json) -> Option<Value> {
    Some(match value {
        Json::Null => return None,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().map(Value::from).or(number.as_f64().map(Value::from))?,
        Json::String(text) => text.into(),
        Json::Array(items) => Value::Array(items.into_iter().filter_map(without_nulls).collect()),
        Json::Object(fields) => Value::Table(
            fields.into_iter().filter_map(|(name, value)| Some((name, without_nulls(value)?))).collect(),
        ),
    })
}

/// The line of each key below some YAML node.
#[derive(Default)]
struct Lines(BTreeMap<String, usize>);

impl<'de> Deserialize<'de> for Lines {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! without_keys {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Lines {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, Self(inner))) = map.next_entry::<serde_saphyr::Spanned<String>, Self>()? {
            self.0.extend(inner.into_iter().map(|(name, line)| (format!("{}.{name}", key.value), line)));
            self.0.insert(key.value, key.referenced.line() as usize);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    without_keys!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );
    without_keys!(visit_str(&str));
}
