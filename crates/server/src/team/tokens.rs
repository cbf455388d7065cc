//! The tokens of people: those of sign-ins, and those that they make for programs. Only digests are stored.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironhand_sdk::wire::Code;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Member, Team, digest, random};
use crate::lock;
use crate::problem::{Problem, Result};

/// So that scanners of secrets can know one.
const PREFIX: &str = "ironhand_";
/// Of each of the two kinds.
const MOST_TOKENS: usize = 50;

/// It is stored, so it only gains fields.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Token {
    /// It is no secret, and opens nothing.
    pub id: String,
    /// Null for a sign-in's.
    pub name: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    made: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    expires: Option<Timestamp>,
}

/// A member who has shown a token.
#[derive(Clone)]
pub(crate) struct Person {
    pub team: Arc<Team>,
    pub member: Member,
    pub token: Token,
    /// What the audit log is to say about their request, besides its route.
    pub(super) remark: Arc<Mutex<Option<String>>>,
}

impl Token {
    fn is_over(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }
}

impl Person {
    /// What [`Team::holder`] finds them by, for as long as their token lasts.
    pub(crate) fn reference(&self) -> String {
        format!("{}_{}", self.member.id, self.token.id)
    }

    pub(crate) fn remark(&self, text: impl ToString) {
        *lock(&self.remark) = Some(text.to_string());
    }
}

impl Team {
    pub(crate) async fn bearer(self: &Arc<Self>, token: &str) -> Result<Option<Person>> {
        match token.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_')) {
            Some((member, secret)) => self.holder(&format!("{member}_{}", id_of(secret))).await,
            None => Ok(None),
        }
    }

    pub(crate) async fn holder(self: &Arc<Self>, reference: &str) -> Result<Option<Person>> {
        let Some((member, id)) = reference.split_once('_') else { return Ok(None) };
        let (token, member) =
            (self.host.note::<Token>(&shelf(member), id).await?, self.member(member).await?);
        let valid = token.filter(|token| !token.is_over()).zip(member.filter(|member| member.role.is_some()));
        Ok(valid.map(|(token, member)| Person { team: self.clone(), member, token, remark: Arc::default() }))
    }

    /// Those that still hold, the newest first.
    pub(crate) async fn tokens(&self, member: &Member) -> Result<Vec<Token>> {
        let mut all = Vec::new();
        for (id, token) in self.host.notes_of::<Token>(&shelf(&member.id), None, usize::MAX).await? {
            match token.is_over() {
                true => self.host.erase_note(&shelf(&member.id), &id).await?,
                false => all.push(token),
            }
        }
        all.sort_by_key(|token| std::cmp::Reverse(token.made));
        Ok(all)
    }

    /// Also returns the token itself, which cannot be had again.
    pub(crate) async fn issue(
        &self,
        member: &Member,
        name: Option<String>,
        lifetime: Option<Duration>,
    ) -> Result<(Token, String)> {
        let alike = self.tokens(member).await?.into_iter().filter(|it| it.name.is_some() == name.is_some());
        for oldest in alike.skip(MOST_TOKENS - 1) {
            if name.is_some() {
                return Err(Problem::new(
                    Code::TooMany,
                    format!("you have {MOST_TOKENS} tokens; revoke one first"),
                ));
            }
            self.revoke(member, &oldest.id).await?;
        }
        let (secret, made) = (random(48), Timestamp::now());
        let expires = lifetime.map(|time| made.checked_add(time).unwrap_or(Timestamp::MAX));
        let token = Token { id: id_of(&secret), name, made, expires };
        self.host.set_note(&shelf(&member.id), &token.id, &token).await?;
        Ok((token, format!("{PREFIX}{}_{secret}", member.id)))
    }

    pub(crate) async fn revoke(&self, member: &Member, id: &str) -> Result<Token> {
        let token = self.host.note::<Token>(&shelf(&member.id), id).await?;
        let token = token.ok_or_else(|| Problem::not_found("you have no such token"))?;
        self.host.erase_note(&shelf(&member.id), id).await?;
        self.announce(&member.organisation).await;
        Ok(token)
    }

    pub(super) async fn revoke_all(&self, member: &Member) -> Result<()> {
        for token in self.tokens(member).await? {
            self.host.erase_note(&shelf(&member.id), &token.id).await?;
        }
        Ok(())
    }
}

fn id_of(secret: &str) -> String {
    digest(secret, 32)
}

fn shelf(member: &str) -> String {
    format!("tokens of {member}")
}
