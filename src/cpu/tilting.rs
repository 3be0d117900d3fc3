//! The update of the policy in each iteration of the search, and the prediction of its effect.
//!
//! States have too few actions to fill a vector, so they are copied side by side into a *tile*, one to a lane.
//! Every tilt that is predicted shares that copy.

use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::tables::{SignalTable, Table};
use super::transcendental::exp_and_expm1;
use super::vector::{Real, Vector};
use super::{TiledModel, grain, parts};
use crate::backend::{GRACE, LEAST_PROBABILITY, LOWEST_LOGIT, STRAY_SHARE, Tilt, UNREACHED};
use crate::model::Layer;

/// By tilt, then signal.
pub(super) fn predict<T: Real>(
    model: &TiledModel<T>,
    tables: &mut [Table<T>],
    tilts: &[Tilt],
) -> Vec<Vec<f64>> {
    let scales = &model.layout.frame.scales;
    let changes = run(model, tables, tilts, false);
    let in_units = |own: &[f64]| own.iter().zip(scales).map(|(change, scale)| change * scale.unit).collect();
    changes.chunks(scales.len()).map(in_units).collect()
}

pub(super) fn apply<T: Real>(model: &TiledModel<T>, tables: &mut [Table<T>], tilt: &Tilt) {
    run(model, tables, std::slice::from_ref(tilt), true);
}

fn run<T: Real>(model: &TiledModel<T>, tables: &mut [Table<T>], tilts: &[Tilt], apply: bool) -> Vec<f64> {
    let tilts: Vec<Tilt> = tilts.iter().map(|tilt| model.layout.frame.store_tilt::<T>(tilt)).collect();
    let count = tilts.len() * model.layout.frame.scales.len();
    let tables = tables.par_iter_mut().with_min_len(grain(count * model.layer(0).row_count()));
    let by_table = tables.map(|Table { layer, weight, held, signals, .. }| {
        let blocks = &model.layers[*layer].blocks;
        let held = parts(held, blocks.iter().map(|block| block.rows.len()));
        let by_block = (blocks, held).into_par_iter().with_min_len(4).map(|(block, held)| {
            let states = States { layer: model.layer(*layer), nodes: block.nodes.clone(), signals, held };
            model.arch.dispatch(Update { states, tilts: &tilts, apply })
        });
        (*weight, by_block.collect::<Vec<_>>())
    });
    let mut changes = vec![0.0; count];
    for (weight, blocks) in by_table.collect::<Vec<_>>() {
        for block in blocks {
            changes.iter_mut().zip(block).for_each(|(total, change)| *total += weight * change);
        }
    }
    changes
}

/// One block of one table.
struct States<'a, T> {
    layer: &'a Layer,
    nodes: Range<usize>,
    signals: &'a [SignalTable<T>],
    /// The block's rows of the policy.
    held: &'a mut [T],
}

struct Update<'a, T> {
    states: States<'a, T>,
    tilts: &'a [Tilt],
    apply: bool,
}

impl<T: Real> WithSimd for Update<'_, T> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        let Self { mut states, tilts, apply } = self;
        let zero = T::zeros(simd);
        let signals = states.signals.len();
        let matters = |&node: &usize| {
            let is_visited = || states.signals.iter().any(|signal| signal.occupancy[node] > T::zero());
            states.layer.rows(node).len() > 1 && (apply || is_visited())
        };
        let nodes: Vec<usize> = states.nodes.clone().filter(matters).collect();
        let mut tile = Tile::new(zero, signals);
        let mut changes = vec![zero; tilts.len() * signals];
        for nodes in nodes.chunks(T::Vector::<S>::LANES) {
            tile.load(&states, nodes);
            for (tilt, changes) in tilts.iter().zip(changes.chunks_exact_mut(signals)) {
                tile.tilt(tilt);
                if apply {
                    tile.store(&mut states, nodes);
                } else {
                    tile.add_changes(changes);
                }
            }
        }
        changes.iter().map(|change| change.lanes().iter().map(|lane| lane.wide()).sum()).collect()
    }
}

struct Tile<V> {
    zero: V,
    /// By action. It is -1 where a state has fewer actions than the tile.
    held: Vec<V>,
    /// By action.
    tilted: Vec<V>,
    /// By signal, then action; measured from the best that is taken, so that rounding in the probabilities
    /// hardly counts.
    q: Vec<V>,
    /// By signal.
    occupancy: Vec<V>,
    average: Vec<V>,
}

impl<T: Real, V: Vector<Scalar = T>> Tile<V> {
    #[inline(always)]
    fn new(zero: V, signals: usize) -> Self {
        let by_signal = vec![zero; signals];
        Self {
            zero,
            held: Vec::new(),
            tilted: Vec::new(),
            q: Vec::new(),
            occupancy: by_signal.clone(),
            average: by_signal,
        }
    }

    #[inline(always)]
    fn load(&mut self, states: &States<T>, nodes: &[usize]) {
        let States { layer, signals, .. } = *states;
        let zero = self.zero;
        let first_row = layer.first_row[states.nodes.start] as usize;
        let actions = nodes.iter().map(|&node| layer.rows(node).len()).max().unwrap_or(0);
        self.held.clear();
        self.held.resize(actions, zero.constant(-1.0));
        self.tilted.resize(actions, zero);
        self.q.resize(signals.len() * actions, zero);
        // A spare lane has one action and no occupancy.
        self.held[0] = zero.constant(1.0);
        for (lane, &node) in nodes.iter().enumerate() {
            let rows = layer.rows(node);
            let own = &states.held[rows.start - first_row..rows.end - first_row];
            self.held.iter_mut().zip(own).for_each(|(held, &own)| held.lanes_mut()[lane] = own);
        }
        for (index, (signal, q)) in signals.iter().zip(self.q.chunks_exact_mut(actions)).enumerate() {
            self.occupancy[index] = zero;
            for (lane, &node) in nodes.iter().enumerate() {
                let own = &signal.record.q[layer.rows(node)];
                q.iter_mut().zip(own).for_each(|(q, &own)| q.lanes_mut()[lane] = own);
                self.occupancy[index].lanes_mut()[lane] = signal.occupancy[node];
                self.average[index].lanes_mut()[lane] = signal.average[node];
            }
        }
        for q in self.q.chunks_exact_mut(actions) {
            let mut best = zero.splat(T::min_value());
            for (&q, &held) in q.iter().zip(&self.held) {
                best = V::select(zero.lt(held), best.max(q), best);
            }
            for (q, &held) in q.iter_mut().zip(&self.held) {
                *q = (*q - best).only(zero.le(held));
            }
        }
    }

    /// Sets `tilted` to each action's logit, less the largest of those that take part.
    #[inline(always)]
    fn find_logits(&mut self, tilt: &Tilt) {
        let zero = self.zero;
        let unreached = zero.constant(UNREACHED);
        let mut usual = unreached;
        for (&average, &share) in self.average.iter().zip(&tilt.share) {
            usual = average.mul_add(zero.constant(share), usual);
        }
        let per_usual = zero.constant(1.0) / usual;
        self.tilted.fill(zero);
        let signals = self.q.chunks_exact(self.held.len()).zip(&self.occupancy).zip(&tilt.pull);
        for ((q, &occupancy), &pull) in signals.filter(|(_, pull)| **pull > 0.0) {
            let say = (occupancy + unreached).mul_add(per_usual, zero.constant(STRAY_SHARE));
            let push = (say * zero.constant(pull)).min(zero.constant(1.0 / T::TINY));
            for (logit, &q) in self.tilted.iter_mut().zip(q) {
                *logit = push.mul_add(q, *logit);
            }
        }
        let left_out = zero.constant(if tilt.revives() { -1.0 } else { 0.0 });
        let lowest = zero.splat(T::min_value());
        let mut top = lowest;
        for (logit, &held) in self.tilted.iter_mut().zip(&self.held) {
            *logit = V::select(left_out.lt(held), *logit, lowest);
            top = top.max(*logit);
        }
        for logit in &mut self.tilted {
            *logit = *logit - top;
        }
    }

    /// Sets `tilted` to the new probabilities.
    #[inline(always)]
    fn tilt(&mut self, tilt: &Tilt) {
        self.find_logits(tilt);
        let zero = self.zero;
        let mut total = zero;
        for (slot, &held) in self.tilted.iter_mut().zip(&self.held) {
            let mut weight = if tilt.afresh { fading(*slot) } else { held.max(zero) * fading(*slot) };
            if tilt.floor > 0.0 {
                let sunk = slot.mul_add(zero.constant(tilt.boost), zero.constant(GRACE)).min(zero);
                weight = weight.max(zero.constant(tilt.floor) * fading(sunk));
            }
            total += weight;
            *slot = weight;
        }
        let scale = zero.constant(1.0) / total;
        for weight in &mut self.tilted {
            *weight = (*weight * scale).only((total * zero.constant(LEAST_PROBABILITY)).le(*weight));
        }
    }

    #[inline(always)]
    fn add_changes(&self, changes: &mut [V]) {
        let signals = self.q.chunks_exact(self.held.len()).zip(&self.occupancy);
        for (change, (q, &occupancy)) in changes.iter_mut().zip(signals) {
            let mut gain = self.zero;
            for ((&new, &old), &q) in self.tilted.iter().zip(&self.held).zip(q) {
                gain = (new - old).mul_add(q, gain);
            }
            *change = occupancy.mul_add(gain, *change);
        }
    }

    #[inline(always)]
    fn store(&self, states: &mut States<T>, nodes: &[usize]) {
        let first_row = states.layer.first_row[states.nodes.start] as usize;
        for (lane, &node) in nodes.iter().enumerate() {
            let rows = states.layer.rows(node);
            let own = &mut states.held[rows.start - first_row..rows.end - first_row];
            own.iter_mut().zip(&self.tilted).for_each(|(held, tilted)| *held = tilted.lanes()[lane]);
        }
    }
}

/// `exp` of a logit up to 0, and 0 from [`LOWEST_LOGIT`] down.
#[inline(always)]
fn fading<V: Vector>(logit: V) -> V {
    let lowest = logit.constant(LOWEST_LOGIT);
    exp_and_expm1(logit.max(lowest)).0.only(lowest.lt(logit))
}
