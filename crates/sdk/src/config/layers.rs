//! Lays the files and the environment over each other.

use std::path::Path;

use ironhand_llm::provider_of;
use toml::Value;

use super::document::{self, Entry};
use super::harmless::is_harmless;
use super::mistakes::validate;
use super::models::KEY_KEYS;
use super::overview::{in_words, server_in_words};
use super::pairing::variable_over;
use super::source::{Kind, Origin, Source};
use super::{Config, dotenv, openhands, read_text};
use crate::Result;

pub(super) const VARIABLES: [(&str, &str); 3] =
    [("LLM_MODEL", "llm.model"), ("LLM_API_KEY", "llm.api_key"), ("LLM_BASE_URL", "llm.base_url")];
const STORED: Origin = Origin::Stored("LLM_API_KEY");
/// The lists that each file adds to. Any other is replaced.
const CUMULATIVE: [&str; 10] = [
    "approvals.allow",
    "approvals.deny",
    "checkpoints.exclude",
    "docker.mounts",
    "knowledge.disabled",
    "sandbox.allow_hosts",
    "sandbox.env",
    "sandbox.read",
    "sandbox.write",
    "secrets",
];

/// What `[llm]` has from the user's OpenHands files.
#[derive(Clone, Default)]
pub(super) struct Borrowed {
    model: Option<String>,
    names: Vec<String>,
    /// The stored `LLM_API_KEY`, which waits for a model that is not theirs.
    spare_key: Option<String>,
}

impl Borrowed {
    pub(super) fn has(&self, name: &str) -> bool {
        self.names.iter().any(|borrowed| borrowed == name)
    }
}

impl Config {
    pub(super) fn with_layers(mut self, mut project: Vec<Source>) -> Result<Self> {
        for source in openhands::of_user(&self.environment) {
            self.borrow(source)?;
        }
        let file = self.file();
        if let Some(text) = read_text(&file)? {
            self.lay_file(Source::own(&file, &text)?)?;
        }
        if let Some(key) = self.stored("LLM_API_KEY").filter(|_| !self.has_own_key()) {
            if self.borrowed.has("api_key") || self.borrowed.has("base_url") {
                self.borrowed.spare_key = Some(key);
            } else {
                self.lay(vec![(Entry::new("llm.api_key", key, None), STORED)])?;
            }
        }
        project.sort_by_key(|source| source.kind);
        for source in project {
            self.lay_file(source)?;
        }
        let from_variable =
            |(name, key)| Some((Entry::new(key, self.exported(name)?, None), Origin::Variable(name)));
        self.lay(VARIABLES.into_iter().filter_map(from_variable).collect())?;
        self.loaded_llm = self.get("llm").and_then(Value::as_table).cloned().unwrap_or_default();
        Ok(self)
    }

    /// The MCP servers of OpenHands' files, the strongest first.
    pub(crate) fn openhands_servers(&self) -> impl Iterator<Item = (&Path, &ironhand_mcp::Entry)> {
        let sources = self.sources.iter().rev().filter(|source| source.is_in_force());
        sources.flat_map(|source| source.servers.iter().map(|server| (&*source.path, server)))
    }

    fn borrow(&mut self, source: Source) -> Result<()> {
        let names: Vec<_> = source.entries.iter().filter_map(Entry::in_llm).map(String::from).collect();
        if names.is_empty() {
            return self.lay_file(source);
        }
        self.give_back(&[]);
        self.lay_file(source)?;
        self.borrowed = Borrowed { model: self.settings.llm.model.clone(), names, spare_key: None };
        Ok(())
    }

    fn lay_file(&mut self, mut source: Source) -> Result<()> {
        if source.kind == Kind::Dotenv {
            dotenv::interpret(self, &mut source);
        }
        let (mut layer, rival) = (Vec::new(), self.rival_variable(&source));
        for entry in &source.entries.clone() {
            let own = variable_over(entry);
            let exported = own.filter(|name| source.kind == Kind::Dotenv && self.exported(name).is_some());
            if let Some(winner) = exported.or(own.and(rival)) {
                source.shadow(entry.key(), in_words(entry), winner);
                if source.is_trusted && own.is_some_and(|name| self.exported(name).is_none()) {
                    source.set_aside_by = Some(winner);
                }
            } else if source.is_trusted || is_harmless(entry, &self.settings) {
                layer.push((entry.clone(), Origin::file(&source.path, entry.line)));
            } else {
                source.waiting.push((entry.key(), in_words(entry)));
            }
        }
        if !source.is_trusted {
            let servers =
                source.servers.iter().map(|server| (format!("mcp.{}", server.name), server_in_words(server)));
            let base =
                source.workspace_base.iter().map(|base| ("WORKSPACE_BASE".into(), format!("{base:?}")));
            source.waiting.extend(servers.chain(base));
        }
        self.sources.push(source);
        self.lay(layer)
    }

    fn lay(&mut self, layer: Vec<(Entry, Origin)>) -> Result<()> {
        let has_key = layer.iter().any(|(entry, _)| entry.in_llm().is_some_and(|it| KEY_KEYS.contains(&it)));
        for (mut entry, origin) in layer {
            let key = entry.key();
            match (self.get(&key), &entry.value) {
                (Some(Value::Array(old)), Value::Array(new)) if CUMULATIVE.contains(&&*key) => {
                    let all = old.iter().chain(new.iter().filter(|item| !old.contains(item)));
                    entry.value = Value::Array(all.cloned().collect());
                }
                _ => _ = self.origins.remove(&key),
            }
            self.put(entry, origin);
        }
        self.settle()?;
        if has_key || self.key_owner.is_none() {
            self.key_owner.clone_from(&self.settings.llm.model);
        }
        Ok(())
    }

    pub(super) fn put(&mut self, entry: Entry, origin: Origin) {
        if entry.key() == "llm.api_key" {
            self.model_secrets.extend(entry.value.as_str().map(Into::into));
        }
        self.displace_keys(&entry, &origin);
        self.displace_images(&entry.key(), &origin);
        self.borrowed.names.retain(|name| Some(name.as_str()) != entry.in_llm());
        let origins = self.origins.entry(entry.key()).or_default();
        origins.extend((!origins.contains(&origin)).then_some(origin));
        document::put(&mut self.given, &entry.path, entry.value);
    }

    /// Brings `settings` up to date. OpenHands' model, address and key go together, so that a key of the user's
    /// never meets that address by accident, nor that key an address of theirs.
    pub(super) fn settle(&mut self) -> Result<()> {
        let has_other_model = self.has_own("model") || self.is_set("roles.agent");
        let is_in_file = matches!(self.origins_of("llm.base_url"), [Origin::File(..)]);
        if let Some(key) = self.borrowed.spare_key.take_if(|_| has_other_model)
            && !(self.has_own_key() || self.has_own("base_url") && is_in_file)
        {
            self.origins.remove("llm.api_key");
            self.put(Entry::new("llm.api_key", key, None), STORED);
        }
        if self.has_own("model") {
            let [chosen, borrowed] =
                [self.get("llm.model").and_then(Value::as_str), self.borrowed.model.as_deref()];
            let is_lasting = matches!(self.origins_of("llm.model"), [Origin::File(..)]);
            let stays_there = chosen.map(provider_of) == borrowed.map(provider_of)
                && !(is_lasting || self.has_own_key() || self.has_own("base_url"));
            self.give_back(if stays_there { &["api_key", "base_url", "api_version", "region"] } else { &[] });
        } else if self.is_set("roles.agent") {
            self.give_back(&[]);
        } else if self.has_own("base_url") {
            self.give_back(&["model"]);
        }
        self.settings = validate(&self.given)?;
        Ok(())
    }

    fn give_back(&mut self, kept: &[&str]) {
        let gone: Vec<_> =
            self.borrowed.names.extract_if(.., |name| !kept.contains(&name.as_str())).collect();
        gone.iter().for_each(|name| self.remove_from_llm(name));
        if kept.is_empty() && self.key_owner == self.borrowed.model.take() {
            self.key_owner = None;
        }
    }

    fn remove_from_llm(&mut self, name: &str) {
        self.given.get_mut("llm").and_then(Value::as_table_mut).map(|llm| llm.remove(name));
        self.loaded_llm.remove(name);
    }

    fn has_own(&self, name: &str) -> bool {
        self.is_set(&format!("llm.{name}")) && !self.borrowed.has(name)
    }

    fn has_own_key(&self) -> bool {
        KEY_KEYS.iter().any(|name| self.has_own(name))
    }

    pub(super) fn origins_of(&self, key: &str) -> &[Origin] {
        self.origins.get(key).filter(|_| self.get(key).is_some()).map_or(&[], Vec::as_slice)
    }
}
