//! What can go wrong, and how to say it.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the disk that holds {} is full. All that was recorded is safe: free some space, then go on", .0.display())]
    Full(PathBuf),
    #[error("conversation {id} is in use by {holder}. Wait for that to end, or stop it")]
    InUse { id: String, holder: String },
    #[error(
        "{place} was written by a newer Ironhand (schema {found}, and this one knows {known}). Upgrade Ironhand"
    )]
    Newer { place: String, found: u32, known: u32 },
    #[error("{} is damaged ({cause}). Restore it from a backup, salvage it with sqlite3's `.recover`, or move it away", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("the conversations in {} cannot be used: {cause}. Fix that, or set IRONHAND_HOME to another folder", folder.display())]
    Unusable { folder: PathBuf, cause: String },
    #[error("`{0}` is not a conversation id")]
    NotAnId(String),
    #[error(
        "this process was out of touch with the database for so long that another has taken over its work"
    )]
    Lost,
    #[error("{0}")]
    Settings(String),
    #[error("the store at {place} cannot be used: {cause}")]
    Remote { place: String, cause: String },
}
