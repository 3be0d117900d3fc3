//! Some rows of a layer, laid side by side just before they are solved.
//!
//! With no horizon, most passes want one row of each state. Laying out the whole model would then take longer than all
//! the passes together, and as much memory again.

use super::block::BlockPayoffs;
use super::{Blend, Block, EMPTY_SLOT, Layout, Slice, Tiling};
use crate::model::{Layer, Payoffs};

/// Its buffers are reused from block to block.
pub(crate) struct Gathering {
    /// It has payoffs only for the signals of one blend.
    pub block: Block<f64>,
    /// Each row with the entries that are kept of it, longest first.
    order: Vec<(usize, usize)>,
    /// For each slot its row of the layer. An empty slot repeats a real one.
    pub sources: Vec<usize>,
}

impl Default for Gathering {
    fn default() -> Self {
        Self { block: Block::hollow(0..0, 0..0), order: Vec::new(), sources: Vec::new() }
    }
}

impl Gathering {
    /// `wanted` is for the rows of the whole layer, and at least one of `rows` is.
    pub fn fill(
        &mut self,
        layout: &Layout,
        blend: &Blend,
        tiling: &Tiling,
        rows: std::ops::Range<usize>,
        wanted: &[bool],
    ) {
        let (layer, keeps_impossible) = (layout.problem.layer(0), layout.keeps_impossible());
        let length = |row: usize| match keeps_impossible {
            true => layer.entries(row).len(),
            false => {
                layer.probability[layer.entries(row)].iter().filter(|&&probability| probability > 0.0).count()
            }
        };
        self.order.clear();
        self.order.extend(rows.clone().filter(|&row| wanted[row]).map(|row| (row, length(row))));
        self.order.sort_by_key(|&(_, length)| std::cmp::Reverse(length));
        self.block.rows = rows;
        self.arrange(tiling);

        let Self { block, sources, order } = self;
        let copier = Copier { layer, slices: &block.slices, order, lanes: tiling.lanes };
        copier.by_entry(|row| layer.next[layer.entries(row)].iter().copied(), None, &mut block.next);
        if layout.problem.set().is_box() {
            let bounds = |row: usize| layout.problem.row_bounds(layer, row).all();
            copier.by_entry(
                |row| bounds(row).map(|[lower, upper]| upper - lower),
                Some(0.0),
                &mut block.probability,
            );
            copier.by_entry(|row| bounds(row).map(|[lower, _]| lower), Some(0.0), &mut block.lower);
        } else {
            let probabilities = |row: usize| layer.probability[layer.entries(row)].iter().copied();
            copier.by_entry(probabilities, Some(0.0), &mut block.probability);
        }
        let by_slot = |table: &mut Vec<f64>, value: &dyn Fn(usize) -> f64| {
            table.clear();
            table.extend(sources.iter().map(|&row| value(row)));
        };
        if layout.has_row_budgets(layer) {
            by_slot(&mut block.budget, &|row| layout.row_budget(layer, row));
        }
        block.payoffs.resize_with(layout.problem.signals().len(), BlockPayoffs::default);
        for &(index, _) in &blend.terms {
            let (signal, scale, own) =
                (layout.problem.signals()[index], layout.frame.scales[index], &mut block.payoffs[index]);
            let of_row = |row: usize| scale.store(signal.unlisted(layer, row));
            match &layer.payoffs[signal.column] {
                Payoffs::Row(_) => by_slot(&mut own.by_slot, &of_row),
                Payoffs::NextState(_) => {}
                Payoffs::Transition(paid) => {
                    let stored = |row: usize| {
                        paid[layer.entries(row)].iter().map(move |paid| scale.store(signal.sign * paid))
                    };
                    copier.by_entry(stored, None, &mut own.by_entry);
                    by_slot(&mut own.unlisted, &of_row);
                }
            }
        }
    }

    fn arrange(&mut self, &Tiling { lanes, longest_shared, .. }: &Tiling) {
        let Self { block, sources, order } = self;
        block.slices.clear();
        block.slot_row.clear();
        sources.clear();
        let (long, short) = order.split_at(order.partition_point(|&(_, length)| length > longest_shared));
        let mut first_entry = 0;
        for group in long.chunks(1).chain(short.chunks(lanes)) {
            let spread = group[0].1 > longest_shared;
            let depth = if spread { group[0].1.div_ceil(lanes) } else { group[0].1 };
            block.slices.push(Slice { first_entry, depth, spread });
            first_entry += depth * lanes;
            sources.extend((0..lanes).map(|lane| group[lane.min(group.len() - 1)].0));
            block.slot_row.extend(group.iter().map(|(row, _)| (row - block.rows.start) as u32));
            block.slot_row.resize(sources.len(), EMPTY_SLOT);
        }
    }
}

struct Copier<'a> {
    layer: &'a Layer,
    slices: &'a [Slice],
    order: &'a [(usize, usize)],
    lanes: usize,
}

impl Copier<'_> {
    /// A short row is filled up with `padding`, or else with its last value.
    fn by_entry<V: Copy + Default, I: Iterator<Item = V>>(
        &self,
        of_row: impl Fn(usize) -> I,
        padding: Option<V>,
        to: &mut Vec<V>,
    ) {
        let Self { layer, lanes, .. } = *self;
        let last = self.slices[self.slices.len() - 1];
        to.resize(last.first_entry + last.depth * lanes, V::default());
        let mut left = self.order;
        for slice in self.slices {
            let width = if slice.spread { 1 } else { lanes };
            let group = left.split_off(..width.min(left.len())).unwrap_or_default();
            let places = &mut to[slice.first_entry..][..slice.depth * lanes];
            for lane in 0..width {
                let (row, length) = group[lane.min(group.len() - 1)];
                let own = of_row(row);
                if length == layer.entries(row).len() {
                    places.chunks_exact_mut(width).zip(own).for_each(|(level, value)| level[lane] = value);
                } else {
                    let possible = own.zip(&layer.probability[layer.entries(row)]).filter(|(_, p)| **p > 0.0);
                    places
                        .chunks_exact_mut(width)
                        .zip(possible)
                        .for_each(|(level, (value, _))| level[lane] = value);
                }
                let filler = padding.unwrap_or(places[(length - 1) * width + lane]);
                places[length * width..].chunks_exact_mut(width).for_each(|level| level[lane] = filler);
            }
        }
    }
}
