//! Rows laid side by side, so that SIMD lanes or GPU threads read neighbouring addresses.

use std::ops::Range;

use super::{Layout, Scalar};
use crate::model::{Layer, Payoffs};

/// The row of a slot that only pads its slice.
pub(crate) const EMPTY_SLOT: u32 = u32::MAX;

/// How a back end wants its rows cut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub lanes: usize,
    /// A row with more entries gets a slice to itself.
    pub longest_shared: usize,
    /// A block has at most this many entries before padding, unless one node alone has more.
    pub block_entries: usize,
}

/// `lanes * depth` entries, stored lane by lane within each depth.
///
/// Either each lane is a row, or one *spread* row runs across all lanes. A row that is too short for its slice
/// repeats its last entry at probability 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    pub first_entry: usize,
    pub depth: usize,
    pub spread: bool,
}

/// One signal's stored payoffs. Each is empty unless the signal's kind needs it.
#[derive(Clone, Debug)]
pub(crate) struct BlockPayoffs<T> {
    pub by_slot: Vec<T>,
    pub by_entry: Vec<T>,
    /// By slot: what an unlisted move earns in place of `by_entry`.
    pub unlisted: Vec<T>,
}

/// All rows of a run of nodes, longest first. A *slot* is one lane of one slice.
#[derive(Clone, Debug)]
pub(crate) struct Block<T> {
    pub nodes: Range<usize>,
    pub rows: Range<usize>,
    pub slices: Vec<Slice>,
    /// Counted from the block's first row. A spread row is in the first slot of its slice.
    pub slot_row: Vec<u32>,
    /// By slot; empty if every row has the problem's radius.
    pub budget: Vec<T>,
    pub next: Vec<u32>,
    pub probability: Vec<T>,
    pub payoffs: Vec<BlockPayoffs<T>>,
}

impl Tiling {
    /// The nodes of each block of a layer.
    pub fn cut(&self, layer: &Layer) -> Vec<Range<usize>> {
        let first_entry = |first_row: &u32| layer.first_entry[*first_row as usize];
        let (nodes, mut start, mut blocks) = (layer.first_row.len() - 1, 0, Vec::new());
        while start < nodes {
            let limit = first_entry(&layer.first_row[start]) + self.block_entries;
            let fitting =
                layer.first_row[start + 1..].partition_point(|first_row| first_entry(first_row) <= limit);
            blocks.push(start..start + fitting.max(1));
            start += fitting.max(1);
        }
        blocks
    }
}

impl<T: Scalar> Block<T> {
    pub fn new(layout: &Layout, layer: &Layer, nodes: Range<usize>, tiling: &Tiling) -> Self {
        let rows = layer.first_row[nodes.start] as usize..layer.first_row[nodes.end] as usize;
        let Arrangement { slices, slot_row, slot_source, entry_source } =
            Arrangement::new(layer, rows.clone(), tiling, layout.kernel.is_tv());
        let by_slot =
            |value: &dyn Fn(usize) -> T| slot_source.iter().map(|&row| value(row)).collect::<Vec<T>>();
        let signals = layout.problem.signals().iter().zip(&layout.frame.scales);
        let payoffs = signals.map(|(signal, scale)| {
            let of_row = || by_slot(&|row| scale.store(signal.unlisted(layer, row)));
            match &layer.payoffs[signal.column] {
                Payoffs::Row(_) => BlockPayoffs { by_slot: of_row(), by_entry: vec![], unlisted: vec![] },
                Payoffs::NextState(_) => BlockPayoffs { by_slot: vec![], by_entry: vec![], unlisted: vec![] },
                Payoffs::Transition(payoffs) => {
                    let by_entry =
                        entry_source.iter().map(|&(entry, _)| scale.store(signal.sign * payoffs[entry]));
                    BlockPayoffs { by_slot: vec![], by_entry: by_entry.collect(), unlisted: of_row() }
                }
            }
        });
        // A positive probability stays positive, since χ² and KL can only use outcomes that are possible.
        let probability = |&(entry, padding): &(usize, bool)| match layer.probability[entry] {
            probability if padding || probability == 0.0 => T::zero(),
            probability => T::of(probability.max(T::TINY)),
        };
        let budget = || by_slot(&|row| layout.budget(layout.problem.row_radius(layer, row)));
        Self {
            nodes,
            rows,
            slices,
            slot_row,
            budget: if layer.radius.is_some() { budget() } else { Vec::new() },
            next: entry_source.iter().map(|&(entry, _)| layer.next[entry]).collect(),
            probability: entry_source.iter().map(probability).collect(),
            payoffs: payoffs.collect(),
        }
    }
}

/// Where each slot and entry of a block comes from in the layer.
struct Arrangement {
    slices: Vec<Slice>,
    slot_row: Vec<u32>,
    /// An empty slot repeats a real row, so kernels need not know about it.
    slot_source: Vec<usize>,
    /// With whether it is only padding.
    entry_source: Vec<(usize, bool)>,
}

impl Arrangement {
    fn new(layer: &Layer, rows: Range<usize>, tiling: &Tiling, keep_impossible: bool) -> Self {
        let mut kept: Vec<usize> =
            Vec::with_capacity(layer.first_entry[rows.end] - layer.first_entry[rows.start]);
        let keep = |row: usize| {
            let start = kept.len();
            kept.extend(
                layer.entries(row).filter(|&entry| keep_impossible || layer.probability[entry] > 0.0),
            );
            (row, start..kept.len())
        };
        let mut order: Vec<(usize, Range<usize>)> = rows.clone().map(keep).collect();
        order.sort_by_key(|(_, entries)| std::cmp::Reverse(entries.len()));
        let (long, short) =
            order.split_at(order.partition_point(|(_, entries)| entries.len() > tiling.longest_shared));

        let lanes = tiling.lanes;
        let entry_source = Vec::with_capacity(kept.len());
        let mut arrangement =
            Self { slices: Vec::new(), slot_row: Vec::new(), slot_source: Vec::new(), entry_source };
        for group in long.chunks(1).chain(short.chunks(lanes)) {
            let longest = group[0].1.len();
            let spread = longest > tiling.longest_shared;
            let depth = if spread { longest.div_ceil(lanes) } else { longest };
            let first_entry = arrangement.entry_source.len();
            arrangement.slices.push(Slice { first_entry, depth, spread });
            arrangement.entry_source.resize(first_entry + depth * lanes, (0, true));
            for lane in 0..lanes {
                let (row, entries) = &group[lane.min(group.len() - 1)];
                arrangement.slot_source.push(*row);
                arrangement.slot_row.push(if lane < group.len() {
                    (row - rows.start) as u32
                } else {
                    EMPTY_SLOT
                });
                let entries = &kept[entries.clone()];
                for level in 0..depth {
                    let entry = entries.get(if spread { level * lanes + lane } else { level });
                    arrangement.entry_source[first_entry + level * lanes + lane] =
                        entry.map_or((entries[entries.len() - 1], true), |&entry| (entry, false));
                }
            }
        }
        arrangement
    }
}
