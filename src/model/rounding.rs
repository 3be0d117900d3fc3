//! Whether probabilities sum to 1 as nearly as their printed digits allow.

use crate::Result;
use crate::error::require;

/// Covers single precision and five or more significant digits.
const ALWAYS_ALLOWED: f64 = 1e-4;
/// A larger gap is a mistake however many rounded numbers share it.
const NEVER_ALLOWED: f64 = 5e-3;

/// The sum of a distribution, or an error if rounding cannot explain how far it is from 1.
pub(crate) fn checked_sum(probabilities: impl Iterator<Item = f64> + Clone) -> Result<f64> {
    let sum: f64 = probabilities.clone().sum();
    let gap = (sum - 1.0).abs();
    let explained_by = |unit: f64| {
        let printed = |p: f64| (p / unit - (p / unit).round()).abs() < 1e-6;
        let slack = probabilities.clone().count() as f64 * unit / 2.0;
        probabilities.clone().all(printed) && gap < slack.min(NEVER_ALLOWED) - 1e-9
    };
    require!(
        gap <= ALWAYS_ALLOWED || [1e-3, 1e-4, 1e-5].into_iter().any(explained_by),
        "the probabilities sum to {}, not 1",
        (sum * 1e9).round() / 1e9
    );
    Ok(sum)
}

pub(crate) fn check_probability(probability: f64) -> Result<()> {
    require!(
        (0.0..=1.0 + ALWAYS_ALLOWED).contains(&probability),
        "the probability is {probability}, but must be a number from 0 to 1"
    );
    Ok(())
}
