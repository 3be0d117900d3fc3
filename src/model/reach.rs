//! Which states end an episode, and which the nominal model never gets to.

use super::{Label, Model, Start};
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
        let mut reached = vec![false; self.node_count()];
        let mut open: Vec<usize> = (0..self.node_count()).collect();
        if let Some(start) = start {
            reached = start.resolve(self)?.iter().map(|&mass| mass > 0.0).collect();
            open.retain(|&node| reached[node]);
        }
        while let Some(node) = open.pop() {
            for layer in &self.layers {
                for entry in layer.rows(node).flat_map(|row| layer.entries(row)) {
                    let next = layer.next[entry] as usize;
                    if layer.probability[entry] > 0.0 && next != node && !reached[next] {
                        reached[next] = true;
                        open.extend((start.is_some() && !self.ends_on_entry[next]).then_some(next));
                    }
                }
            }
        }
        for twin in self.states.len()..self.node_count() {
            reached[self.state_of(twin)] |= reached[twin];
        }
        Ok((0..self.states.len()).filter(|&node| !reached[node]).map(|node| self.states.at(node)).collect())
    }
}
