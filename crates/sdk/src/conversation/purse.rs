//! One cost limit for several conversations.

use std::sync::Mutex;

use crate::lock;

/// One cost limit for several conversations.
pub struct Purse {
    max_cost: f64,
    /// What has been spent, and what the calls under way are expected to cost.
    committed: Mutex<f64>,
}

/// Money set aside for one call. Dropping it gives the money back.
pub(super) struct Reservation<'a> {
    purse: &'a Purse,
    dollars: f64,
}

impl Purse {
    /// With so many US dollars in it.
    pub fn new(max_cost: f64) -> Self {
        Self { max_cost, committed: Mutex::default() }
    }

    pub(super) fn reserve(&self, dollars: f64) -> Option<Reservation<'_>> {
        let mut committed = lock(&self.committed);
        (*committed + dollars <= self.max_cost).then(|| {
            *committed += dollars;
            Reservation { purse: self, dollars }
        })
    }
}

impl Reservation<'_> {
    pub(super) fn spend(self, dollars: f64) {
        *lock(&self.purse.committed) += dollars;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *lock(&self.purse.committed) -= self.dollars;
    }
}
