//! Which backend the settings come to, and how a resumed conversation finds its way back to the same place.

use ironhand_events::WorkspaceInfo;
use ironhand_workspace::BackendKind;
use toml::Value;

use super::Config;
use super::source::Origin;
use crate::{Error, Result};

/// Each names the image in its own way, so the strongest layer that has one displaces the others.
const IMAGE_SOURCES: [&str; 3] = ["name", "dockerfile", "devcontainer"];
/// These say where the work is, so they are kept wherever they came from.
const WHEREABOUTS: [&str; 6] = [
    "kubernetes.context",
    "kubernetes.namespace",
    "remote.directory",
    "remote.url",
    "ssh.directory",
    "ssh.host",
];
/// Kept if they were chosen, as are the backend's own settings.
const LIMITS: [&str; 5] =
    ["sandbox.keep", "sandbox.max_cpus", "sandbox.max_memory_mb", "sandbox.max_processes", "sandbox.ports"];

impl Config {
    /// An image that the caller has chosen stands for Docker, unless anything names a workspace.
    pub(crate) fn backend(&self) -> BackendKind {
        if self.has_chosen_image() && !self.is_set("workspace") {
            BackendKind::Docker
        } else {
            self.settings.workspace
        }
    }

    /// Refuses a choice that is for another backend. A file may have settings for them all.
    pub(crate) fn check_choices(&self) -> Result<()> {
        let backend = self.backend();
        let is_for_another = |key: &&str| match key.split_once('.') {
            Some(("image", _)) => !matches!(backend, BackendKind::Docker | BackendKind::Kubernetes),
            Some((table, _)) => {
                BackendKind::ALL.iter().any(|&other| other != backend && other.name() == table)
            }
            None => false,
        };
        let Some(key) = self.chosen_keys().find(is_for_another) else { return Ok(()) };
        let fix = match key.split('.').next() {
            Some("image") | None => "`docker` or `kubernetes`".into(),
            Some(table) => format!("`{table}`"),
        };
        let option = if key == "image.name" { "--image" } else { key };
        Err(Error::config(format!("the `{}` workspace cannot honour `{option}`; use {fix}", backend.name())))
    }

    /// Whether the caller has only added to this list, as opposed to replacing it.
    pub(crate) fn has_added_to(&self, key: &str) -> bool {
        let is_replaced = self.choices.iter().any(|(chosen, text)| chosen == key && text.starts_with('['));
        self.is_chosen(key) && self.get(key).is_some_and(Value::is_array) && !is_replaced
    }

    fn has_chosen_image(&self) -> bool {
        self.chosen_keys().any(|key| key.starts_with("image.") && key != "image.pull")
    }

    /// Whether commands work in a directory of another machine's, in place of this one's.
    pub(crate) fn is_detached(&self) -> bool {
        match self.backend() {
            BackendKind::Ssh => self.settings.ssh.directory.is_some(),
            BackendKind::Remote => self.settings.remote.directory.is_some(),
            BackendKind::Docker | BackendKind::Kubernetes => self.settings.image.directory.is_some(),
            _ => false,
        }
    }

    /// What files have is left out, unless it says where the work is: they are read again, and may be stricter by then.
    pub(crate) fn directions(&self) -> Vec<(String, String)> {
        let backend = self.backend();
        if !backend.is_guest() {
            return Vec::new();
        }
        let from_files = WHEREABOUTS.into_iter().filter(|key| !self.is_chosen(key));
        let from_files =
            from_files.filter_map(|key| Some((key.into(), serde_json::json!(self.get(key)?).to_string())));
        let chosen = self.choices.iter().filter(|(key, _)| self.is_chosen(key)).cloned();
        let kept = from_files.chain(chosen).filter(|(key, _)| is_direction(key, backend));
        [("workspace".into(), backend.name().into())].into_iter().chain(kept).collect()
    }

    /// Leads back to where a conversation last worked, unless the caller has chosen otherwise.
    pub(crate) fn following(mut self, earlier: &WorkspaceInfo) -> Result<Self> {
        let backend = BackendKind::ALL
            .into_iter()
            .find(|kind| earlier.directions.contains(&("workspace".into(), kind.name().into())));
        let Some(backend) =
            backend.filter(|&it| !self.is_chosen("workspace") || it == self.settings.workspace)
        else {
            return Ok(self);
        };
        let (directory, given) = (format!("{}.directory", backend.name()), self.clone());
        if !self.is_chosen(&directory) {
            self.given
                .get_mut(backend.name())
                .and_then(Value::as_table_mut)
                .map(|table| table.remove("directory"));
        }
        let is_source =
            |key: &str| key.strip_prefix("image.").is_some_and(|name| IMAGE_SOURCES.contains(&name));
        for direction @ (key, value) in &earlier.directions {
            let is_addition =
                given.has_added_to(key) && !value.starts_with('[') && !given.choices.contains(direction);
            let is_overruled =
                given.is_chosen(key) && !is_addition || is_source(key) && given.chosen_keys().any(is_source);
            // What a team's admins allowed then, they may not now.
            let is_open = !given.is_tenants() || WHEREABOUTS.contains(&key.as_str());
            if key == "workspace" || is_open && !is_overruled && is_direction(key, backend) {
                self = self.set(key, value)?;
            }
        }
        let keeps_image = !given.is_tenants() && !given.chosen_keys().any(|key| key.starts_with("image."));
        Ok(Self { earlier_image: earlier.image.clone().filter(|_| keeps_image), ..self })
    }

    pub(super) fn displace_images(&mut self, key: &str, origin: &Origin) {
        let Some(own) = key.strip_prefix("image.").filter(|name| IMAGE_SOURCES.contains(name)) else {
            return;
        };
        for other in IMAGE_SOURCES.into_iter().filter(|&other| other != own) {
            let is_beside = |earlier: &Origin| matches!((earlier, origin), (Origin::File(a, _), Origin::File(b, _)) if a == b);
            if !self.origins_of(&format!("image.{other}")).iter().any(is_beside) {
                self.given.get_mut("image").and_then(Value::as_table_mut).map(|image| image.remove(other));
            }
        }
    }

    fn chosen_keys(&self) -> impl Iterator<Item = &str> {
        self.origins.keys().map(String::as_str).filter(|key| self.is_chosen(key))
    }
}

fn is_direction(key: &str, backend: BackendKind) -> bool {
    let table = key.split_once('.').map(|(table, _)| table);
    table == Some(backend.name()) || table == Some("image") && backend.is_sandbox() || LIMITS.contains(&key)
}
