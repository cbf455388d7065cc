//! What a project's file may set before it is trusted. It is an allow-list, so a new setting waits for trust.

use ironhand_workspace::BackendKind;

use super::Settings;
use super::document::Entry;
use super::mistakes::validate;
use crate::approvals::Policy;

/// Whether `entry` gives the agent and the repository no more than they have under the `present` settings.
pub(super) fn is_harmless(entry: &Entry, present: &Settings) -> bool {
    let Ok(wanted) = validate(&entry.alone()) else { return false };
    match entry.key().as_str() {
        "approvals.deny" => true,
        "checkpoints.enabled" | "plan" | "store.fsync" => entry.value.as_bool() == Some(true),
        "forge.write" | "knowledge.notes" | "knowledge.setup" | "mcp.repository" | "sandbox.network" => {
            entry.value.as_bool() == Some(false)
        }
        // A container or another machine may be what keeps the repository away from the user's.
        "workspace" => wanted.workspace == BackendKind::Native && !present.workspace.is_guest(),
        // `risky` is the default without a sandbox, which a flag may yet ask for.
        "confirm" => wanted.confirm >= present.confirm.or(Some(Policy::Risky)),
        // With no limit to lower, it would replace that of a resumed conversation.
        "max_cost" => wanted.max_cost.zip(present.max_cost).is_some_and(|(wanted, most)| wanted.0 <= most.0),
        "max_steps" => wanted.max_steps() <= present.max_steps(),
        "max_time" => {
            present.max_time.is_none_or(|most| wanted.max_time.is_some_and(|time| time.0 <= most.0))
        }
        "delegation.max_depth" => wanted.delegation.max_depth <= present.delegation.max_depth,
        "delegation.max_tasks" => wanted.delegation.max_tasks <= present.delegation.max_tasks,
        _ => false,
    }
}
