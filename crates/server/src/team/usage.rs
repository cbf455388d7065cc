//! What people's calls to models have used, and the budgets for that. Deleting a conversation takes nothing off.
//!
//! Each process keeps its own running totals in notes that nobody else writes, so no write can be lost or count twice.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ironhand_sdk::events::Usage;
use ironhand_sdk::hosting::{Meter, Permit};
use ironhand_sdk::{Error, ErrorKind, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Member, Team, random};
use crate::lock;
use crate::problem::{Problem, Result};

/// How old the other servers' totals may be when a budget is checked.
const STALENESS: Duration = Duration::from_secs(2);

/// It is stored, so it only gains fields.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Used {
    calls: u64,
    input_tokens: u64,
    output_tokens: u64,
    /// US dollars, for the calls whose price is known.
    pub cost: f64,
    unpriced_calls: u64,
}

type ByModel = BTreeMap<String, Used>;

pub(super) struct Ledger {
    process: String,
    /// This month's, by organisation.
    books: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Book>>>>,
}

#[derive(Default)]
struct Book {
    shelf: String,
    /// This process's totals, by member.
    own: HashMap<String, ByModel>,
    /// What the others have counted for each member, and when that was read.
    others: Option<(Instant, HashMap<String, f64>)>,
}

struct MembersMeter {
    team: Arc<Team>,
    member: Member,
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self { process: random(16), books: Mutex::default() }
    }

    async fn book(&self, organisation: &str) -> tokio::sync::OwnedMutexGuard<Book> {
        let book = lock(&self.books).entry(organisation.into()).or_default().clone();
        let (mut book, shelf) = (book.lock_owned().await, shelf(organisation, &this_month()));
        if book.shelf != shelf {
            *book = Book { shelf, ..Book::default() };
        }
        book
    }
}

impl Team {
    pub(crate) fn meter(self: &Arc<Self>, member: &Member) -> Arc<dyn Meter> {
        Arc::new(MembersMeter { team: self.clone(), member: member.clone() })
    }

    /// By the member's id, and by model.
    pub(crate) async fn usage(
        &self,
        organisation: &str,
        month: &str,
    ) -> Result<BTreeMap<(String, String), Used>> {
        let mut all = BTreeMap::<_, Used>::new();
        for (key, totals) in
            self.host.notes_of::<ByModel>(&shelf(organisation, month), None, usize::MAX).await?
        {
            for (model, used) in totals {
                all.entry((member_in(&key).into(), model)).or_default().add(used);
            }
        }
        Ok(all)
    }

    /// This month's US dollars: the organisation's, and the member's own.
    pub(crate) async fn spent(&self, member: &Member) -> Result<[f64; 2]> {
        let mut book = self.ledger.book(&member.organisation).await;
        if book.others.as_ref().is_none_or(|(read, _)| read.elapsed() > STALENESS) {
            let mut others = HashMap::new();
            for (key, totals) in self.host.notes_of(&book.shelf, None, usize::MAX).await? {
                if !key.ends_with(&self.ledger.process) {
                    *others.entry(member_in(&key).into()).or_default() += cost_of(&totals);
                }
            }
            book.others = Some((Instant::now(), others));
        }
        let others = book.others.iter().flat_map(|(_, others)| others).map(|(id, cost)| (id, *cost));
        let all = others.chain(book.own.iter().map(|(id, totals)| (id, cost_of(totals))));
        Ok(all.fold([0.0; 2], |[whole, own], (id, cost)| {
            [whole + cost, own + if *id == member.id { cost } else { 0.0 }]
        }))
    }
}

impl MembersMeter {
    /// The policy and the role may have changed since the conversation woke.
    async fn judge(&self, model: &str, expected: Option<f64>) -> Result<Permit> {
        let (team, member) = (&self.team, &self.member);
        team.member(&member.id).await?.as_ref().unwrap_or(member).require_work()?;
        let policy = team.policy(&member.organisation).await?;
        policy.check_model(model)?;
        if policy.budget.or(policy.budget_per_person).is_none() {
            return Ok(Permit::Granted);
        }
        let expected = expected.ok_or_else(|| {
            Problem::invalid(format!(
                "the price of {model} is unknown, so it cannot be held to your organisation's budget. Choose another \
                 model, or give its profile input_price and output_price"
            ))
        })?;
        let [whole, own] = team.spent(member).await?;
        for (whose, budget, spent) in
            [("Your", policy.budget_per_person, own), ("Your organisation's", policy.budget, whole)]
        {
            if let Some(budget) = budget.filter(|budget| spent + expected > *budget) {
                return Ok(Permit::OverBudget(format!(
                    "{whose} budget for this month is ${budget:.2}, of which ${spent:.2} is spent, and one more call \
                     would pass it. An admin can raise it."
                )));
            }
        }
        Ok(Permit::Granted)
    }
}

#[async_trait]
impl Meter for MembersMeter {
    async fn permit(&self, model: &str, expected: Option<f64>) -> Result<Permit, Error> {
        self.judge(model, expected).await.map_err(|problem| {
            match problem.is(ironhand_sdk::wire::Code::Storage) {
                true => Error::new(ErrorKind::Storage, problem),
                false => Error::new(ErrorKind::Forbidden, problem),
            }
        })
    }

    async fn count(&self, model: &str, usage: Usage, cost: Option<f64>) {
        let (Team { host, ledger, .. }, member) = (&*self.team, &self.member);
        let Book { shelf, own, .. } = &mut *ledger.book(&member.organisation).await;
        let totals = own.entry(member.id.clone()).or_default();
        totals.entry(model.into()).or_default().add(Used {
            calls: 1,
            input_tokens: usage.input,
            output_tokens: usage.output,
            // A person's own endpoint can report anything.
            cost: cost.filter(|cost| cost.is_finite()).unwrap_or_default().max(0.0),
            unpriced_calls: cost.is_none().into(),
        });
        if let Err(error) = host.set_note(shelf, &format!("{} {}", member.id, ledger.process), totals).await {
            tracing::error!(%error, "a call's usage is not stored until that person's next");
        }
    }
}

impl Used {
    pub(crate) fn add(&mut self, more: Self) {
        self.calls += more.calls;
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost += more.cost;
        self.unpriced_calls += more.unpriced_calls;
    }
}

/// In UTC, as in `2026-12`.
pub(crate) fn this_month() -> String {
    jiff::Timestamp::now().to_string()[..7].into()
}

fn cost_of(totals: &ByModel) -> f64 {
    totals.values().map(|used| used.cost).sum()
}

fn member_in(key: &str) -> &str {
    key.split(' ').next().unwrap_or_default()
}

fn shelf(organisation: &str, month: &str) -> String {
    format!("usage of {organisation} in {month}")
}
