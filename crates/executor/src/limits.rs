//! Contains runaway commands.
//!
//! Memory is measured, not capped: a cap on address space or data would break Node, Go, Chromium and
//! sanitizers, which reserve far more than they touch, and cgroups are rarely writable for a user.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal};

use crate::lock;
use crate::processes::{self, Process, ProcessId};
use crate::protocol::Limits;

/// About the fastest that programs touch new memory. It sets how often to look.
const BYTES_PER_SECOND: f64 = 8e9;
/// Room between the limit and the kernel's refusal to fork, so that the watchdog sees a limit passed.
/// The user's other programs start threads too, and use it up.
const PROCESS_SLACK: u64 = 1024;

/// What the limits did, in words for the model.
#[derive(Clone, Default)]
pub(crate) struct Incidents(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    untold: Vec<String>,
    /// In a container, how many processes the kernel had killed for memory at the last look.
    kernel_kills: Option<u64>,
}

impl Incidents {
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0).untold)
    }

    /// Like [`take`](Self::take), with a look at whether the kernel is why something has ended.
    pub(crate) fn take_after_an_end(&self) -> Vec<String> {
        let known = lock(&self.0).kernel_kills;
        if let Some((kills, most)) =
            known.and_then(|known| container_memory().filter(|(kills, _)| *kills > known))
        {
            lock(&self.0).kernel_kills = Some(kills);
            let limit = most.map(|most| format!(" It may use {} MiB (sandbox.max_memory_mb).", most >> 20));
            self.add(format!(
                "The container ran out of memory, and the kernel killed a process.{}",
                limit.unwrap_or_default()
            ));
        }
        self.take()
    }

    fn add(&self, incident: String) {
        let untold = &mut lock(&self.0).untold;
        if untold.len() < 10 && !untold.contains(&incident) {
            untold.push(incident);
        }
    }
}

/// How many processes the kernel has killed in this container for lack of memory, and the limit.
fn container_memory() -> Option<(u64, Option<u64>)> {
    let read = |name| fs::read_to_string(format!("/sys/fs/cgroup/{name}")).ok();
    let versions =
        [("memory.events", "memory.max"), ("memory/memory.oom_control", "memory/memory.limit_in_bytes")];
    versions.into_iter().find_map(|(events, limit)| {
        let kills = read(events)?.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())?;
        // Version 1 writes "no limit" as a huge number.
        Some((
            kills,
            read(limit).and_then(|most| most.trim().parse().ok()).filter(|&most: &u64| most < 1 << 60),
        ))
    })
}

/// Sets the kernel's limits now, and returns a watchdog over the descendants of `reaper`.
pub(crate) fn enforce(
    limits: Limits,
    is_contained: bool,
    reaper: ProcessId,
    incidents: Incidents,
) -> impl Future<Output = ()> {
    if is_contained {
        lock(&incidents.0).kernel_kills.get_or_insert(container_memory().map_or(0, |(kills, _)| kills));
    } else {
        // In a container this would count the same user's processes in other containers, which cannot be seen.
        limits.processes.inspect(|&most| refuse_forks_beyond(most));
    }
    async move {
        let mut used = 0;
        while limits.memory_bytes.is_some() || limits.processes.is_some() {
            let headroom = limits.memory_bytes.map_or(f64::MAX, |most| most.saturating_sub(used) as f64);
            tokio::time::sleep(Duration::from_secs_f64((headroom / BYTES_PER_SECOND).clamp(0.05, 1.0))).await;
            let own = processes::own_id();
            let mut commands = processes::trees(|process| process.parent == reaper);
            commands.retain(|process| process.id != own);
            used = limits.memory_bytes.map_or(0, |most| check_memory(&commands, most, &incidents));
            if let Some(most) =
                limits.processes.filter(|&most| commands.iter().map(|p| p.threads).sum::<u64>() > most)
            {
                incidents.add(format!(
                    "All commands were killed: they had over {most} processes and threads (sandbox.max_processes)."
                ));
                processes::kill_commands(reaper);
            }
        }
    }
}

/// The kernel counts all of a user's threads, so those that exist already are added. Root is exempt.
fn refuse_forks_beyond(most: u64) {
    let user = rustix::process::getuid().as_raw();
    let all = processes::all();
    if user == 0 || all.is_empty() {
        return;
    }
    let is_users =
        |process: &&Process| fs::metadata(format!("/proc/{}", process.id)).is_ok_and(|m| m.uid() == user);
    let existing: u64 = all.iter().filter(is_users).map(|process| process.threads).sum();
    let allowed = rustix::process::getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX);
    let limit = Some(allowed.min(most.saturating_add(existing + PROCESS_SLACK)));
    let _ = rustix::process::setrlimit(Resource::Nproc, Rlimit { current: limit, maximum: limit });
}

/// Kills the largest process if all together use more than `most`. Returns what they use.
fn check_memory(commands: &[Process], most: u64, incidents: &Incidents) -> u64 {
    let resident = |process: &Process| process.resident_pages * rustix::param::page_size() as u64;
    let estimate = commands.iter().map(resident).sum();
    if estimate <= most {
        return estimate;
    }
    // The estimate counts shared pages many times, and mapped files, which the kernel can drop.
    let sizes: Vec<_> =
        commands.iter().map(|p| (own_memory(p.id).unwrap_or_else(|| resident(p)), p)).collect();
    let used = sizes.iter().map(|(size, _)| size).sum();
    if used > most
        && let Some((size, largest)) = sizes.iter().max_by_key(|(size, _)| size)
    {
        incidents.add(format!(
            "`{}` was killed while using {} MiB: commands may use {} MiB in all (sandbox.max_memory_mb).",
            largest.name,
            size >> 20,
            most >> 20
        ));
        processes::signal(largest.id, Signal::KILL);
    }
    used
}

/// A process's share of the memory that no file backs.
fn own_memory(id: ProcessId) -> Option<u64> {
    let rollup = fs::read_to_string(format!("/proc/{id}/smaps_rollup")).ok()?;
    let kibibytes = |key: &str| {
        rollup.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    Some((kibibytes("Pss_Anon:")? + kibibytes("Pss_Shmem:")? + kibibytes("SwapPss:")?) << 10)
}
