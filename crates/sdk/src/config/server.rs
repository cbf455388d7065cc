//! The settings of `ironhand serve`.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use ironhand_events::TimeLimit;
use schemars::JsonSchema;
use serde::Deserialize;

/// How `ironhand serve` hosts conversations.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// The folders that conversations may work in. The default is the current one.
    pub roots: Vec<PathBuf>,
    /// The names that it is reached by, besides `localhost` and addresses.
    pub hosts: Vec<String>,
    /// The origins of other pages that may call it, such as `https://app.example.com`.
    pub origins: Vec<String>,
    /// The origins at which previews and VS Code are reached from other machines, such as `https://*.preview.example.com`.
    pub previews: Option<String>,
    /// The images that a client may choose for a conversation, in place of the server's own sandbox.
    pub images: Vec<String>,
    /// How many conversations run at once. More wait their turn.
    #[schemars(extend("default" = MAX_RUNS))]
    pub max_runs: Option<NonZeroU16>,
    /// How long a conversation that nobody uses keeps its sandbox.
    #[schemars(extend("default" = "30m"))]
    pub idle_time: TimeLimit,
    /// How long a shutdown waits for the steps that are under way.
    #[schemars(extend("default" = "20s"))]
    pub shutdown_time: TimeLimit,
    /// The largest JSON body.
    pub max_body_mb: NonZeroU16,
    /// The largest file that can be uploaded.
    pub max_upload_mb: NonZeroU32,
    /// The most WebSockets at once.
    pub max_sockets: NonZeroU16,
    /// Whether the agent may ask clients to let it out of the sandbox.
    pub outside_sandbox: bool,
    /// The addresses that get every event, signed with IRONHAND_WEBHOOK_SECRET.
    pub webhooks: Vec<String>,
    /// Where other servers on its database reach it, as HOST:PORT. The default is where it listens, or else the machine's name.
    pub peer_address: Option<String>,
    /// Tasks that start by the clock, by their names.
    pub schedules: BTreeMap<String, ScheduleSettings>,
}

/// A task that starts by the clock, each time in a new conversation.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleSettings {
    /// When it starts, such as `0 3 * * MON-FRI`. A sixth field in front is the second.
    pub cron: String,
    /// Such as `Europe/Paris`. The default is UTC.
    pub time_zone: Option<String>,
    /// The task.
    pub message: String,
    /// Where it works: in a root, or relative to the first.
    pub directory: PathBuf,
    /// The address of a repository on a forge, to clone to a new folder in `directory`.
    pub repository: Option<String>,
    /// Work in a new git worktree and branch.
    pub worktree: bool,
    /// What has to pass before the agent may finish.
    pub verify: Option<String>,
}

const MAX_RUNS: u16 = 16;

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            hosts: Vec::new(),
            origins: Vec::new(),
            previews: None,
            images: Vec::new(),
            max_runs: None,
            idle_time: TimeLimit::seconds(30 * 60),
            shutdown_time: TimeLimit::seconds(20),
            max_body_mb: const { NonZeroU16::new(32).unwrap() },
            max_upload_mb: const { NonZeroU32::new(1024).unwrap() },
            max_sockets: const { NonZeroU16::new(1000).unwrap() },
            outside_sandbox: false,
            webhooks: Vec::new(),
            peer_address: None,
            schedules: BTreeMap::new(),
        }
    }
}

impl ServerSettings {
    /// With its default.
    pub fn max_runs(&self) -> usize {
        self.max_runs.map_or(MAX_RUNS, NonZeroU16::get).into()
    }
}
