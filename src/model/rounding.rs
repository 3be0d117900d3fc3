//! Whether probabilities sum to 1 as nearly as their printed digits, or their type, allow.

use half::{bf16, f16};

use crate::Result;
use crate::error::require;

/// Covers single precision and five or more significant digits.
const ALWAYS_ALLOWED: f64 = 1e-4;
/// A larger gap is a mistake however many rounded numbers share it.
pub(super) const NEVER_ALLOWED: f64 = 5e-3;
/// How far below 0 the complement of a sum may fall in single precision.
pub(super) const SINGLE_ROUNDING: f64 = 1e-6;

fn is_half(number: f64) -> bool {
    f16::from_f64(number).to_f64() == number
}

/// The sum of a distribution, or an error if rounding cannot explain how far it is from 1.
pub(crate) fn checked_sum(probabilities: impl Iterator<Item = f64> + Clone) -> Result<f64> {
    let sum: f64 = probabilities.clone().sum();
    let gap = (sum - 1.0).abs();
    let all = |holds: &dyn Fn(f64) -> bool| probabilities.clone().all(holds);
    let explained_by = |unit: f64| {
        let slack = probabilities.clone().count() as f64 * unit / 2.0;
        all(&|p| (p / unit - (p / unit).round()).abs() < 1e-6) && gap < slack.min(NEVER_ALLOWED) - 1e-9
    };
    // In a text file, half precision has four significant digits.
    let is_short = |p: f64| format!("{p:.3e}").parse() == Ok(p);
    let explained_by_type = || {
        gap <= f16::EPSILON.to_f64() && all(&|p| is_half(p) || is_short(p))
            || gap < NEVER_ALLOWED && all(&|p| bf16::from_f64(p).to_f64() == p)
    };
    require!(
        gap <= ALWAYS_ALLOWED || [1e-3, 1e-4, 1e-5].into_iter().any(explained_by) || explained_by_type(),
        "the probabilities sum to {}, not 1",
        (sum * 1e9).round() / 1e9
    );
    Ok(sum)
}

/// The probability, or 0 for one that rounding took below that.
#[inline]
pub(crate) fn check_probability(probability: f64) -> Result<f64> {
    require!(
        (-SINGLE_ROUNDING..=1.0 + ALWAYS_ALLOWED).contains(&probability)
            || (-f16::EPSILON.to_f64()..0.0).contains(&probability) && is_half(probability),
        "the probability is {probability}, but must be a number from 0 to 1"
    );
    Ok(probability.max(0.0))
}
