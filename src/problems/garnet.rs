//! Random sparse models.

use rand::RngExt;
use rand_distr::Exp1;

use super::rows::{Second, Shape, generate};
use crate::Result;
use crate::error::require;
use crate::model::Model;

/// A random model whose rows each lead to a few distinct states, with probabilities uniform on the simplex.
///
/// Its signals are `reward` and `utility`, each uniform from 0 to 1 for every state and action.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Garnet {
    states: usize,
    actions: usize,
    branching: usize,
    mixed: bool,
    seed: u64,
}

impl Garnet {
    /// With `branching` successors in every row.
    pub fn new(states: usize, actions: usize, branching: usize) -> Self {
        Self { states, actions, branching, mixed: false, seed: 0 }
    }

    /// Which of the models of this shape. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether to draw each row's length log-uniformly, from 1 to `branching`.
    pub fn mixed_lengths(self, mixed: bool) -> Self {
        Self { mixed, ..self }
    }

    /// Draws the model.
    pub fn build(self) -> Result<Model> {
        let Self { states, actions, branching, mixed, seed } = self;
        require!(
            (1..=states).contains(&branching),
            "the branching is {branching}, but must be from 1 to the number of states, {states}"
        );
        generate(Shape { states, actions, successors: branching }, Second::Row("utility"), seed, |_, rows| {
            for action in 0..actions {
                let random = &mut rows.random;
                let length =
                    if mixed { ((branching + 1) as f64).powf(random.random()) as usize } else { branching };
                let successors = rand::seq::index::sample(random, states, length.clamp(1, branching));
                let mut outcomes: Vec<(usize, f64)> =
                    successors.iter().map(|next| (next, random.sample(Exp1))).collect();
                let payoffs = [random.random(), random.random()];
                rows.add(action, payoffs, &mut outcomes);
            }
        })
    }
}
