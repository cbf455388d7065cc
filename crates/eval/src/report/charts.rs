//! Histograms of what attempts took, parted by whether they resolved.

use serde::Serialize;

use super::Report;
use crate::record::{Outcome, Record};

const MOST_BARS: f64 = 10.0;

#[derive(Serialize)]
pub(super) struct Chart {
    title: &'static str,
    tallest: usize,
    bars: Vec<Bar>,
}

#[derive(Default, Serialize)]
struct Bar {
    from: String,
    to: String,
    resolved: usize,
    unresolved: usize,
    ungraded: usize,
}

pub(super) fn of(report: &Report) -> Vec<Chart> {
    let records = report.tasks.iter().flat_map(|task| &task.attempts).map(|attempt| &attempt.record);
    let ended: Vec<_> = records.filter(|record| record.outcome.is_final()).collect();
    let charts = [
        chart("Steps", &ended, 1.0, |record| Some(record.steps as f64)),
        chart("Cost in US dollars", &ended, 0.0001, |record| record.spent.cost()),
        chart("The agent's time in seconds", &ended, 0.1, |record| Some(record.agent_seconds)),
    ];
    charts.into_iter().flatten().collect()
}

/// `None` if a value is unknown, or all are nothing.
fn chart(
    title: &'static str,
    records: &[&Record],
    finest: f64,
    value: fn(&Record) -> Option<f64>,
) -> Option<Chart> {
    let values: Vec<_> = records.iter().map(|record| value(record)).collect::<Option<_>>()?;
    let largest = values.iter().copied().reduce(f64::max).filter(|&largest| largest > 0.0)?;
    let mut round_widths =
        (0..20).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * finest * 10_f64.powi(power)));
    let width = round_widths.find(|width| largest < width * MOST_BARS)?;
    // A value on an edge must not fall short of it by rounding.
    let place = |value: f64| (value / width + 1e-9) as usize;
    let edge = |index: usize| {
        format!("{:.*}", (-width.log10() - 1e-9).ceil().max(0.0) as usize, index as f64 * width)
    };
    let mut bars: Vec<_> = (0..=place(largest))
        .map(|index| Bar { from: edge(index), to: edge(index + 1), ..Bar::default() })
        .collect();
    for (record, value) in records.iter().zip(values) {
        let bar = &mut bars[place(value)];
        match record.outcome {
            Outcome::Resolved => bar.resolved += 1,
            Outcome::Unresolved => bar.unresolved += 1,
            _ => bar.ungraded += 1,
        }
    }
    let tallest = bars.iter().map(|bar| bar.resolved + bar.unresolved + bar.ungraded).max()?;
    Some(Chart { title, tallest, bars })
}
