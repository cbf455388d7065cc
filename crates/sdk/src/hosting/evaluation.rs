//! What the evaluation harness needs beyond the public API.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use crate::sandbox::Place;
use crate::{Config, Result, conversation, copies};

/// Fails if these settings would keep a conversation from starting, as far as that shows without a sandbox.
pub fn check_start(config: &Config) -> Result<()> {
    config.check_choices()?;
    conversation::check_start(config.clone())
}

/// The name of the backend that the settings come to.
pub fn backend(config: &Config) -> &'static str {
    config.backend().name()
}

/// Whether anything has set `key`.
pub fn is_set(config: &Config, key: &str) -> bool {
    config.is_set(key)
}

/// Whether the caller has, as opposed to a file or a variable.
pub fn is_chosen(config: &Config, key: &str) -> bool {
    config.is_chosen(key)
}

/// Whether commands can reach any host.
pub fn has_open_network(config: &Config) -> bool {
    config.settings.sandbox.network && config.settings.sandbox.allow_hosts.is_empty()
}

/// Whether commands get this secret.
pub fn passes_secret(config: &Config, name: &str) -> bool {
    config.passed_secrets().contains_key(name)
}

/// Gives commands in the sandbox these variables. A secret of the same name wins.
pub fn with_variables(mut config: Config, variables: BTreeMap<String, String>) -> Config {
    config.task_variables.extend(variables);
    config
}

/// Removes a directory that will not be worked in again, with the home, temp and other folders kept for it.
pub fn discard(config: &Config, directory: &Path, conversation: &str) -> io::Result<()> {
    let folders = &config.folders;
    let mut all = vec![directory.to_owned(), folders.temp(conversation), folders.mirror(conversation)];
    if let Ok(place) = Place::at(directory) {
        all.push(folders.homes().join(ironhand_workspace::project_name(&place.root)));
        all.push(place.own_folder(config));
    }
    all.iter().try_for_each(|folder| copies::remove(folder))
}
