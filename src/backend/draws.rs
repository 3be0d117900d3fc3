//! Evaluating one policy over a horizon on many models at once, which differ only in their probabilities.

use crate::Result;

/// A row that a node takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Take {
    /// Counted among the rows of the [`Walk`].
    pub row: u32,
    pub share: f64,
}

/// What the policy does at one step. A node that takes nothing is worth its end value.
#[derive(Debug, Default)]
pub(crate) struct Takes {
    /// For each node its first take, and then the number of takes.
    pub first: Vec<u32>,
    pub all: Vec<Take>,
}

/// All that the models share. It has only the rows that the policy takes at some step.
#[derive(Debug)]
pub(crate) struct Walk {
    pub horizon: usize,
    /// For each row its first entry, and then the number of entries.
    pub first_entry: Vec<u32>,
    pub next: Vec<u32>,
    /// By step. The last serves every later step too.
    pub takes: Vec<Takes>,
    /// By node.
    pub start: Vec<f64>,
    /// By signal, and for the second then by node.
    pub discounts: Vec<f64>,
    pub end_values: Vec<Vec<f64>>,
}

impl Walk {
    pub fn row_count(&self) -> usize {
        self.first_entry.len() - 1
    }

    pub fn takes_index(&self, step: usize) -> usize {
        step.min(self.takes.len() - 1)
    }
}

/// Each *lane* is one model. In every table the lane varies fastest.
pub(crate) trait Walker: Send {
    fn lanes(&self) -> usize;

    /// From the probabilities by entry, and the expected payoffs by signal and row, to the totals by signal.
    fn totals(&mut self, laws: &[f64], payoffs: &[f64]) -> Result<Vec<f64>>;
}
