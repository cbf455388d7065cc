//! A report or a comparison in a few lines.

use std::io;
use std::path::Path;
use std::time::Duration;

use ironhand_eval::{Change, Comparison, Report, percent};

use crate::screen::{CAUTION, FAINT, PLAIN, STRONG, Screen};
use crate::{table, units};

pub(super) fn of_run(report: &Report, page: &Path) -> io::Result<()> {
    let (mut screen, counts) = (Screen::stdout(), &report.counts);
    match report.rate {
        Some(rate) => {
            let (graded, [value, low, high]) =
                (counts.resolved + counts.unresolved, [rate.value, rate.low, rate.high].map(percent));
            screen.write(STRONG, &format!("Resolved {} of {graded}: {value}", counts.resolved));
            screen.write(PLAIN, &format!(" (95% interval {low} to {high})"));
        }
        None => screen.write(STRONG, "Nothing has been graded."),
    }
    if let Some(rate) = report.rate_at_least_once.filter(|_| report.attempts_per_task > 1) {
        screen.line(
            PLAIN,
            &format!("At least once in {} attempts: {}", report.attempts_per_task, percent(rate)),
        );
    }
    let apart = [
        (counts.errors, units::counted(counts.errors as u64, "infrastructure error")),
        (counts.ungraded, format!("{} ungraded", counts.ungraded)),
        (counts.pending, format!("{} pending", counts.pending)),
    ];
    let apart: Vec<_> = apart.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words).collect();
    if !apart.is_empty() {
        let worst = report.rate.map(|_| format!(" If those had failed: {}", percent(report.rate_at_worst)));
        screen.line(CAUTION, &format!("Not counted: {}.{}", apart.join(", "), worst.unwrap_or_default()));
    }
    let cost = match report.cost.unpriced_calls {
        0 => format!("{} in all", units::dollars(report.cost.total)),
        _ => "cost unknown".into(),
    };
    let medians = report.steps.zip(report.agent_seconds).map(|(steps, seconds)| {
        format!(" · median steps {}, median time {}", steps.median, time(seconds.median))
    });
    screen.line(PLAIN, &format!("{cost} · {}{}", units::tokens(report.tokens), medians.unwrap_or_default()));
    screen.line(FAINT, &format!("Report: {}", page.display()));
    screen.finish()
}

pub(super) fn of_comparison(comparison: &Comparison<'_>, page: &Path) -> io::Result<()> {
    let mut screen = Screen::stdout();
    let sides = [&comparison.before, &comparison.after].map(|side| {
        let [value, low, high] = [side.rate.value, side.rate.low, side.rate.high].map(percent);
        [
            side.folder.clone(),
            side.model.into(),
            format!("{value} ({low} to {high})"),
            side.cost.map_or("unknown".into(), units::dollars),
            format!("{:.1}", side.steps.unwrap_or_default()),
            time(side.agent_seconds.unwrap_or_default()),
        ]
    });
    table::print(&mut screen, ["RUN", "MODEL", "RESOLVED", "MEAN COST", "STEPS", "TIME"], sides);
    screen.end_paragraph();
    let changed = comparison.tasks.iter().filter(|pair| pair.change < Change::Same).map(|pair| {
        let [before, after] = [pair.before, pair.after]
            .map(|task| task.map(|task| format!("{} of {}", task.resolved, task.graded)).unwrap_or_default());
        [pair.id.into(), if pair.change == Change::Better { "better" } else { "worse" }.into(), before, after]
    });
    let Comparison { better, worse, same, p_value, .. } = *comparison;
    if better + worse > 0 {
        table::print(&mut screen, ["TASK", "CHANGE", "BEFORE", "AFTER"], changed);
        screen.end_paragraph();
    }
    let verdict = if p_value < 0.05 { "is an unlikely cause" } else { "could well be the cause" };
    screen.write(STRONG, &format!("{better} better, {worse} worse, {same} the same"));
    screen.write(PLAIN, &format!(" (p = {p_value:.3}, so chance {verdict})"));
    if let left_out @ 1.. = comparison.tasks.len() - better - worse - same {
        let tasks = units::counted(left_out as u64, "task");
        screen.line(CAUTION, &format!("Not counted: {tasks} that changed, or that only one run has graded."));
    }
    screen.line(FAINT, &format!("Comparison: {}", page.display()));
    screen.finish()
}

fn time(seconds: f64) -> String {
    units::duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}
