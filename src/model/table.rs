//! A checked transition table.

use std::sync::Arc;

use super::spelling::{is_code, number_in};
use super::{Annotations, Column, Label, Labels, Layer, PayoffKind, Watch};
use crate::Result;
use crate::error::{invalid, require};

/// A sparse MDP with any number of signals, stationary or step-dependent. The first signal is the reward.
///
/// Build one with [`ModelBuilder`](super::ModelBuilder) or [`ArrayModel`](super::ArrayModel), or read one with
/// [`read_model`](crate::io::read_model).
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) states: Labels,
    pub(crate) actions: Labels,
    /// The *nodes* are the states and then these terminal twins. A state has a twin when some transitions into it
    /// are `terminated` and some are not; the former lead to the twin.
    pub(crate) twin_of: Vec<u32>,
    /// For each node, whether arriving there ends the episode although the node has rows.
    pub(crate) ends_on_entry: Vec<bool>,
    pub(crate) layers: Vec<Layer>,
    pub(crate) stationary: bool,
    pub(crate) columns: Vec<Column>,
    /// Whether the first column is the reward. A table that was read may have none.
    pub(crate) has_reward: bool,
    /// Empty, except in a problem's own table. That has a copy of all nodes for each combination of these bits.
    pub(crate) watched: Vec<Watch>,
    /// Columns that are not numeric, each with the first cell that showed it.
    pub(crate) unusable_columns: Vec<(String, String)>,
    pub(crate) notices: Vec<String>,
    pub(crate) annotations: Arc<Annotations>,
}

impl Model {
    /// A stationary model with numbered states and actions, from a layer that is valid by construction.
    pub(crate) fn from_layer(layer: Layer, actions: usize, signals: &[&str]) -> Self {
        let states = layer.first_row.len() - 1;
        let columns = signals.iter().zip(&layer.payoffs);
        Self {
            states: Labels::numbered(states),
            actions: Labels::numbered(actions),
            twin_of: Vec::new(),
            ends_on_entry: vec![false; states],
            columns: columns.map(|(name, payoffs)| Column::new(name, payoffs.kind())).collect(),
            layers: vec![layer],
            stationary: true,
            has_reward: true,
            watched: Vec::new(),
            unusable_columns: Vec::new(),
            annotations: Arc::default(),
            notices: Vec::new(),
        }
    }

    /// The states, terminal ones included.
    pub fn states(&self) -> &Labels {
        &self.states
    }

    /// Every action that some state lists.
    pub fn actions(&self) -> &Labels {
        &self.actions
    }

    /// The name and kind of each signal, the reward first.
    pub fn signals(&self) -> impl ExactSizeIterator<Item = (&str, PayoffKind)> {
        self.columns.iter().map(|column| (column.name.as_str(), column.kind))
    }

    /// How many steps a step-dependent model describes; `None` for a stationary one.
    pub fn steps(&self) -> Option<usize> {
        (!self.stationary).then_some(self.layers.len())
    }

    /// The number of stored transitions, over all steps.
    pub fn transition_count(&self) -> usize {
        self.layers.iter().map(Layer::entry_count).sum()
    }

    /// What was tidied or left out while the model was built.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    pub(crate) fn node_count(&self) -> usize {
        self.copy_size() << self.watched.len()
    }

    /// The nodes in one copy.
    pub(crate) fn copy_size(&self) -> usize {
        self.states.len() + self.twin_of.len()
    }

    #[inline]
    pub(crate) fn copy_of(&self, node: usize) -> usize {
        if self.watched.is_empty() { 0 } else { node / self.copy_size() }
    }

    /// The nodes of the copy that a node is in.
    pub(crate) fn nodes_beside(&self, node: usize) -> std::ops::Range<usize> {
        let first = self.copy_of(node) * self.copy_size();
        first..first + self.copy_size()
    }

    /// The state that a node stands for.
    pub(crate) fn state_of(&self, node: usize) -> usize {
        let node = node - self.nodes_beside(node).start;
        node.checked_sub(self.states.len()).map_or(node, |twin| self.twin_of[twin] as usize)
    }

    /// Whether a move into this node was given as `terminated`.
    pub(crate) fn terminates(&self, node: usize) -> bool {
        node - self.nodes_beside(node).start >= self.states.len() || self.ends_on_entry[node]
    }

    /// The lowest and highest payoff in a column.
    pub(crate) fn payoff_range(&self, column: usize) -> (f64, f64) {
        let payoffs = self.layers.iter().flat_map(|layer| layer.payoffs[column].values());
        payoffs.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &paid| (low.min(paid), high.max(paid)))
    }

    /// Whether a move into this node at this step ends the episode, whatever the horizon.
    pub(crate) fn ends_after(&self, step: usize, node: usize) -> bool {
        let layer = self.layers.get(self.layer_index(step + 1)).unwrap_or(self.layer(step));
        self.terminates(node) || layer.rows(node).is_empty()
    }

    /// The same labels and signals with other transitions.
    pub(crate) fn with_layers(&self, layers: Vec<Layer>) -> Self {
        Self {
            states: self.states.clone(),
            actions: self.actions.clone(),
            twin_of: self.twin_of.clone(),
            ends_on_entry: self.ends_on_entry.clone(),
            layers,
            stationary: self.stationary,
            columns: self.columns.clone(),
            has_reward: self.has_reward,
            watched: self.watched.clone(),
            unusable_columns: self.unusable_columns.clone(),
            annotations: self.annotations.clone(),
            notices: Vec::new(),
        }
    }

    pub(crate) fn layer_index(&self, step: usize) -> usize {
        if self.stationary { 0 } else { step }
    }

    pub(crate) fn layer(&self, step: usize) -> &Layer {
        &self.layers[self.layer_index(step)]
    }

    pub(crate) fn find_state(&self, label: &Label) -> Result<usize> {
        // Such as `1e+05` or `0.10`.
        let respelled = || self.states.index_of(&number_in(label).filter(|_| !is_code(label))?.into());
        self.states
            .index_of(label)
            .or_else(respelled)
            .ok_or_else(|| invalid!("the model has no state '{label}'"))
    }

    pub(crate) fn find_column(&self, wanted: &str) -> Result<usize> {
        let matches = |name: &str| column_key(name) == column_key(wanted);
        if let Some((name, cause)) = self.unusable_columns.iter().find(|(name, _)| matches(name)) {
            return Err(invalid!("column '{name}' cannot be used as a signal: {cause}"));
        }
        self.signals().position(|(name, _)| matches(name)).ok_or_else(|| {
            let known = self.signals().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            invalid!("the model has no column '{wanted}'; its signals are: {known}")
        })
    }

    pub(crate) fn require_reward(&self) -> Result<()> {
        let known: String = self.signals().map(|(name, _)| format!("'{name}' or ")).collect();
        require!(
            self.has_reward,
            "there is no column 'reward'; give {known}ever:LABEL to --maximize or --minimize"
        );
        Ok(())
    }

    /// Names a node in a message.
    pub(crate) fn describe_node(&self, node: usize) -> String {
        let seen = self.watched.iter().enumerate().filter(|(bit, _)| self.copy_of(node) >> bit & 1 == 1);
        let after: String = seen.map(|(_, watch)| format!(" after '{}'", watch.name)).collect();
        format!("state '{}'{after}", self.states.at(self.state_of(node)))
    }

    /// Names a row in a message.
    pub(crate) fn describe_row(&self, step: usize, node: usize, action: usize) -> String {
        let row =
            format!("state '{}', action '{}'", self.states.at(self.state_of(node)), self.actions.at(action));
        if self.stationary { row } else { format!("step {step}, {row}") }
    }
}

/// Column names match whatever their letter case and whichever separator joins their words.
pub(crate) fn column_key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '\u{a0}', '-'], "_")
}

/// Refuses two signals whose names mean the same column.
pub(crate) fn check_distinct(signals: &[(String, Vec<f64>)]) -> Result<()> {
    let mut seen = rustc_hash::FxHashSet::default();
    let repeated = signals.iter().find(|(name, _)| !seen.insert(column_key(name)));
    repeated.map_or(Ok(()), |(name, _)| Err(invalid!("two signals are called '{name}'")))
}
