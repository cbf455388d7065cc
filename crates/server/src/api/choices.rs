//! What a new conversation can be given: a folder, and a model that works.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ironhand_sdk::Preview;
use ironhand_sdk::hosting::{self, Brief};
use ironhand_sdk::wire::Words;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::Project;
use crate::http::{Json, Query};
use crate::hub::Owner;
use crate::problem::Result;

const MOST_FOLDERS: usize = 1000;

#[derive(Serialize, JsonSchema)]
pub(super) struct Folders {
    here: Folder,
    /// Null at a root.
    parent: Option<PathBuf>,
    /// The first 1,000 by name, without hidden ones.
    items: Vec<Folder>,
}

#[derive(Serialize, JsonSchema)]
struct Folder {
    path: PathBuf,
    /// Whether a git repository begins there.
    is_repository: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Models {
    /// What a conversation gets unless it chooses. Null if there is none yet, or it has a `problem`.
    usual: Option<String>,
    problem: Option<String>,
    /// A good model of each vendor that needs nothing but a key.
    suggestions: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelTrial {
    /// As for a new conversation, such as `llm.model`, `llm.api_key` and `llm.base_url`. Nothing is saved.
    #[serde(default)]
    settings: BTreeMap<String, Value>,
}

pub(super) async fn list_folders(
    owner: Owner,
    Query(Project { directory }): Query<Project>,
) -> Result<Json<Folders>> {
    let (real, folders) = owner.roots.browse(&directory)?;
    let describe =
        |path: PathBuf| Folder { is_repository: path.join(".git").symlink_metadata().is_ok(), path };
    Ok(Json(Folders {
        items: folders.into_iter().take(MOST_FOLDERS).map(describe).collect(),
        parent: real.parent().filter(|parent| owner.roots.holding(parent).is_some()).map(Path::to_owned),
        here: describe(real),
    }))
}

pub(super) async fn describe_models(owner: Owner) -> Result<Json<Models>> {
    let usual = Preview::of(&owner.hub.host.admit(owner.config()?, &Brief::default())?).model();
    Ok(Json(Models {
        problem: usual.as_ref().err().map(ToString::to_string),
        usual: usual.ok().flatten().map(|model| model.name),
        suggestions: Preview::vendors().into_iter().map(|(_, model)| model).collect(),
    }))
}

pub(super) async fn try_model(
    owner: Owner,
    Json(ModelTrial { settings }): Json<ModelTrial>,
) -> Result<Json<Words>> {
    let config = owner.hub.host.admit(owner.config()?, &Brief { settings, ..Brief::default() })?;
    Ok(Json(Words { text: hosting::try_model(&config).await? }))
}
