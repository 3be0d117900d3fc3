//! The search's tables, and the simple edits of the policies in them.

use rayon::prelude::*;

use super::sweep::Record;
use super::{Real, TiledModel, grain, tilting};
use crate::Result;
use crate::backend::{Edit, UNVISITED};
use crate::model::{Layer, limits};

/// What the allocator and the vectors' own headers take for each signal of a table, in numbers.
const OVERHEAD: usize = 64;

pub(super) struct Table<T> {
    pub layer: usize,
    /// What a change here counts for in a prediction.
    pub weight: f64,
    /// By row, as are the next two.
    pub held: Vec<T>,
    kept: Vec<T>,
    mix: Vec<T>,
    pub signals: Vec<SignalTable<T>>,
}

pub(super) struct SignalTable<T> {
    pub record: Record<T>,
    pub occupancy: Vec<T>,
    pub average: Vec<T>,
}

pub(super) fn reserve<T: Real>(
    model: &TiledModel<T>,
    tables: &mut Vec<Table<T>>,
    layers: &[usize],
    signals: usize,
) -> Result<()> {
    let nodes = model.problem().node_count();
    let new_policies = if tables.is_empty() { 3 } else { 0 };
    let new_signals = signals.saturating_sub(tables.first().map_or(0, |table| table.signals.len()));
    let numbers = layers.iter().map(|&layer| {
        let rows = model.layer(layer).row_count();
        (new_policies * rows + new_signals * (2 * rows + 3 * nodes + OVERHEAD)) as f64
    });
    limits::fits_in_memory("the search tables", numbers.sum::<f64>() * size_of::<T>() as f64)?;
    let by_row = |layer: usize| bytemuck::zeroed_vec(model.layer(layer).row_count());
    tables.extend(layers[tables.len()..].iter().map(|&layer| Table {
        layer,
        weight: 1.0,
        held: by_row(layer),
        kept: Vec::new(),
        mix: Vec::new(),
        signals: Vec::new(),
    }));
    for table in tables {
        table.signals.extend((0..new_signals).map(|_| SignalTable {
            record: Record { q: by_row(table.layer), ..Record::default() },
            occupancy: bytemuck::zeroed_vec(nodes),
            average: bytemuck::zeroed_vec(nodes),
        }));
    }
    Ok(())
}

pub(super) fn edit<T: Real>(model: &TiledModel<T>, tables: &mut [Table<T>], edit: Edit) {
    if let Edit::Tilt(tilt) = edit {
        return tilting::apply(model, tables, tilt);
    }
    tables.par_iter_mut().with_min_len(grain(model.layer(0).row_count())).for_each(|table| {
        let layer = model.layer(table.layer);
        match edit {
            Edit::Tilt(_) => {}
            Edit::Prune(least) => prune(layer, &mut table.held, T::of(least)),
            Edit::Keep => table.kept.clone_from(&table.held),
            Edit::Restore => table.held.clone_from(&table.kept),
            Edit::ClearMix => table.mix = bytemuck::zeroed_vec(table.held.len()),
            Edit::AddToMix(share) => table.add_to_mix(layer, T::of(share)),
            Edit::HoldMix => {
                table.held.clone_from(&table.mix);
                prune(layer, &mut table.held, T::zero());
            }
        }
    });
}

impl<T: Real> Table<T> {
    pub fn hold_choices(&mut self, model: &TiledModel<T>, choices: &[u32]) {
        self.held.fill(T::zero());
        for (rows, &choice) in model.layer(self.layer).first_row.windows(2).zip(choices) {
            if rows[0] < rows[1] {
                self.held[(rows[0] + choice) as usize] = T::one();
            }
        }
    }

    fn add_to_mix(&mut self, layer: &Layer, share: T) {
        for (node, &mass) in self.signals[0].occupancy.iter().enumerate() {
            let mass = share * (mass + T::of(UNVISITED));
            layer.rows(node).for_each(|row| self.mix[row] += mass * self.held[row]);
        }
    }
}

fn prune<T: Real>(layer: &Layer, weights: &mut [T], least: T) {
    for rows in layer.first_row.windows(2) {
        let own = &mut weights[rows[0] as usize..rows[1] as usize];
        let cut = least * own.iter().fold(T::zero(), |top, &weight| if weight > top { weight } else { top });
        let mut total = T::zero();
        for weight in own.iter_mut() {
            *weight = if *weight < cut { T::zero() } else { *weight };
            total += *weight;
        }
        own.iter_mut().for_each(|weight| *weight /= total);
    }
}
