//! One request to one model: checked against the budget, tried until it passes or cannot, and priced.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ironhand_agent::condense::TokenRate;
use ironhand_agent::text_actions::Prose;
use ironhand_events::{Delta, EventKind, Reply, State, StopReason, Usage};
use ironhand_llm::{Bytes, Facts, LlmError};

use super::Asker;
use crate::conversation::roster::Role;
use crate::conversation::stop::{Halt, Stop};
use crate::hosting::Permit;
use crate::{Result, lock};

/// With another model to turn to, a failing one gets only this much patience.
const RETRIES_BEFORE_FALLBACK: u32 = 2;
const LONGEST_WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(30);

/// Who sees the reply as it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    User,
    Nobody,
}

impl Asker {
    /// The inner error is one that waiting does not cure.
    pub(super) async fn exchange(
        &mut self,
        role: Role,
        body: Bytes,
        audience: Audience,
    ) -> Result<Result<Reply, LlmError>, Halt> {
        let facts = *self.roster.seat(role).model.facts();
        let purse = self.purse.clone();
        let (input, expected, reservation) = {
            let state = self.journal.state();
            let input = match audience {
                Audience::User => TokenRate::of(&state).tokens(state.request_bytes()),
                Audience::Nobody => {
                    TokenRate::default().tokens(body.len()).min(facts.context_window.unwrap_or(u64::MAX))
                }
            };
            let (expected, totals) = (expected_cost(&state, &facts, input, audience), &state.totals);
            let reservation = purse.as_ref().map(|purse| purse.reserve(expected));
            if matches!(reservation, Some(None))
                || totals.max_cost.is_some_and(|most| totals.spent.known_cost + expected > most)
            {
                return Err(Stop::Paused(StopReason::CostLimit).into());
            }
            (input, facts.prices.map(|_| expected), reservation.flatten())
        };
        let name = self.roster.seat(role).model.spec().name.clone();
        if let Some(meter) = &self.meter
            && let Permit::OverBudget(why) = meter.permit(&name, expected).await?
        {
            return Err(Stop::OverBudget(why).into());
        }
        let mut reply = match self.attempts(role, body, audience, (input, expected)).await? {
            Ok(reply) => reply,
            failed => return Ok(failed),
        };

        let estimate = || {
            Usage::new(
                input,
                TokenRate::default().tokens(serde_json::to_vec(&reply.blocks).map_or(0, |json| json.len())),
            )
        };
        let usage = reply.usage.unwrap_or_else(estimate);
        reply.cost = facts.cost(usage);
        if let Some(meter) = &self.meter {
            meter.count(&name, usage, reply.cost).await;
        }
        if let Some(reservation) = reservation {
            reservation.spend(reply.cost.unwrap_or_default());
        }
        if reply.usage.is_none() && reply.cost.is_some() {
            let text = format!(
                "{name} reports no token counts, so its cost is estimated from the length of the text."
            );
            self.warn_once(text).await?;
        }
        Ok(Ok(reply))
    }

    async fn attempts(
        &mut self,
        role: Role,
        body: Bytes,
        audience: Audience,
        (input, expected): (u64, Option<f64>),
    ) -> Result<Result<Reply, LlmError>, Halt> {
        let has_alternative = self.roster.can_fall_back(role);
        let (model, journal, interrupt) = (&self.roster.seat(role).model, &self.journal, &self.interrupt);
        let interrupted = || Stop::Paused(StopReason::Interrupted);
        let mut attempt = 0;
        loop {
            let prose = Mutex::new(Prose::new(model.spec().code_actions));
            let show = |delta| match delta {
                _ if audience == Audience::Nobody => {}
                Delta::Text { text } if model.spec().text_actions => {
                    let text = lock(&prose).take(&text);
                    if !text.is_empty() {
                        journal.broadcast(Delta::Text { text });
                    }
                }
                delta => journal.broadcast(delta),
            };
            let written = AtomicUsize::new(0);
            let on_delta = |delta| {
                if let Delta::Text { text } | Delta::Reasoning { text } = &delta {
                    written.fetch_add(text.len(), Ordering::Relaxed);
                }
                show(delta);
            };
            let outcome = interrupt.run_until_cancelled(model.call(body.clone(), &on_delta)).await;
            let output = TokenRate::default().tokens(written.load(Ordering::Relaxed));
            // A provider bills a call that is interrupted or breaks off, and does not say how much.
            if let Some(meter) = &self.meter
                && outcome.as_ref().is_none_or(|outcome| outcome.is_err() && output > 0)
            {
                let cost =
                    expected.zip(model.facts().cost(Usage::new(0, output))).map(|(read, more)| read + more);
                meter.count(&model.spec().name, Usage::new(input, output), cost).await;
            }
            let error = match outcome.ok_or_else(interrupted)? {
                Ok(reply) => return Ok(Ok(reply)),
                Err(error) => error,
            };

            attempt += 1;
            let is_worth = |wait: &Duration| {
                !has_alternative
                    || attempt <= RETRIES_BEFORE_FALLBACK && *wait <= LONGEST_WAIT_BEFORE_FALLBACK
            };
            let Some(wait) = model.retry_after(&error, attempt).filter(is_worth) else {
                return Ok(Err(error));
            };
            journal
                .append([EventKind::Retry {
                    attempt,
                    wait_ms: wait.as_millis() as u64,
                    error: error.to_string(),
                }])
                .await?;
            interrupt.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or_else(interrupted)?;
        }
    }
}

/// A step is expected to cost what the last one did, plus the full price of what is new since.
fn expected_cost(state: &State, facts: &Facts, input: u64, audience: Audience) -> f64 {
    let (base, new_tokens) = match state.totals.last_cost.zip(state.last_request) {
        Some((cost, last)) if audience == Audience::User => {
            (cost, TokenRate::of(state).tokens(state.request_bytes().saturating_sub(last.bytes)))
        }
        _ => (0.0, input),
    };
    base + facts.cost(Usage::new(new_tokens, 0)).unwrap_or_default()
}
