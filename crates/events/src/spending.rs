//! Tokens and money.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BlobId, Usage};

/// What some calls to models took.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Spending {
    /// How many calls were answered.
    pub calls: u64,
    /// Their tokens.
    pub usage: Usage,
    /// US dollars, for those calls whose price is known.
    pub known_cost: f64,
    /// The calls whose price is not known.
    pub unpriced_calls: u64,
}

impl Spending {
    /// The whole cost in US dollars, unless some of it is unknown.
    pub fn cost(&self) -> Option<f64> {
        (self.unpriced_calls == 0).then_some(self.known_cost)
    }

    /// What has been added to `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(earlier.calls),
            usage: self.usage.since(earlier.usage),
            known_cost: self.known_cost - earlier.known_cost,
            unpriced_calls: self.unpriced_calls.saturating_sub(earlier.unpriced_calls),
        }
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        self.usage += more.usage;
        self.known_cost += more.known_cost;
        self.unpriced_calls += more.unpriced_calls;
    }

    pub(crate) fn add_call(&mut self, usage: Option<Usage>, cost: Option<f64>) {
        self.calls += 1;
        self.usage += usage.unwrap_or_default();
        self.known_cost += cost.unwrap_or_default();
        self.unpriced_calls += u64::from(cost.is_none());
    }
}

/// A question to a model that is not a step, such as for a summary.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SideCall {
    /// What it was for, such as `summary` or `vision`.
    pub purpose: String,
    /// The name of the model that answered.
    pub model: String,
    /// The blob that holds the request's body.
    pub request: BlobId,
    /// Token counts, unless the provider gave none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// US dollars, if the price is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl SideCall {
    #[doc(hidden)]
    pub fn new(purpose: &str, model: &str, request: BlobId, usage: Option<Usage>, cost: Option<f64>) -> Self {
        Self { purpose: purpose.into(), model: model.into(), request, usage, cost }
    }
}
