//! Some rows of a block, packed into a block of their own so that no lane is spent on the others.

use super::block::BlockPayoffs;
use super::{Block, EMPTY_SLOT, Scalar, Slice};

/// Packing a row costs about as much as solving it, so it pays only when most rows are left out.
const LARGEST_SHARE: f64 = 0.42;

/// Its buffers are reused from block to block.
pub(crate) struct Selection<T> {
    /// Its slots name the same rows as the source's.
    pub block: Block<T>,
    /// For each slot, the source's. An empty slot repeats a real one.
    sources: Vec<u32>,
}

impl<T> Default for Selection<T> {
    fn default() -> Self {
        Self { block: Block::hollow(0..0, 0..0), sources: Vec::new() }
    }
}

impl<T: Scalar> Selection<T> {
    /// Packs the rows with a weight above 0. Returns false, and does nothing, if the whole block is cheaper.
    pub fn pack(&mut self, source: &Block<T>, lanes: usize, weights: &[T]) -> bool {
        let wanted = weights.iter().filter(|&&weight| weight > T::zero()).count();
        if weights.len() <= lanes || wanted as f64 > LARGEST_SHARE * weights.len() as f64 {
            return false;
        }
        self.arrange(source, lanes, weights);
        let Self { block, sources } = self;
        let copier = Copier { from: &source.slices, to: &block.slices, sources, lanes };
        copier.by_slot(&source.budget, &mut block.budget);
        copier.by_entry(&source.next, &mut block.next, None);
        copier.by_entry(&source.probability, &mut block.probability, Some(T::zero()));
        copier.by_entry(&source.lower, &mut block.lower, Some(T::zero()));
        block.payoffs.resize_with(source.payoffs.len(), BlockPayoffs::default);
        for (from, to) in source.payoffs.iter().zip(&mut block.payoffs) {
            copier.by_slot(&from.by_slot, &mut to.by_slot);
            copier.by_slot(&from.unlisted, &mut to.unlisted);
            copier.by_entry(&from.by_entry, &mut to.by_entry, None);
        }
        true
    }

    /// Slots keep their order, so the spread rows come first and the first lane of a slice is its longest.
    fn arrange(&mut self, source: &Block<T>, lanes: usize, weights: &[T]) {
        let Self { block, sources } = self;
        block.nodes = source.nodes.clone();
        block.rows = source.rows.clone();
        block.slices.clear();
        block.slot_row.clear();
        sources.clear();
        let is_wanted = |row: u32| weights.get(row as usize).is_some_and(|&weight| weight > T::zero());
        let spread_slots = lanes * source.slices.partition_point(|slice| slice.spread);
        for first in (0..spread_slots).step_by(lanes).filter(|&first| is_wanted(source.slot_row[first])) {
            sources.extend(first as u32..(first + lanes) as u32);
        }
        let mut count = sources.len();
        sources.resize(count + source.slot_row.len() - spread_slots, 0);
        for (slot, &row) in source.slot_row.iter().enumerate().skip(spread_slots) {
            // Without a branch, which would be mispredicted for every other row.
            sources[count] = slot as u32;
            count += usize::from(is_wanted(row));
        }
        sources.truncate(count);
        block.slot_row.extend(sources.iter().map(|&slot| source.slot_row[slot as usize]));
        block.slot_row.resize(count.next_multiple_of(lanes), EMPTY_SLOT);
        sources.resize(block.slot_row.len(), sources.last().copied().unwrap_or(0));
        let mut first_entry = 0;
        for &slot in sources.iter().step_by(lanes) {
            let slice = Slice { first_entry, ..source.slices[slot as usize / lanes] };
            block.slices.push(slice);
            first_entry += slice.depth * lanes;
        }
    }

    /// Takes each slot's number from a table over the source's slots.
    pub fn gather(&self, table: &[T], own: &mut Vec<T>) {
        own.clear();
        own.extend(self.sources.iter().map(|&slot| table[slot as usize]));
    }

    /// The reverse of [`Self::gather`].
    pub fn scatter(&self, own: &[T], table: &mut [T]) {
        self.sources.iter().zip(own).for_each(|(&slot, &number)| table[slot as usize] = number);
    }
}

struct Copier<'a> {
    from: &'a [Slice],
    to: &'a [Slice],
    sources: &'a [u32],
    /// A power of two.
    lanes: usize,
}

impl Copier<'_> {
    fn by_slot<V: Copy>(&self, from: &[V], to: &mut Vec<V>) {
        to.clear();
        if !from.is_empty() {
            to.extend(self.sources.iter().map(|&slot| from[slot as usize]));
        }
    }

    /// A short row is filled up with `padding`, or else with its last value.
    fn by_entry<V: Copy>(&self, from: &[V], to: &mut Vec<V>, padding: Option<V>) {
        let lanes = self.lanes;
        let Some((&filler, last)) = from.first().zip(self.to.last()) else { return to.clear() };
        to.resize(last.first_entry + last.depth * lanes, filler);
        for (slice, slots) in self.to.iter().zip(self.sources.chunks_exact(lanes)) {
            let places = &mut to[slice.first_entry..][..slice.depth * lanes];
            for (lane, &slot) in slots.iter().enumerate() {
                let own = self.from[slot as usize >> lanes.trailing_zeros()];
                let first = own.first_entry + (slot as usize & (lanes - 1));
                for depth in 0..own.depth {
                    places[depth * lanes + lane] = from[first + depth * lanes];
                }
                for depth in own.depth..slice.depth {
                    places[depth * lanes + lane] = padding.unwrap_or(from[first + (own.depth - 1) * lanes]);
                }
            }
        }
    }
}
