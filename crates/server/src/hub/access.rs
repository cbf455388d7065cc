//! Who is asking, and what they may do with a conversation.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use ironhand_sdk::wire::Code;

use super::{Hosted, Hub, Owner, unknown};
use crate::problem::{Problem, Result};
use crate::team::{ACCESS, Person};

/// A token can expire without a word.
const LONGEST_TRUST: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) enum Caller {
    /// With the server's own token.
    Operator,
    Person(Arc<Person>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// Its log and its checkpoints.
    Read,
    /// Its sandbox too, and changing it.
    Work,
}

/// A conversation that the caller may at least read.
#[derive(Clone)]
pub(crate) struct Seen {
    pub hosted: Arc<Hosted>,
    pub access: Access,
}

impl Caller {
    /// What [`Hub::recall`] takes. It is no secret.
    pub(crate) fn reference(&self) -> String {
        match self {
            Self::Operator => String::new(),
            Self::Person(person) => person.reference(),
        }
    }

    /// For the audit log, if there is one.
    pub(crate) fn remark(&self, text: impl ToString) {
        if let Self::Person(person) = self {
            person.remark(text);
        }
    }
}

impl Seen {
    pub(crate) fn require(self, access: Access) -> Result<Arc<Hosted>> {
        match self.access >= access {
            true => Ok(self.hosted),
            false => Err(Problem::new(Code::Forbidden, "you can only read this conversation")),
        }
    }
}

impl Hub {
    pub(crate) async fn identify(&self, token: Option<&str>) -> Result<Caller> {
        let Some(token) = token.map(str::trim) else { return Err(self.unauthorized(false)) };
        if verify_slices_are_equal(token.as_bytes(), self.host.token().as_bytes()).is_ok() {
            return Ok(Caller::Operator);
        }
        let Some(team) = &self.team else { return Err(self.unauthorized(true)) };
        team.bearer(token)
            .await?
            .map(|person| Caller::Person(person.into()))
            .ok_or_else(|| self.unauthorized(true))
    }

    /// One who was identified earlier, as they are now.
    pub(crate) async fn recall(&self, reference: &str) -> Result<Caller> {
        let Some(team) = self.team.as_ref().filter(|_| !reference.is_empty()) else {
            return reference.is_empty().then_some(Caller::Operator).ok_or_else(|| self.unauthorized(true));
        };
        team.holder(reference)
            .await?
            .map(|person| Caller::Person(person.into()))
            .ok_or_else(|| self.unauthorized(true))
    }

    pub(crate) async fn owner_for(self: &Arc<Self>, caller: &Caller) -> Result<Owner> {
        match caller {
            Caller::Operator => Ok(self.operator()),
            Caller::Person(person) => self.owner(&person.team, person.member.clone()).await,
        }
    }

    /// Another's conversation is refused as one that does not exist is. That goes for admins and the operator too.
    pub(crate) async fn find_for(self: &Arc<Self>, caller: &Caller, name: &str) -> Result<Seen> {
        let hosted = self.find(name).await?;
        if self.team.is_none() {
            return Ok(Seen { hosted, access: Access::Work });
        }
        let summary =
            hosted.summary().await.map_err(|it| if it.is(Code::NotFound) { unknown() } else { it })?;
        let access = match (caller, self.keeper_of(&summary)) {
            (Caller::Operator, None) => Access::Work,
            (Caller::Person(person), Some(keeper)) if keeper == person.member.id => {
                if person.member.can_work() { Access::Work } else { Access::Read }
            }
            (Caller::Person(person), Some(_))
                if person.team.is_shared_with(&person.member, &hosted.id).await? =>
            {
                Access::Read
            }
            _ => return Err(unknown()),
        };
        Ok(Seen { hosted, access })
    }

    /// Returns once the caller has lost this access, with why.
    pub(crate) async fn until_barred(self: Arc<Self>, caller: Caller, id: String, access: Access) -> Problem {
        let Caller::Person(person) = caller else { return std::future::pending().await };
        let mut changes = self.bulletin.watch(format!("{ACCESS}{}", person.member.organisation));
        loop {
            let check =
                async { self.find_for(&self.recall(&person.reference()).await?, &id).await?.require(access) };
            if let Err(problem) = check.await {
                return problem;
            }
            changes.next(LONGEST_TRUST).await;
        }
    }

    pub(crate) fn unauthorized(&self, was_given: bool) -> Problem {
        let (wrong, fix) = match self.team {
            Some(_) => ("that token is unknown, revoked or expired", "one that you have made in the web app"),
            None => {
                ("that is not the server's token", "SESSION_API_KEY or the token that the server printed")
            }
        };
        let cause = if was_given { wrong } else { "the request has no token" };
        Problem::new(Code::Unauthorized, format!("{cause}. Send `Authorization: Bearer TOKEN`, with {fix}"))
    }
}
