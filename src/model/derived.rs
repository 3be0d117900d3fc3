//! Problems that follow from another, on a table with the same rows. They are for passes alone: a policy that fits the
//! original fits them row for row, and their settings mean nothing.

use std::sync::Arc;

use super::{Layer, Problem, Signal};

impl Problem {
    /// With no adversary.
    pub(crate) fn spared(&self) -> Self {
        if self.layer(0).radius.is_some() {
            return self.nominal_with(self.layers().to_vec());
        }
        self.nominal_on_table(self.table.clone())
    }

    /// With no adversary, and with other laws.
    pub(crate) fn nominal_with(&self, mut layers: Vec<Layer>) -> Self {
        layers.iter_mut().for_each(|layer| layer.radius = None);
        self.nominal_on_table(self.table.with_layers(layers).into())
    }

    fn nominal_on_table(&self, table: Arc<super::Model>) -> Self {
        Self {
            table,
            settings: self.to_builder().without_adversary(),
            geometry: None,
            interval_columns: None,
            largest_radius: 0.0,
            ..self.clone()
        }
    }

    /// With one signal as the objective, and no constraint.
    pub(crate) fn about(&self, signal: Signal) -> Self {
        let mut own = Self { signals: vec![signal], discount: self.account(signal).discount, ..self.clone() };
        own.settings.constraints.clear();
        own
    }

    /// Every column of the table that is a signal, with the sign that the problem gives it first, if any.
    pub(crate) fn every_signal(&self) -> Vec<Signal> {
        let columns = (0..self.table.columns.len()).filter(|&column| !self.is_bound(column));
        let signed = |column: usize| self.signals.iter().copied().find(|signal| signal.column == column);
        columns.map(|column| signed(column).unwrap_or(Signal { column, sign: 1.0 })).collect()
    }

    pub(crate) fn name_of(&self, signal: Signal) -> &str {
        &self.table.columns[signal.column].name
    }
}
