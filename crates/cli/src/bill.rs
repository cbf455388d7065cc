//! What a conversation has cost.

use std::collections::HashMap;

use ironhand_sdk::Transcript;
use ironhand_sdk::events::{EventKind, Spending, Usage};

use crate::screen::Screen;
use crate::{table, units};

pub(crate) fn print_calls(screen: &mut Screen, transcript: &Transcript) {
    // Each delegate's last report is its total.
    let totals = transcript.events.iter().filter_map(|event| match &event.kind {
        EventKind::DelegateSpent { conversation, .. } => Some((conversation, event.id)),
        _ => None,
    });
    let (totals, mut side_calls) = (totals.collect::<HashMap<_, _>>(), 0);
    let rows = transcript.events.iter().filter_map(|event| match &event.kind {
        EventKind::Reply(reply) => {
            Some(row(format!("step {}", reply.step), reply.model(), reply.usage, reply.cost))
        }
        EventKind::SideCall(call) => {
            side_calls += 1;
            Some(row(format!("side {side_calls}: {}", call.purpose), &call.model, call.usage, call.cost))
        }
        EventKind::DelegateSpent { conversation, spent } if totals.get(conversation) == Some(&event.id) => {
            let models = spent.keys().cloned().collect::<Vec<_>>().join(", ");
            Some(row(
                format!("task {}", units::short_id(conversation)),
                &models,
                None,
                spent.values().map(Spending::cost).sum(),
            ))
        }
        _ => None,
    });
    table::print(screen, header("CALL"), rows);
    screen.end_paragraph();
}

pub(crate) fn print_models(screen: &mut Screen, transcript: &Transcript) {
    let models = transcript.spent_by_model.iter();
    let rows =
        models.map(|(model, spent)| row(spent.calls.to_string(), model, Some(spent.usage), spent.cost()));
    table::print(screen, header("CALLS"), rows);
    screen.end_paragraph();
}

fn header(first: &str) -> [&str; 8] {
    [first, "MODEL", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "REASONING", "COST"]
}

fn row(first: String, model: &str, usage: Option<Usage>, cost: Option<f64>) -> [String; 8] {
    let count = |part: fn(Usage) -> u64| usage.map_or("?".into(), |usage| part(usage).to_string());
    [
        first,
        model.into(),
        count(|usage| usage.input),
        count(|usage| usage.cache_read),
        count(|usage| usage.cache_write),
        count(|usage| usage.output),
        count(|usage| usage.reasoning),
        cost.map_or("unknown".into(), units::dollars),
    ]
}
