//! One step's policies and records, and their edits as the trait states them.

use super::nodes;
use crate::backend::{Edit, GRACE, STRAY_SHARE, Tilt, UNREACHED, UNVISITED};
use crate::model::Layer;

pub(super) struct Table {
    pub layer: usize,
    pub weight: f64,
    /// By row, as are the next two.
    pub held: Vec<f64>,
    kept: Vec<f64>,
    mix: Vec<f64>,
    pub signals: Vec<SignalRecord>,
}

#[derive(Clone)]
pub(super) struct SignalRecord {
    pub q: Vec<f64>,
    /// The values at the next step, which fix the worst laws.
    pub later: Vec<f64>,
    pub occupancy: Vec<f64>,
    pub average: Vec<f64>,
}

fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

impl Table {
    pub fn new(index: usize, layer: &Layer, signals: usize) -> Self {
        let by_row = || vec![0.0; layer.row_count()];
        let by_node = || vec![0.0; nodes(layer).len()];
        let blank = SignalRecord { q: by_row(), later: by_node(), occupancy: by_node(), average: by_node() };
        Self {
            layer: index,
            weight: 1.0,
            held: by_row(),
            kept: by_row(),
            mix: by_row(),
            signals: vec![blank; signals],
        }
    }

    /// A node's action probabilities after a tilt.
    fn tilted(&self, layer: &Layer, tilt: &Tilt, node: usize) -> Vec<f64> {
        let shares = self.signals.iter().zip(&tilt.share);
        let usual: f64 = shares.map(|(signal, share)| share * (signal.average[node] + UNREACHED)).sum();
        let logit = |row: usize| -> f64 {
            if self.held[row] == 0.0 && !tilt.revives() {
                return f64::NEG_INFINITY;
            }
            let say = |signal: &SignalRecord| (signal.occupancy[node] + UNREACHED) / usual + STRAY_SHARE;
            self.signals.iter().zip(&tilt.pull).map(|(signal, pull)| pull * say(signal) * signal.q[row]).sum()
        };
        let top = layer.rows(node).map(logit).fold(f64::NEG_INFINITY, f64::max);
        let weight = |row: usize| {
            let logit = logit(row) - top;
            let before = if tilt.afresh { 1.0 } else { self.held[row] };
            f64::max(before * logit.exp(), tilt.floor * (tilt.boost * logit + GRACE).min(0.0).exp())
        };
        let mut weights: Vec<f64> = layer.rows(node).map(weight).collect();
        normalise(&mut weights);
        weights
    }

    pub fn add_changes(&self, layer: &Layer, tilt: &Tilt, changes: &mut [f64]) {
        for node in nodes(layer) {
            for (row, probability) in layer.rows(node).zip(self.tilted(layer, tilt, node)) {
                for (change, signal) in changes.iter_mut().zip(&self.signals) {
                    *change +=
                        self.weight * signal.occupancy[node] * signal.q[row] * (probability - self.held[row]);
                }
            }
        }
    }

    pub fn edit(&mut self, layer: &Layer, edit: Edit) {
        for node in nodes(layer) {
            let rows = layer.rows(node);
            match edit {
                Edit::Tilt(tilt) => {
                    let tilted = self.tilted(layer, tilt, node);
                    self.held[rows].copy_from_slice(&tilted);
                }
                Edit::Prune(least) => {
                    let own = &mut self.held[rows];
                    let cut = least * own.iter().copied().fold(0.0, f64::max);
                    own.iter_mut().filter(|probability| **probability < cut).for_each(|low| *low = 0.0);
                    normalise(own);
                }
                Edit::Keep => rows.for_each(|row| self.kept[row] = self.held[row]),
                Edit::Restore => rows.for_each(|row| self.held[row] = self.kept[row]),
                Edit::ClearMix => self.mix[rows].fill(0.0),
                Edit::AddToMix(share) => {
                    let mass = share * (self.signals[0].occupancy[node] + UNVISITED);
                    rows.for_each(|row| self.mix[row] += mass * self.held[row]);
                }
                Edit::HoldMix => {
                    self.held[rows.clone()].copy_from_slice(&self.mix[rows.clone()]);
                    normalise(&mut self.held[rows]);
                }
            }
        }
    }
}
