//! What folds over every event, whatever its branch: numbers are never reused, money is never refunded, and
//! files have only one past.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Event, EventId, EventKind, Moment, Spending, Usage};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals {
    pub last_step: u64,
    pub spent: Spending,
    pub spent_by_model: BTreeMap<String, Spending>,
    /// The part of that which delegates spent, by conversation and model.
    pub spent_by_delegates: BTreeMap<String, BTreeMap<String, Spending>>,
    /// What the latest step cost.
    pub last_cost: Option<f64>,
    pub max_cost: Option<f64>,
    /// The stored trees of the first and of the latest checkpoint.
    pub first_files: Option<String>,
    pub latest_files: Option<String>,
    pub withheld: BTreeSet<String>,
    /// The messages that came with a key.
    pub messages: BTreeMap<String, EventId>,
    pub rewinds: u32,
    /// The first of the rewinds that were cut short, until one is complete.
    pub unfinished_rewind: Option<u32>,
    /// The rewind that undoing reverses: the latest, together with any tries at it that were cut short.
    pub rewind_to_undo: Option<u32>,
}

impl Totals {
    /// What `spent` will be once these events are counted too.
    pub fn spent_after(&self, events: &[Event]) -> Spending {
        let mut totals = Self {
            spent: self.spent,
            spent_by_delegates: self.spent_by_delegates.clone(),
            ..Self::default()
        };
        events.iter().for_each(|event| totals.count(event));
        totals.spent
    }

    pub(crate) fn count(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Reply(reply) => {
                self.last_step = self.last_step.max(reply.step);
                self.last_cost = reply.cost;
                self.add_call(reply.model(), reply.usage, reply.cost);
            }
            EventKind::UserMessage { key: Some(key), .. } => _ = self.messages.insert(key.clone(), event.id),
            EventKind::SideCall(call) => self.add_call(&call.model, call.usage, call.cost),
            // Keeps the number taken even if the reply itself was lost.
            EventKind::ActionProposed(action) => self.last_step = self.last_step.max(action.step),
            EventKind::DelegateSpent { conversation, spent } => {
                let before =
                    self.spent_by_delegates.insert(conversation.clone(), spent.clone()).unwrap_or_default();
                for (model, spent) in spent {
                    let more = spent.since(&before.get(model).copied().unwrap_or_default());
                    self.spent.add(&more);
                    self.spent_by_model.entry(model.clone()).or_default().add(&more);
                }
            }
            EventKind::Budget { max_cost } => self.max_cost = *max_cost,
            EventKind::Checkpoint(checkpoint) => {
                let is_past_start = (checkpoint.step, checkpoint.moment) > (1, Moment::Before);
                self.first_files =
                    self.first_files.take().filter(|_| is_past_start).or(checkpoint.files.clone());
                self.withheld.extend(checkpoint.withheld.iter().cloned());
                (self.latest_files, self.unfinished_rewind) = (checkpoint.files.clone(), None);
            }
            EventKind::Rewound(rewound) => {
                self.rewinds = self.rewinds.max(rewound.number);
                self.rewind_to_undo = Some(*self.unfinished_rewind.get_or_insert(rewound.number));
            }
            _ => {}
        }
    }

    fn add_call(&mut self, model: &str, usage: Option<Usage>, cost: Option<f64>) {
        self.spent.add_call(usage, cost);
        self.spent_by_model.entry(model.into()).or_default().add_call(usage, cost);
    }
}
