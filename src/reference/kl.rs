//! Kullback-Leibler: the worst law is proportional to `p exp(-V / η)`.

use super::operator::Outcome;
use super::tilting::strongest_tilt;

pub(super) fn worst_law(law: &[Outcome], radius: f64) -> Vec<Outcome> {
    strongest_tilt(law, radius, |height| (-height).exp(), divergence)
}

/// One outcome's part. The terms `p - q` sum to 0, and make every part positive, so that nothing cancels at a small radius.
pub(super) fn divergence(p: f64, q: f64) -> f64 {
    match (q - p) / p {
        _ if q == 0.0 => p,
        change if change.abs() < 0.5 => q * change.ln_1p() + (p - q),
        _ => q * (q.ln() - p.ln()) + (p - q),
    }
}
