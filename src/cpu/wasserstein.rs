//! Wasserstein. The dual solution is the slope `η` down to which edges of the successors' hulls are bought.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::gather::{fetch, fetch_ahead};
use super::hull::{Corner, ValueTree};
use super::quantile::upper_quantile;
use super::rows::{Rows, for_entries};
use super::vector::{Mask, Vector};
use crate::layout::{Scalar, Space};

/// Corners that are cached for each state until rows turn out to need more.
pub(super) const FIRST_DEPTH: usize = 2;
/// The cache grows no further than this many corners in all.
const MAX_CACHED: usize = 1 << 25;

/// What nearly every row needs to know about a successor, in one read.
#[derive(Clone, Copy)]
struct Head<T> {
    value: T,
    cost: T,
    slope: T,
    second_slope: T,
}

/// Every state's hull at one step. The first corners are cached, and later ones are searched for on demand.
pub(super) struct Hulls<'a, T> {
    space: &'a Space,
    tree: ValueTree<'a>,
    heads: Vec<Head<T>>,
    node_site: Vec<u32>,
    depth: usize,
    /// By site, then position on the hull.
    corners: Vec<Corner>,
    misses: AtomicUsize,
}

/// A position on the hull of one entry's successor.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    entry: usize,
    source: usize,
    level: usize,
    here: Corner,
    ahead: Corner,
}

/// Buffers that are reused from slice to slice.
pub(super) struct Scratch<T> {
    /// The edges on offer: each one's slope, and its cost times its successor's probability.
    slopes: Vec<T>,
    prices: Vec<T>,
    values: Vec<T>,
    second_slopes: Vec<T>,
    cursors: Vec<Cursor>,
    stops: Vec<(Corner, Corner)>,
}

impl<T> Default for Scratch<T> {
    fn default() -> Self {
        Self {
            slopes: vec![],
            prices: vec![],
            values: vec![],
            second_slopes: vec![],
            cursors: vec![],
            stops: vec![],
        }
    }
}

/// The entries of one slice.
pub(super) struct Successors<'a, T> {
    pub next: &'a [u32],
    pub probability: &'a [T],
    pub spread: bool,
}

impl<'a, T: Scalar> Hulls<'a, T> {
    pub fn new(space: &'a Space, values: &[T], depth: usize) -> Self {
        let tree = ValueTree::new(space, values);
        let mut corners = vec![Corner::default(); values.len() * depth];
        corners.par_chunks_mut(depth).with_min_len(512).enumerate().for_each(|(site, hull)| {
            let mut corner = ValueTree::start(site);
            for slot in hull {
                corner = tree.next_corner(site, corner);
                *slot = corner;
            }
        });
        let mut node_site = vec![0; values.len()];
        (0..).zip(&space.site_node).for_each(|(site, &node)| node_site[node as usize] = site);
        let heads = node_site.iter().zip(values).map(|(&site, &value)| {
            let hull = &corners[site as usize * depth..];
            Head {
                value,
                cost: T::of(hull[0].cost),
                slope: T::of(hull[0].slope),
                second_slope: T::of(hull[1].slope),
            }
        });
        Self { space, tree, heads: heads.collect(), node_site, depth, corners, misses: AtomicUsize::new(0) }
    }

    /// The depth to cache at the next step: deeper once searching on demand costs more than caching would.
    pub fn next_depth(&self) -> usize {
        let deeper = self.depth + self.depth.div_ceil(2);
        let worthwhile = self.misses.load(Relaxed) > self.heads.len() * (deeper - self.depth);
        if worthwhile && self.heads.len() * deeper <= MAX_CACHED { deeper } else { self.depth }
    }

    fn cursor(&self, entry: usize, node: u32) -> Cursor {
        let source = self.node_site[node as usize] as usize;
        Cursor {
            entry,
            source,
            level: 0,
            here: ValueTree::start(source),
            ahead: self.corners[source * self.depth],
        }
    }

    fn advance(&self, cursor: &mut Cursor) {
        cursor.level += 1;
        cursor.here = cursor.ahead;
        cursor.ahead = if cursor.level < self.depth {
            self.corners[cursor.source * self.depth + cursor.level]
        } else {
            self.misses.fetch_add(1, Relaxed);
            self.tree.next_corner(cursor.source, cursor.here)
        };
    }

    /// The worst-case value and the dual solution.
    ///
    /// First edges alone give a slope that more edges can only raise, so later edges are offered only while they
    /// are steeper than the slope so far.
    #[inline(always)]
    pub fn solve<V: Vector<Scalar = T>>(
        &self,
        slice: &Successors<T>,
        budget: V,
        guess: V,
        scratch: &mut Scratch<T>,
    ) -> (V, V) {
        let (zero, spread) = (budget.constant(0.0), slice.spread);
        self.offer_first_edges(slice, V::LANES, scratch);
        let Scratch { slopes, prices, values, second_slopes, cursors, .. } = scratch;
        let nominal = Rows { values, weights: slice.probability, spread, zero }.mean();
        let mut slope =
            upper_quantile(&Rows { values: slopes, weights: prices, spread, zero }, budget, guess).0;

        cursors.clear();
        for (level, seconds) in second_slopes.chunks_exact(V::LANES).enumerate() {
            if slope.lt(zero.load(seconds)).any() {
                for lane in (0..V::LANES).filter(|&lane| seconds[lane] > slope.lanes()[lane]) {
                    let entry = level * V::LANES + lane;
                    let mut cursor = self.cursor(entry, slice.next[entry]);
                    self.advance(&mut cursor);
                    cursors.push(cursor);
                }
            }
        }
        cursors.retain(|cursor| !slice.probability[cursor.entry].is_zero());
        let mut filled = vec![slopes.len() / V::LANES; V::LANES];
        let mut burst = 1;
        while !cursors.is_empty() {
            let least = slope;
            let worth_offering =
                |cursor: &Cursor| T::of(cursor.ahead.slope) > least.lanes()[cursor.entry % V::LANES];
            cursors.retain(worth_offering);
            for cursor in cursors.iter_mut() {
                let lane = cursor.entry % V::LANES;
                for _ in 0..burst {
                    let at = filled[lane] * V::LANES + lane;
                    if at >= slopes.len() {
                        slopes.resize(slopes.len() + V::LANES, T::zero());
                        prices.resize(slopes.len(), T::zero());
                    }
                    slopes[at] = T::of(cursor.ahead.slope);
                    prices[at] =
                        slice.probability[cursor.entry] * T::of(cursor.ahead.cost - cursor.here.cost);
                    filled[lane] += 1;
                    self.advance(cursor);
                    if !worth_offering(cursor) {
                        break;
                    }
                }
            }
            if !cursors.is_empty() {
                slope =
                    upper_quantile(&Rows { values: slopes, weights: prices, spread, zero }, budget, guess).0;
            }
            burst *= 2;
        }

        let (edges, mut surplus) = (Rows { values: slopes, weights: prices, spread, zero }, zero);
        for_entries!((steepness, price) in edges => { surplus = price.mul_add((steepness - slope).max(zero), surplus); });
        (nominal - edges.sum(surplus) - slope * budget, slope)
    }

    #[inline(always)]
    fn offer_first_edges(&self, slice: &Successors<T>, lanes: usize, scratch: &mut Scratch<T>) {
        let count = slice.next.len();
        scratch.values.resize(count, T::zero());
        scratch.second_slopes.resize(count, T::zero());
        for edges in [&mut scratch.slopes, &mut scratch.prices] {
            // A free edge of slope 0 closes each row, for when the budget buys everything.
            edges.resize(count + lanes, T::zero());
            edges[count..].fill(T::zero());
        }
        let (values, seconds) = (&mut scratch.values[..count], &mut scratch.second_slopes[..count]);
        let (slopes, prices) = (&mut scratch.slopes[..count], &mut scratch.prices[..count]);
        // The heads of a large model miss the nearest caches, so all of a slice's are asked for first.
        slice.next.iter().for_each(|&node| fetch(self.heads.as_ptr().wrapping_add(node as usize)));
        for (entry, (&node, &probability)) in slice.next.iter().zip(slice.probability).enumerate() {
            let head = self.heads[node as usize];
            (values[entry], seconds[entry]) = (head.value, head.second_slope);
            (slopes[entry], prices[entry]) = (head.slope, probability * head.cost);
        }
        for entry in (0..count).step_by(lanes) {
            fetch_ahead(&slice.next[entry..]);
            fetch_ahead(&slice.probability[entry..]);
        }
    }

    /// Sends each row's mass to where the worst law puts it. Edges that tie with the slope share what is left.
    pub fn spread_mass(
        &self,
        slice: &Successors<T>,
        rows: [&[T]; 3],
        scratch: &mut Scratch<T>,
        mut send: impl FnMut(usize, u32, T),
    ) {
        let [budgets, slopes, masses] = rows;
        let (stride, lanes) = if slice.spread { (1, 1) } else { (masses.len(), masses.len()) };
        for lane in (0..lanes).filter(|&lane| masses[lane] > T::zero()) {
            let entries = (lane..slice.next.len())
                .step_by(stride)
                .filter(|&entry| slice.probability[entry] > T::zero());
            let (mut spent, mut tied) = (0.0, 0.0);
            scratch.stops.clear();
            for entry in entries.clone() {
                let mut cursor = self.cursor(entry, slice.next[entry]);
                while T::of(cursor.ahead.slope) > slopes[lane] {
                    self.advance(&mut cursor);
                }
                let sure = cursor.here;
                while T::of(cursor.ahead.slope) == slopes[lane] && slopes[lane] > T::zero() {
                    self.advance(&mut cursor);
                }
                spent += slice.probability[entry].wide() * sure.cost;
                tied += slice.probability[entry].wide() * (cursor.here.cost - sure.cost);
                scratch.stops.push((sure, cursor.here));
            }
            let share =
                T::of(if tied > 0.0 { ((budgets[lane].wide() - spent) / tied).clamp(0.0, 1.0) } else { 0.0 });
            for (entry, (sure, further)) in entries.zip(&scratch.stops) {
                let mass = masses[lane] * slice.probability[entry];
                send(lane, self.space.site_node[sure.site as usize], mass * (T::one() - share));
                send(lane, self.space.site_node[further.site as usize], mass * share);
            }
        }
    }
}
