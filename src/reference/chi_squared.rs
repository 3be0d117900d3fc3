//! χ²: the worst law is proportional to `p (η - V)₊`.

use super::operator::Outcome;
use super::tilting::strongest_tilt;

pub(super) fn worst_law(law: &[Outcome], radius: f64) -> Vec<Outcome> {
    // With 1/η measured from the lowest value, the tilt starts at 1 and falls to 0.
    let tilt = |height: f64| (1.0 - height).max(0.0);
    strongest_tilt(law, radius, tilt, divergence)
}

/// One outcome's part.
pub(super) fn divergence(p: f64, q: f64) -> f64 {
    (q - p).powi(2) / p
}
