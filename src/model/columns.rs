//! A model before it is sorted: what every reader and builder fills in.

use super::limits::{self, MAX_PAYOFF};
use super::rounding::check_probability;
use super::{Faults, Interner, Model, ModelOptions, assemble};
use crate::Result;
use crate::error::require;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Weights {
    #[default]
    Probabilities,
    Counts,
    /// There are none. The law follows from the signals `lower` and `upper`.
    Intervals,
}

impl Weights {
    #[inline]
    pub fn check(self, weight: f64) -> Result<()> {
        match self {
            Self::Probabilities => return check_probability(weight).map(drop),
            Self::Intervals => return Ok(()),
            Self::Counts => {}
        }
        require!(
            (0.0..=MAX_PAYOFF).contains(&weight),
            "the count is {weight}, but must be a number from 0 up"
        );
        Ok(())
    }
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
    /// Whether none of the signals is the reward.
    pub lacks_reward: bool,
    /// Whether any column of numbers was taken as a signal, so that some may not have been meant as one.
    pub may_hold_notes: bool,
    pub step: Vec<u32>,
    /// NaN where it is not given.
    pub radius: Vec<f64>,
    pub terminated: Vec<bool>,
    /// Which of several sampled models the transition belongs to.
    pub sample: Vec<u32>,
    /// Where in a text file it stands.
    pub line: Vec<u32>,
    pub unusable: Vec<(String, String)>,
    pub notices: Vec<String>,
}

/// Some lines of a column, which stays empty if it is.
pub(crate) fn picked<T: Clone>(column: &[T], lines: &[usize]) -> Vec<T> {
    if column.is_empty() { Vec::new() } else { lines.iter().map(|&line| column[line].clone()).collect() }
}

impl Columns {
    /// Refuses a model that could not be read and sorted in the memory that there is.
    pub fn check_room(transitions: f64, signals: usize) -> Result<()> {
        limits::fits_in_memory("the model", transitions * (48 + 16 * signals) as f64)
    }

    /// Where `lower` and `upper` are among the signals.
    pub fn bounds(&self) -> Option<[usize; 2]> {
        super::find_bounds(self.signals.iter().map(|(name, _)| name.as_str()))
    }

    pub fn build(self, options: &ModelOptions) -> Result<Model> {
        self.build_noting(options, &mut Faults::default())
    }

    /// The model means nothing if any fault was noted. A weight of NaN stands for one that was noted before.
    pub fn build_noting(self, options: &ModelOptions, faults: &mut Faults) -> Result<Model> {
        require!(
            self.lacks_reward || !self.signals.is_empty(),
            "a model needs at least one signal, its reward"
        );
        super::check_distinct(&self.signals)?;
        assemble::assemble(self, options, faults)
    }
}
