//! A summary of many totals of one signal.

use serde::Serialize;

use crate::brief::brief;

const LEVELS: [f64; 7] = [0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975];

/// The lowest total that a share `level` of all totals do not exceed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quantile {
    /// From 0 to 1.
    pub level: f64,
    /// One of the totals.
    pub value: f64,
}

/// How one signal's total varies between episodes, or between drawn models.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// The signal.
    pub name: String,
    /// The mean total.
    pub mean: f64,
    /// The standard error of that mean; `None` from one total.
    pub standard_error: Option<f64>,
    /// The lowest total.
    pub lowest: f64,
    /// The highest total.
    pub highest: f64,
    /// At 2.5%, 5%, 25%, 50%, 75%, 95% and 97.5%.
    pub quantiles: Vec<Quantile>,
}

impl Spread {
    /// From at least one total.
    pub(crate) fn of(name: &str, totals: &[f64]) -> Self {
        let count = totals.len() as f64;
        let mean = totals.iter().sum::<f64>() / count;
        let squares: f64 = totals.iter().map(|total| (total - mean).powi(2)).sum();
        let mut sorted = totals.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        Self {
            name: name.to_owned(),
            mean,
            standard_error: (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt()),
            lowest: sorted[0],
            highest: sorted[sorted.len() - 1],
            quantiles: LEVELS
                .map(|level| Quantile { level, value: Self::quantile_of(&sorted, level) })
                .into(),
        }
    }

    pub(crate) fn quantile_of(sorted: &[f64], level: f64) -> f64 {
        // Without the margin, rounding could lift a whole rank such as 0.07 * 100 to the next.
        let rank = (level * sorted.len() as f64 - 1e-9).ceil() as usize;
        sorted[rank.clamp(1, sorted.len()) - 1]
    }

    /// The ends of the central 95%, with the median between them.
    pub(crate) fn central(&self) -> [f64; 3] {
        [0, LEVELS.len() / 2, LEVELS.len() - 1].map(|at| self.quantiles[at].value)
    }

    pub(crate) fn in_quantiles(&self) -> String {
        let shown =
            self.quantiles.iter().map(|own| format!("{}%: {}", brief(100.0 * own.level), brief(own.value)));
        format!("{} at {}", self.name, shown.collect::<Vec<_>>().join(", "))
    }
}
