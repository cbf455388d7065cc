//! Tasks that start by the clock. A start's conversation is named after its time, so no server can make it twice.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use croner::Cron;
use ironhand_sdk::events::Status;
use ironhand_sdk::hosting::{Brief, Extent, Host, ScheduleSettings, derived_id};
use ironhand_sdk::wire::Code;
use ironhand_sdk::{Error, ErrorKind};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Hub, Newcomer, Order};
use crate::problem::Result;

const NOTE: &str = "schedule";
const ZONES: &str = "/usr/share/zoneinfo";
/// The clock may be set, and another server may go.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Schedule {
    name: String,
    /// Stands in for a conversation's id. Other times make another schedule, which has missed nothing.
    key: String,
    cron: Cron,
    zone: TimeZone,
    task: ScheduleSettings,
}

/// It is stored, so it only gains fields.
#[derive(Serialize, Deserialize)]
struct Progress {
    /// No start up to then is still due.
    until: Timestamp,
    latest: Option<String>,
}

impl Schedule {
    pub(super) fn all(host: &Host) -> Result<Vec<Self>, Error> {
        let read = |(name, task): (&String, &ScheduleSettings)| {
            Self::new(name, task)
                .map_err(|why| Error::new(ErrorKind::Config, format!("server.schedules.{name}: {why}")))
        };
        host.settings().schedules.iter().map(read).collect()
    }

    fn new(name: &str, task: &ScheduleSettings) -> Result<Self, String> {
        let cron = task
            .cron
            .parse()
            .map_err(|error| format!("`cron` must be like \"0 3 * * MON-FRI\" ({error})"))?;
        let zone = match task.time_zone.as_deref() {
            None | Some("UTC") => Some(TimeZone::UTC),
            Some(zone) => std::fs::read(Path::new(ZONES).join(zone))
                .ok()
                .and_then(|file| TimeZone::tzif(zone, &file).ok()),
        };
        let zone = zone.ok_or(format!("`time_zone` must be one in {ZONES}, such as Europe/Paris"))?;
        let key = format!("schedule-{}", derived_id(&format!("{name} {} {:?}", task.cron, task.time_zone)));
        let schedule = Self { name: name.into(), key, cron, zone, task: task.clone() };
        match schedule.next_after(Timestamp::now()) {
            _ if task.message.trim().is_empty() => Err("it has no `message`".into()),
            _ if Host::check_title(name).is_err() => Err("its name must be one short line".into()),
            None => Err("`cron` names no time that is still to come".into()),
            Some(_) => Ok(schedule),
        }
    }

    pub(super) async fn keep(self, hub: Arc<Hub>) {
        while !hub.stopping.is_cancelled() {
            let outcome = self.see_to(&hub).await;
            if let Err(problem) = &outcome
                && !problem.is(Code::ShuttingDown)
            {
                tracing::error!(schedule = self.name, error = %problem, "a schedule cannot be kept");
            }
            let now = Timestamp::now();
            let wait = outcome.ok().flatten().or(self.next_after(now)).map(|next| now.duration_until(next));
            let wait = wait.map_or(LONGEST_WAIT, |wait| wait.try_into().unwrap_or_default());
            hub.stopping.run_until_cancelled(tokio::time::sleep(wait.min(LONGEST_WAIT))).await;
        }
    }

    /// Of several starts that were missed, only one is made. Returns the next, if this server is to make it.
    async fn see_to(&self, hub: &Arc<Hub>) -> Result<Option<Timestamp>> {
        let slot = hub.slot(&self.key).touched();
        if slot.claim().await?.is_some() {
            return Ok(None);
        }
        let (stored, now) = (hub.host.note::<Progress>(&self.key, NOTE).await?, Timestamp::now());
        let mut latest = None;
        if let Some(progress) = stored {
            let due = match self.next_after(progress.until) {
                Some(due) if due <= now => due,
                later => return Ok(later),
            };
            let id = derived_id(&format!("{} {}", self.key, due.as_second()));
            latest = match progress.latest {
                Some(earlier) if hub.is_run_wanted(&earlier).await? => {
                    tracing::warn!(
                        schedule = self.name,
                        conversation = earlier,
                        "a start is skipped, since the last run goes on"
                    );
                    Some(earlier)
                }
                _ => match self.start(hub, id).await {
                    Err(problem) if problem.is(Code::ShuttingDown) || problem.is(Code::Storage) => {
                        return Err(problem);
                    }
                    Err(problem) => {
                        tracing::error!(schedule = self.name, error = %problem, "a scheduled task could not start");
                        None
                    }
                    Ok(()) => Some(id.to_string()),
                },
            };
        }
        slot.require_home().await?;
        hub.host.set_note(&self.key, NOTE, &Progress { until: now, latest }).await?;
        Ok(self.next_after(now))
    }

    async fn start(&self, hub: &Arc<Hub>, id: Uuid) -> Result<()> {
        let ScheduleSettings { message, mut directory, repository, worktree, verify, .. } = self.task.clone();
        let mut brief = Brief::default();
        brief.settings.extend(verify.map(|command| ("verify.command".into(), command.into())));
        if let Some(url) = repository {
            directory = hub.operator().clone_for(id, &url, &directory, &mut brief).await?;
        }
        let (hosted, _) =
            hub.operator().create(Newcomer { id, directory, worktree, repository: false, brief }).await?;
        // An earlier try may have been cut off at any point.
        if hosted.look(|state| state.status == Status::Idle && state.totals.last_step == 0).await? {
            hosted.rename(&self.name).await?;
            hosted.send(message, Vec::new(), Some(NOTE.into())).await?;
            hosted.request_run(Order::new(Extent::Whole)).await?;
            tracing::info!(schedule = self.name, conversation = hosted.id, "a scheduled task has started");
        }
        Ok(())
    }

    fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole = Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&whole, false).ok()?.timestamp())
    }
}
