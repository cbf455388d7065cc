//! Letting others in the organisation read a conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::Done;
use crate::http::{Found, Json, Somebody};
use crate::hub::{Access, Seen};
use crate::problem::{Problem, Result};
use crate::team::{Sharing, tidy_email};

/// They can read its log and its checkpoints' files, and cannot reach its sandbox.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Readers {
    /// Everybody in the organisation.
    everybody: bool,
    /// By their e-mail addresses.
    people: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Shared {
    /// Their e-mail address.
    owner: String,
    /// Whether you can do more than read it.
    can_work: bool,
    readers: Readers,
}

pub(super) async fn get_sharing(
    Somebody(person): Somebody,
    Seen { hosted, access }: Seen,
) -> Result<Json<Shared>> {
    let (team, organisation, summary) = (&person.team, &person.member.organisation, hosted.summary().await?);
    let (sharing, members) =
        (team.sharing(organisation, &hosted.id).await?, team.members(organisation).await?);
    let owner = members.iter().find(|member| Some(&*member.id) == hosted.hub.keeper_of(&summary));
    let people = members.iter().filter(|member| member.role.is_some() && sharing.people.contains(&member.id));
    Ok(Json(Shared {
        owner: owner.map(|owner| owner.email.clone()).unwrap_or_default(),
        can_work: access == Access::Work,
        readers: Readers {
            everybody: sharing.is_for_all,
            people: people.map(|member| member.email.clone()).collect(),
        },
    }))
}

pub(super) async fn set_sharing(
    Somebody(person): Somebody,
    Found(hosted): Found,
    Json(readers): Json<Readers>,
) -> Result<Done> {
    let (team, owner) = (&person.team, &person.member);
    let (members, mut people) = (team.members(&owner.organisation).await?, Vec::new());
    for email in &readers.people {
        let email = tidy_email(email)?;
        let found = members.iter().filter(|member| member.email == email && member.role.is_some());
        let absent =
            || Problem::invalid(format!("{email} is not in the organisation, or has yet to sign in"));
        people.push(found.max_by_key(|member| member.signed_in).ok_or_else(absent)?.id.clone());
    }
    people.sort();
    people.dedup();
    person.remark(match &readers.people[..] {
        _ if readers.everybody => "everybody".into(),
        [] => "nobody".into(),
        people => people.join(", "),
    });
    let sharing = Sharing { owner: owner.email.clone(), is_for_all: readers.everybody, people };
    team.share(owner, &hosted.id, &sharing).await.map(|()| Done)
}
