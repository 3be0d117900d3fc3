//! What is known of the pairs that policies attain from one state at one step.

use super::polygon::{Cut, Cuts, best_corner, corners_among, kinks, top};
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
    /// For each row of the node: no policy that begins with it passes these. Empty once the corners pass them all.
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

    /// The rows that may still add something, with their cuts.
    pub fn live_rows(&self) -> impl Iterator<Item = (usize, &Cuts)> {
        self.row_cuts.iter().enumerate().filter(|(_, cuts)| !cuts.is_empty())
    }

    /// Cuts the set by the highest of its rows' bounds: at some weights, and wherever two corners tie. A chord errs
    /// most where the best action changes, and the ties find those places without a game.
    pub fn cut_at(&mut self, weights: impl Iterator<Item = f64>) {
        if self.corners.is_empty() {
            return;
        }
        let asked = weights.map(|weight| Cut { weight, value: self.lower(weight), node: 0 });
        let secured: Vec<Cut> = kinks(&self.corners).chain(asked).collect();
        let mut highest = secured.clone();
        for cuts in self.row_cuts.iter_mut().filter(|cuts| !cuts.is_empty()) {
            let mut may_add = false;
            for (highest, secured) in highest.iter_mut().zip(&secured) {
                let bound = cuts.at(secured.weight);
                may_add |= bound >= secured.value;
                highest.value = highest.value.max(bound);
            }
            // Its bound is convex, so it is below what is secured between the kinks too.
            if !may_add {
                *cuts = Cuts::default();
            }
        }
        self.cuts.add(highest);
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
