//! Which parts of an entry are credentials.
//!
//! Masking every value would garble ordinary output: `NODE_ENV=production` is no secret.

use std::cell::RefCell;
use std::path::Path;

use reqwest::Url;
use serde_json::Value;

use super::Entry;
use super::variables::{Variables, expand};

const TELLING_PARTS: [&str; 7] = ["key", "token", "secret", "passw", "credential", "authorization", "cookie"];
const TELLING_WORDS: [&str; 5] = ["auth", "pat", "pass", "sig", "signature"];
/// From this length, a run of letters and digits is taken for a key, whatever its name.
const RANDOM_LENGTH: usize = 24;
/// Below this length, a lower-case word such as `postgres` is too common to mask.
const WORD_LENGTH: usize = 12;

impl Entry {
    /// The values to mask. It works on entries that are wrong or disabled, too.
    pub fn secrets(&self, variables: Variables<'_>) -> Vec<String> {
        let from_variables = RefCell::new(Vec::new());
        let noting = |name: &str| {
            let value = variables(name);
            from_variables.borrow_mut().extend(value.iter().flat_map(|value| in_pair(name, value)));
            value.or(Some(String::new()))
        };
        let mut found = self.credentials(|text| expand(text, &noting).unwrap_or_default());
        found.extend(from_variables.take());
        found.retain(|value| value.len() >= WORD_LENGTH || !value.chars().all(|c| c.is_ascii_lowercase()));
        found
    }

    /// The command line or address, as it is written and with no credential.
    pub fn target(&self) -> String {
        let words = [&self.fields["url"], &self.fields["command"]].into_iter().chain(self.args());
        let mut target = words.filter_map(text).collect::<Vec<_>>().join(" ");
        if self.is_remote()
            && let Some(query) = target.find('?')
        {
            target.replace_range(query.., "?…");
        }
        let mut hidden = self.credentials(str::to_owned);
        hidden.retain(|value| !(value.starts_with("${") && value.ends_with('}') && !value.contains(":-")));
        hidden.sort_by_key(|value| std::cmp::Reverse(value.len()));
        hidden.iter().fold(target, |target, value| target.replace(value, "…"))
    }

    fn credentials(&self, fill: impl Fn(&str) -> String) -> Vec<String> {
        let mut found = Vec::new();
        let tables = ["env", "headers", "oauth"].into_iter().filter_map(|key| self.fields[key].as_object());
        let own = ["url", "auth"].map(|key| (key, &self.fields[key]));
        for (name, value) in tables.flatten().map(|(name, value)| (name.as_str(), value)).chain(own) {
            if let Some(value) = text(value).filter(|value| value != "oauth" && name != "clientId") {
                found.extend(in_pair(name, &fill(&value)));
            }
        }
        let mut flag = String::new();
        for arg in self.args().filter_map(text).map(|arg| fill(&arg)) {
            let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            match arg.split_once(['=', ':']).filter(|(name, value)| is_name(name) && !value.starts_with("//"))
            {
                Some((name, value)) if !is_telling(&flag) => found.extend(in_pair(name, value)),
                _ if arg.starts_with('-') => {}
                _ => found.extend(in_pair(&flag, &arg)),
            }
            flag = if arg.starts_with('-') && is_name(&arg) { arg } else { String::new() };
        }
        found.retain(|value| !value.is_empty());
        found
    }

    fn args(&self) -> impl Iterator<Item = &Value> {
        self.fields["args"].as_array().into_iter().flatten()
    }
}

fn in_pair(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
        let query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let segments = url.path().split('/').chain([url.username()]).filter(|part| looks_random(part));
        let plain = segments.chain(url.password()).map(String::from);
        return query.flat_map(|(name, value)| in_pair(name, value)).chain(plain).collect();
    }
    if !(is_telling(name) || looks_random(value)) || value.starts_with('/') && Path::new(value).exists() {
        return Vec::new();
    }
    // In `Bearer abc`, it is `abc` that turns up elsewhere.
    let is_scheme = |word: &str| ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str());
    vec![value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(value, |(_, rest)| rest).into()]
}

fn is_telling(name: &str) -> bool {
    let name = name.to_lowercase();
    TELLING_PARTS.iter().any(|part| name.contains(part))
        || name.split(['_', '-']).any(|word| TELLING_WORDS.contains(&word))
}

fn looks_random(value: &str) -> bool {
    let is_random = |run: &str| run.len() >= RANDOM_LENGTH && run.contains(|c: char| c.is_ascii_digit());
    !value.contains(['/', ' ']) && value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}
