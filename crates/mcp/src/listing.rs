//! A server's tools, remembered so that it need not start until one is called.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ironhand_tools::Masker;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Definition, digest, schema, shorten, write_private};

const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MAX_DESCRIPTION: usize = 4000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedTool {
    /// As the server calls it.
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// What the server claims.
    pub is_read_only: bool,
}

/// In order of name and without repeats, so that requests are alike from run to run.
pub(crate) fn listed(tools: Vec<rmcp::model::Tool>, masker: &Masker) -> Vec<ListedTool> {
    let mut seen = HashSet::new();
    let convert = |tool: rmcp::model::Tool| {
        let mut schema = schema::acceptable(&Value::Object((*tool.input_schema).clone()));
        masker.mask_json(&mut schema);
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        ListedTool {
            description: shorten(masker.mask(description).trim(), MAX_DESCRIPTION),
            name: tool.name.into(),
            schema,
            is_read_only: tool.annotations.is_some_and(|notes| notes.read_only_hint == Some(true)),
        }
    };
    let mut tools: Vec<_> =
        tools.into_iter().filter(|tool| seen.insert(tool.name.clone())).map(convert).collect();
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    tools
}

/// Where one server's list is kept.
pub(crate) struct Memory {
    file: PathBuf,
    /// Changes with the definition, and with the files that it names.
    version: String,
}

impl Memory {
    pub(crate) fn new(cache: &Path, server: &str, definition: &Definition) -> Self {
        let facts = match definition {
            Definition::Program(program) => {
                let files =
                    program.args.iter().chain([&program.command]).filter(|word| word.starts_with('/'));
                let changed = |file| fs::metadata(file).ok().filter(fs::Metadata::is_file)?.modified().ok();
                let changes: Vec<_> = files.map(changed).collect();
                format!("{:?}", (&program.command, &program.args, &program.env, &program.cwd, changes))
            }
            Definition::Remote(remote) => {
                let headers: Vec<_> =
                    remote.headers.iter().map(|(name, value)| (name, value.as_bytes())).collect();
                format!("{} {headers:?}", remote.url)
            }
        };
        Self { file: file(cache, server), version: digest(&(facts + env!("CARGO_PKG_VERSION")), 32) }
    }

    pub(crate) fn recall(&self) -> Option<Vec<ListedTool>> {
        let age = fs::metadata(&self.file).ok()?.modified().ok()?.elapsed().ok()?;
        let (version, tools): (String, Vec<_>) = serde_json::from_slice(&fs::read(&self.file).ok()?).ok()?;
        (age < LIFETIME && version == self.version && !tools.is_empty()).then_some(tools)
    }

    /// A failure costs only a start of the server next time.
    pub(crate) fn keep(&self, tools: &[ListedTool]) {
        if let Ok(bytes) = serde_json::to_vec(&(&self.version, tools)) {
            let _ = write_private(&self.file, &bytes);
        }
    }
}

/// Makes the next conversation ask the server for its tools.
pub fn forget_listing(cache: &Path, server: &str) {
    let _ = fs::remove_file(file(cache, server));
}

fn file(cache: &Path, server: &str) -> PathBuf {
    cache.join(format!("{}.json", digest(server, 16)))
}
