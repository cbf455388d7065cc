//! Accounts on forges, their repositories, pull requests, and their webhook.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use ironhand_forge::{
    Account, Accounts, Application, Kind, Listed, Project, Proposal, Pull, Repository, SignIn, webhook,
};
use ironhand_sdk::hosting::derived_id;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::settings::List;
use super::table::Done;
use super::views::Link;
use crate::http::{Found, Json, Query, Signed};
use crate::hub::{Hub, Owner};
use crate::lock;
use crate::problem::{Problem, Result};

const SECRET_VARIABLE: &str = "IRONHAND_FORGE_SECRET";
const MOST_SIGN_INS: usize = 16;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct At {
    /// The address of a forge, or for its branches that of a repository.
    url: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewAccount {
    kind: Kind,
    url: String,
    token: String,
    /// For an API token of Bitbucket's.
    email: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewSignIn {
    kind: Kind,
    url: String,
    client_id: String,
    client_secret: Option<String>,
    /// The page that the application is registered to return to. It passes `state` and `code` on.
    redirect: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grant {
    state: String,
    code: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PullOrder {
    /// Its address.
    repository: String,
    /// The default is the repository's own.
    base: Option<String>,
    title: String,
    #[serde(default)]
    body: String,
    /// It is a draft otherwise.
    #[serde(default)]
    ready: bool,
}

pub(super) async fn list_accounts(owner: Owner) -> Result<Json<List<Listed>>> {
    Ok(Json(List { items: accounts(&owner)?.list()? }))
}

pub(super) async fn add_account(owner: Owner, Json(new): Json<NewAccount>) -> Result<Done> {
    Ok(accounts(&owner)?.add(Account::new(new.kind, &new.url, &new.token, new.email)?).await.map(|_| Done)?)
}

pub(super) async fn remove_account(owner: Owner, Query(At { url }): Query<At>) -> Result<Done> {
    Ok(accounts(&owner)?.remove(&url).await.map(|()| Done)?)
}

pub(super) async fn begin_sign_in(owner: Owner, Json(new): Json<NewSignIn>) -> Result<Json<Link>> {
    let application = Application { id: new.client_id, secret: new.client_secret, redirect: new.redirect };
    let sign_in = SignIn::new(new.kind, &new.url, application)?.within(owner.config()?.reach())?;
    let (url, mut waiting) = (sign_in.page(), lock(&owner.hub.sign_ins));
    let mut own = waiting.iter().enumerate().filter(|(_, (id, _))| id == owner.id());
    if let Some((oldest, _)) = own.nth_back(MOST_SIGN_INS) {
        waiting.remove(oldest);
    }
    waiting.push((owner.id().into(), sign_in));
    Ok(Json(Link { url }))
}

pub(super) async fn finish_sign_in(owner: Owner, Json(Grant { state, code }): Json<Grant>) -> Result<Done> {
    let sign_in =
        lock(&owner.hub.sign_ins).extract_if(.., |(id, it)| id == owner.id() && it.state == state).next();
    let (_, sign_in) = sign_in
        .ok_or_else(|| Problem::not_found("the server is not waiting for that sign-in; begin it again"))?;
    Ok(accounts(&owner)?.add(sign_in.finish(&code).await?).await.map(|_| Done)?)
}

pub(super) async fn list_repositories(
    owner: Owner,
    Query(At { url }): Query<At>,
) -> Result<Json<List<Repository>>> {
    Ok(Json(List { items: accounts(&owner)?.repositories(&url).await? }))
}

pub(super) async fn list_branches(owner: Owner, Query(At { url }): Query<At>) -> Result<Json<List<String>>> {
    Ok(Json(List { items: Project::at(&owner.config()?, &url)?.branches().await? }))
}

pub(super) async fn draft_pull_request(Found(hosted): Found) -> Result<Json<PullOrder>> {
    let summary = hosted.summary().await?;
    let settings = hosted.settings(&summary).await?.0.forge().clone();
    let repository = match settings.repository {
        Some(url) => url,
        None => ironhand_forge::origin_of(&*hosted.wake().await?).await.unwrap_or_default(),
    };
    let body = hosted.look(|state| state.answer.clone()).await?.unwrap_or_default();
    Ok(Json(PullOrder { repository, base: settings.base, title: summary.title, body, ready: false }))
}

pub(super) async fn open_pull_request(
    Found(hosted): Found,
    Json(order): Json<PullOrder>,
) -> Result<Json<Pull>> {
    let _turn = hosted.take_turn()?;
    let project = Project::at(&hosted.settings(&hosted.summary().await?).await?.0, &order.repository)?;
    let proposal = Proposal {
        title: &order.title,
        body: &order.body,
        base: order.base.as_deref(),
        is_draft: !order.ready,
    };
    Ok(Json(project.propose(&*hosted.wake().await?, &proposal).await?))
}

/// Its signature stands in for the token. The work comes after the answer, since forges wait only seconds for that.
pub(super) async fn take_delivery(State(hub): State<Arc<Hub>>, request: Request) -> Result<Response> {
    let Signed { headers, body, event, verdict: kind } =
        Signed::read(&hub, request, SECRET_VARIABLE, webhook::verify).await?;
    let config = hub.operator().config()?;
    let ignored = || Ok(Json(json!({"outcome": "ignored"})).into_response());
    let Some(mut call) = webhook::read(kind, &headers, &event, config.forge()) else { return ignored() };
    let project = Project::at(&config, &call.url)?;
    let Some(digest) = webhook::identify(&project, &mut call, &body, config.forge()).await? else {
        return ignored();
    };
    let id = derived_id(digest.as_str());
    Ok(match hub.take_call(id, call).await? {
        true => (StatusCode::ACCEPTED, Json(json!({"outcome": "accepted", "conversation": id.to_string()})))
            .into_response(),
        false => Json(json!({"outcome": "seen before", "conversation": id.to_string()})).into_response(),
    })
}

fn accounts(owner: &Owner) -> Result<Accounts> {
    Ok(Accounts::of(&owner.config()?))
}
