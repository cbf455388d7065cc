//! A project's `.env`. Most of it is for the project's own program, and is passed over, whatever its syntax.
//!
//! The usual crate for the format fills in variables from this process, stops at others' lines, and knows no line
//! numbers.

use std::path::Path;

use super::credentials::{AWS_VARIABLES, looks_random};
use super::document::Entry;
use super::layers::VARIABLES;
use super::overview::{HIDDEN, in_words};
use super::source::{Kind, Origin, Source};
use super::warnings::UNREAD_VARIABLES;
use super::{Config, decode_text};

const WORKSPACE_BASE: &str = "WORKSPACE_BASE";
/// Those that say where a provider is.
const PLACES: [&str; 11] = [
    "AWS_REGION_NAME",
    "AZURE_API_BASE",
    "AZURE_API_VERSION",
    "AZURE_OPENAI_ENDPOINT",
    "HOSTED_VLLM_API_BASE",
    "LITELLM_PROXY_API_BASE",
    "LM_STUDIO_API_BASE",
    "OLLAMA_API_BASE",
    "OLLAMA_HOST",
    "VERTEXAI_LOCATION",
    "VERTEXAI_PROJECT",
];

#[derive(Clone)]
pub(super) struct Variable {
    pub name: String,
    pub value: String,
    line: usize,
    /// Why the value cannot be relied on.
    fault: Option<&'static str>,
}

pub(super) fn read(path: &Path, bytes: &[u8]) -> Source {
    let mut source = match decode_text(bytes) {
        Ok(text) => Source { variables: parse(&text), ..Source::new(path, Kind::Dotenv) },
        // It is not used, but its keys still have to be hidden.
        Err(error) => Source {
            variables: parse(&String::from_utf8_lossy(bytes).replace('\0', "")),
            ..Source::failed(path, Kind::Dotenv, format!("{} {error}", path.display()))
        },
    };
    source.fail_on(is_setting);
    let base = source.variables.iter().rfind(|variable| variable.name == WORKSPACE_BASE);
    source.workspace_base = base.map(|base| base.value.clone()).filter(|base| !base.is_empty());
    source
}

/// Keeps only the variables that are Ironhand's, and makes entries of those that stand for settings.
pub(super) fn interpret(config: &Config, source: &mut Source) {
    let is_ours = |name: &str| is_setting(name) || PLACES.contains(&name) || is_key(config, name);
    for Variable { name, .. } in source.variables.iter().filter(|variable| !is_ours(&variable.name)) {
        let upper = name.to_uppercase();
        let is_unread = UNREAD_VARIABLES.iter().any(|(variable, _)| variable == name);
        if is_ours(&upper) || is_unread || ["LLM_", "SANDBOX_"].iter().any(|prefix| upper.starts_with(prefix))
        {
            source.unsupported.push(name.clone());
        }
    }
    source.variables.retain(|variable| is_ours(&variable.name));
    source.fail_on(is_ours);
    source.is_incidental = source.variables.iter().all(|variable| !is_setting(&variable.name));
    if source.problem.is_some() {
        source.workspace_base = None;
        return;
    }
    let variables = source.variables.clone();
    for (index, Variable { name, value, line, .. }) in variables.iter().enumerate() {
        let is_replaced = variables[index + 1..].iter().any(|later| later.name == *name);
        if value.is_empty() || is_replaced || name == WORKSPACE_BASE {
            continue;
        }
        let shown = || {
            if is_key(config, name) {
                HIDDEN.into()
            } else {
                in_words(&Entry::new(name, value.as_str(), None))
            }
        };
        match VARIABLES.iter().find(|(variable, _)| variable == name) {
            Some((_, key)) => source.entries.push(Entry::new(key, value.as_str(), Some(*line))),
            None if source.is_trusted => {}
            None if config.exported(name).is_some() => source.shadow(name.clone(), shown(), name),
            None => source.waiting.push((name.clone(), shown())),
        }
    }
}

/// AWS's general credentials are left to the project's program, whose they nearly always are.
fn is_key(config: &Config, name: &str) -> bool {
    !AWS_VARIABLES.contains(&name) && config.key_variables().any(|variable| variable == name)
}

fn is_setting(name: &str) -> bool {
    name == WORKSPACE_BASE || VARIABLES.iter().any(|(variable, _)| *variable == name)
}

impl Source {
    /// The models' keys in it, each with the name that it is masked by.
    pub(super) fn keys(&self, config: &Config) -> Vec<(&str, &str)> {
        let entries = self.entries.iter().filter(|entry| entry.key().ends_with(".api_key"));
        let entries = entries.filter_map(|entry| Some(("MODEL_CREDENTIAL", entry.value.as_str()?)));
        let variables = self.variables.iter().filter(|variable| is_key(config, &variable.name));
        let all = variables.map(|variable| (&*variable.name, &*variable.value)).chain(entries);
        let is_vouched_for = |name: &str| self.is_trusted && (name == "MODEL_CREDENTIAL" || is_setting(name));
        // A key is one word. Otherwise a repository could have any sentence blotted out.
        all.filter_map(|(name, key)| Some((name, key.split_whitespace().next()?)))
            .filter(|(name, key)| looks_random(key) || is_vouched_for(name))
            .collect()
    }

    /// One bad line sets the whole file aside: a key without the address beside it would go to the wrong place.
    fn fail_on(&mut self, matters: impl Fn(&str) -> bool) {
        let mut ours = self.variables.iter().filter(|variable| matters(&variable.name));
        if let Some((variable, fault)) = ours.find_map(|variable| Some((variable, variable.fault?))) {
            let place = Origin::file(&self.path, Some(variable.line));
            self.problem.get_or_insert(format!("{place}: {} {fault}", variable.name));
        }
    }
}

fn parse(text: &str) -> Vec<Variable> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let (mut variables, mut next) = (Vec::new(), 0);
    while let Some(line) = lines.get(next) {
        next += 1;
        let exported = line.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace));
        let line = exported.unwrap_or(line).trim_start();
        let (name, rest) =
            line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(line.len()));
        if name.is_empty() || rest.is_empty() || rest.starts_with(['.', '-']) {
            continue;
        }
        let written = rest.trim_start().strip_prefix('=');
        let (value, fault) = match written {
            Some(written) => read_value(written),
            None => (read_value(rest.trim_start_matches(':')).0, Some("must be written as NAME=VALUE")),
        };
        variables.push(Variable { name: name.into(), value: value.trim().into(), line: next, fault });
        // What looks like a variable may be a line of another's value.
        if let Some((quote, inside)) = written.and_then(opening_quote)
            && closing_quote(inside, quote).is_none()
        {
            let ends_it = |line: &&str| closing_quote(line, quote).map(|at| is_blank(&line[at + 1..]));
            let end = lines[next..].iter().enumerate().find_map(|(at, line)| Some((at, ends_it(line)?)));
            next += end.filter(|(_, is_clean)| *is_clean).map_or(0, |(at, _)| at + 1);
        }
    }
    variables
}

fn read_value(written: &str) -> (&str, Option<&'static str>) {
    let (value, quote) = match opening_quote(written) {
        Some((quote, inside)) => match closing_quote(inside, quote) {
            Some(at) if is_blank(&inside[at + 1..]) => (&inside[..at], Some(quote)),
            Some(at) => return (&inside[..at], Some("has more after its closing quote: remove that")),
            None => return (inside, Some("has no closing quote on its line: add one")),
        },
        None => {
            let comment =
                written.match_indices('#').find(|(at, _)| written[..*at].ends_with(char::is_whitespace));
            (comment.map_or(written, |(at, _)| &written[..at]).trim(), None)
        }
    };
    let is_curly = |c| matches!(c, '“' | '”' | '‘' | '’');
    let fault = match quote {
        None if value.starts_with(is_curly) => Some("is in curly quotes: use straight ones"),
        None if value.ends_with(['"', '\'', ';', ',']) => {
            Some("ends in a stray mark: remove it, or quote the value")
        }
        None | Some('"') if value.contains(['$', '\\', '`']) => Some(
            "uses a variable or an escape, which is not filled in: write the value out, in single quotes",
        ),
        _ => None,
    };
    (if fault.is_some() { value.trim_matches(|c| is_curly(c) || "\"';,".contains(c)) } else { value }, fault)
}

fn opening_quote(written: &str) -> Option<(char, &str)> {
    ['"', '\''].into_iter().find_map(|quote| Some((quote, written.trim_start().strip_prefix(quote)?)))
}

fn closing_quote(text: &str, quote: char) -> Option<usize> {
    text.match_indices(quote).map(|(at, _)| at).find(|&at| quote == '\'' || !text[..at].ends_with('\\'))
}

fn is_blank(rest: &str) -> bool {
    rest.trim().is_empty() || rest.trim().starts_with('#')
}
