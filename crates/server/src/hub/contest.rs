//! Several attempts at one task. Each is a conversation like any other, and once all have stopped, the best is applied.

mod outcome;

use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use ironhand_sdk::Config;
use ironhand_sdk::hosting::{self, Brief, Purse};
use ironhand_sdk::wire::Code;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) use self::outcome::Delivery;
pub(super) use self::outcome::continue_all;
use super::hosted::builder;
use super::roots::cannot_make;
use super::{Hosted, Hub, Owner};
use crate::lock;
use crate::problem::Result;

/// Each attempt has the same one.
const NOTE: &str = "contest";

/// It is stored, so it only gains fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Contest {
    pub attempts: Vec<String>,
    pub stage: Stage,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    #[default]
    Open,
    /// This one is to be applied. After a crash no other is.
    Won(String),
    /// With the problems of applying the winner.
    Over(Vec<String>),
}

impl Owner {
    /// Like [`create`](Self::create), for `count` conversations. The first has `id`.
    pub(crate) async fn create_attempts(
        &self,
        id: Uuid,
        count: u8,
        directory: &Path,
        brief: &Brief,
    ) -> Result<(Vec<Arc<Hosted>>, bool)> {
        let hub = &self.hub;
        let derive = |number| hosting::derived_id(&format!("{id} {number}"));
        let ids: Vec<_> = [id].into_iter().chain((1..count).map(derive)).map(|id| id.to_string()).collect();
        let all: Vec<_> = ids.iter().map(|id| hub.slot(id)).collect();
        let mut doors = Vec::new();
        for hosted in &all {
            doors.push(hosted.door.lock().await);
        }
        if all[0].is_stored().await? {
            self.find_again(&ids[0]).await?;
            return Ok((hub.find_all(&ids).await?, false));
        }
        all[0].require_home().await?;
        let directory = self.roots.workspace(directory)?;
        let config = self.config_for(&directory, brief)?;
        std::fs::create_dir_all(&directory).map_err(cannot_make(&directory))?;
        let begin = async {
            for id in &ids {
                hub.host.set_brief(id, brief).await?;
            }
            hub.write_down(&ids, Stage::Open).await?;
            let purse = hub.purse(&ids, &config).await?;
            let started =
                hosting::start_attempts(hosting::with_purse(builder(config, brief), purse), ids.clone());
            for (hosted, conversation) in all.iter().zip(started.await?) {
                drop(hosted.hold(hosted.open(self, 0, async { Ok(conversation) }).await?));
            }
            Ok(())
        };
        if let Err(problem) = begin.await {
            for hosted in &all {
                let _ = hub.host.erase_note(&hosted.id, NOTE).await;
                hosted.erase_traces().await;
            }
            return Err(problem);
        }
        drop(doors);
        Ok((all, true))
    }
}

impl Hub {
    /// Those that have not been deleted.
    pub(crate) async fn find_all(self: &Arc<Self>, ids: &[String]) -> Result<Vec<Arc<Hosted>>> {
        let found = join_all(ids.iter().map(|id| self.find(id))).await.into_iter();
        found.filter(|found| !found.as_ref().is_err_and(|problem| problem.is(Code::NotFound))).collect()
    }

    /// What these attempts have left of their one cost limit, whichever of them have slept or restarted meanwhile.
    pub(super) async fn purse(
        self: &Arc<Self>,
        ids: &[String],
        config: &Config,
    ) -> Result<Option<Arc<Purse>>> {
        let Some((first, mut left)) = ids.first().map(|id| self.slot(id)).zip(config.cost_limit()) else {
            return Ok(None);
        };
        for hosted in self.find_all(ids).await? {
            left -= hosted.look(|state| state.totals.spent.known_cost).await?;
        }
        let mut shared = lock(&first.purse);
        let purse = shared.upgrade().unwrap_or_else(|| Purse::new(left).into());
        *shared = Arc::downgrade(&purse);
        Ok(Some(purse))
    }

    async fn write_down(&self, ids: &[String], stage: Stage) -> Result<()> {
        let contest = Contest { attempts: ids.into(), stage };
        for id in ids {
            self.host.set_note(id, NOTE, &contest).await?;
        }
        Ok(())
    }
}

impl Hosted {
    pub(crate) async fn contest(&self) -> Result<Option<Contest>> {
        Ok(self.hub.host.note(&self.id, NOTE).await?)
    }
}
