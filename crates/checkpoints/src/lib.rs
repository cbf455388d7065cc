//! Records a workspace's files, compares two such records, and puts one back.
//!
//! The executor scans and sends what has changed. It is stored here, on the host, so that it outlives the
//! sandbox and is beyond its reach.
//!
//! Internal to Ironhand; `ironhand-sdk` is the public API. Nothing here knows of events or steps.

mod patch;
mod recorder;
mod restore;
mod trees;

use ironhand_store::StoreError;
use ironhand_workspace::protocol::Failure;
pub use ironhand_workspace::protocol::tree::{Item, Kind, LeftOut, ObjectId, Problem};

pub use self::patch::patch;
pub use self::recorder::{Capture, CheckpointSettings, Recorder};
pub use self::restore::Restored;
pub use self::trees::{Change, Trees};

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Executor(#[from] Failure),
    #[error("the checkpoint of {0} is missing or damaged")]
    Lost(String),
}

type Result<T, E = CheckpointError> = std::result::Result<T, E>;
