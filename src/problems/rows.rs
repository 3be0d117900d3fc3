//! Builds a large model in parallel from a function that lists each state's rows.

use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use crate::Result;
use crate::error::require;
use crate::model::limits::{self, MAX_INDEX};
use crate::model::{Layer, Model, Payoffs};
use crate::random::random_stream;

/// A piece of about this many entries has its own random stream.
const PIECE_ENTRIES: usize = 1 << 16;
/// Pieces join the model when each thread has made so many, so that the model is never held twice.
const PIECES_FOR_THREAD: usize = 4;

/// The most that a generator will list.
pub(super) struct Shape {
    pub states: usize,
    pub actions: usize,
    pub successors: usize,
}

/// The second signal of a generated model, beside a reward of the kind row.
pub(super) enum Second<'a> {
    Row(&'a str),
    OnArrival(&'a str, &'a (dyn Fn(usize) -> f64 + Sync)),
}

/// The rows of a run of states.
pub(super) struct Rows {
    pub random: ChaCha8Rng,
    row_ends: Vec<usize>,
    action: Vec<u32>,
    entry_ends: Vec<usize>,
    payoffs: Vec<[f64; 2]>,
    outcomes: Vec<(u32, f64)>,
}

impl Rows {
    /// Adds the current state's next row. Weights are normalised, and repeated successors add up.
    pub fn add(&mut self, action: usize, payoffs: [f64; 2], outcomes: &mut [(usize, f64)]) {
        outcomes.sort_unstable_by_key(|(next, _)| *next);
        let total: f64 = outcomes.iter().map(|(_, weight)| weight).sum();
        for same in outcomes.chunk_by(|a, b| a.0 == b.0) {
            self.outcomes
                .push((same[0].0 as u32, same.iter().map(|(_, weight)| weight).sum::<f64>() / total));
        }
        self.action.push(action as u32);
        self.entry_ends.push(self.outcomes.len());
        self.payoffs.push(payoffs);
    }
}

pub(super) fn generate(
    shape: Shape,
    second: Second,
    seed: u64,
    list: impl Fn(usize, &mut Rows) + Sync,
) -> Result<Model> {
    let Shape { states, actions, successors } = shape;
    require!(states > 0 && actions > 0, "a model needs at least one state and one action");
    limits::at_most("the number of state-action pairs", states.saturating_mul(actions), MAX_INDEX)?;
    let rows = states * actions;
    limits::fits_in_memory("the model", rows as f64 * (48.0 + 12.0 * successors as f64))?;
    let mut layer = Layer {
        first_row: vec![0],
        first_entry: vec![0],
        next: Vec::with_capacity(rows * successors),
        probability: Vec::with_capacity(rows * successors),
        ..Layer::default()
    };
    let mut payoffs = [Vec::with_capacity(rows), Vec::with_capacity(rows)];
    let piece_states = PIECE_ENTRIES.div_ceil(actions * successors);
    let piece = |index: usize| {
        let (row_ends, action, entry_ends, payoffs, outcomes) = Default::default();
        let mut rows = Rows {
            random: random_stream(seed, index as u64),
            row_ends,
            action,
            entry_ends,
            payoffs,
            outcomes,
        };
        for state in index * piece_states..states.min((index + 1) * piece_states) {
            list(state, &mut rows);
            rows.row_ends.push(rows.action.len());
        }
        rows
    };
    for batch in (0..states.div_ceil(piece_states))
        .collect::<Vec<_>>()
        .chunks(PIECES_FOR_THREAD * rayon::current_num_threads())
    {
        for rows in batch.par_iter().map(|&index| piece(index)).collect::<Vec<_>>() {
            let (rows_before, entries_before) = (layer.row_count(), layer.entry_count());
            layer.first_row.extend(rows.row_ends.iter().map(|end| (rows_before + end) as u32));
            layer.first_entry.extend(rows.entry_ends.iter().map(|end| entries_before + end));
            layer.action.extend(rows.action);
            layer.next.extend(rows.outcomes.iter().map(|(next, _)| next));
            layer.probability.extend(rows.outcomes.iter().map(|(_, probability)| probability));
            (0..2).for_each(|signal| payoffs[signal].extend(rows.payoffs.iter().map(|paid| paid[signal])));
        }
    }
    let [reward, by_row] = payoffs;
    let (name, second) = match second {
        Second::Row(name) => (name, Payoffs::Row(by_row)),
        Second::OnArrival(name, paid) => (name, Payoffs::NextState((0..states).map(paid).collect())),
    };
    layer.payoffs = vec![Payoffs::Row(reward), second];
    Ok(Model::from_layer(layer, actions, &["reward", name]))
}
