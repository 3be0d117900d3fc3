//! What all rows of one step share: the value of arriving in each node, and where the adversary would send mass.

use super::wasserstein::Hulls;
use crate::layout::{Blend, Layout, Scalar};
use crate::model::{Layer, PayoffKind};

pub(super) struct Stage<'a, T> {
    pub layout: &'a Layout,
    pub layer: &'a Layer,
    pub blend: &'a Blend,
    /// For each node, the payoff for entering it plus its discounted value, less a constant.
    pub arrival: &'a [T],
    /// If the adversary jumps anywhere: for each copy of the nodes, those from the lowest arrival value up, as many as
    /// any row can need.
    lowest_nodes: Vec<Vec<u32>>,
    /// Whether a listed move can earn more than an unlisted one into the same node.
    pub pays_by_entry: bool,
    pub hulls: Option<Hulls<'a, T>>,
}

impl<'a, T: Scalar> Stage<'a, T> {
    pub fn new(
        layout: &'a Layout,
        layer: usize,
        blend: &'a Blend,
        arrival: &'a [T],
        hull_depth: usize,
    ) -> Self {
        let (layer, signals) = (&layout.problem.layers()[layer], layout.problem.signals());
        let by_entry = |signal: usize| layer.payoffs[signals[signal].column].kind() == PayoffKind::Transition;
        let pays_by_entry = blend.terms.iter().any(|&(signal, _)| by_entry(signal));
        let needed = match pays_by_entry && layout.problem.set().jumps_anywhere() {
            true => 1 + layer.first_entry.windows(2).map(|row| row[1] - row[0]).max().unwrap_or(0),
            false => 1,
        };
        let size = layout.problem.table().copy_size();
        let copies = (0..arrival.len()).step_by(size).filter(|_| layout.problem.set().jumps_anywhere());
        let lowest_nodes =
            copies.map(|first| lowest(arrival, first as u32..(first + size) as u32, needed)).collect();
        let hulls = layout.space.as_ref().map(|space| Hulls::new(space, arrival, hull_depth));
        Self { layout, layer, blend, arrival, lowest_nodes, pays_by_entry, hulls }
    }

    /// If the adversary can reach every node: for each copy, the lowest of them first.
    #[inline]
    pub fn lowest_nodes(&self) -> &[Vec<u32>] {
        &self.lowest_nodes
    }

    /// The lowest node that a row does not list, if moving there for `payoff` is worse than `listed`.
    pub fn worse_unlisted(&self, row: usize, payoff: T, listed: T) -> Option<(u32, T)> {
        let nodes = &self.lowest_nodes[self.layout.problem.table().copy_of(self.layer.any_next(row))];
        let moves = nodes.iter().map(|&node| (node, payoff + self.arrival[node as usize]));
        moves.take_while(|&(_, value)| value < listed).find(|&(node, _)| !self.layer.lists(row, node))
    }
}

fn lowest<T: Scalar>(values: &[T], nodes: std::ops::Range<u32>, count: usize) -> Vec<u32> {
    if count == 1 {
        let lower =
            |best: (u32, T), (node, &value): (u32, &T)| if value < best.1 { (node, value) } else { best };
        let own = &values[nodes.start as usize..];
        return vec![nodes.clone().zip(own).fold((nodes.start, own[0]), lower).0];
    }
    let order =
        |a: &u32, b: &u32| values[*a as usize].wide().total_cmp(&values[*b as usize].wide()).then(a.cmp(b));
    let mut nodes: Vec<u32> = nodes.collect();
    if count < nodes.len() {
        nodes.select_nth_unstable_by(count, order);
        nodes.truncate(count);
    }
    nodes.sort_unstable_by(order);
    nodes
}
