//! One skill or microagent: Markdown, perhaps with settings that say when it applies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use ironhand_agent::frontmatter;
use serde_json::Value;

const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;
/// A slip in one of these would put a skill into every request.
const CONDITIONS: [&str; 3] = ["triggers", "paths", "disable-model-invocation"];

#[derive(Debug, Clone, Default)]
pub(super) struct Skill {
    pub name: String,
    pub description: String,
    pub body: String,
    /// Its file, as people know it.
    pub file: String,
    /// Set for a `SKILL.md`, whose other files lie beside it.
    pub folder: Option<PathBuf>,
    pub is_users: bool,
    /// Whether the model is told that it can load it.
    pub is_listed: bool,
    /// Whether it is in every request.
    pub is_always_on: bool,
    /// Its settings that have no effect here.
    pub unsupported: Vec<&'static str>,
    pub triggers: Vec<String>,
    paths: Option<GlobSet>,
}

impl Skill {
    /// The error completes a sentence about the file.
    pub(super) fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let (written, body): (BTreeMap<String, Value>, _) = frontmatter::parse(text)?;
        if written.is_empty() && has_misplaced_settings(body) {
            return Err("has something before its settings, whose `---` must be the first line".into());
        }
        let mut settings = Settings::new(written)?;
        if body.is_empty() {
            return Err("has no instructions".into());
        }
        let folder =
            path.parent().filter(|_| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("skill")));
        let own_name = folder.map_or(path.file_stem(), Path::file_name).unwrap_or_default().to_string_lossy();
        let name = settings
            .text("name")?
            .unwrap_or(own_name.into())
            .split_whitespace()
            .collect::<Vec<_>>()
            .join("-");
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(format!("needs a `name` of 1 to {LONGEST_NAME} characters"));
        }
        let description = settings.text("description")?;
        let description =
            description.as_deref().or(body.lines().next()).unwrap_or_default().trim_start_matches('#');
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");

        let (triggers, paths) = (settings.list("triggers")?, settings.list("paths")?);
        let is_for_model = !settings.switch("disable-model-invocation")?;
        let is_conditional = !(triggers.is_empty() && paths.is_empty()) || settings.take("inputs").is_some();
        Ok(Self {
            name,
            description: description.chars().take(LONGEST_DESCRIPTION).collect(),
            body: body.into(),
            folder: folder.map(PathBuf::from),
            is_listed: folder.is_some() && is_for_model && paths.is_empty(),
            is_always_on: folder.is_none() && is_for_model && !is_conditional,
            unsupported: settings.take("mcp-tools").map(|_| "mcp_tools").into_iter().collect(),
            triggers: triggers.iter().filter(|_| paths.is_empty()).map(|word| word.to_lowercase()).collect(),
            paths: (!paths.is_empty()).then(|| globs(&paths)).transpose()?,
            ..Self::default()
        })
    }

    /// `message` is in lower case.
    pub(super) fn is_triggered_by(&self, message: &str) -> bool {
        // Chinese and Japanese put nothing between words.
        let is_edge = |next: Option<char>| next.is_none_or(|c| !c.is_alphanumeric() || c >= '\u{2e80}');
        self.triggers.iter().any(|word| {
            let stands_alone = |(at, _)| {
                is_edge(message[..at].chars().next_back())
                    && is_edge(message[at + word.len()..].chars().next())
            };
            message.match_indices(word.as_str()).any(stands_alone)
        })
    }

    pub(super) fn applies_to(&self, path: &Path) -> bool {
        self.paths.as_ref().is_some_and(|globs| globs.is_match(path))
    }
}

/// The error completes a sentence about the file.
pub(crate) fn check_skill(path: &Path, text: &str) -> Result<(), String> {
    Skill::parse(path, text).map(drop)
}

/// A rule near the top, with a setting right under it.
fn has_misplaced_settings(body: &str) -> bool {
    let lines: Vec<_> = body.lines().take(8).map(|line| line.trim().to_lowercase()).collect();
    let is_setting = |line: &str| {
        ["name:", "description:", "trigger", "paths:", "type:"].iter().any(|key| line.starts_with(key))
    };
    !body.contains("```") && lines.windows(2).any(|pair| pair[0] == "---" && is_setting(&pair[1]))
}

/// By their keys in lower case, with hyphens.
struct Settings(BTreeMap<String, Value>);

impl Settings {
    fn new(written: BTreeMap<String, Value>) -> Result<Self, String> {
        let mut settings = BTreeMap::new();
        for (given, value) in written {
            let key = match given.trim().to_lowercase().replace(['_', ' '], "-") {
                other if other == "keywords" => "triggers".into(),
                singular if singular == "trigger" || singular == "path" => singular + "s",
                key => key,
            };
            let is_slip = |known: &&str| {
                (1..=known.len().min(8) / 4).contains(&strsim::damerau_levenshtein(known, &key))
            };
            if let Some(known) = CONDITIONS.into_iter().find(is_slip) {
                return Err(format!("has the setting `{given}`; did you mean `{known}`?"));
            }
            if settings.insert(key.clone(), value).is_some() {
                return Err(format!("has the setting `{key}` twice"));
            }
        }
        Ok(Self(settings))
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key).filter(|value| !value.is_null())
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        self.take(key).map(|value| word(key, value)).transpose()
    }

    fn list(&mut self, key: &str) -> Result<Vec<String>, String> {
        let words = match self.take(key) {
            None => Vec::new(),
            Some(Value::Array(items)) => items
                .into_iter()
                .filter(|it| !it.is_null())
                .map(|item| word(key, item))
                .collect::<Result<_, _>>()?,
            // A glob may have commas of its own, between braces.
            Some(Value::String(line)) if !line.contains('{') => line.split(',').map(String::from).collect(),
            Some(other) => vec![word(key, other)?],
        };
        Ok(words
            .iter()
            .map(|word| word.trim().trim_matches(['“', '”', '‘', '’']).to_owned())
            .filter(|word| !word.is_empty())
            .collect())
    }

    fn switch(&mut self, key: &str) -> Result<bool, String> {
        match self.text(key)?.map(|word| word.trim().to_lowercase()).as_deref() {
            None | Some("false" | "no" | "off") => Ok(false),
            Some("true" | "yes" | "on") => Ok(true),
            Some(_) => Err(format!("needs true or false as its `{key}`")),
        }
    }
}

fn word(key: &str, value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        // A float's spelling is lost by now.
        Value::Number(ref number) if !number.is_f64() => Ok(value.to_string()),
        Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("has {value} under `{key}`, where text belongs; put it in quotes")),
    }
}

/// As in `.gitignore`: without a `/`, a glob matches at any depth, and a folder takes in all that it holds.
fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let (mut set, wrong) = (GlobSet::builder(), |error: globset::Error| {
        format!("has a wrong glob under `paths`: {}", error.kind())
    });
    for pattern in patterns.iter().map(|pattern| pattern.trim_end_matches('/')) {
        let anywhere = if pattern.contains('/') { "" } else { "**/" };
        for inside in ["", "/**"] {
            let glob =
                format!("{anywhere}{}{inside}", pattern.trim_start_matches("./").trim_start_matches('/'));
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(wrong)?);
        }
    }
    set.build().map_err(wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(settings: &str) -> Result<Skill, String> {
        Skill::parse(Path::new("skills/db.md"), &format!("---\n{settings}\n---\nRule."))
    }

    #[test]
    fn triggers_are_read_as_people_write_them() {
        for settings in [
            "triggers: [SQL, no]",
            "Triggers:\n- sql\n- no\n-",
            "trigger: sql, no",
            "keywords: [“sql”, ‘no’]",
            "TRIGGERS: ' sql ,no'",
        ] {
            let skill = with(settings).unwrap();
            assert_eq!(
                (skill.triggers, skill.is_always_on),
                (vec!["sql".to_owned(), "no".into()], false),
                "{settings}"
            );
        }
        assert_eq!(with("triggers: 404").unwrap().triggers, ["404"]);
        assert!(with("triggers: []\ntype: repo").unwrap().is_always_on);
        assert!(
            Skill::parse(Path::new("a.md"), "<!-- mine -->\n---\ntriggers: a\n---\nRule.")
                .unwrap_err()
                .contains("first line")
        );
        assert!(!with("inputs:\n- name: x").unwrap().is_always_on);
        for (settings, says) in [
            ("trigers: a", "did you mean `triggers`"),
            ("triggers: [3.10]", "put it in quotes"),
            ("trigger: a\ntriggers: b", "twice"),
            ("paths: 'a['", "wrong glob"),
            ("name: a\ndescription: Use when: ever", "line 3"),
            ("disable-model-invocation: maybe", "true or false"),
        ] {
            let problem = with(settings).unwrap_err();
            assert!(problem.contains(says), "{problem}");
        }
    }

    #[test]
    fn a_trigger_is_a_whole_word() {
        let skill = with("triggers: [git, 数据库, /go]").unwrap();
        for (message, fires) in [
            ("use git.", true),
            ("github", false),
            ("digit, git", true),
            ("légit", false),
            ("改数据库表", true),
            ("/go on", true),
        ] {
            assert_eq!(skill.is_triggered_by(message), fires, "{message}");
        }
    }

    #[test]
    fn paths_are_globs_and_override_triggers() {
        let skill = with("triggers: sql\npaths: ['*.{sql,ddl}', src/db/, web/*.ts]").unwrap();
        assert!(!skill.is_triggered_by("sql"));
        for (path, applies) in [
            ("a/b.ddl", true),
            ("src/db/x/y.rs", true),
            ("web/a.ts", true),
            ("web/x/a.ts", false),
            ("x/src/db/y", false),
        ] {
            assert_eq!(skill.applies_to(Path::new(path)), applies, "{path}");
        }
    }
}
