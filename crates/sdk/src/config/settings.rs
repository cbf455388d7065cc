//! Every setting, as `config.toml` has them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;

use ironhand_agent::StuckSettings;
use ironhand_agent::condense::CondenserSettings;
use ironhand_browser::BrowserSettings;
use ironhand_checkpoints::CheckpointSettings;
use ironhand_events::{Dollars, TimeLimit};
use ironhand_llm::LlmSettings;
use ironhand_workspace::{
    BackendKind, DockerSettings, ImageSettings, KubernetesSettings, RemoteSettings, SandboxSettings,
    SshSettings,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::forge::ForgeSettings;
use super::models::Roles;
use super::server::ServerSettings;
use super::store::StoreSettings;
use super::team::TeamSettings;
use crate::approvals::{ApprovalSettings, Policy};
use crate::knowledge::KnowledgeSettings;
use crate::mcp::McpSettings;

const MAX_STEPS: u64 = 500;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Ironhand's settings")]
pub(crate) struct Settings {
    pub workspace: BackendKind,
    /// The most steps in one run.
    #[schemars(extend("default" = MAX_STEPS))]
    max_steps: Option<NonZeroU64>,
    /// The most that a whole conversation may cost, in US dollars, or "none".
    pub max_cost: Option<Dollars>,
    /// The longest that one run may take, in seconds or such as "1h30m".
    pub max_time: Option<TimeLimit>,
    /// The tools to offer. The default is all.
    pub tools: Option<Vec<String>>,
    /// When to ask before an action runs. The default is `never` in a sandbox, and `risky` without one.
    pub confirm: Option<Policy>,
    /// Only read and plan: nothing may change the workspace.
    pub plan: bool,
    pub approvals: ApprovalSettings,
    pub knowledge: KnowledgeSettings,
    /// The secrets that commands get as variables, from the environment or `ironhand secret`.
    pub secrets: Vec<String>,
    /// Another `ironhand` binary to run inside the sandbox.
    pub executor: Option<PathBuf>,
    /// `ironhand` binaries for images and machines of another kind, by names such as `linux-aarch64`.
    pub executors: BTreeMap<String, PathBuf>,
    pub llm: LlmSettings,
    /// More models, by names of your choice.
    pub profiles: BTreeMap<String, LlmSettings>,
    /// The models that take over, in turn, when the agent's fails.
    pub fallback: Vec<String>,
    pub roles: Roles,
    pub condenser: CondenserSettings,
    pub stuck: StuckSettings,
    pub checkpoints: CheckpointSettings,
    pub verify: VerifySettings,
    pub attempts: AttemptSettings,
    pub delegation: DelegationSettings,
    pub browser: BrowserSettings,
    pub mcp: McpSettings,
    pub forge: ForgeSettings,
    pub sandbox: SandboxSettings,
    pub image: ImageSettings,
    pub docker: DockerSettings,
    pub kubernetes: KubernetesSettings,
    pub ssh: SshSettings,
    pub remote: RemoteSettings,
    pub store: StoreSettings,
    pub server: ServerSettings,
    pub team: TeamSettings,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VerifySettings {
    /// What has to pass before the agent may finish.
    pub command: Option<String>,
    /// How often a failure goes back to the agent in one run.
    pub retries: u32,
    /// After this, the check has failed.
    #[schemars(extend("default" = "30m"))]
    pub timeout: TimeLimit,
    /// Put the files back if the run ends without passing.
    pub rollback: bool,
}

impl Default for VerifySettings {
    fn default() -> Self {
        Self { command: None, retries: 3, timeout: TimeLimit::seconds(30 * 60), rollback: false }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AttemptSettings {
    /// The models that attempts take in turn.
    pub models: Vec<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DelegationSettings {
    /// How many levels of delegates there can be.
    pub max_depth: u8,
    /// The most delegated tasks that one process runs for a conversation.
    pub max_tasks: u32,
}

impl Default for DelegationSettings {
    fn default() -> Self {
        Self { max_depth: 2, max_tasks: 50 }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Option<&str> {
        self.verify.command.as_deref().filter(|command| !command.trim().is_empty())
    }

    pub(crate) fn max_steps(&self) -> u64 {
        self.max_steps.map_or(MAX_STEPS, NonZeroU64::get)
    }
}
