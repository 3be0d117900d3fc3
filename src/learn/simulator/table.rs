//! A transition table as a simulator.

use super::{Draw, Query, SignalSpec, Simulator, SimulatorError};
use crate::Random;
use crate::model::{Label, Layer, Model, Signal};

impl Model {
    fn row_of(&self, query: &Query) -> Result<(&Layer, usize), SimulatorError> {
        let find = || {
            let layer = self.layers.get(self.layer_index(query.step))?;
            let row =
                layer.row_of(self.states.index_of(&query.state)?, self.actions.index_of(&query.action)?)?;
            Some((layer, row))
        };
        find().ok_or_else(|| "the table has no such row".into())
    }

    fn outcome(&self, layer: &Layer, row: usize, entry: usize) -> Draw {
        let node = layer.next[entry] as usize;
        let paid = |column: usize| Signal { column, sign: 1.0 }.listed(layer, row, entry);
        Draw::new(self.states.at(self.state_of(node)), (0..self.columns.len()).map(paid).collect::<Vec<_>>())
            .terminated(self.terminates(node))
    }
}

impl Simulator for Model {
    fn states(&self) -> Vec<Label> {
        self.states.iter().collect()
    }

    fn actions(&self, step: usize, state: &Label) -> Vec<Label> {
        let place = self.layers.get(self.layer_index(step)).zip(self.states.index_of(state));
        let actions = place.into_iter().flat_map(|(layer, node)| &layer.action[layer.rows(node)]);
        actions.map(|&action| self.actions.at(action as usize)).collect()
    }

    fn signals(&self) -> Vec<SignalSpec> {
        let ends = |layer: &Layer| {
            (0..self.node_count()).any(|node| self.ends_on_entry[node] || layer.rows(node).is_empty())
        };
        let after_an_end = self.layers.iter().any(ends).then_some(0.0);
        let columns = self.columns.iter().enumerate();
        columns
            .map(|(index, column)| {
                let (low, high) = self.payoff_range(index);
                let (low, high) = after_an_end.map_or((low, high), |zero| (low.min(zero), high.max(zero)));
                SignalSpec::new(&column.name, column.kind).range(low, high)
            })
            .collect()
    }

    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError> {
        Ok(self.draw_batch(query, 1, random)?.remove(0).0)
    }

    fn has_batch(&self) -> bool {
        true
    }

    fn draw_batch(
        &self,
        query: &Query,
        count: u64,
        random: &mut Random,
    ) -> Result<Vec<(Draw, u64)>, SimulatorError> {
        let (layer, row) = self.row_of(query)?;
        let counts =
            layer.entries(row).zip(random.multinomial(count, &layer.probability[layer.entries(row)]));
        let drawn = counts.filter(|(_, count)| *count > 0);
        Ok(drawn.map(|(entry, count)| (self.outcome(layer, row, entry), count)).collect())
    }

    fn outcomes(&self, query: &Query) -> Option<Vec<Draw>> {
        let (layer, row) = self.row_of(query).ok()?;
        Some(layer.entries(row).map(|entry| self.outcome(layer, row, entry)).collect())
    }

    fn radius(&self, query: &Query) -> Option<f64> {
        let (layer, row) = self.row_of(query).ok()?;
        Some(layer.radius.as_ref()?[row]).filter(|radius| !radius.is_nan())
    }

    fn is_stationary(&self) -> bool {
        self.stationary
    }
}
