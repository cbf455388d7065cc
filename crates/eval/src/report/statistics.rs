//! The little statistics that a report needs.

use serde::Serialize;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// A rate from 0 to 1, with its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Rate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    /// How many tasks it is of.
    pub tasks: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Spread {
    pub mean: f64,
    pub median: f64,
    pub max: f64,
}

impl Rate {
    /// From each task's share of resolved attempts, with Wilson's interval.
    ///
    /// Attempts at one task are not independent, so the sample is the tasks. Shares between 0 and 1 vary less than
    /// coin tosses with the same mean, so with several attempts the interval errs on the wide side.
    pub(super) fn of(shares: &[f64]) -> Option<Self> {
        let (value, count) = (mean(shares.iter().copied())?, shares.len() as f64);
        let centre = (count * value + Z * Z / 2.0) / (count + Z * Z);
        let reach = Z * (count * value * (1.0 - value) + Z * Z / 4.0).sqrt() / (count + Z * Z);
        let (low, high) = ((centre - reach).clamp(0.0, value), (centre + reach).clamp(value, 1.0));
        Some(Self { value, low, high, tasks: shares.len() })
    }
}

impl Spread {
    pub(super) fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let max = *values.last()?;
        let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        Some(Self { mean: mean(values.into_iter())?, median, max })
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// How likely a split at least this uneven is between two agents that are equally good. With one attempt at each
/// task, this is McNemar's exact test.
pub(super) fn sign_test(better: usize, worse: usize) -> f64 {
    let count = (better + worse) as f64;
    // In logarithms, since 2 to the power of a few thousand tasks is beyond a float.
    let (mut log_chance, mut tail) = (-count * 2_f64.ln(), 0.0);
    for fewer in 0..=better.min(worse) {
        tail += log_chance.exp();
        log_chance += ((count - fewer as f64) / (fewer as f64 + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::{Rate, Spread, sign_test};

    /// The expected values are SciPy's, from `binomtest`.
    #[test]
    fn intervals_and_tests_agree_with_a_statistics_package() {
        for (resolved, tasks, expected) in
            [(81, 263, "0.2553 0.3662"), (0, 20, "0.0000 0.1611"), (1, 1, "0.2065 1.0000")]
        {
            let shares: Vec<_> = (0..tasks).map(|task| f64::from(task < resolved)).collect();
            let rate = Rate::of(&shares).unwrap();
            assert_eq!(format!("{:.4} {:.4}", rate.low, rate.high), expected);
        }
        for (better, worse, expected) in
            [(0, 0, "1.0000"), (9, 1, "0.0215"), (4, 4, "1.0000"), (1000, 1100, "0.0307")]
        {
            assert_eq!(format!("{:.4}", sign_test(better, worse)), expected);
        }
    }

    #[test]
    fn nothing_has_no_rate_and_no_spread() {
        assert_eq!((Rate::of(&[]), Spread::of(Vec::new())), (None, None));
        assert_eq!(Spread::of(vec![9.0, 1.0, 2.0, 4.0]), Some(Spread { mean: 4.0, median: 3.0, max: 9.0 }));
    }
}
