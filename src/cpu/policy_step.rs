//! The update of the policy in each iteration of the oracle.

use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::search::SignalStep;
use super::transcendental::exp_and_expm1;
use super::vector::{Real, Vector};
use super::{Cpu, Engine, parts};
use crate::backend::{Step, UNREACHED};
use crate::model::Layer;

/// An action this far below the best has lost, whatever probability it had.
const LOWEST_LOGIT: f64 = -40.0;

/// The update of one block at one step.
struct Update<'a, T> {
    layer: &'a Layer,
    nodes: Range<usize>,
    signals: Vec<&'a SignalStep<T>>,
    pull: &'a [T],
    step: &'a Step,
    /// The block's rows of the policy.
    policy: &'a mut [T],
    apply: bool,
}

impl<T: Real> Cpu<T> {
    /// The first-order change in each signal. The policy changes only if `apply` is set.
    pub(super) fn take_step(&mut self, step: &Step, apply: bool) -> Vec<f64> {
        let (engine, tables) = (&self.engine, &mut self.tables);
        let (problem, scales) = (engine.problem(), &engine.layout.frame.scales);
        let pull: Vec<T> =
            step.pull.iter().zip(scales).map(|(pull, scale)| T::of(pull * scale.unit)).collect();
        let grain = Engine::<T>::grain(8.0 * problem.layer(0).row_count() as f64);
        let steps = tables.policy.par_iter_mut().with_min_len(grain).enumerate();
        let by_step = steps.map(|(time, policy)| {
            let blocks = &engine.tiled(time).blocks;
            let policy = parts(policy, blocks.iter().map(|block| block.rows.len()));
            let by_block = (blocks, policy).into_par_iter().with_min_len(4).map(|(block, policy)| {
                let signals = tables.signals.iter().map(|steps| &steps[time]).collect();
                let (layer, nodes) = (problem.layer(time), block.nodes.clone());
                engine.arch.dispatch(Update { layer, nodes, signals, pull: &pull, step, policy, apply })
            });
            by_block.collect::<Vec<_>>()
        });
        let (mut changes, mut discount) = (vec![0.0; scales.len()], 1.0);
        for blocks in by_step.collect::<Vec<_>>() {
            for block in blocks {
                for ((total, change), scale) in changes.iter_mut().zip(block).zip(scales) {
                    *total += discount * scale.unit * change;
                }
            }
            discount *= problem.discount();
        }
        changes
    }
}

impl<T: Real> WithSimd for Update<'_, T> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        let Self { layer, nodes, signals, pull, step, policy, apply } = self;
        let (zero, lanes) = (T::zeros(simd), T::Vector::<S>::LANES);
        let first = layer.first_row[nodes.start] as usize;
        let own_rows = |node: usize| layer.rows(node).start - first..layer.rows(node).end - first;
        let choosing = nodes.filter(|&node| layer.rows(node).len() > 1);
        let q: Vec<&[T]> = signals.iter().map(|signal| &signal.record.q[first..][..policy.len()]).collect();

        let mut factors = vec![T::zero(); policy.len().next_multiple_of(lanes)];
        for node in choosing.clone() {
            let (rows, mut usual) = (own_rows(node), T::zero());
            for (signal, &share) in signals.iter().zip(&step.share) {
                usual += T::of(share) * (signal.average[node] + T::of(UNREACHED));
            }
            let (logits, per_usual) = (&mut factors[rows.clone()], usual.recip());
            for ((signal, q), &pull) in signals.iter().zip(&q).zip(pull) {
                let push = pull * ((signal.occupancy[node] + T::of(UNREACHED)) * per_usual);
                logits.iter_mut().zip(&q[rows.clone()]).for_each(|(logit, &q)| *logit += push * q);
            }
            let mut top = T::neg_infinity();
            for (&logit, &probability) in logits.iter().zip(&policy[rows]) {
                top = if probability > T::zero() && logit > top { logit } else { top };
            }
            logits.iter_mut().for_each(|logit| *logit -= top);
        }
        for logits in factors.chunks_exact_mut(lanes) {
            exp_and_expm1(zero.load(logits).clamp(zero.constant(LOWEST_LOGIT), zero)).0.store(logits);
        }
        factors.iter_mut().zip(policy.iter()).for_each(|(factor, &probability)| *factor *= probability);

        let mut changes = vec![0.0; signals.len()];
        for node in choosing {
            let rows = own_rows(node);
            let (stepped, held) = (&mut factors[rows.clone()], &mut policy[rows.clone()]);
            let (mut leader, mut top) = (0, T::zero());
            for (action, &weight) in stepped.iter().enumerate() {
                leader = std::hint::select_unpredictable(weight > top, action, leader);
                top = if weight > top { weight } else { top };
            }
            let (least, mut total) = (T::of(step.floor) * top, T::zero());
            for weight in stepped.iter_mut() {
                *weight = if *weight > least { *weight } else { least };
                total += *weight;
            }
            let scale = total.recip();
            for ((change, signal), q) in changes.iter_mut().zip(&signals).zip(&q) {
                // Measured from the leading action, so that rounding in the probabilities hardly counts.
                let (q, mut gain) = (&q[rows.clone()], T::zero());
                for ((&new, &old), &own) in stepped.iter().zip(held.iter()).zip(q) {
                    gain += (new * scale - old) * (own - q[leader]);
                }
                *change += (signal.occupancy[node] * gain).wide();
            }
            if apply {
                held.iter_mut().zip(stepped).for_each(|(old, new)| *old = *new * scale);
            }
        }
        changes
    }
}
