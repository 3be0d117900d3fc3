//! The two bounds at the start distribution, for any floor. All values are in the units of the tables.

use super::cell::Cell;
use super::demand::Demand;
use super::polygon::{tie, top};
use crate::backend::memory::{Pair, blend};

/// The relative error that one step's arithmetic may add to a cut.
const STEP_ROUNDING: f64 = 4e-15;
/// The bound divides by the reward's weight, so it is also tried where that stays above each of these.
const LEAST_REWARD_WEIGHTS: [f64; 3] = [1e-3, 1e-6, 1e-9];

const BISECTIONS: usize = 24;

/// One edge of one node's set, scaled by the node's mass.
struct Edge {
    weight: f64,
    node: usize,
    /// The node's level at its richer and its safer end.
    levels: Pair,
    /// Where it ends in the sum.
    reached: Pair,
}

/// The mean of the nodes' sets, whose boundary is all their edges in order of weight.
struct Sum {
    richest: Pair,
    edges: Vec<Edge>,
}

impl Sum {
    fn new<C: AsRef<[Pair]>>(sets: impl Iterator<Item = (usize, f64, C)>) -> Self {
        let (mut richest, mut edges) = ([0.0; 2], Vec::new());
        for (node, mass, corners) in sets {
            let (corners, mut weight) = (corners.as_ref(), 0.0f64);
            richest = [0, 1].map(|signal| richest[signal] + mass * corners[0][signal]);
            for edge in corners.windows(2) {
                // Rounding must not put a node's edges out of order.
                weight = weight.max(tie(edge[0], edge[1]));
                let reached = [0, 1].map(|signal| mass * (edge[1][signal] - edge[0][signal]));
                edges.push(Edge { weight, node, levels: [edge[0][1], edge[1][1]], reached });
            }
        }
        edges.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        let mut change = [0.0; 2];
        for edge in &mut edges {
            change = [0, 1].map(|signal| change[signal] + edge.reached[signal]);
            edge.reached = [0, 1].map(|signal| richest[signal] + change[signal]);
        }
        Self { richest, edges }
    }

    /// The edge at a level and the share of it that lies below; `None` if the richest pair reaches the level.
    fn locate(&self, level: f64) -> Option<(usize, f64)> {
        let last = self.edges.len().checked_sub(1).filter(|_| level > self.richest[1])?;
        let index = self.edges.partition_point(|edge| edge.reached[1] < level);
        if index > last {
            return Some((last, 1.0));
        }
        let from = self.before(index)[1];
        Some((index, (level - from) / (self.edges[index].reached[1] - from)))
    }

    fn before(&self, index: usize) -> Pair {
        index.checked_sub(1).map_or(self.richest, |before| self.edges[before].reached)
    }

    fn weight_at(&self, level: f64) -> f64 {
        self.locate(level).map_or(0.0, |(index, _)| self.edges[index].weight)
    }
}

pub(super) struct Start<'a> {
    masses: &'a [f64],
    cells: &'a [Cell],
    secured: Sum,
    bounded: Sum,
    /// The error allowed for in any blend.
    rounding: f64,
}

fn live<'a>(masses: &'a [f64], cells: &'a [Cell]) -> impl Iterator<Item = (usize, f64, &'a Cell)> {
    let nodes = masses.iter().zip(cells).enumerate().map(|(node, (&mass, cell))| (node, mass, cell));
    nodes.filter(|(_, mass, cell)| *mass > 0.0 && !cell.corners.is_empty())
}

impl<'a> Start<'a> {
    /// Rounding grows as the root of `depth`, and `doubt` is any other error in the cuts.
    pub fn new(masses: &'a [f64], cells: &'a [Cell], depth: f64, doubt: f64) -> Self {
        let secured = Sum::new(live(masses, cells).map(|(node, mass, cell)| (node, mass, &cell.corners)));
        let bounded =
            Sum::new(live(masses, cells).map(|(node, mass, cell)| (node, mass, cell.cuts.corners())));
        let size = |(_, mass, cell): (usize, f64, &Cell)| {
            mass * (cell.corners[0][0].abs() + top(&cell.corners).abs() + 1.0)
        };
        let rounding = doubt + STEP_ROUNDING * depth.sqrt() * live(masses, cells).map(size).sum::<f64>();
        Self { masses, cells, secured, bounded, rounding }
    }

    /// The level of the richest policy, and the highest level.
    pub fn levels(&self) -> Pair {
        [self.secured.richest[1], self.secured.before(self.secured.edges.len())[1]]
    }

    /// The reward that plans secure while they keep a floor, or keep as near to it as they can.
    pub fn reward(&self, floor: f64) -> f64 {
        self.secured.locate(floor).map_or(self.secured.richest[0], |(index, share)| {
            blend(share, [self.secured.before(index)[0], self.secured.edges[index].reached[0]])
        })
    }

    /// For each node, the slack that gives [`Self::reward`]. A node with no mass gets the one for the same weight.
    pub fn slacks(&self, floor: f64) -> Vec<f64> {
        let weight = self.secured.weight_at(floor);
        let level = |(cell, &mass): (&Cell, &f64)| match cell.corners.first() {
            Some(_) if mass == 0.0 => super::polygon::best_corner(&cell.corners, weight)[1],
            richest => richest.map_or(0.0, |richest| richest[1]),
        };
        let mut levels: Vec<f64> = self.cells.iter().zip(self.masses).map(level).collect();
        if let Some((index, share)) = self.secured.locate(floor) {
            self.secured.edges[..index].iter().for_each(|edge| levels[edge.node] = edge.levels[1]);
            levels[self.secured.edges[index].node] = blend(share, self.secured.edges[index].levels);
        }
        let slack = |(cell, level): (&Cell, f64)| cell.corners.last().map_or(0.0, |safest| safest[1] - level);
        self.cells.iter().zip(levels).map(slack).collect()
    }

    fn mean(&self, of: impl Fn(&Cell) -> f64) -> f64 {
        live(self.masses, self.cells).map(|(_, mass, cell)| mass * of(cell)).sum()
    }

    /// No policy that keeps the floor has a higher reward.
    pub fn bound(&self, floor: f64) -> f64 {
        let best = self.bounded.weight_at(floor);
        let mut weights: Vec<f64> =
            LEAST_REWARD_WEIGHTS.iter().map(|least| best.min(1.0 - least)).chain([0.0]).collect();
        weights.dedup();
        let at = |weight: f64| {
            (self.mean(|cell| cell.cuts.at(weight)) + self.rounding - weight * floor) / (1.0 - weight)
        };
        weights.into_iter().map(at).fold(f64::INFINITY, f64::min)
    }

    /// The weight at which the gap at a floor shows.
    pub fn weight(&self, floor: f64) -> f64 {
        self.secured.weight_at(floor).min(1.0 - LEAST_REWARD_WEIGHTS[2])
    }

    /// The weights on either side of [`Self::weight`] at which the bound would exceed the reward by `gap` even if
    /// plans were perfect. The weight that proves the best bound lies between them.
    pub fn weights_within(&self, floor: f64, gap: f64) -> Pair {
        let most = self.reward(floor) + gap;
        [0.0, 1.0 - LEAST_REWARD_WEIGHTS[2]].map(|mut outside| {
            let mut inside = self.weight(floor);
            for _ in 0..BISECTIONS {
                let weight = (inside + outside) / 2.0;
                let within = self.mean(|cell| cell.lower(weight)) <= blend(weight, [most, floor]);
                *(if within { &mut inside } else { &mut outside }) = weight;
            }
            inside
        })
    }

    /// How far apart the two bounds on the blend are.
    pub fn gap(&self, weight: f64) -> f64 {
        self.mean(|cell| cell.gap(weight))
    }

    /// Shares demands on the start among its nodes.
    pub fn share(&self, demands: &[Demand]) -> Vec<Vec<Demand>> {
        let mut shared = vec![Vec::new(); self.cells.len()];
        for (node, mass, _) in live(self.masses, self.cells) {
            shared[node].extend(demands.iter().map(|demand| Demand { mass: mass * demand.mass, ..*demand }));
        }
        shared
    }
}
