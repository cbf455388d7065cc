//! Which backend the settings come to, and how a resumed conversation finds its way back to the same place.

use std::collections::BTreeMap;

use ironhand_events::WorkspaceInfo;
use ironhand_workspace::BackendKind;
use toml::Value;

use super::Config;
use super::source::Origin;
use crate::Result;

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
const LIMITS: [&str; 4] =
    ["sandbox.keep", "sandbox.max_cpus", "sandbox.max_memory_mb", "sandbox.max_processes"];

impl Config {
    /// An image that the caller has chosen stands for Docker, unless anything names a workspace.
    pub(crate) fn backend(&self) -> BackendKind {
        if self.has_chosen_image() && !self.is_set("workspace") {
            BackendKind::Docker
        } else {
            self.settings.workspace
        }
    }

    pub(crate) fn has_chosen_image(&self) -> bool {
        self.chosen_keys().any(|key| key.starts_with("image.") && key != "image.pull")
    }

    /// Whether commands work in a directory of another machine's, in place of this one's.
    pub(crate) fn is_detached(&self) -> bool {
        match self.backend() {
            BackendKind::Ssh => self.settings.ssh.directory.is_some(),
            BackendKind::Remote => self.settings.remote.directory.is_some(),
            _ => false,
        }
    }

    /// What files have is left out, unless it says where the work is: they are read again, and may be stricter by then.
    pub(crate) fn directions(&self) -> BTreeMap<String, String> {
        let backend = self.backend();
        if !backend.is_guest() {
            return BTreeMap::new();
        }
        let keys = self.chosen_keys().chain(WHEREABOUTS).filter(|key| is_direction(key, backend));
        let values = keys.filter_map(|key| Some((key.into(), toml_text(self.get(key)?))));
        values.chain([("workspace".into(), backend.name().into())]).collect()
    }

    /// Leads back to where a conversation last worked, unless the caller has chosen otherwise.
    pub(crate) fn following(mut self, earlier: &WorkspaceInfo) -> Result<Self> {
        let named = earlier.directions.get("workspace");
        let backend = BackendKind::ALL.into_iter().find(|kind| named.is_some_and(|name| name == kind.name()));
        let Some(backend) =
            backend.filter(|&it| !self.is_chosen("workspace") || it == self.settings.workspace)
        else {
            return Ok(self);
        };
        let (directory, has_own_image) = (format!("{}.directory", backend.name()), self.has_chosen_image());
        if !self.is_chosen(&directory) {
            self.given
                .get_mut(backend.name())
                .and_then(Value::as_table_mut)
                .map(|table| table.remove("directory"));
        }
        for (key, value) in &earlier.directions {
            let is_overruled = self.is_chosen(key) || has_own_image && key.starts_with("image.");
            if key == "workspace" || !is_overruled && is_direction(key, backend) {
                self = self.set(key, value)?;
            }
        }
        Ok(Self { earlier_image: earlier.image.clone().filter(|_| !has_own_image), ..self })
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

/// JSON's strings, numbers and lists are TOML's too.
fn toml_text(value: &Value) -> String {
    match value {
        Value::Table(table) => {
            let pairs: Vec<_> = table
                .iter()
                .map(|(key, it)| format!("{} = {}", serde_json::json!(key), toml_text(it)))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => serde_json::json!(other).to_string(),
    }
}
