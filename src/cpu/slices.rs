//! Runs the kernels over the slices of one block, backward or forward.

use pulp::{Simd, WithSimd};

use super::gather::{fetch_soon, gather};
use super::quantile::upper_quantile;
use super::rows::{Rows, rewrite_entries};
use super::stage::Stage;
use super::vector::{Mask, Real, Vector};
use super::wasserstein::{self, Successors};
use super::{boxes, chi_squared, kl, tv};
use crate::layout::{Block, EMPTY_SLOT, Kernel, Slice};

/// The widest vector, in lanes, and the cache line that it fills.
const MAX_LANES: usize = 16;
const CACHE_LINE: usize = 64;

/// Computes the Q value of each row of a block, and updates each slot's dual solution from its last.
pub(super) struct Backup<'a, T> {
    pub stage: &'a Stage<'a, T>,
    pub block: &'a Block<T>,
    /// By row, its part of a shared radius; otherwise empty.
    pub radii: &'a [T],
    pub duals: &'a mut [T],
    pub q: &'a mut [T],
}

/// Sends each row's mass where its worst case does.
pub(super) struct Spread<'a, T, D: ?Sized> {
    pub stage: &'a Stage<'a, T>,
    pub block: &'a Block<T>,
    /// As in a [`Backup`].
    pub radii: &'a [T],
    pub duals: &'a [T],
    pub row_mass: &'a [T],
    pub sink: &'a mut D,
}

/// Takes the mass of a [`Spread`]. Rows are counted from their block's first, and an empty slot's means nothing.
pub(super) trait Sink<T> {
    /// The mass on each entry of a slice, laid out as they are.
    fn listed(&mut self, slot_rows: &[u32], slice: &Successors<T>, masses: &[T]);

    /// Mass on a node that the adversary chose.
    fn moved(&mut self, row: u32, node: u32, mass: T);
}

/// The mass that arrives in each node.
impl<T: Real> Sink<T> for [T] {
    #[inline(always)]
    fn listed(&mut self, _: &[u32], slice: &Successors<T>, masses: &[T]) {
        for (&node, &mass) in slice.next.iter().zip(masses) {
            self[node as usize] += mass;
        }
    }

    #[inline(always)]
    fn moved(&mut self, _: u32, node: u32, mass: T) {
        self[node as usize] += mass;
    }
}

/// One slice of a block.
struct Cut<'a, V: Vector> {
    stage: &'a Stage<'a, V::Scalar>,
    block: &'a Block<V::Scalar>,
    first_slot: usize,
    entries: std::ops::Range<usize>,
    spread: bool,
    zero: V,
}

impl<'a, T: Real, V: Vector<Scalar = T>> Cut<'a, V> {
    #[inline(always)]
    fn new(stage: &'a Stage<T>, block: &'a Block<T>, index: usize, zero: V) -> Self {
        let Slice { first_entry, depth, spread } = block.slices[index];
        let entries = first_entry..first_entry + depth * V::LANES;
        Self { stage, block, first_slot: index * V::LANES, entries, spread, zero }
    }

    #[inline(always)]
    fn slot_rows(&self) -> &'a [u32] {
        &self.block.slot_row[self.first_slot..][..V::LANES]
    }

    /// With short rows, waiting for these tables would take as long as the kernel.
    #[inline(always)]
    fn fetch_later_slots(&self) {
        fetch_soon(self.slot_rows());
        for &(signal, _) in &self.stage.blend.terms {
            self.block.payoffs[signal].by_slot.get(self.first_slot..).into_iter().for_each(fetch_soon);
        }
    }

    /// The first lane in every lane, if the row is spread. Its lanes must agree, and a guess left by another
    /// step's rows need not.
    #[inline(always)]
    fn shared(&self, lanes: V) -> V {
        if self.spread { lanes.splat(lanes.lanes()[0]) } else { lanes }
    }

    #[inline(always)]
    fn successors(&self) -> Successors<'a, T> {
        let (next, probability) =
            (&self.block.next[self.entries.clone()], &self.block.probability[self.entries.clone()]);
        Successors { next, probability, spread: self.spread }
    }

    #[inline(always)]
    fn budget(&self, common: V, radii: &[T]) -> V {
        if !radii.is_empty() {
            self.shared(self.by_slot(radii))
        } else if self.block.budget.is_empty() {
            common
        } else {
            self.zero.load(&self.block.budget[self.first_slot..])
        }
    }

    /// Each slot's number from a table over the block's rows, and 0 in an empty one.
    #[inline(always)]
    fn by_slot(&self, table: &[T]) -> V {
        let mut numbers = self.zero;
        for (number, &row) in numbers.lanes_mut().iter_mut().zip(self.slot_rows()) {
            *number = table.get(row as usize).copied().unwrap_or(T::zero());
        }
        numbers
    }

    #[inline(always)]
    fn lower(&self) -> &'a [T] {
        &self.block.lower[self.entries.clone()]
    }

    #[inline(always)]
    fn send_unlisted<D: Sink<T> + ?Sized>(&self, targets: &[u32], masses: V, sink: &mut D) {
        for ((&row, &node), &mass) in self.slot_rows().iter().zip(targets).zip(masses.lanes()) {
            sink.moved(row, node, mass);
        }
    }

    /// The blend's payoff for each row, or for an unlisted move from it.
    #[inline(always)]
    fn payoff(&self, unlisted: bool) -> V {
        let mut total = self.zero;
        for &(signal, factor) in &self.stage.blend.terms {
            let payoffs = &self.block.payoffs[signal];
            let payoffs = if unlisted { &payoffs.unlisted } else { &payoffs.by_slot };
            if !payoffs.is_empty() {
                total = total.load(&payoffs[self.first_slot..]).mul_add(total.constant(factor), total);
            }
        }
        total
    }

    /// Reads the value of each entry into `buffer`.
    #[inline(always)]
    fn gather<'b>(&self, buffer: &'b mut [T]) -> Rows<'b, V>
    where
        'a: 'b,
    {
        let Successors { next, probability, spread } = self.successors();
        let values = &mut buffer[..next.len()];
        gather::<V>(self.stage.arrival, next, probability, values);
        if self.stage.pays_by_entry {
            for &(signal, factor) in &self.stage.blend.terms {
                let weights =
                    self.block.payoffs[signal].by_entry.get(self.entries.clone()).unwrap_or_default();
                let (paid, factor) = (
                    Rows { values: &mut *values, weights, spread, zero: self.zero },
                    self.zero.constant(factor),
                );
                rewrite_entries!((value, payoff) in paid => { payoff.mul_add(factor, value) });
            }
        }
        Rows { values, weights: probability, spread, zero: self.zero }
    }

    /// The lowest value that the adversary can reach from each row, and its node where that is unlisted.
    #[inline(always)]
    fn floor(&self, lowest_listed: V) -> (V, [u32; MAX_LANES]) {
        let copies = self.stage.lowest_nodes();
        let Some(&[lowest, ..]) = copies.first().map(Vec::as_slice) else {
            return (lowest_listed, [0; MAX_LANES]);
        };
        let mut targets = [lowest; MAX_LANES];
        if !self.stage.pays_by_entry && copies.len() == 1 {
            return (self.zero.splat(self.stage.arrival[lowest as usize]), targets);
        }
        let (mut floor, payoff) = (lowest_listed, self.payoff(true));
        for (lane, &row) in self.slot_rows().iter().enumerate().filter(|(_, row)| **row != EMPTY_SLOT) {
            let row = self.block.rows.start + row as usize;
            if let Some(worse) = self.stage.worse_unlisted(row, payoff.lanes()[lane], floor.lanes()[lane]) {
                (targets[lane], floor.lanes_mut()[lane]) = worse;
            }
        }
        (self.shared(floor), targets)
    }
}

/// Room for the block's largest slice, and how much of it to skip to start on a cache line.
fn buffer_for<T: Real>(block: &Block<T>, lanes: usize) -> (Vec<T>, usize) {
    let depth = block.slices.iter().map(|slice| slice.depth).max().unwrap_or(0);
    let buffer = vec![T::zero(); depth * lanes + MAX_LANES];
    let skip = buffer.as_ptr().align_offset(CACHE_LINE).min(MAX_LANES);
    (buffer, skip)
}

impl<T: Real> WithSimd for Backup<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { stage, block, radii, duals, q }, zero, lanes) =
            (self, T::zeros(simd), T::Vector::<S>::LANES);
        let common_budget = zero.splat(stage.layout.budget(stage.layout.problem.radius()));
        let ((mut buffer, skip), mut scratch) = (buffer_for(block, lanes), wasserstein::Scratch::default());
        for (index, stored_dual) in duals.chunks_exact_mut(lanes).enumerate() {
            let cut = Cut::new(stage, block, index, zero);
            cut.fetch_later_slots();
            fetch_soon(stored_dual);
            let (budget, guess) = (cut.budget(common_budget, radii), cut.shared(zero.load(stored_dual)));
            let (worst, dual) = if let Some(hulls) = &stage.hulls {
                hulls.solve(&cut.successors(), budget, guess, &mut scratch)
            } else {
                let mut rows = cut.gather(&mut buffer[skip..]);
                match stage.layout.kernel {
                    Kernel::TvListed | Kernel::TvAnywhere => {
                        let (level, lowest_listed) = upper_quantile(&rows, budget, guess);
                        (tv::value(&rows, budget, level, cut.floor(lowest_listed).0), level)
                    }
                    Kernel::Boxed => boxes::solve(&mut rows, cut.lower(), budget, guess),
                    Kernel::BoxedAnywhere => {
                        let (floor, _) = cut.floor(rows.extent().0);
                        boxes::solve_at_floor(&mut rows, cut.lower(), budget, floor)
                    }
                    Kernel::ChiSquared => chi_squared::solve(&mut rows, budget, guess),
                    Kernel::Kl => kl::solve(&mut rows, budget, guess),
                    Kernel::Nominal | Kernel::Wasserstein => (rows.mean(), zero),
                }
            };
            dual.store(stored_dual);
            let values = worst + cut.payoff(false);
            for (&row, &value) in cut.slot_rows().iter().zip(values.lanes()) {
                if let Some(q) = q.get_mut(row as usize) {
                    *q = value;
                }
            }
        }
    }
}

impl<T: Real, D: Sink<T> + ?Sized> WithSimd for Spread<'_, T, D> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { stage, block, radii, duals, row_mass, sink } = self;
        let (zero, lanes) = (T::zeros(simd), T::Vector::<S>::LANES);
        let common_budget = zero.splat(stage.layout.budget(stage.layout.problem.radius()));
        let ((mut buffer, skip), mut scratch) = (buffer_for(block, lanes), wasserstein::Scratch::default());
        for (index, dual) in duals.chunks_exact(lanes).enumerate() {
            let cut = Cut::new(stage, block, index, zero);
            let (budget, dual, own_mass) =
                (cut.budget(common_budget, radii), zero.load(dual), cut.by_slot(row_mass));
            if !zero.lt(own_mass).any() {
                continue;
            }
            if let Some(hulls) = &stage.hulls {
                let rows = [budget.lanes(), dual.lanes(), own_mass.lanes()];
                let send = |lane: usize, node: u32, mass: T| sink.moved(cut.slot_rows()[lane], node, mass);
                hulls.spread_mass(&cut.successors(), rows, &mut scratch, send);
                continue;
            }
            let mass = cut.shared(own_mass);
            let mut rows = cut.gather(&mut buffer[skip..]);
            match stage.layout.kernel {
                Kernel::TvListed => {
                    let floor = rows.extent().0;
                    tv::law(&mut rows, budget, dual, floor, mass);
                }
                Kernel::TvAnywhere => {
                    let (floor, targets) = cut.floor(rows.extent().0);
                    let leaving = tv::law(&mut rows, budget, dual, floor, mass).only(zero.lt(own_mass));
                    cut.send_unlisted(&targets, leaving, sink);
                }
                Kernel::Boxed => _ = boxes::law(&mut rows, cut.lower(), budget, dual, mass),
                Kernel::BoxedAnywhere => {
                    let (floor, targets) = cut.floor(rows.extent().0);
                    let leaving =
                        boxes::law(&mut rows, cut.lower(), budget, -floor, mass).only(zero.lt(own_mass));
                    cut.send_unlisted(&targets, leaving, sink);
                }
                Kernel::ChiSquared => chi_squared::law(&mut rows, dual, mass),
                Kernel::Kl => kl::law(&mut rows, dual, mass),
                Kernel::Nominal | Kernel::Wasserstein => nominal_law(&mut rows, mass),
            }
            sink.listed(cut.slot_rows(), &cut.successors(), rows.values);
        }
    }
}

#[inline(always)]
fn nominal_law<V: Vector>(rows: &mut Rows<V>, mass: V) {
    rewrite_entries!((_, weight) in rows => { weight * mass });
}
