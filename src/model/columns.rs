//! A model before it is sorted: what every reader and builder fills in.

use super::limits::{self, MAX_PAYOFF};
use super::rounding::check_probability;
use super::{Faults, Interner, Model, ModelOptions, assemble};
use crate::Result;
use crate::error::require;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Weights {
    #[default]
    Probabilities,
    Counts,
}

/// Transitions as parallel columns, in any order. An optional column is empty or as long as the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    pub state_labels: Interner,
    pub action_labels: Interner,
    pub state: Vec<u32>,
    pub action: Vec<u32>,
    pub next: Vec<u32>,
    pub weights: Weights,
    pub weight: Vec<f64>,
    /// The reward first.
    pub signals: Vec<(String, Vec<f64>)>,
    pub step: Vec<u32>,
    /// NaN where it is not given.
    pub radius: Vec<f64>,
    pub terminated: Vec<bool>,
    /// Which of several sampled models the transition belongs to.
    pub sample: Vec<u32>,
    /// Where in a text file it stands.
    pub line: Vec<u32>,
    pub unusable: Vec<(String, String)>,
}

impl Columns {
    /// Refuses a model that could not be read and sorted in the memory that there is.
    pub fn check_room(transitions: f64, signals: usize) -> Result<()> {
        limits::fits_in_memory("the model", transitions * (48 + 16 * signals) as f64)
    }

    pub fn check_weight(&self, weight: f64) -> Result<()> {
        if self.weights == Weights::Probabilities {
            return check_probability(weight);
        }
        require!(
            (0.0..=MAX_PAYOFF).contains(&weight),
            "the count is {weight}, but must be a number from 0 up"
        );
        Ok(())
    }

    pub fn build(self, options: &ModelOptions) -> Result<Model> {
        self.build_noting(options, &mut Faults::default())
    }

    /// The model means nothing if any fault was noted. A weight of NaN stands for one that was noted before.
    pub fn build_noting(self, options: &ModelOptions, faults: &mut Faults) -> Result<Model> {
        require!(!self.signals.is_empty(), "a model needs at least one signal, its reward");
        super::check_distinct(&self.signals)?;
        assemble::assemble(self, options, faults)
    }
}
