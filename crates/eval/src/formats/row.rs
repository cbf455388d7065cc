//! One row's fields. A mistake is worded with the field's name.

use std::time::Duration;

use serde_json::{Map, Value};

pub(super) struct Row(Map<String, Value>);

/// Spreadsheets change the case of a heading, and the spaces in it.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    let plain = |name: &str| name.trim().to_lowercase().replace([' ', '-'], "_");
    plain(one) == plain(other)
}

impl Row {
    pub(super) fn of(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            other => Err(format!("a task must be an object with fields, and this is {}", kind(&other))),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// A null and an empty cell count as missing.
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        let value = self.0.get(name).or_else(|| Some(self.0.iter().find(|(own, _)| is_same(own, name))?.1));
        value.filter(|value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(super) fn text(&self, name: &str) -> Result<String, String> {
        self.optional_text(name)?.ok_or_else(|| missing(name))
    }

    pub(super) fn optional_text(&self, name: &str) -> Result<Option<String>, String> {
        match self.get(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(other) => Err(wrong(name, "text", other)),
        }
    }

    /// Text that is run, or passed to a program.
    pub(super) fn command(&self, name: &str) -> Result<Option<String>, String> {
        match self.optional_text(name)? {
            Some(text) if text.contains('\0') => Err(format!("`{name}` holds a NUL character; remove it")),
            text => Ok(text),
        }
    }

    /// A short text, which may have been saved as a number.
    pub(super) fn label(&self, name: &str) -> Result<String, String> {
        let value = self.get(name).ok_or_else(|| missing(name))?;
        label(value).ok_or_else(|| wrong(name, "text or a number", value))
    }

    /// A list, or the JSON of one as text, which is how a table holds it.
    pub(super) fn list(&self, name: &str) -> Result<Vec<String>, String> {
        let value = self.get(name).ok_or_else(|| missing(name))?;
        let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let items = parsed.as_ref().unwrap_or(value).as_array();
        let texts = items
            .and_then(|items| items.iter().map(|it| it.as_str().map(String::from).or(label(it))).collect());
        texts.ok_or_else(|| wrong(name, r#"a list of texts, such as ["a", "b"]"#, value))
    }

    pub(super) fn seconds(&self, name: &str) -> Result<Option<Duration>, String> {
        let read = |value: &Value| {
            let seconds = label(value).and_then(|text| text.parse().ok());
            seconds.and_then(duration).ok_or_else(|| wrong(name, "a number of seconds above 0", value))
        };
        self.get(name).map(read).transpose()
    }
}

pub(super) fn duration(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero())
}

pub(super) fn missing(name: &str) -> String {
    format!("`{name}` is missing or empty")
}

pub(super) fn wrong(name: &str, wanted: &str, found: &Value) -> String {
    format!("`{name}` must be {wanted}, and is {}", kind(found))
}

fn label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn kind(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "an object".into(),
        Value::String(text) if text.chars().count() > 40 => {
            format!("{:?}…", text.chars().take(40).collect::<String>())
        }
        other => other.to_string(),
    }
}
