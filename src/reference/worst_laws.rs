//! The adversary's laws themselves, which the tuned back ends never store.

use std::ops::Range;

use rayon::prelude::*;

use super::operator::{Operator, Outcome};
use crate::backend::{Diversion, Turn};
use crate::model::Problem;

/// The worst law of some rows at one step, for a signal whose values at the next step are `later`.
pub(crate) fn worst_laws(
    problem: &Problem,
    step: usize,
    signal: usize,
    later: &[f64],
    rows: Range<usize>,
) -> Vec<Vec<Diversion>> {
    let weights = problem.weights_of(signal);
    let operator = Operator::new(problem, Turn::at(problem, step), &weights, later);
    let diversion = |Outcome { node, entry, probability, .. }| Diversion { node, entry, probability };
    let law = |row: usize| operator.worst_case(row).law.into_iter().map(diversion).collect();
    rows.into_par_iter().with_min_len(32).map(law).collect()
}
