//! What goes into a store, and what comes out.

/// One stored event. Its bytes may be damaged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub id: u64,
    pub bytes: Vec<u8>,
}

/// Things that are stored together, or not at all.
#[derive(Debug, Default)]
pub struct Batch {
    /// Their ids must run on from the conversation's last.
    pub records: Vec<Record>,
    pub blobs: Vec<(String, Vec<u8>)>,
    pub summary: SummaryChange,
}

/// What a batch changes in the conversation's [`Summary`].
#[derive(Debug, Default)]
pub struct SummaryChange {
    pub directory: Option<String>,
    /// It changes together with `directory`.
    pub copy_of: Option<String>,
    pub parent: Option<String>,
    /// Only the first title counts.
    pub title: Option<String>,
    /// Replaces the title.
    pub new_title: Option<String>,
    pub status: Option<String>,
    pub steps: Option<u64>,
    /// The inner `None` is a cost that is not known.
    pub cost: Option<Option<f64>>,
    pub updated_ms: i64,
}

/// What a list shows of a conversation.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: String,
    pub last_event: u64,
    pub directory: String,
    pub copy_of: Option<String>,
    pub parent: Option<String>,
    pub title: String,
    pub status: String,
    pub steps: u64,
    pub cost: Option<f64>,
    pub updated_ms: i64,
}

/// Which conversations to list.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub id_prefix: String,
    pub directory: Option<String>,
    pub lineage: Lineage,
    pub portion: Option<Portion>,
    pub limit: Option<usize>,
}

/// The conversations whose work is for a directory below `folder`, and those with these ids.
#[derive(Debug, Clone)]
pub struct Portion {
    pub folder: String,
    pub ids: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub enum Lineage {
    #[default]
    Any,
    WithoutParent,
    ChildOf(String),
}

/// What a commit survives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The death of the process. A power cut can lose the latest commits, and damages nothing.
    Crash,
    /// A power cut too, at the price of waiting for the disk.
    PowerCut,
}
