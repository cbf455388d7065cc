//! Every setting, as `config.toml` has them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use ironhand_agent::StuckSettings;
use ironhand_agent::condense::CondenserSettings;
use ironhand_browser::BrowserSettings;
use ironhand_checkpoints::CheckpointSettings;
use ironhand_llm::LlmSettings;
use ironhand_workspace::{BackendKind, SandboxSettings};
use serde::Deserialize;

use super::limits::{Dollars, TimeLimit};
use super::models::Roles;
use crate::approvals::{ApprovalSettings, Policy};
use crate::knowledge::KnowledgeSettings;
use crate::mcp::McpSettings;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub workspace: BackendKind,
    max_steps: Option<NonZeroU64>,
    pub max_cost: Option<Dollars>,
    pub max_time: Option<TimeLimit>,
    pub tools: Option<Vec<String>>,
    pub confirm: Option<Policy>,
    pub plan: bool,
    pub approvals: ApprovalSettings,
    pub knowledge: KnowledgeSettings,
    pub secrets: Vec<String>,
    pub executor: Option<PathBuf>,
    pub llm: LlmSettings,
    pub profiles: BTreeMap<String, LlmSettings>,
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
    pub sandbox: SandboxSettings,
    pub store: StoreSettings,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreSettings {
    pub fsync: bool,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VerifySettings {
    pub command: Option<String>,
    pub retries: u32,
    pub timeout: TimeLimit,
    pub rollback: bool,
}

impl Default for VerifySettings {
    fn default() -> Self {
        Self { command: None, retries: 3, timeout: TimeLimit(Duration::from_secs(30 * 60)), rollback: false }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AttemptSettings {
    pub models: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DelegationSettings {
    pub max_depth: u8,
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
        self.max_steps.map_or(500, NonZeroU64::get)
    }
}
