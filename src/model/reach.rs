//! Which states end an episode, which the nominal model never gets to, and where an adversary can.

use super::{Label, Layer, Model, Problem, Start};
use crate::Result;

impl Model {
    pub(crate) fn terminal_states(&self) -> Vec<Label> {
        let ends = |&node: &usize| {
            self.ends_on_entry[node] || self.layers.iter().all(|layer| layer.rows(node).is_empty())
        };
        (0..self.states.len()).filter(ends).map(|node| self.states.at(node)).collect()
    }

    /// The states that no chain of possible transitions, of any steps, leads to from the start. With no start
    /// given, those that no other state leads to.
    pub(crate) fn unreachable_states(&self, start: Option<&Start>) -> Result<Vec<Label>> {
        let start = start.map(|start| start.resolve(self)).transpose()?;
        Ok(self.unreached(start.as_deref(), |probability| probability > 0.0))
    }

    /// The same from a mass on each node, where a transition at probability 0 leads on too.
    pub(super) fn never_listed(&self, start: &[f64]) -> Vec<Label> {
        self.unreached(Some(&start[..self.node_count()]), |_| true)
    }

    fn unreached(&self, start: Option<&[f64]>, leads_on: impl Fn(f64) -> bool) -> Vec<Label> {
        let mut reached = vec![false; self.node_count()];
        let mut open: Vec<usize> = (0..self.node_count()).collect();
        if let Some(start) = start {
            reached = start.iter().map(|&mass| mass > 0.0).collect();
            open.retain(|&node| reached[node]);
        }
        let mut left = reached.iter().filter(|is_reached| !**is_reached).count();
        while let Some(node) = open.pop().filter(|_| left > 0) {
            for layer in &self.layers {
                for entry in layer.rows(node).flat_map(|row| layer.entries(row)) {
                    let next = layer.next[entry] as usize;
                    if !reached[next] && next != node && leads_on(layer.probability[entry]) {
                        reached[next] = true;
                        left -= 1;
                        open.extend((start.is_some() && !self.ends_on_entry[next]).then_some(next));
                    }
                }
            }
        }
        for twin in self.states.len()..self.node_count() {
            reached[self.state_of(twin)] |= reached[twin];
        }
        (0..self.states.len()).filter(|&node| !reached[node]).map(|node| self.states.at(node)).collect()
    }
}

/// The nodes that some rows can lead to, under any law in their sets.
pub(crate) struct Reached<'a> {
    problem: &'a Problem,
    pub nodes: Vec<bool>,
    /// For each copy, whether all of it is marked.
    whole_copies: Vec<bool>,
    new: Vec<usize>,
}

impl<'a> Reached<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let whole_copies = vec![false; 1 << problem.table().watched.len()];
        Self { problem, nodes: vec![false; problem.node_count()], whole_copies, new: Vec::new() }
    }

    pub fn follow(&mut self, layer: &Layer, row: usize) {
        let (problem, table) = (self.problem, self.problem.table());
        if !problem.row_set(layer, row).reaches_unlisted() {
            let entries = layer.entries(row).filter(|&at| problem.can_reach(layer, row, at));
            entries.for_each(|entry| self.mark(layer.next[entry] as usize));
        } else if !std::mem::replace(&mut self.whole_copies[table.copy_of(layer.any_next(row))], true) {
            table.nodes_beside(layer.any_next(row)).for_each(|node| self.mark(node));
        }
    }

    fn mark(&mut self, node: usize) {
        if !std::mem::replace(&mut self.nodes[node], true) {
            self.new.push(node);
        }
    }

    /// The nodes that were marked since the last call.
    pub fn take_new(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.new)
    }
}
