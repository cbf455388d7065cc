//! One cost limit for several conversations.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::lock;

/// One cost limit for several conversations.
pub struct Purse {
    max_cost: f64,
    /// What has been spent, and what the calls under way are expected to cost.
    committed: Mutex<f64>,
    /// A limit that it shares with other purses.
    outer: Option<Arc<Purse>>,
    has_met_outer_limit: AtomicBool,
}

/// Money set aside for one call. Dropping it gives the money back.
pub(super) struct Reservation<'a> {
    purse: &'a Purse,
    dollars: f64,
    outer: Option<Box<Reservation<'a>>>,
}

impl Purse {
    /// With so many US dollars in it.
    pub fn new(max_cost: f64) -> Self {
        Self { max_cost, committed: Mutex::default(), outer: None, has_met_outer_limit: false.into() }
    }

    /// With a limit of its own, and spending from `outer` too.
    pub fn within(outer: Arc<Self>, max_cost: f64) -> Self {
        Self { outer: Some(outer), ..Self::new(max_cost) }
    }

    /// Whether the outer purse has refused a call that this one could afford.
    pub fn has_met_outer_limit(&self) -> bool {
        self.has_met_outer_limit.load(Ordering::Relaxed)
    }

    pub(super) fn reserve(&self, dollars: f64) -> Option<Reservation<'_>> {
        let mut committed = lock(&self.committed);
        if *committed + dollars > self.max_cost {
            return None;
        }
        let outer = self.outer.as_ref().map(|outer| outer.reserve(dollars));
        if matches!(outer, Some(None)) {
            self.has_met_outer_limit.store(true, Ordering::Relaxed);
            return None;
        }
        *committed += dollars;
        Some(Reservation { purse: self, dollars, outer: outer.flatten().map(Box::new) })
    }
}

impl Reservation<'_> {
    pub(super) fn spend(mut self, dollars: f64) {
        *lock(&self.purse.committed) += dollars;
        self.outer.take().into_iter().for_each(|outer| outer.spend(dollars));
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *lock(&self.purse.committed) -= self.dollars;
    }
}
