//! Whether the adversary can take all mass off some outcomes of a row, which changes what a policy can force.

use super::game::Game;
use crate::backend::Diversion;
use crate::model::TRACE;

/// A test of an outcome, from its node and its payoff. It must not fail for a lower payoff where it passes for a higher.
pub(super) type Test<'a> = &'a dyn Fn(usize, f64) -> bool;

/// A radius that is typed as the sum of some probabilities should equal it.
const TYPED: f64 = 1.0 + 16.0 * f64::EPSILON;

pub(super) struct Avoidance {
    /// Where distance counts, the nodes along the first axis.
    along_axis: Vec<u32>,
}

impl Avoidance {
    pub fn new(game: &Game) -> Self {
        let Some(geometry) = game.problem.geometry() else { return Self { along_axis: Vec::new() } };
        let mut along_axis: Vec<u32> = game.nodes().map(|node| node as u32).collect();
        along_axis.sort_by(|&a, &b| geometry.point(a as usize)[0].total_cmp(&geometry.point(b as usize)[0]));
        Self { along_axis }
    }

    /// The nominal probability of the outcomes that are not spared, unless the adversary can avoid them all.
    pub fn unavoidable(&self, game: &Game, row: usize, spared: Test) -> Option<f64> {
        let (lost, strain) = self.strain(game, row, spared);
        (strain > TYPED).then_some(lost)
    }

    /// Whether a shared radius is too small to avoid them in all of some rows at once.
    pub fn is_unavoidable_in_a_mix(
        &self,
        game: &Game,
        rows: impl Iterator<Item = usize>,
        spared: Test,
    ) -> bool {
        game.is_shared && rows.map(|row| self.strain(game, row, spared).1).sum::<f64>() > TYPED
    }

    /// The nominal probability of the outcomes that are not spared, and the share of the radius that it takes to avoid them.
    fn strain(&self, game: &Game, row: usize, spared: Test) -> (f64, f64) {
        let (problem, layer) = (game.problem, game.layer);
        let is_spared = |to: &Diversion| spared(to.node, game.payoff(row, to));
        let unwanted = || game.reachable(row).filter(|to| to.probability > 0.0 && !is_spared(to));
        let lost: f64 = unwanted().map(|to| to.probability).sum();
        let (set, radius) = (problem.row_set(layer, row), problem.row_radius(layer, row));
        if lost == 0.0 || !set.has_room() {
            return (lost, if lost == 0.0 { 0.0 } else { f64::INFINITY });
        }
        let is_haven = |node: usize| is_spared(&Diversion { node, entry: None, probability: 0.0 });
        let has_unlisted_haven = || {
            let beside = problem.table().nodes_beside(layer.any_next(row));
            set.reaches_unlisted() && beside.filter(|&node| !layer.lists(row, node as u32)).any(is_haven)
        };
        let is_possible = if let Some(geometry) = problem.geometry() {
            // In units of the budget.
            let mut left = TYPED.powf(geometry.order);
            unwanted().all(|to| {
                let farthest = radius * (left / to.probability).powf(1.0 / geometry.order);
                left -= to.probability
                    * (self.nearest(game, to.node, farthest, is_haven) / radius).powf(geometry.order);
                left >= 0.0
            })
        } else if set.is_box() {
            let bounds = problem.row_bounds(layer, row);
            let of = |to: Diversion| bounds.of(to.entry.expect("it is listed"));
            let room = || game.reachable(row).filter(is_spared).map(|to| of(to)[1]).sum::<f64>();
            unwanted().all(|to| of(to)[0] == 0.0) && (room() >= 1.0 - TRACE || has_unlisted_haven())
        } else {
            let strain = set.radius_to_avoid(lost.min(1.0)) / radius;
            let has_haven = || game.reachable(row).any(|to| is_spared(&to)) || has_unlisted_haven();
            return (lost, if strain <= TYPED && has_haven() { strain } else { f64::INFINITY });
        };
        (lost, if is_possible { 1.0 } else { f64::INFINITY })
    }

    /// The distance to the nearest haven in a node's copy; infinite if that is beyond `farthest`.
    fn nearest(&self, game: &Game, from: usize, farthest: f64, is_haven: impl Fn(usize) -> bool) -> f64 {
        let geometry = game.problem.geometry().expect("distance counts");
        let offset = |node: &u32| geometry.point(*node as usize)[0] - geometry.point(from)[0];
        let (before, after) =
            self.along_axis.split_at(self.along_axis.partition_point(|node| offset(node) < 0.0));
        let beside = game.problem.table().nodes_beside(from);
        let mut nearest = f64::INFINITY;
        for side in [&mut after.iter() as &mut dyn Iterator<Item = &u32>, &mut before.iter().rev()] {
            for node in side {
                if offset(node).abs() > nearest.min(farthest * (1.0 + 1e-9)) {
                    break;
                }
                if beside.contains(&(*node as usize)) && is_haven(*node as usize) {
                    nearest = nearest.min(geometry.distance(from, *node as usize));
                }
            }
        }
        nearest
    }
}
