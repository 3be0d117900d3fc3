//! Rows laid side by side, so that SIMD lanes or GPU threads read neighbouring addresses.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use super::{Layout, Scalar, parts};
use crate::model::{Layer, Payoffs};

/// The row of a slot that only pads its slice.
pub(crate) const EMPTY_SLOT: u32 = u32::MAX;
/// The fewest slices to give a thread. Only a GPU's blocks have more.
const SLICES_PER_THREAD: usize = 256;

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

impl<T> Default for BlockPayoffs<T> {
    fn default() -> Self {
        Self { by_slot: Vec::new(), by_entry: Vec::new(), unlisted: Vec::new() }
    }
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
    /// In a box it is each upper bound less the lower one, which is in the next table. That is otherwise empty.
    pub probability: Vec<T>,
    pub lower: Vec<T>,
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

impl<T> Block<T> {
    /// With no slices, for work that reads no transitions.
    pub fn hollow(nodes: Range<usize>, rows: Range<usize>) -> Self {
        Self {
            nodes,
            rows,
            slices: Vec::new(),
            slot_row: Vec::new(),
            budget: Vec::new(),
            next: Vec::new(),
            probability: Vec::new(),
            lower: Vec::new(),
            payoffs: Vec::new(),
        }
    }
}

impl<T: Scalar> Block<T> {
    pub fn new(layout: &Layout, layer: &Layer, nodes: Range<usize>, tiling: &Tiling) -> Self {
        let rows = layer.first_row[nodes.start] as usize..layer.first_row[nodes.end] as usize;
        let arrangement = Arrangement::new(layer, rows.clone(), tiling, layout.keeps_impossible());
        let by_slot = |value: &dyn Fn(usize) -> T| {
            arrangement.slot_source.iter().map(|&row| value(row)).collect::<Vec<T>>()
        };
        let signals = layout.problem.signals().iter().zip(&layout.frame.scales);
        let payoffs = signals.map(|(signal, scale)| {
            let of_row = || by_slot(&|row| scale.store(signal.unlisted(layer, row)));
            match &layer.payoffs[signal.column] {
                Payoffs::Row(_) => BlockPayoffs { by_slot: of_row(), by_entry: vec![], unlisted: vec![] },
                Payoffs::NextState(_) => BlockPayoffs { by_slot: vec![], by_entry: vec![], unlisted: vec![] },
                Payoffs::Transition(payoffs) => {
                    let by_entry =
                        arrangement.by_entry(|_| |entry| scale.store(signal.sign * payoffs[entry]), None);
                    BlockPayoffs { by_slot: vec![], by_entry, unlisted: of_row() }
                }
            }
        });
        // A positive probability stays positive, since χ² and KL can only use outcomes that are possible.
        let probability = |entry: usize| match layer.probability[entry] {
            0.0 => T::zero(),
            probability => T::of(probability.max(T::TINY)),
        };
        let of_bounds = |part: fn([f64; 2]) -> f64| {
            let of_row = |row: usize| {
                let bounds = layout.problem.row_bounds(layer, row);
                move |entry| T::of(part(bounds.of(entry)))
            };
            arrangement.by_entry(of_row, Some(T::zero()))
        };
        let (probability, lower) = match layout.problem.set().is_box() {
            true => (of_bounds(|[lower, upper]| upper - lower), of_bounds(|[lower, _]| lower)),
            false => (arrangement.by_entry(|_| probability, Some(T::zero())), Vec::new()),
        };
        let budget = || by_slot(&|row| layout.row_budget(layer, row));
        Self {
            nodes,
            rows,
            budget: if layout.has_row_budgets(layer) { budget() } else { Vec::new() },
            next: arrangement.by_entry(|_| |entry| layer.next[entry], None),
            probability,
            lower,
            payoffs: payoffs.collect(),
            slices: arrangement.slices,
            slot_row: arrangement.slot_row,
        }
    }
}

/// Which row of the layer each slot of a block holds.
struct Arrangement<'a> {
    layer: &'a Layer,
    lanes: usize,
    /// Whether entries at probability 0 are stored.
    keep_impossible: bool,
    slices: Vec<Slice>,
    slot_row: Vec<u32>,
    /// An empty slot repeats a real row, so kernels need not know about it.
    slot_source: Vec<usize>,
    entry_count: usize,
}

impl<'a> Arrangement<'a> {
    fn new(layer: &'a Layer, rows: Range<usize>, tiling: &Tiling, keep_impossible: bool) -> Self {
        let (lanes, (slices, slot_row, slot_source)) = (tiling.lanes, Default::default());
        let mut own = Self { layer, lanes, keep_impossible, slices, slot_row, slot_source, entry_count: 0 };
        let mut order: Vec<(usize, usize)> = rows.clone().map(|row| (row, own.kept(row).count())).collect();
        order.sort_by_key(|&(_, length)| std::cmp::Reverse(length));
        let (long, short) =
            order.split_at(order.partition_point(|&(_, length)| length > tiling.longest_shared));
        for group in long.chunks(1).chain(short.chunks(lanes)) {
            let longest = group[0].1;
            let spread = longest > tiling.longest_shared;
            let depth = if spread { longest.div_ceil(lanes) } else { longest };
            own.slices.push(Slice { first_entry: own.entry_count, depth, spread });
            own.entry_count += depth * lanes;
            own.slot_source.extend((0..lanes).map(|lane| group[lane.min(group.len() - 1)].0));
            own.slot_row.extend(group.iter().map(|(row, _)| (row - rows.start) as u32));
            own.slot_row.resize(own.slot_source.len(), EMPTY_SLOT);
        }
        own
    }

    fn kept(&self, row: usize) -> impl Iterator<Item = usize> {
        self.layer.entries(row).filter(|&entry| self.keep_impossible || self.layer.probability[entry] > 0.0)
    }

    /// Lays out a value of each entry, from a function for its row. A short row is filled up with `padding`, or else
    /// with its last value.
    fn by_entry<V: Pod + Send + Sync, F: Fn(usize) -> V>(
        &self,
        of_row: impl Fn(usize) -> F + Sync,
        padding: Option<V>,
    ) -> Vec<V> {
        let mut table = bytemuck::zeroed_vec(self.entry_count);
        let places = parts(&mut table, self.slices.iter().map(|slice| slice.depth * self.lanes));
        places.into_par_iter().enumerate().with_min_len(SLICES_PER_THREAD).for_each(|(index, places)| {
            let width = if self.slices[index].spread { 1 } else { self.lanes };
            for (lane, &row) in self.slot_source[index * self.lanes..][..width].iter().enumerate() {
                let value = of_row(row);
                let (mut entries, mut last) = (self.kept(row), V::zeroed());
                for place in places[lane..].iter_mut().step_by(width) {
                    last = entries.next().map_or(padding.unwrap_or(last), &value);
                    *place = last;
                }
            }
        });
        table
    }
}
