//! What is known of the pairs that policies attain from one state at one step.

use super::polygon::{Cut, Cuts, best_corner, corners_among, top};
use crate::backend::memory::{Pair, blend};

/// A row, and the slack that each of its outcomes is handed.
///
/// Sets only grow and their tops never move, so a plan secures at least its pair however the later steps change.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub row: usize,
    /// Empty if the level says it all, as it may in the safest plan and the richest.
    pub slacks: Vec<f32>,
    /// The level to keep after a move that has no slack of its own.
    pub level: f64,
}

/// Empty at a terminal node.
#[derive(Clone, Debug, Default)]
pub(super) struct Cell {
    /// Each is secured by its plan.
    pub corners: Vec<Pair>,
    pub plans: Vec<Plan>,
    /// No policy passes them.
    pub cuts: Cuts,
    /// For each row of the node: no policy that begins with it passes these.
    pub row_cuts: Vec<Cuts>,
}

impl Cell {
    /// From plans that include the best for each signal alone.
    pub fn new(candidates: Vec<(Pair, Plan)>, row_cuts: Vec<Cuts>) -> Self {
        let mut cell = Self { row_cuts, ..Self::default() };
        cell.replace_plans(candidates);
        if let Some(richest) = cell.corners.first() {
            cell.cuts = Cuts::around(&[[richest[0], top(&cell.corners)]]);
        }
        cell
    }

    /// The set that holds only 0, for an episode that is over.
    pub fn ended() -> Self {
        Self { corners: vec![[0.0; 2]], cuts: Cuts::around(&[[0.0; 2]]), ..Self::default() }
    }

    /// Its two polygons as they look from the step before, with no plans.
    pub fn faded(&self, factor: f64) -> Self {
        let corners = self.corners.iter().map(|corner| corner.map(|value| factor * value)).collect();
        Self { corners, cuts: self.cuts.scaled(factor), ..Self::default() }
    }

    pub fn add(&mut self, candidates: impl IntoIterator<Item = (Pair, Plan)>) {
        let top = top(&self.corners);
        // Rounding must not raise the top, from which every slack is measured.
        let candidates =
            candidates.into_iter().map(|([reward, level], plan)| ([reward, level.min(top)], plan));
        let all = self.corners.drain(..).zip(self.plans.drain(..)).chain(candidates).collect();
        self.replace_plans(all);
    }

    pub fn replace_plans(&mut self, candidates: Vec<(Pair, Plan)>) {
        (self.corners, self.plans) = corners_among(candidates, |(pair, _)| *pair).into_iter().unzip();
    }

    /// Cuts the set at some weights, by the highest of its rows' bounds.
    pub fn cut_at(&mut self, weights: impl Iterator<Item = f64>) {
        let highest =
            |weight| self.row_cuts.iter().map(|cuts| cuts.at(weight)).fold(f64::NEG_INFINITY, f64::max);
        self.cuts.add(weights.map(|weight| Cut { weight, value: highest(weight), node: 0 }));
    }

    pub fn lower(&self, weight: f64) -> f64 {
        blend(weight, best_corner(&self.corners, weight))
    }

    pub fn gap(&self, weight: f64) -> f64 {
        (self.cuts.at(weight) - self.lower(weight)).max(0.0)
    }

    pub fn bytes(&self) -> usize {
        let plans = self.plans.iter().map(|plan| size_of::<(Pair, Plan)>() + size_of_val(&plan.slacks[..]));
        let cuts = self
            .row_cuts
            .iter()
            .chain([&self.cuts])
            .map(|cuts| size_of::<Cuts>() + size_of_val(cuts.as_slice()));
        size_of::<Self>() + plans.chain(cuts).sum::<usize>()
    }
}
