//! Boxes: every outcome starts at its lower bound, and the rest of the mass goes to the lowest values first.

use super::operator::Outcome;
use crate::model::TRACE;

/// `nominal` holds every outcome within reach, each with its bounds.
pub(super) fn worst_law(nominal: impl Iterator<Item = (Outcome, [f64; 2])>) -> Vec<Outcome> {
    let mut nominal: Vec<_> = nominal.collect();
    nominal.sort_by(|a, b| a.0.value.total_cmp(&b.0.value));
    let mut rest: f64 = nominal.iter().map(|(outcome, [lower, _])| outcome.probability - lower).sum();
    let fill = |(outcome, [lower, upper]): (Outcome, [f64; 2])| {
        let added = rest.min(upper - lower);
        rest = if added > 0.0 && rest - added <= TRACE { 0.0 } else { rest - added };
        Outcome { probability: lower + added, ..outcome }
    };
    nominal.into_iter().map(fill).collect()
}
