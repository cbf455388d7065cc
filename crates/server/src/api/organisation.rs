//! The caller's organisation: its people, policy, usage and audit log.

use ironhand_sdk::hosting::Policy;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conversations::page_size;
use super::settings::List;
use super::table::Done;
use crate::http::{Admin, Json, Query, Segment, Somebody};
use crate::problem::{Problem, Result};
use crate::team::{Entry, Role, Used, this_month};
use crate::telemetry::word;

#[derive(Serialize, JsonSchema)]
pub(super) struct Colleague {
    email: String,
    name: String,
    role: Role,
    /// Null for somebody who has only been invited.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    signed_in: Option<Timestamp>,
    /// Whether the server's settings give them their role, which no admin can then change.
    is_fixed: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRole {
    role: Role,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Month {
    /// In UTC, as in `2026-12`. The default is the present one.
    #[schemars(pattern(r"^[0-9]{4}-(0[1-9]|1[0-2])$"))]
    month: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct MonthsUsage {
    month: String,
    total: Used,
    /// The dearest first.
    items: Vec<UsageRow>,
}

#[derive(Serialize, JsonSchema)]
struct UsageRow {
    email: String,
    model: String,
    used: Used,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AuditPage {
    /// The newest first.
    items: Vec<Entry>,
    /// The `cursor` for the next page, if there is one.
    next: Option<String>,
}

pub(super) async fn list_members(Somebody(person): Somebody) -> Result<Json<List<Colleague>>> {
    let (team, organisation) = (&person.team, &person.member.organisation);
    let fixed = team.standing_admins(organisation);
    let describe = |email, name, role, signed_in| Colleague {
        is_fixed: fixed.contains(&email),
        email,
        name,
        role,
        signed_in,
    };
    let members = team.members(organisation).await?.into_iter();
    let mut items: Vec<_> =
        members.filter_map(|it| Some(describe(it.email, it.name, it.role?, Some(it.signed_in)))).collect();
    let expected =
        fixed.iter().map(|email| (email.clone(), Role::Admin)).chain(team.invitations(organisation).await?);
    for (email, role) in expected {
        if items.iter().all(|known| known.email != email) {
            items.push(describe(email, String::new(), role, None));
        }
    }
    items.sort_by(|a, b| a.email.cmp(&b.email));
    Ok(Json(List { items }))
}

pub(super) async fn set_member(
    Admin(admin): Admin,
    Segment(email): Segment,
    Json(NewRole { role }): Json<NewRole>,
) -> Result<Done> {
    admin.remark(word(role));
    admin.team.set_role(&admin.member.organisation, &email, Some(role)).await.map(|()| Done)
}

pub(super) async fn remove_member(Admin(admin): Admin, Segment(email): Segment) -> Result<Done> {
    admin.team.set_role(&admin.member.organisation, &email, None).await.map(|()| Done)
}

pub(super) async fn get_policy(Somebody(person): Somebody) -> Result<Json<Policy>> {
    person.team.policy(&person.member.organisation).await.map(Json)
}

pub(super) async fn set_policy(Admin(admin): Admin, Json(policy): Json<Policy>) -> Result<Done> {
    let (team, organisation) = (&admin.team, &admin.member.organisation);
    let (old, new) =
        (serde_json::json!(team.policy(organisation).await.unwrap_or_default()), serde_json::json!(policy));
    let changes = new.as_object().into_iter().flatten().filter(|(name, value)| old[name] != **value);
    admin.remark(changes.map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", "));
    team.set_policy(organisation, &policy).await.map(|()| Done)
}

pub(super) async fn get_usage(
    Admin(admin): Admin,
    Query(Month { month }): Query<Month>,
) -> Result<Json<MonthsUsage>> {
    let (team, organisation, month) =
        (&admin.team, &admin.member.organisation, month.unwrap_or_else(this_month));
    if month.len() != 7 || format!("{month}-01T00:00:00Z").parse::<Timestamp>().is_err() {
        return Err(Problem::invalid("write `month` as in 2026-12"));
    }
    let (members, mut total) = (team.members(organisation).await?, Used::default());
    let describe = |((id, model), used): ((String, String), Used)| {
        total.add(used);
        let email = members.iter().find(|member| member.id == id).map_or(id, |member| member.email.clone());
        UsageRow { email, model, used }
    };
    let mut items: Vec<_> = team.usage(organisation, &month).await?.into_iter().map(describe).collect();
    items.sort_by(|a, b| b.used.cost.total_cmp(&a.used.cost).then_with(|| a.email.cmp(&b.email)));
    Ok(Json(MonthsUsage { month, total, items }))
}

pub(super) async fn list_audit(
    Admin(admin): Admin,
    Query(Paging { limit, cursor }): Query<Paging>,
) -> Result<Json<AuditPage>> {
    let limit = page_size(limit)?;
    let found = admin.team.audit(&admin.member.organisation, cursor.as_deref(), limit + 1).await?;
    let next = found.get(limit).and(found.get(limit - 1)).map(|(cursor, _)| cursor.clone());
    Ok(Json(AuditPage { items: found.into_iter().take(limit).map(|(_, entry)| entry).collect(), next }))
}
