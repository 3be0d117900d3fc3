//! The adversary's laws and the values of rows, on their own.

use std::ops::Range;

use rayon::prelude::*;

use super::operator::{Operator, Outcome};
use crate::Result;
use crate::backend::{Ask, Diversion, LawSolver, RowSolver, Saddle, Sharing};
use crate::model::Problem;

fn law(operator: &Operator, row: usize) -> Vec<Diversion> {
    let diversion = |Outcome { node, entry, probability, .. }| Diversion { node, entry, probability };
    operator.worst_case(row).law.into_iter().map(diversion).collect()
}

/// The worst law of some rows at one step, for a signal whose values at the next step are `later`.
pub(crate) fn worst_laws(
    problem: &Problem,
    step: usize,
    signal: usize,
    later: &[f64],
    rows: Range<usize>,
    sharing: Sharing,
) -> Vec<Vec<Diversion>> {
    let after =
        |(node, &later): (usize, &f64)| problem.after_move(problem.signals()[signal], step, node, later);
    let future = later.iter().enumerate().map(after).collect();
    let operator =
        Operator::new(problem, problem.layer(step), problem.weights_of(signal), future).spending(sharing);
    rows.into_par_iter().with_min_len(32).map(|row| law(&operator, row)).collect()
}

pub(crate) struct ReferenceRows(pub Problem);

impl ReferenceRows {
    fn operator(&self, ask: Ask) -> Operator<'_> {
        Operator::new(&self.0, self.0.layer(0), ask.weights.to_vec(), ask.future.to_vec())
    }

    fn each(&self, ask: Ask, mut job: impl FnMut(&Operator, usize)) {
        let operator = self.operator(ask).spending(ask.sharing);
        (0..ask.wanted.len()).filter(|&row| ask.wanted[row]).for_each(|row| job(&operator, row));
    }
}

impl RowSolver for ReferenceRows {
    fn values(&mut self, ask: Ask, q: &mut [f64]) -> Result<()> {
        self.each(ask, |operator, row| q[row] = operator.worst_case(row).value);
        Ok(())
    }

    fn saddle(&mut self, ask: Ask) -> Result<Saddle> {
        Ok(self.operator(ask).saddle(|row| ask.wanted[row]))
    }
}

impl LawSolver for ReferenceRows {
    fn laws(&mut self, ask: Ask, visit: &mut dyn FnMut(usize, &[Diversion])) {
        self.each(ask, |operator, row| visit(row, &law(operator, row)));
    }
}
