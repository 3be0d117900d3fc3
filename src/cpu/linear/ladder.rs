//! A law on a few *rungs* of value, in place of its many nodes.
//!
//! Each node's mass is split between the rungs on either side of its value, so that the mean is kept. `E min(V, α)`
//! is then exact wherever `α` is a rung, and TV's dual is the best of those. A factored law needs one solve for each
//! rung, where it would need one for each node.

use crate::linear::{Basis, Dynamics, Law, TILT_RUNGS, TV_RUNGS};

/// Quantiles come from at most this many of the values. Any rungs are safe, and these miss theirs by about 1% of the nodes.
const MOST_SORTED: usize = 4096;

pub(super) struct Ladder {
    /// Rising, from the lowest value to the highest. There are at least two, which are equal if all values are.
    pub rungs: Vec<f64>,
}

impl Ladder {
    /// χ² and KL have even rungs on every back end. For TV, half of them are at quantiles, where values crowd.
    pub fn new(dynamics: &Dynamics, values: &[f64]) -> Self {
        let bottom = values.iter().copied().fold(f64::INFINITY, f64::min);
        let top = values.iter().copied().fold(bottom, f64::max);
        let even = if dynamics.is_tilted() { TILT_RUNGS } else { TV_RUNGS / 2 };
        let gap = (top - bottom) / (even - 1) as f64;
        let mut rungs: Vec<f64> = (0..even - 1).map(|rung| bottom + rung as f64 * gap).collect();
        if !dynamics.is_tilted() {
            let mut sorted: Vec<f64> =
                values.iter().copied().step_by(values.len().div_ceil(MOST_SORTED)).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            rungs.extend((1..=even).map(|rung| sorted[rung * sorted.len() / (even + 1)]));
            rungs.sort_unstable_by(f64::total_cmp);
        }
        rungs.dedup();
        rungs.retain(|&rung| rung < top || rung == bottom);
        rungs.push(top);
        Self { rungs }
    }

    /// The rungs on either side of a value, each with its share.
    #[inline]
    fn split(&self, value: f64) -> [(usize, f64); 2] {
        let upper = self.rungs.partition_point(|&rung| rung < value).clamp(1, self.rungs.len() - 1);
        let gap = self.rungs[upper] - self.rungs[upper - 1];
        let share = if gap > 0.0 { (value - self.rungs[upper - 1]) / gap } else { 0.0 };
        [(upper - 1, 1.0 - share), (upper, share)]
    }

    /// By rung, each feature's mass.
    pub fn masses(&self, law: &Law, values: &[f64], dimension: usize) -> Vec<f64> {
        let mut masses = vec![0.0; self.rungs.len() * dimension];
        for (node, &value) in values.iter().enumerate().filter(|(node, _)| !law.mix.span(*node).is_empty()) {
            let [(lower, to_lower), (_, to_upper)] = self.split(value);
            let (below, above) = masses[lower * dimension..][..2 * dimension].split_at_mut(dimension);
            if let Basis::Rows(_) = law.basis {
                law.add_masses(node, to_lower, below);
                law.add_masses(node, to_upper, above);
                continue;
            }
            for (feature, weight) in law.mix.row(node) {
                below[feature] += to_lower * weight;
                above[feature] += to_upper * weight;
            }
        }
        if let Basis::Inverse(factor) = &law.basis {
            factor.solve(&mut masses);
        }
        masses
    }

    /// For each node, the features' masses on it, each times `weight(feature, value)` at the rungs beside it.
    pub fn deliver(
        &self,
        law: &Law,
        values: &[f64],
        dimension: usize,
        weight: impl Fn(usize, f64) -> f64,
        arriving: &mut [f64],
    ) {
        let mut weights = Vec::with_capacity(self.rungs.len() * dimension);
        self.rungs
            .iter()
            .for_each(|&rung| weights.extend((0..dimension).map(|feature| weight(feature, rung))));
        if let Basis::Inverse(factor) = &law.basis {
            factor.solve(&mut weights);
        }
        let through = |column: usize, weights: &[f64]| match &law.basis {
            Basis::Rows(rows) => rows[column * dimension..].iter().zip(weights).map(|(a, b)| a * b).sum(),
            _ => weights[column],
        };
        for (node, mass) in arriving.iter_mut().enumerate() {
            let part = |(rung, share): (usize, f64)| {
                let weights = &weights[rung * dimension..][..dimension];
                share * law.mix.row(node).map(|(column, own)| own * through(column, weights)).sum::<f64>()
            };
            *mass = self.split(values[node]).into_iter().map(part).sum();
        }
    }
}
