//! A first outline of every cell, from the bound by prices.
//!
//! If both signals face the same law, a weight is handed on unchanged, and no game is needed: one worst case of the
//! blend bounds a row. That is the price bound, and doing it at several weights around the search's own price gives every
//! cell a polygon for the cost of a few plain passes. Games are then spent only where they gain.

use super::cell::Plan;
use super::polygon::{Cut, best_corner, top};
use super::stage::Stage;
use crate::backend::memory::{Pair, Row, blend};

/// The weights put these powers of 2 times the price on the level, and as many as far below it. Adversaries move a
/// weight by the ratio of their masses, which is seldom far from 1.
const OCTAVES: [f64; 6] = [0.3, 0.7, 1.2, 2.0, 3.0, 4.5];

pub(super) fn weights(price: f64) -> Vec<f64> {
    let octaves = OCTAVES.iter().rev().map(|own| -own).chain([0.0]).chain(OCTAVES);
    let ratios = octaves.map(|octave| price * octave.exp2());
    ratios.map(|ratio| ratio / (1.0 + ratio)).filter(|weight| 0.0 < *weight && *weight < 1.0).collect()
}

/// What the next step's sets offer at those weights.
pub(super) struct Outlook<'a> {
    weights: &'a [f64],
    /// By node and then weight: the bound, and the slack of the best corner.
    offers: Vec<(f64, f32)>,
}

fn offer(stage: &Stage, set: usize, weight: f64) -> (f64, f32) {
    let corners = stage.corners(set);
    (stage.bounds(set).at(weight), (top(corners) - best_corner(corners, weight)[1]) as f32)
}

impl<'a> Outlook<'a> {
    pub fn new(stage: &Stage, weights: &'a [f64]) -> Self {
        let of_node = |node: usize| weights.iter().map(move |&weight| offer(stage, node, weight));
        Self { weights, offers: (0..stage.nodes()).flat_map(of_node).collect() }
    }

    fn offer(&self, stage: &Stage, set: usize, at: usize) -> (f64, f32) {
        self.offers
            .get(set * self.weights.len() + at)
            .copied()
            .unwrap_or_else(|| offer(stage, set, self.weights[at]))
    }

    /// A cut of a row at each weight.
    pub fn cuts(&self, stage: &Stage, row: &Row) -> Vec<Cut> {
        let mut values = Vec::with_capacity(row.sets.len());
        let cut = |(at, &weight): (usize, &f64)| {
            values.clear();
            values.extend(
                row.sets
                    .iter()
                    .zip(&row.payoffs)
                    .map(|(&set, &paid)| blend(weight, paid) + self.offer(stage, set, at).0),
            );
            Cut { weight, value: stage.setting.referee.worst_mean(&row.nominal, &values), node: 0 }
        };
        self.weights.iter().enumerate().map(cut).collect()
    }

    /// The plan that takes the layer's row `index`, and goes on as is best at one of the weights.
    pub fn plan(&self, stage: &Stage, index: usize, row: &Row, at: usize) -> (Pair, Plan) {
        stage.secure(index, row, row.sets.iter().map(|&set| self.offer(stage, set, at).1).collect())
    }
}
