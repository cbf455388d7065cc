//! A run's progress on stderr: a line for each attempt, and on a terminal a bar below them.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anstyle::Style;
use ironhand_eval::{News, Outcome, Record};

use crate::screen::{BAD, CAUTION, FAINT, GOOD, PLAIN, Screen};
use crate::units;

const WIDTH: usize = 16;
const ERASE_LINE: &str = "\r\x1b[K";

pub(super) struct Bar {
    numbers_attempts: bool,
    began: Instant,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    is_shown: bool,
    total: usize,
    running: usize,
    done: usize,
    /// Before this process began.
    done_earlier: usize,
    resolved: usize,
    errors: usize,
    cost: f64,
}

impl Bar {
    pub(super) fn new(numbers_attempts: bool) -> Self {
        Self { numbers_attempts, began: Instant::now(), tally: Mutex::default() }
    }

    pub(super) fn hear(&self, news: &News<'_>) {
        self.update(|tally, screen| match *news {
            News::Planned { total, done } => {
                done.iter().for_each(|record| tally.count(record));
                (tally.total, tally.done_earlier) = (total, done.len());
                tally.is_shown = io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
                if !done.is_empty() {
                    screen.line(
                        FAINT,
                        &format!("Going on: {} of {total} attempts are already done.", done.len()),
                    );
                }
            }
            News::Started => tally.running += 1,
            News::Ended(record) => {
                tally.running -= 1;
                tally.count(record);
                screen.write(FAINT, &format!("[{}/{}] ", tally.done, tally.total));
                self.describe(record, screen);
            }
            News::Warning(text) => screen.warning(text),
        });
    }

    pub(super) fn say(&self, style: Style, text: &str) {
        self.update(|_, screen| screen.line(style, text));
    }

    pub(super) fn clear(&self) {
        self.update(|tally, _| tally.is_shown = false);
    }

    /// Never returns.
    pub(super) async fn keep_time<T>(&self) -> T {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.update(|_, _| {});
        }
    }

    fn update(&self, change: impl FnOnce(&mut Tally, &mut Screen)) {
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        if tally.is_shown {
            let _ = write!(io::stderr(), "{ERASE_LINE}");
        }
        change(&mut tally, &mut Screen::stderr());
        if tally.is_shown {
            // Without wrapping, since only one line is erased.
            let _ = write!(io::stderr(), "\x1b[?7l{}\x1b[?7h", tally.line(self.began.elapsed()));
        }
    }

    fn describe(&self, record: &Record, screen: &mut Screen) {
        let style = match record.outcome {
            Outcome::Resolved => GOOD,
            Outcome::Unresolved => CAUTION,
            Outcome::Error => BAD,
            _ => FAINT,
        };
        screen.write(style, &format!("{:10} ", record.outcome));
        screen.write(PLAIN, &units::clipped(&record.task, 80));
        let notes = [
            self.numbers_attempts.then(|| format!("attempt {}", record.attempt)),
            (record.steps > 0).then(|| units::counted(record.steps, "step")),
            (record.spent.calls > 0).then(|| units::cost(&record.spent)),
            Some(units::duration(Duration::from_secs_f64(record.seconds))),
            record.stopped_by.as_ref().map(|what| format!("stopped by {}", units::clipped(what, 120))),
            // An error has to be fixed, so it is shown whole.
            record
                .detail
                .as_ref()
                .map(|why| if style == BAD { why.clone() } else { units::clipped(why, 120) }),
        ];
        screen
            .write(FAINT, &notes.into_iter().flatten().map(|note| format!(" · {note}")).collect::<String>());
        screen.end_line();
    }
}

impl Tally {
    fn count(&mut self, record: &Record) {
        self.done += usize::from(record.outcome != Outcome::Abandoned);
        self.resolved += usize::from(record.outcome == Outcome::Resolved);
        self.errors += usize::from(record.outcome == Outcome::Error);
        self.cost += record.spent.known_cost;
    }

    fn line(&self, elapsed: Duration) -> String {
        let (filled, fresh) = (WIDTH * self.done / self.total.max(1), self.done - self.done_earlier);
        let left = || elapsed.mul_f64((self.total - self.done) as f64 / fresh as f64);
        let parts = [
            Some(format!(
                "{}{} {}/{}",
                "█".repeat(filled),
                "░".repeat(WIDTH - filled),
                self.done,
                self.total
            )),
            Some(format!("{} running", self.running)),
            Some(format!("{} resolved", self.resolved)),
            (self.errors > 0).then(|| units::counted(self.errors as u64, "error")),
            (self.cost > 0.0).then(|| units::dollars(self.cost)),
            Some(if fresh > 0 {
                format!("{} left", units::duration(left()))
            } else {
                units::duration(elapsed)
            }),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}
