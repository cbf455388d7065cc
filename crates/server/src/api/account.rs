//! Signing in to a team's server, and a person's tokens and linked accounts.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use ironhand_sdk::hosting::Host;
use ironhand_sdk::wire::{Code, Words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::List;
use super::table::Done;
use crate::http::{Json, Segment, Somebody};
use crate::hub::{Caller, Hub};
use crate::problem::{Problem, Result};
use crate::team::{Role, Service, Team, Token};

const MOST_DAYS: u16 = 3650;

type Server = State<Arc<Hub>>;

#[derive(Serialize, JsonSchema)]
pub(super) struct Door {
    /// The OpenID provider's host. Null if the server has one user, and one token.
    provider: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Departure {
    /// The browser comes back to `/signed-in`, with `code` and `state` in the query.
    url: String,
    /// Keep it in the browser until then.
    proof: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Return {
    code: String,
    state: String,
    proof: String,
    /// For somebody who is in several. The default is the one that they last signed in to.
    organisation: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Issued {
    /// It cannot be read again.
    token: String,
    id: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    /// Null for the server's own token.
    account: Option<Account>,
}

#[derive(Serialize, JsonSchema)]
struct Account {
    email: String,
    name: String,
    organisation: String,
    role: Option<Role>,
    /// All that you can sign in to.
    organisations: Vec<String>,
    /// The id of the token that you have sent.
    token: String,
    /// US dollars this month.
    spent: f64,
    budget: Option<f64>,
    /// One for each service that the server takes tasks from.
    links: Vec<ServiceLink>,
}

#[derive(Serialize, JsonSchema)]
struct ServiceLink {
    service: Service,
    /// Your id there, once it is linked.
    account: Option<String>,
    /// What a message for the agent begins with there.
    mention: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewToken {
    /// What it is for.
    name: String,
    /// Until it expires. The default is never.
    #[schemars(range(min = 1, max = MOST_DAYS))]
    days: Option<u16>,
}

pub(super) async fn describe_sign_in(State(hub): Server) -> Result<Json<Door>> {
    Ok(Json(Door { provider: hub.team.as_ref().map(|team| team.provider.name().into()) }))
}

pub(super) async fn begin_person_sign_in(State(hub): Server) -> Result<Json<Departure>> {
    team_of(&hub)?.provider.begin().await.map(|(url, proof)| Json(Departure { url, proof }))
}

pub(super) async fn finish_person_sign_in(
    State(hub): Server,
    Json(back): Json<Return>,
) -> Result<Json<Issued>> {
    let team = team_of(&hub)?;
    let identity = team.provider.finish(&back.code, &back.state, &back.proof).await?;
    let member = team.admit(&identity, back.organisation.as_deref()).await?;
    let (Token { id, .. }, token) = team.issue(&member, None, Some(hub.host.team().session_time.0)).await?;
    team.record(&member, "sign-in", None).await;
    Ok(Json(Issued { token, id }))
}

pub(super) async fn describe_caller(State(hub): Server, caller: Caller) -> Result<Json<Me>> {
    let Caller::Person(person) = caller else { return Ok(Json(Me { account: None })) };
    let (team, member, mut links) = (&person.team, person.member.clone(), Vec::new());
    for (service, mention) in hub.chats.mentions() {
        links.push(ServiceLink { service, mention, account: team.account_of(&member, service).await? });
    }
    let account = Account {
        organisations: team.organisations_of(member.clone()).await?,
        spent: team.spent(&member).await?[1],
        budget: team.policy(&member.organisation).await?.budget_per_person,
        token: person.token.id.clone(),
        email: member.email,
        name: member.name,
        organisation: member.organisation,
        role: member.role,
        links,
    };
    Ok(Json(Me { account: Some(account) }))
}

pub(super) async fn list_tokens(Somebody(person): Somebody) -> Result<Json<List<Token>>> {
    Ok(Json(List { items: person.team.tokens(&person.member).await? }))
}

pub(super) async fn make_token(
    somebody: Somebody,
    Json(NewToken { name, days }): Json<NewToken>,
) -> Result<Json<Issued>> {
    let Somebody(person) = in_person(somebody)?;
    Host::check_title(&name).map_err(|_| Problem::invalid("a token's name is one short line"))?;
    if days.is_some_and(|days| !(1..=MOST_DAYS).contains(&days)) {
        return Err(Problem::invalid(format!("`days` must be 1 to {MOST_DAYS}")));
    }
    person.remark(&name);
    let lifetime = days.map(|days| Duration::from_secs(u64::from(days) * 86_400));
    let (Token { id, .. }, token) = person.team.issue(&person.member, Some(name), lifetime).await?;
    Ok(Json(Issued { token, id }))
}

pub(super) async fn revoke_token(Somebody(person): Somebody, Segment(id): Segment) -> Result<Done> {
    person.remark(person.team.revoke(&person.member, &id).await?.name.unwrap_or("a sign-in".into()));
    Ok(Done)
}

pub(super) async fn offer_link(somebody: Somebody) -> Result<Json<Words>> {
    let Somebody(person) = in_person(somebody)?;
    Ok(Json(Words { text: person.team.link_code(&person.member).await? }))
}

pub(super) async fn remove_link(Somebody(person): Somebody, Segment(service): Segment) -> Result<Done> {
    let service =
        serde_json::from_value(service.into()).map_err(|_| Problem::not_found("name `slack` or `jira`"))?;
    person.team.unlink(&person.member, service).await.map(|()| Done)
}

/// A token that leaks must not be able to make a way in that outlasts it.
fn in_person(somebody: Somebody) -> Result<Somebody> {
    match somebody.0.token.name {
        Some(_) => Err(Problem::new(Code::Forbidden, "an API token cannot do that; sign in to the web app")),
        None => Ok(somebody),
    }
}

fn team_of(hub: &Hub) -> Result<&Team> {
    hub.team.as_deref().ok_or_else(|| Problem::not_found("nobody signs in to this server; it has one token"))
}
