//! Rows with no adversary, read straight from the model.

use std::ops::Range;

use rayon::prelude::*;

use super::grain;
use super::row_solver::fetch_row;
use crate::Result;
use crate::backend::{Ask, Diversion, LawSolver, RowSolver};
use crate::model::{Layer, Payoffs, Problem};

pub(crate) struct DirectRows(pub Problem);

/// Separate sums keep several loads in flight.
const SUMS: usize = 4;
/// How many wanted rows ahead the transitions are fetched.
const ROWS_AHEAD: usize = 6;

/// The wanted ones of some rows, each fetched a little before its turn.
fn fetched<'a>(layer: &'a Layer, wanted: &'a [bool], rows: Range<usize>) -> impl Iterator<Item = usize> + 'a {
    let rows = rows.filter(|&row| wanted[row]);
    let mut ahead = rows.clone().skip(ROWS_AHEAD);
    rows.inspect(move |_| ahead.next().into_iter().for_each(|row| fetch_row(layer, row)))
}

fn mean(layer: &Layer, row: usize, arrival: &[f64]) -> f64 {
    let (next, last_next) = layer.next[layer.entries(row)].as_chunks::<SUMS>();
    let (probability, last_probability) = layer.probability[layer.entries(row)].as_chunks::<SUMS>();
    let mut sums = [0.0; SUMS];
    for (next, probability) in next.iter().zip(probability) {
        (0..SUMS).for_each(|at| sums[at] += probability[at] * arrival[next[at] as usize]);
    }
    let rest = last_next.iter().zip(last_probability).map(|(&next, p)| p * arrival[next as usize]);
    rest.chain(sums).sum()
}

impl RowSolver for DirectRows {
    fn values(&mut self, ask: Ask, q: &mut [f64]) -> Result<()> {
        let layer = self.0.layer(0);
        let mut arrival = ask.future.to_vec();
        let mut by_row = Vec::new();
        let mut by_entry = Vec::new();
        for (signal, &weight) in self.0.signals().iter().zip(ask.weights).filter(|(_, weight)| **weight > 0.0)
        {
            let factor = weight * signal.sign;
            match &layer.payoffs[signal.column] {
                Payoffs::Row(paid) => by_row.push((factor, paid)),
                Payoffs::Transition(paid) => by_entry.push((factor, paid)),
                Payoffs::NextState(paid) => {
                    arrival.iter_mut().zip(paid.iter()).for_each(|(value, paid)| *value += factor * paid)
                }
            }
        }
        let size = 4 * grain(layer.entry_count() / layer.row_count());
        q.par_chunks_mut(size).enumerate().for_each(|(task, own)| {
            for row in fetched(layer, ask.wanted, task * size..task * size + own.len()) {
                let q = &mut own[row - task * size];
                *q = mean(layer, row, &arrival);
                by_row.iter().for_each(|(factor, paid)| *q += factor * paid[row]);
                for (factor, paid) in &by_entry {
                    *q += factor * layer.entries(row).map(|at| layer.probability[at] * paid[at]).sum::<f64>();
                }
            }
        });
        Ok(())
    }
}

impl LawSolver for DirectRows {
    fn laws(&mut self, ask: Ask, visit: &mut dyn FnMut(usize, &[Diversion])) {
        let (layer, mut law) = (self.0.layer(0), Vec::new());
        for row in fetched(layer, ask.wanted, 0..layer.row_count()) {
            law.clear();
            law.extend(Diversion::nominal(layer, row));
            visit(row, &law);
        }
    }
}
