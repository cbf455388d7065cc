//! Tells the containers that are in use from those that a crash has left.
//!
//! A process holds a lock on a file for each of its containers, and the kernel lets go of it however that ends.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use bollard::models::ContainerSummaryStateEnum::RUNNING;
use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use ironhand_docker::{Engine, is_not_found};

use crate::options::create_private;
use crate::{OpenError, Options};

/// On every container of Ironhand's. Its value is the conversation's id.
pub(super) const LABEL: &str = "ironhand.conversation";
/// A stopped container that nobody here has a claim on is another user's or another machine's, until it is this old.
const STRANGERS_SECONDS: i64 = 24 * 3600;

pub(super) struct Claim {
    pub name: String,
    path: PathBuf,
    _lock: Option<File>,
}

impl Claim {
    pub(super) fn new(options: &Options) -> Result<Self, OpenError> {
        let unique = uuid::Uuid::new_v4().simple().to_string();
        let name =
            format!("ironhand-{}-{}", options.name.split('-').next().unwrap_or_default(), &unique[..8]);
        let path = create_private(&folder(options))?.join(&name);
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        Ok(Self { _lock: Some(lock.map_err(|error| OpenError::cannot_create(&path, &error))?), name, path })
    }

    /// If the engine cannot do it now, the claim stays for a later run to act on.
    pub(super) async fn remove_container(&self, engine: &Engine) {
        let with_volumes = RemoveContainerOptions { force: true, v: true, link: false };
        if engine
            .api
            .remove_container(&self.name, Some(with_volumes))
            .await
            .err()
            .is_none_or(|error| is_not_found(&error))
        {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Removes the containers whose process is gone.
pub(super) async fn reap(engine: &Engine, options: &Options) {
    let ours = ListContainersOptions {
        all: true,
        filters: Some([("label".into(), vec![LABEL.into()])].into()),
        ..Default::default()
    };
    let now = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed());
    for container in engine.api.list_containers(Some(ours)).await.unwrap_or_default() {
        let name = container
            .names
            .iter()
            .flatten()
            .filter_map(|name| name.strip_prefix('/'))
            .find(|name| !name.contains('/'));
        let Some(name) = name.filter(|name| name.starts_with("ironhand-")) else { continue };
        let path = folder(options).join(name);
        let is_left = match File::open(&path) {
            Ok(claim) => claim.try_lock().is_ok(),
            Err(_) => {
                container.state != Some(RUNNING)
                    && container.created.is_some_and(|at| now - at > STRANGERS_SECONDS)
            }
        };
        if is_left {
            Claim { name: name.into(), path, _lock: None }.remove_container(engine).await;
        }
    }
}

fn folder(options: &Options) -> PathBuf {
    options.cache.join("containers")
}
