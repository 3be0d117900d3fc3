//! Linear models on the CPU, in f64: steps, signals and blocks of nodes across threads, features across SIMD lanes.

mod arrival;
mod ascent;
mod dual;
mod fit;
mod flow;
mod ladder;
mod scan;
mod worst_case;

pub(crate) use ascent::LinearAscent;
pub(crate) use fit::fit;
pub(crate) use flow::sent_through_features;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::parts;
use crate::Result;
use crate::backend::linear::{Backup, Decision, Pass, Sweeper};
use crate::features::Nodes;
use crate::linear::{Dynamics, Gains, StepGains, rectified};
use crate::progress::Monitor;
use crate::simd::vectorised;

/// The simple operations that pay for handing work to another thread.
const GRAIN: usize = 1 << 16;

pub(crate) struct Linear {
    dynamics: Arc<Dynamics>,
}

/// One signal's part in a block of nodes.
struct Slot<'a> {
    gains: &'a StepGains,
    weights: &'a [f64],
    q: &'a mut [f64],
    values: &'a mut [f64],
}

impl Linear {
    pub fn new(dynamics: Arc<Dynamics>) -> Self {
        Self { dynamics }
    }

    fn decide(
        &self,
        step: usize,
        gains: &[Gains],
        decision: Decision,
        backups: &mut [Backup],
        policy: &mut [f64],
    ) {
        let nodes = self.dynamics.nodes[step].as_ref();
        let size = nodes.len().div_ceil(nodes.features.values.len().div_ceil(GRAIN).max(1));
        let blocks: Vec<Range<usize>> =
            (0..nodes.len()).step_by(size).map(|at| at..nodes.len().min(at + size)).collect();
        let row_counts = || {
            blocks.iter().map(|block| (nodes.first_row[block.end] - nodes.first_row[block.start]) as usize)
        };
        let mut slots: Vec<Vec<Slot>> = blocks.iter().map(|_| Vec::new()).collect();
        for (Backup { weights, q, values, .. }, gains) in backups.iter_mut().zip(gains) {
            for ((slots, q), values) in
                slots.iter_mut().zip(parts(q, row_counts())).zip(values.chunks_mut(size))
            {
                slots.push(Slot { gains: &gains.steps[step], weights, q, values });
            }
        }
        (&blocks, slots, parts(policy, row_counts())).into_par_iter().for_each(
            |(block, mut slots, policy)| {
                vectorised(
                    #[inline(always)]
                    || decide_block(nodes, block.clone(), decision, &mut slots, policy),
                );
            },
        );
    }
}

#[inline(always)]
fn decide_block(
    nodes: &Nodes,
    block: Range<usize>,
    decision: Decision,
    slots: &mut [Slot],
    policy: &mut [f64],
) {
    let first = nodes.first_row[block.start] as usize;
    for row in 0..policy.len() {
        for slot in slots.iter_mut() {
            slot.q[row] = nodes.features.dot(first + row, slot.weights);
        }
    }
    for (at, node) in block.enumerate() {
        let rows = nodes.rows(node).start - first..nodes.rows(node).end - first;
        if !matches!(decision, Decision::Held) && !rows.is_empty() {
            let mut best = (rows.start, f64::NEG_INFINITY);
            for row in rows.clone() {
                let clipped = |slot: &Slot| slot.gains.clip(slot.q[row]);
                let score = match decision {
                    Decision::Rectified { threshold, penalty } => {
                        rectified(clipped(&slots[0]), clipped(&slots[slots.len() - 1]), threshold, penalty)
                    }
                    Decision::Best(signal) => slots[signal].q[row],
                    Decision::Priced(prices) => {
                        prices.iter().zip(slots.iter()).map(|(price, slot)| price * slot.q[row]).sum()
                    }
                    Decision::Held => 0.0,
                };
                best = if score > best.1 { (row, score) } else { best };
                policy[row] = 0.0;
            }
            policy[best.0] = 1.0;
        }
        for slot in slots.iter_mut() {
            slot.values[at] =
                rows.clone().fold(0.0, |sum, row| sum + policy[row] * slot.gains.clip(slot.q[row]));
        }
    }
}

impl Sweeper for Linear {
    fn sweep(
        &mut self,
        gains: &[Gains],
        decision: Decision,
        pass: &mut Pass,
        monitor: &Monitor,
    ) -> Result<()> {
        let (dynamics, horizon) = (self.dynamics.as_ref(), gains[0].steps.len());
        for step in (0..horizon).rev() {
            monitor.check()?;
            let (now, later) = pass.backups.split_at_mut(step + 1);
            let now = &mut now[step][..gains.len()];
            now.iter_mut()
                .zip(gains)
                .for_each(|(backup, gains)| backup.weights.clone_from(&gains.steps[step].theta));
            if step + 1 < horizon {
                let law = &dynamics.laws[step];
                let grain = GRAIN.div_ceil(1 + law.mix.values.len() * (32 + dynamics.dimension()));
                (&mut *now, &later[0], gains).into_par_iter().with_min_len(grain).for_each(
                    |(backup, later, gains)| {
                        dual::add_worst_cases(dynamics, law, &later.values, gains, backup);
                    },
                );
            }
            self.decide(step, gains, decision, now, &mut pass.policy[step]);
        }
        Ok(())
    }
}
