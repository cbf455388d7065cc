//! Accounts on forges, their repositories, pull requests, and their webhook.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use ironhand_forge::{
    Account, Accounts, Application, Kind, Listed, Project, Proposal, Pull, Repository, SignIn, webhook,
};
use ironhand_sdk::wire::Code;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::settings::List;
use super::table::Done;
use super::views::Link;
use crate::http::{Found, Json, Query, read_body};
use crate::hub::Hub;
use crate::lock;
use crate::problem::{Problem, Result};

const SECRET_VARIABLE: &str = "IRONHAND_FORGE_SECRET";
const SHORTEST_SECRET: usize = 16;
/// Anybody can send one, and those that matter are small.
const LARGEST_DELIVERY_MB: u64 = 2;
const MOST_SIGN_INS: usize = 16;

type Server = State<Arc<Hub>>;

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

pub(super) async fn list_accounts(State(hub): Server) -> Result<Json<List<Listed>>> {
    Ok(Json(List { items: accounts(&hub)?.list()? }))
}

pub(super) async fn add_account(State(hub): Server, Json(new): Json<NewAccount>) -> Result<Done> {
    Ok(accounts(&hub)?.add(Account::new(new.kind, &new.url, &new.token, new.email)?).await.map(|_| Done)?)
}

pub(super) async fn remove_account(State(hub): Server, Query(At { url }): Query<At>) -> Result<Done> {
    Ok(accounts(&hub)?.remove(&url).await.map(|()| Done)?)
}

pub(super) async fn begin_sign_in(State(hub): Server, Json(new): Json<NewSignIn>) -> Result<Json<Link>> {
    let application = Application { id: new.client_id, secret: new.client_secret, redirect: new.redirect };
    let (sign_in, mut waiting) = (SignIn::new(new.kind, &new.url, application)?, lock(&hub.sign_ins));
    let (url, too_old) = (sign_in.page(), waiting.len().saturating_sub(MOST_SIGN_INS));
    waiting.drain(..too_old);
    waiting.push(sign_in);
    Ok(Json(Link { url }))
}

pub(super) async fn finish_sign_in(
    State(hub): Server,
    Json(Grant { state, code }): Json<Grant>,
) -> Result<Done> {
    let sign_in = lock(&hub.sign_ins).extract_if(.., |it| it.state == state).next();
    let sign_in = sign_in
        .ok_or_else(|| Problem::not_found("the server is not waiting for that sign-in; begin it again"))?;
    Ok(accounts(&hub)?.add(sign_in.finish(&code).await?).await.map(|_| Done)?)
}

pub(super) async fn list_repositories(
    State(hub): Server,
    Query(At { url }): Query<At>,
) -> Result<Json<List<Repository>>> {
    Ok(Json(List { items: accounts(&hub)?.repositories(&url).await? }))
}

pub(super) async fn list_branches(
    State(hub): Server,
    Query(At { url }): Query<At>,
) -> Result<Json<List<String>>> {
    Ok(Json(List { items: Project::at(&hub.config()?, &url)?.branches().await? }))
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
pub(super) async fn take_delivery(State(hub): Server, request: Request) -> Result<Response> {
    let off = || {
        Problem::new(
            Code::Forbidden,
            format!(
                "the server takes no deliveries; set {SECRET_VARIABLE} to {SHORTEST_SECRET} or more characters"
            ),
        )
    };
    let secret = hub
        .host
        .variable(SECRET_VARIABLE)
        .filter(|secret| secret.len() >= SHORTEST_SECRET)
        .ok_or_else(off)?;
    let headers = request.headers().clone();
    let body = read_body(request, LARGEST_DELIVERY_MB, None).await?;
    let unsigned =
        || Problem::new(Code::Unauthorized, format!("the delivery is not signed with {SECRET_VARIABLE}"));
    let kind = webhook::verify(&headers, &body, &secret).ok_or_else(unsigned)?;
    let event = serde_json::from_slice(&body)
        .map_err(|_| Problem::invalid("set the webhook's content type to application/json"))?;
    let config = hub.config()?;
    let ignored = || Ok(Json(json!({"outcome": "ignored"})).into_response());
    let Some(mut call) = webhook::read(kind, &headers, &event, config.forge()) else { return ignored() };
    let project = Project::at(&config, &call.url)?;
    let Some(digest) = webhook::identify(&project, &mut call, &body, config.forge()).await? else {
        return ignored();
    };
    let id = Uuid::try_parse(&digest.as_str()[..32]).map_err(Problem::internal)?;
    Ok(match hub.take_call(id, call).await? {
        true => (StatusCode::ACCEPTED, Json(json!({"outcome": "accepted", "conversation": id.to_string()})))
            .into_response(),
        false => Json(json!({"outcome": "seen before", "conversation": id.to_string()})).into_response(),
    })
}

fn accounts(hub: &Hub) -> Result<Accounts> {
    Ok(Accounts::of(&hub.config()?))
}
