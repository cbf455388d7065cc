//! Listing, making, changing and erasing conversations.

use std::path::PathBuf;

use ironhand_sdk::Summary;
use ironhand_sdk::events::Status;
use ironhand_sdk::hosting::{self, Brief, Extent, Host, MOST_ATTEMPTS};
use ironhand_sdk::wire::{Amendment, Listings, ModelChoice, NewConversation, Snapshot, Words};
use schemars::JsonSchema;
use serde::Deserialize;

use super::table::{Done, Made};
use crate::http::{Found, Json, Query, RetryKey, Segment};
use crate::hub::{Caller, Newcomer, Order, Owner, Seen};
use crate::problem::{Problem, Result};

/// The key of the message that a conversation is made with.
const FIRST_MESSAGE: &str = "";
const LARGEST_PAGE: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// Words that must all be in its title, directory or id, in any case.
    search: Option<String>,
    status: Option<Status>,
    /// Only those that work just there.
    directory: Option<PathBuf>,
    #[schemars(range(min = 1, max = LARGEST_PAGE))]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

pub(super) async fn list_conversations(owner: Owner, Query(query): Query<Search>) -> Result<Json<Listings>> {
    let (limit, words) = (page_size(query.limit)?, query.search.unwrap_or_default().to_lowercase());
    let directory = query.directory.map(|directory| owner.roots.resolve(&directory)).transpose()?;
    let cursor_of = |it: &Summary| format!("{:016}-{}", it.updated.as_millisecond(), it.id);
    let is_wanted = |it: &Summary| {
        let text = format!("{} {} {}", it.title, it.project().display(), it.id).to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
            && query.status.is_none_or(|status| status == it.status)
            && directory.as_ref().is_none_or(|directory| *directory == it.directory)
            && query.cursor.as_ref().is_none_or(|cursor| cursor_of(it) < *cursor)
    };
    let mut found: Vec<_> = owner.list().await?.into_iter().filter(|it| is_wanted(&it.summary)).collect();
    found.sort_by_cached_key(|it| std::cmp::Reverse(cursor_of(&it.summary)));
    let next = found.get(limit).and(found.get(limit - 1)).map(|it| cursor_of(&it.summary));
    found.truncate(limit);
    Ok(Json(Listings { items: found, next }))
}

pub(super) async fn create_conversation(
    caller: Caller,
    owner: Owner,
    key: RetryKey,
    Json(new): Json<NewConversation>,
) -> Result<Made<Snapshot>> {
    let NewConversation {
        directory,
        repository,
        worktree,
        title,
        message,
        attempts,
        attended,
        settings,
        secrets,
        mcp_servers,
        hooks,
        instructions,
    } = new;
    title.iter().try_for_each(|title| Host::check_title(title))?;
    if message.as_ref().is_some_and(|text| text.trim().is_empty()) {
        return Err(Problem::invalid("the message is empty"));
    }
    let mut brief =
        Brief { attended, settings, secrets, mcp_servers, hooks, instructions, ..Brief::default() };
    let (id, mut directory) = (key.id("create"), directory.unwrap_or_default());
    caller.remark(id);
    if let Some(url) = repository {
        directory = owner.clone_for(id, &url, &directory, &mut brief).await?;
    }
    let (all, is_new) = match attempts {
        None | Some(1) => {
            let (hosted, is_new) =
                owner.create(Newcomer { id, directory, worktree, repository: false, brief }).await?;
            (vec![hosted], is_new)
        }
        Some(count @ 2..=MOST_ATTEMPTS) if message.is_some() && !worktree => {
            owner.create_attempts(id, count, &directory, &brief).await?
        }
        Some(_) => {
            return Err(Problem::invalid(format!(
                "there can be 1 to {MOST_ATTEMPTS} attempts, and several need a message and take no worktree"
            )));
        }
    };
    for hosted in &all {
        // An earlier try may have been cut off at any point.
        if hosted.look(|state| state.status == Status::Idle && state.totals.last_step == 0).await? {
            if let Some(title) = &title {
                hosted.rename(title).await?;
            }
            if let Some(message) = &message {
                hosted.send(message.clone(), Vec::new(), Some(FIRST_MESSAGE.into())).await?;
                hosted.request_run(Order::new(Extent::Whole)).await?;
            }
        }
    }
    Ok(Made { body: owner.hub.find(&id.to_string()).await?.snapshot().await?, is_new })
}

/// The delegate's own routes then follow it, from before the action has a result.
pub(super) async fn get_delegate(
    Seen { hosted, .. }: Seen,
    Segment(action): Segment,
) -> Result<Json<Summary>> {
    let absent = || Problem::not_found("that action has started no delegate");
    let id = hosting::delegate_id(&hosted.id, action.parse().map_err(|_| absent())?);
    let delegate = hosted.hub.find_all(&[id]).await?.pop().ok_or_else(absent)?;
    delegate.summary().await.map(Json)
}

pub(super) async fn get_conversation(Seen { hosted, .. }: Seen) -> Result<Json<Snapshot>> {
    hosted.snapshot().await.map(Json)
}

pub(super) async fn amend_conversation(
    Found(hosted): Found,
    Json(amendment): Json<Amendment>,
) -> Result<Json<Snapshot>> {
    let Amendment { title, attended, settings, secrets, mcp_servers } = amendment;
    title.iter().try_for_each(|title| Host::check_title(title))?;
    let is_mode_chosen = settings.contains_key("plan");
    let change = |brief: &mut Brief| {
        brief.attended = attended.unwrap_or(brief.attended);
        brief.settings.extend(settings);
        brief.secrets.extend(secrets);
        brief.mcp_servers.extend(mcp_servers);
        brief.mcp_servers.retain(|_, server| !server.is_null());
    };
    hosted.amend(change).await?;
    if is_mode_chosen {
        // Only an open conversation records its mode.
        hosted.wake().await?;
    }
    if let Some(title) = title {
        hosted.rename(&title).await?;
    }
    hosted.snapshot().await.map(Json)
}

pub(super) async fn delete_conversation(Found(hosted): Found) -> Result<Done> {
    hosted.delete().await.map(|()| Done)
}

pub(super) async fn switch_model(
    Found(hosted): Found,
    Json(ModelChoice { name }): Json<ModelChoice>,
) -> Result<Json<Snapshot>> {
    hosted.switch_model(&name).await?;
    hosted.snapshot().await.map(Json)
}

pub(super) async fn condense(Found(hosted): Found) -> Result<Json<Snapshot>> {
    hosted.condense().await?;
    hosted.snapshot().await.map(Json)
}

pub(super) async fn ask(Found(hosted): Found, Json(Words { text }): Json<Words>) -> Result<Json<Words>> {
    Ok(Json(Words { text: hosted.wake().await?.ask(&text).await? }))
}

pub(super) fn page_size(limit: Option<usize>) -> Result<usize> {
    let size = Some(limit.unwrap_or(100)).filter(|size| (1..=LARGEST_PAGE).contains(size));
    size.ok_or_else(|| Problem::invalid(format!("`limit` must be 1 to {LARGEST_PAGE}")))
}
