//! `hooks.json`, as OpenHands has it.

use std::fmt;
use std::time::Duration;

use regex_automata::meta::Regex;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Point;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Declared {
    pub point: Point,
    pub matcher: Matcher,
    pub command: String,
    pub timeout: Duration,
    pub is_async: bool,
}

#[derive(Clone)]
pub(super) enum Matcher {
    Any,
    Name(String),
    Pattern(Regex),
}

/// Every event's groups, in order. An event that is written twice has those of both.
struct Document(Vec<(Point, Group)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Hook>,
    #[serde(rename = "description", alias = "name")]
    _label: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hook {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    timeout: Option<f64>,
    #[serde(default, rename = "async", alias = "async_")]
    is_async: bool,
    #[serde(rename = "name")]
    _name: Option<IgnoredAny>,
    #[serde(rename = "description", alias = "statusMessage")]
    _label: Option<IgnoredAny>,
    #[serde(rename = "prompt", alias = "system_prompt")]
    _prompt: Option<IgnoredAny>,
}

/// The error completes a sentence about the file.
pub(super) fn parse(text: &str) -> Result<Vec<Declared>, String> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let Document(groups) = serde_json::from_str(text).map_err(|error| format!("cannot be read: {error}"))?;
    let mut all = Vec::new();
    for (point, Group { matcher, hooks, .. }) in groups {
        let wrong = |problem: String| format!("has a {point:?} hook {problem}");
        let matcher = Matcher::new(matcher.as_deref().unwrap_or("").trim()).map_err(wrong)?;
        for Hook { kind, command, timeout, is_async, .. } in hooks {
            if let Some(kind) = kind.filter(|kind| !kind.eq_ignore_ascii_case("command")) {
                return Err(wrong(format!("of the type `{kind}`, and only `command` is supported")));
            }
            let command = command
                .filter(|it| !it.trim().is_empty())
                .ok_or_else(|| wrong("with no `command`".into()))?;
            let timeout = timeout
                .map_or(Ok(DEFAULT_TIMEOUT), Duration::try_from_secs_f64)
                .ok()
                .filter(|it| !it.is_zero());
            let timeout =
                timeout.ok_or_else(|| wrong("whose `timeout` is not a number of seconds above 0".into()))?;
            all.push(Declared { point, matcher: matcher.clone(), command, timeout, is_async });
        }
    }
    Ok(all)
}

impl Matcher {
    fn new(text: &str) -> Result<Self, String> {
        let pattern = match text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            _ if text.is_empty() || text == "*" => return Ok(Self::Any),
            _ if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) => {
                return Ok(Self::Name(text.into()));
            }
            inner => inner.unwrap_or(text),
        };
        let whole = Regex::new(&format!("(?i)^(?:{pattern})$"));
        whole.map(Self::Pattern).map_err(|_| format!("whose matcher `{text}` is not a regular expression"))
    }

    pub(super) fn matches(&self, tool: &str) -> bool {
        // A guard that was written for another name of the tool must still hold.
        ironhand_agent::names_of(tool).any(|name| match self {
            Self::Any => true,
            Self::Name(own) => own.eq_ignore_ascii_case(name),
            Self::Pattern(pattern) => pattern.is_match(name),
        })
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a list for each event")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let plain = key.replace('_', "").to_lowercase();
            match Point::ALL.into_iter().find(|point| format!("{point:?}").to_lowercase() == plain) {
                Some(point) => {
                    self.0.extend(map.next_value::<Vec<Group>>()?.into_iter().map(|group| (point, group)))
                }
                None if plain == "hooks" => self.0.append(&mut map.next_value::<Self>()?.0),
                None if plain == "$schema" || plain == "description" => _ = map.next_value::<IgnoredAny>()?,
                None => {
                    return Err(serde::de::Error::custom(format!(
                        "`{key}` is none of the events {:?}",
                        Point::ALL
                    )));
                }
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(matcher: &str) -> Vec<&'static str> {
        let matcher = Matcher::new(matcher).unwrap();
        ["terminal", "file_editor", "terminal_two"].into_iter().filter(|tool| matcher.matches(tool)).collect()
    }

    #[test]
    fn a_matcher_takes_whole_names() {
        assert_eq!([matched("").len(), matched("*").len()], [3, 3]);
        for only_terminal in ["terminal", "Terminal", "Bash", "execute_bash", "/term.*l/", "python|terminal"]
        {
            assert_eq!(matched(only_terminal), ["terminal"], "{only_terminal}");
        }
        assert_eq!(matched("Edit|Write"), ["file_editor"]);
        assert_eq!(matched("term"), [""; 0]);
    }

    #[test]
    fn every_spelling_of_a_file_gives_the_same_hooks() {
        let group = r#"[{"hooks": [{"command": "a", "timeout": 1.5, "async_": true}]}]"#;
        for (text, count) in [
            (format!(r#"{{"PreToolUse": {group}}}"#), 1),
            (format!(r#"{{"description": "", "hooks": {{"pre_tool_use": {group}}}}}"#), 1),
            (format!(r#"{{"PreToolUse": {group}, "PreToolUse": {group}}}"#), 2),
        ] {
            let hooks: Vec<_> = parse(&text)
                .unwrap()
                .into_iter()
                .map(|it| (it.point, it.command, it.timeout, it.is_async))
                .collect();
            assert_eq!(
                hooks,
                vec![(Point::PreToolUse, "a".to_owned(), Duration::from_millis(1500), true); count]
            );
        }
    }

    #[test]
    fn what_would_leave_a_guard_out_is_an_error() {
        for (text, says) in [
            ("{\n\"PreTool\": []}", "`PreTool` is none of the events [PreToolUse"),
            (r#"{"Stop": [{"command": "a"}]}"#, "unknown field `command`"),
            (r#"{"Stop": [{"hooks": [{"type": "prompt", "prompt": "a"}]}]}"#, "only `command`"),
            (r#"{"Stop": [{"hooks": [{}]}]}"#, "with no `command`"),
            (r#"{"Stop": [{"hooks": [{"command": "a", "timeout": -1}]}]}"#, "above 0"),
            (r#"{"Stop": [{"matcher": "(", "hooks": []}]}"#, "not a regular expression"),
            ("{\n\n,}", "line 3"),
        ] {
            let problem = parse(text).err().unwrap();
            assert!(problem.contains(says), "{problem}");
        }
    }
}
