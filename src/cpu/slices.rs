//! Runs the kernels over the slices of one block, backward or forward.

use pulp::{Simd, WithSimd};

use super::gather::{fetch_soon, gather};
use super::quantile::upper_quantile;
use super::rows::{Rows, rewrite_entries};
use super::stage::Stage;
use super::vector::{Mask, Real, Vector};
use super::wasserstein::{self, Successors};
use super::{chi_squared, kl, tv};
use crate::layout::{Block, EMPTY_SLOT, Kernel, Slice};

/// The widest vector, in lanes, and the cache line that it fills.
const MAX_LANES: usize = 16;
const CACHE_LINE: usize = 64;

/// Computes the Q value of each row of a block, and updates each slot's dual solution from its last.
pub(super) struct Backup<'a, T> {
    pub stage: &'a Stage<'a, T>,
    pub block: &'a Block<T>,
    pub duals: &'a mut [T],
    pub q: &'a mut [T],
}

/// Adds each row's mass to the nodes where its worst case sends it.
pub(super) struct Spread<'a, T> {
    pub stage: &'a Stage<'a, T>,
    pub block: &'a Block<T>,
    pub duals: &'a [T],
    pub row_mass: &'a [T],
    pub arriving: &'a mut [T],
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
    fn budget(&self, common: V) -> V {
        if self.block.budget.is_empty() {
            common
        } else {
            self.zero.load(&self.block.budget[self.first_slot..])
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

    /// The lowest value that a TV adversary can reach from each row, and its node where that is unlisted.
    #[inline(always)]
    fn tv_floor(&self, lowest_listed: V) -> (V, [u32; MAX_LANES]) {
        let Some(lowest) = self.stage.lowest_node() else { return (lowest_listed, [0; MAX_LANES]) };
        let mut targets = [lowest; MAX_LANES];
        if !self.stage.pays_by_entry {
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
        let (Self { stage, block, duals, q }, zero, lanes) = (self, T::zeros(simd), T::Vector::<S>::LANES);
        let common_budget = zero.splat(stage.layout.budget(stage.layout.problem.radius()));
        let ((mut buffer, skip), mut scratch) = (buffer_for(block, lanes), wasserstein::Scratch::default());
        for (index, stored_dual) in duals.chunks_exact_mut(lanes).enumerate() {
            let cut = Cut::new(stage, block, index, zero);
            cut.fetch_later_slots();
            fetch_soon(stored_dual);
            let (budget, guess) = (cut.budget(common_budget), cut.shared(zero.load(stored_dual)));
            let (worst, dual) = if let Some(hulls) = &stage.hulls {
                hulls.solve(&cut.successors(), budget, guess, &mut scratch)
            } else {
                let mut rows = cut.gather(&mut buffer[skip..]);
                match stage.layout.kernel {
                    Kernel::TvListed | Kernel::TvAnywhere => {
                        let (level, lowest_listed) = upper_quantile(&rows, budget, guess);
                        (tv::value(&rows, budget, level, cut.tv_floor(lowest_listed).0), level)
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

impl<T: Real> WithSimd for Spread<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { stage, block, duals, row_mass, arriving } = self;
        let (zero, lanes) = (T::zeros(simd), T::Vector::<S>::LANES);
        let common_budget = zero.splat(stage.layout.budget(stage.layout.problem.radius()));
        let ((mut buffer, skip), mut scratch) = (buffer_for(block, lanes), wasserstein::Scratch::default());
        for (index, dual) in duals.chunks_exact(lanes).enumerate() {
            let cut = Cut::new(stage, block, index, zero);
            let (budget, dual, mut own_mass) = (cut.budget(common_budget), zero.load(dual), zero);
            for (mass, &row) in own_mass.lanes_mut().iter_mut().zip(cut.slot_rows()) {
                *mass = row_mass.get(row as usize).copied().unwrap_or(T::zero());
            }
            if !zero.lt(own_mass).any() {
                continue;
            }
            if let Some(hulls) = &stage.hulls {
                let rows = [budget.lanes(), dual.lanes(), own_mass.lanes()];
                hulls.spread_mass(&cut.successors(), rows, &mut scratch, arriving);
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
                    let (floor, targets) = cut.tv_floor(rows.extent().0);
                    let leaving = tv::law(&mut rows, budget, dual, floor, mass).only(zero.lt(own_mass));
                    for (&node, &mass) in targets.iter().zip(leaving.lanes()) {
                        arriving[node as usize] += mass;
                    }
                }
                Kernel::ChiSquared => chi_squared::law(&mut rows, dual, mass),
                Kernel::Kl => kl::law(&mut rows, dual, mass),
                Kernel::Nominal | Kernel::Wasserstein => nominal_law(&mut rows, mass),
            }
            for (&node, &mass) in cut.successors().next.iter().zip(rows.values.iter()) {
                arriving[node as usize] += mass;
            }
        }
    }
}

#[inline(always)]
fn nominal_law<V: Vector>(rows: &mut Rows<V>, mass: V) {
    rewrite_entries!((_, weight) in rows => { weight * mass });
}
