//! The user's `mcp.json`, over the servers of OpenHands' files.

use std::cell::Cell;
use std::fmt;
use std::path::PathBuf;

use ironhand_mcp::Entry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::tokens;
use crate::config::read_text;
use crate::{Config, Error, ErrorKind, Result};

/// A server to [`add`]. Any text may hold `${NAME}` or `${NAME:-default}`, filled in when the server starts.
#[derive(Clone)]
#[must_use]
pub struct Server(pub(crate) Value);

/// A server in [`list`]. It holds no credential.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Listed {
    /// Its key in the file.
    pub name: String,
    /// The file that it is in, which may be one of OpenHands.
    pub file: PathBuf,
    /// Whether it is reached over HTTP, as opposed to started as a program.
    pub is_remote: bool,
    /// Its address or command line.
    pub target: String,
    /// Whether it gets [nothing from this machine](Server::sandboxed).
    pub is_sandboxed: bool,
    /// Whether conversations use it.
    pub is_enabled: bool,
    /// Whether there are tokens from a [`login`](super::login).
    pub is_logged_in: bool,
    /// What is wrong with its entry.
    pub problem: Option<String>,
}

impl Server {
    /// A program that runs on the host, and speaks MCP on its input and output.
    pub fn command(program: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let args: Vec<String> = args.into_iter().map(Into::into).collect();
        Self(json!({"command": program, "args": args}))
    }

    /// A server that speaks streamable HTTP.
    pub fn url(url: &str) -> Self {
        Self(json!({"url": url, "transport": "http"}))
    }

    pub(crate) fn named(self, name: String) -> Entry {
        Entry { name, fields: self.0 }
    }

    /// Sets a variable for a program.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0["env"][name] = value.into();
        self
    }

    /// Adds a header to every HTTP request.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.0["headers"][name] = value.into();
        self
    }

    /// Notes that the server needs a [`login`](super::login).
    pub fn oauth(mut self) -> Self {
        self.0["auth"] = "oauth".into();
        self
    }

    /// Gives it none of the user's variables, and runs a program in each conversation's sandbox.
    pub fn sandboxed(mut self) -> Self {
        self.0["sandbox"] = true.into();
        self
    }

    /// Keeps it out of conversations, until [`set_enabled`].
    pub fn disabled(mut self) -> Self {
        self.0["enabled"] = false.into();
        self
    }
}

/// Shows nothing of it, because it may hold credentials.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}

/// Where the user's servers are kept. The file need not exist.
pub fn file(config: &Config) -> PathBuf {
    config.file().with_file_name("mcp.json")
}

/// The user's servers, in order of name. None is started.
pub fn list(config: &Config) -> Result<Vec<Listed>> {
    let masker = config.masker();
    let describe = |entry: Entry| Listed {
        file: file_of(config, &entry),
        is_remote: entry.is_remote(),
        target: masker.mask(&entry.target()).into(),
        is_sandboxed: entry.is_sandboxed(),
        is_enabled: entry.is_enabled(),
        is_logged_in: tokens(config, &entry.name).exist(),
        problem: entry.resolve(&|name| config.variable(name).filter(|_| !entry.is_sandboxed())).err(),
        name: entry.name,
    };
    Ok(read(config)?.into_iter().map(describe).collect())
}

/// Adds a server under a name that is not in use.
pub fn add(config: &Config, name: &str, server: Server) -> Result<()> {
    let refuse = |problem: &str| Error::config(format!("the MCP server `{name}` cannot be added: {problem}"));
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(refuse("its name must be one line of text"));
    }
    let entry = server.named(name.into());
    if entry.is_remote() && entry.fields.get("env").is_some() {
        return Err(refuse("variables are for programs; give an HTTP server headers"));
    }
    if !entry.is_remote() && ["headers", "auth"].iter().any(|key| entry.fields.get(key).is_some()) {
        return Err(refuse("headers and OAuth are for HTTP servers; give a program variables"));
    }
    // A variable may be set only later, and until then the entry cannot be judged.
    let lacks_variable = Cell::new(false);
    let verdict = entry.resolve(&|name| {
        lacks_variable.set(lacks_variable.get() || config.variable(name).is_none());
        config.variable(name)
    });
    if let (Err(problem), false) = (verdict, lacks_variable.get()) {
        return Err(refuse(&problem));
    }
    edit(config, |servers| match servers.insert(name.into(), entry.fields) {
        Some(_) => Err(refuse("there is one of that name already; remove it first")),
        None => Ok(()),
    })
}

/// Adds or replaces a server that has been checked.
pub(crate) fn put(config: &Config, name: &str, server: Server) -> Result<()> {
    edit(config, |servers| {
        servers.insert(name.into(), server.0);
        Ok(())
    })
}

/// Removes a server, with its tokens.
pub fn remove(config: &Config, name: &str) -> Result<()> {
    let absent = || match config.openhands_servers().find(|(_, entry)| entry.name == name) {
        Some((file, _)) => Error::config(format!(
            "`{name}` is in {}, which Ironhand does not change: remove it there, or use `ironhand mcp disable`",
            file.display()
        )),
        None => unknown(name),
    };
    edit(config, |servers| servers.shift_remove(name).map(drop).ok_or_else(absent))?;
    super::logout(config, name).map(drop)
}

/// Decides whether conversations use a server. One from OpenHands' files is copied to [`file`](file()) for that.
pub fn set_enabled(config: &Config, name: &str, is_enabled: bool) -> Result<()> {
    edit(config, |servers| {
        if let Some((_, entry)) = config.openhands_servers().find(|(_, entry)| entry.name == name) {
            servers.entry(name).or_insert_with(|| entry.fields.clone());
        }
        let fields = servers.get_mut(name).and_then(Value::as_object_mut).ok_or_else(|| unknown(name))?;
        fields.shift_remove("disabled");
        fields.insert("enabled".into(), is_enabled.into());
        Ok(())
    })
}

/// Whether a server that runs on the host fills in this variable.
pub(crate) fn uses_variable(config: &Config, name: &str) -> bool {
    let references = [format!("${{{name}}}"), format!("${{{name}:-")];
    let on_host = read(config).unwrap_or_default().into_iter().filter(|entry| !entry.is_sandboxed());
    on_host.map(|entry| entry.fields.to_string()).any(|text| references.iter().any(|it| text.contains(it)))
}

pub(super) fn read(config: &Config) -> Result<Vec<Entry>> {
    let mut entries = config.own_servers.clone();
    entries.extend(ironhand_mcp::entries(&document(config)?).map_err(|problem| wrong(config, &problem))?);
    entries.extend(config.openhands_servers().map(|(_, entry)| entry.clone()));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries.dedup_by(|later, first| later.name == first.name);
    Ok(entries)
}

pub(super) fn file_of(config: &Config, entry: &Entry) -> PathBuf {
    let is_same = |other: &Entry| other.name == entry.name && other.fields == entry.fields;
    let found = config.openhands_servers().find(|(_, other)| is_same(other));
    found.map_or_else(|| file(config), |(file, _)| file.into())
}

pub(super) fn find(config: &Config, name: &str) -> Result<Entry> {
    read(config)?.into_iter().find(|entry| entry.name == name).ok_or_else(|| unknown(name))
}

fn document(config: &Config) -> Result<Map<String, Value>> {
    let text = read_text(&file(config))?.unwrap_or_default();
    ironhand_mcp::parse_document(&text).map_err(|problem| wrong(config, &problem))
}

/// Everything that `change` does not touch is written back, in its order.
fn edit(config: &Config, change: impl FnOnce(&mut Map<String, Value>) -> Result<()>) -> Result<()> {
    let file = file(config);
    let failed =
        |error| Error::new(ErrorKind::Storage, format!("{} cannot be written: {error}", file.display()));
    let _lock = ironhand_mcp::lock_beside(&file).map_err(failed)?;
    let mut document = document(config)?;
    let servers = document.entry("mcpServers").or_insert(json!({})).as_object_mut();
    change(servers.ok_or_else(|| wrong(config, "must have an object as `mcpServers`"))?)?;
    let text = format!("{:#}\n", Value::Object(document));
    ironhand_mcp::parse_document(&text)
        .map_err(|problem| wrong(config, &format!("is left as it was, since the new one {problem}")))?;
    ironhand_mcp::write_private(&file, text.as_bytes()).map_err(failed)
}

fn wrong(config: &Config, problem: &str) -> Error {
    Error::config(format!("{} {problem}", file(config).display()))
}

fn unknown(name: &str) -> Error {
    Error::not_found(format!("there is no MCP server `{name}`; `ironhand mcp list` shows them all"))
}
