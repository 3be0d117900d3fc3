//! The worst case of each row at one step.

use super::wasserstein::Transport;
use super::{chi_squared, kl, tv};
use crate::backend::Turn;
use crate::model::{Kernel, Layer, Problem, Signal};

/// One thing that can follow an action. Its value is the payoff plus all that comes after.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    pub node: usize,
    /// The listed entry that it is, unless the adversary chose the node.
    pub entry: Option<usize>,
    pub probability: f64,
    pub value: f64,
}

fn mean(law: &[Outcome]) -> f64 {
    law.iter().map(|outcome| outcome.probability * outcome.value).sum()
}

pub(super) struct WorstCase {
    pub value: f64,
    pub law: Vec<Outcome>,
}

pub(super) struct Operator<'a> {
    problem: &'a Problem,
    layer: &'a Layer,
    weights: &'a [f64],
    /// For each node, the discounted value of what follows a move into it.
    future: Vec<f64>,
    /// That plus the payoff for arriving there.
    arrival: Vec<f64>,
    /// The nodes from the lowest arrival value up.
    ranking: Vec<usize>,
    transport: Option<Transport>,
}

impl<'a> Operator<'a> {
    /// For a weighted sum of signals whose values at the next step are `later`.
    pub fn new(problem: &'a Problem, turn: Turn, weights: &'a [f64], later: &[f64]) -> Self {
        let (layer, nodes) = (&problem.layers()[turn.layer], 0..problem.node_count());
        let future =
            |node: usize| if turn.continues(problem, node) { problem.discount() * later[node] } else { 0.0 };
        let future: Vec<f64> = nodes.clone().map(future).collect();
        let paid = |node: usize| blend(problem, weights, |signal| signal.on_arrival(layer, node));
        let arrival: Vec<f64> = nodes.clone().map(|node| paid(node) + future[node]).collect();
        let mut ranking: Vec<usize> = nodes.collect();
        ranking.sort_by(|&a, &b| arrival[a].total_cmp(&arrival[b]));
        let transport = problem.geometry().map(|geometry| Transport::new(geometry, &arrival));
        Self { problem, layer, weights, future, arrival, ranking, transport }
    }

    pub fn worst_case(&self, row: usize) -> WorstCase {
        let layer = self.layer;
        let outcome = |entry: usize| {
            let node = layer.next[entry] as usize;
            let payoff = blend(self.problem, self.weights, |signal| signal.listed(layer, row, entry));
            Outcome {
                node,
                entry: Some(entry),
                probability: layer.probability[entry],
                value: payoff + self.future[node],
            }
        };
        let mut listed: Vec<Outcome> = layer.entries(row).map(outcome).collect();
        let radius = self.problem.row_radius(layer, row);
        let set = self.problem.row_set(layer, row);
        if !set.needs_impossible_entries() {
            listed.retain(|outcome| outcome.probability > 0.0);
        }
        if set.jumps_anywhere() {
            listed.extend(self.lowest_unlisted(row));
        }
        let law = match set.kernel {
            Kernel::Nominal => listed,
            Kernel::TvListed | Kernel::TvAnywhere => tv::worst_law(listed, radius),
            Kernel::ChiSquared => chi_squared::worst_law(&listed, radius),
            Kernel::Kl => kl::worst_law(&listed, radius),
            Kernel::Wasserstein => {
                let transport = self.transport.as_ref().expect("a Wasserstein set has a geometry");
                transport.worst_law(&listed, radius, &self.arrival)
            }
        };
        WorstCase { value: mean(&law), law }
    }

    fn lowest_unlisted(&self, row: usize) -> Option<Outcome> {
        let node = *self.ranking.iter().find(|&&node| !self.layer.lists(row, node as u32))?;
        let payoff = blend(self.problem, self.weights, |signal| signal.unlisted(self.layer, row));
        Some(Outcome { node, entry: None, probability: 0.0, value: payoff + self.arrival[node] })
    }
}

fn blend(problem: &Problem, weights: &[f64], payoff: impl Fn(Signal) -> f64) -> f64 {
    problem.signals().iter().zip(weights).map(|(&signal, weight)| weight * payoff(signal)).sum()
}
