//! The oracle's tables, and its backward and forward passes.

use rayon::prelude::*;

use super::slices::Flow;
use super::stage::Stage;
use super::sweep::{Decision, Record, Sweep};
use super::wasserstein::FIRST_DEPTH;
use super::{Cpu, Engine, Real};
use crate::Result;
use crate::backend::{Search, Step};
use crate::layout::Block;
use crate::model::limits;

/// A forward step is cut into at most this many parts, each summed on its own. The cut does not depend on the
/// number of threads, so neither does the rounding.
const MAX_FLOW_PARTS: usize = 16;
/// A row with less mass is skipped. It is far below [`crate::backend::UNREACHED`], and keeps subnormals out.
const NEGLIGIBLE_MASS: f64 = 1e-20;

pub(super) struct Tables<T> {
    /// By step, then row.
    pub policy: Vec<Vec<T>>,
    kept: Vec<Vec<T>>,
    /// By signal, then step.
    pub signals: Vec<Vec<SignalStep<T>>>,
}

pub(super) struct SignalStep<T> {
    pub record: Record<T>,
    pub occupancy: Vec<T>,
    pub average: Vec<T>,
}

impl<T> Default for Tables<T> {
    fn default() -> Self {
        Self { policy: Vec::new(), kept: Vec::new(), signals: Vec::new() }
    }
}

impl<T: Real> Engine<T> {
    fn forward(
        &self,
        signal: usize,
        policy: &[Vec<T>],
        steps: &mut [SignalStep<T>],
        inertia: T,
    ) -> Result<()> {
        let (problem, blend, mut hull_depth) = (self.problem(), self.layout.frame.only(signal), FIRST_DEPTH);
        steps[0]
            .occupancy
            .iter_mut()
            .zip(problem.start_mass())
            .for_each(|(mass, &start)| *mass = T::of(start));
        for step in 0..problem.horizon() {
            let (now, later) = steps[step..].split_at_mut(1);
            let SignalStep { record, occupancy, average } = &mut now[0];
            for (average, &mass) in average.iter_mut().zip(occupancy.iter()) {
                *average = inertia * (*average).max(T::of(NEGLIGIBLE_MASS)) + (T::one() - inertia) * mass;
            }
            if let Some(next) = later.first_mut() {
                let stage = Stage::new(&self.layout, step, &blend, &record.arrival, hull_depth);
                self.flow(
                    &stage,
                    &self.tiled(step).blocks,
                    &record.duals,
                    [occupancy, &policy[step]],
                    &mut next.occupancy,
                );
                for (mass, &live) in next.occupancy.iter_mut().zip(&self.tiled(step + 1).live) {
                    *mass = if live { *mass } else { T::zero() };
                }
                hull_depth = stage.hulls.as_ref().map_or(FIRST_DEPTH, |hulls| hulls.next_depth());
            }
            self.monitor.advance(1)?;
        }
        Ok(())
    }

    /// Moves one step's occupancy on to the next.
    fn flow(
        &self,
        stage: &Stage<T>,
        blocks: &[Block<T>],
        mut duals: &[T],
        [occupancy, policy]: [&[T]; 2],
        arriving: &mut [T],
    ) {
        let nodes = occupancy.len();
        let tasks: Vec<(&Block<T>, &[T])> = blocks
            .iter()
            .map(|block| (block, duals.split_off(..block.slot_row.len()).unwrap_or_default()))
            .collect();
        let run = |tasks: &[(&Block<T>, &[T])], arriving: &mut [T]| {
            let mut row_mass = Vec::new();
            for &(block, duals) in tasks {
                row_mass.clear();
                for node in block.nodes.clone() {
                    let masses = policy[stage.layer.rows(node)]
                        .iter()
                        .map(|&probability| occupancy[node] * probability);
                    row_mass.extend(
                        masses.map(|mass| if mass < T::of(NEGLIGIBLE_MASS) { T::zero() } else { mass }),
                    );
                }
                self.arch.dispatch(Flow { stage, block, duals, row_mass: &row_mass, arriving });
            }
        };
        // Each part costs a table of nodes, so it must bring many more entries than that.
        let part_count = (stage.layer.entry_count() / (8 * nodes).max(1 << 16)).clamp(1, MAX_FLOW_PARTS);
        let (first, others) = tasks.split_at(tasks.len().div_ceil(part_count));
        arriving.fill(T::zero());
        if others.is_empty() {
            return run(first, arriving);
        }
        let run_apart = |tasks: &[(&Block<T>, &[T])]| {
            let mut sum = vec![T::zero(); nodes];
            run(tasks, &mut sum);
            sum
        };
        let ((), sums): ((), Vec<Vec<T>>) =
            rayon::join(|| run(first, arriving), || others.par_chunks(first.len()).map(run_apart).collect());
        for sum in sums {
            arriving.iter_mut().zip(sum).for_each(|(total, mass)| *total += mass);
        }
    }
}

impl<T: Real> Search for Cpu<T> {
    fn restart(&mut self) -> Result<()> {
        let problem = self.engine.problem();
        if self.tables.policy.is_empty() {
            let (signals, steps) = (problem.signals().len(), 0..problem.horizon());
            let numbers = problem.over_steps(|layer| {
                2 * layer.row_count() + signals * (2 * layer.row_count() + 3 * layer.first_row.len() + 64)
            });
            limits::fits_in_memory("the search tables", numbers * size_of::<T>() as f64)?;
            let by_row = |step: usize| vec![T::zero(); problem.layer(step).row_count()];
            let blank = |step: usize| SignalStep {
                record: Record { arrival: Vec::new(), duals: Vec::new(), q: by_row(step) },
                occupancy: vec![T::zero(); problem.node_count()],
                average: vec![T::zero(); problem.node_count()],
            };
            self.tables.signals = (0..signals).map(|_| steps.clone().map(blank).collect()).collect();
            self.tables.policy = steps.map(by_row).collect();
        }
        self.tables.policy.iter_mut().for_each(|probabilities| probabilities.fill(T::one()));
        self.prune(0.0)
    }

    fn backward(&mut self) -> Result<Vec<f64>> {
        let (engine, policy) = (&self.engine, &self.tables.policy);
        let signals = self.tables.signals.par_iter_mut().with_min_len(engine.signal_grain()).enumerate();
        signals
            .map(|(signal, steps)| {
                let mut sweep = Sweep::new(engine, engine.layout.frame.only(signal));
                for (step, tables) in steps.iter_mut().enumerate().rev() {
                    sweep.back_up(step, Decision::Held(&policy[step]), Some(&mut tables.record))?;
                }
                Ok(sweep.start_value())
            })
            .collect()
    }

    fn forward(&mut self, inertia: f64) -> Result<()> {
        let (engine, policy) = (&self.engine, &self.tables.policy);
        let signals = self.tables.signals.par_iter_mut().with_min_len(engine.signal_grain()).enumerate();
        signals.try_for_each(|(signal, steps)| engine.forward(signal, policy, steps, T::of(inertia)))
    }

    fn predict(&mut self, step: &Step) -> Result<Vec<f64>> {
        Ok(self.take_step(step, false))
    }

    fn advance(&mut self, step: &Step) -> Result<()> {
        self.take_step(step, true);
        Ok(())
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        let problem = self.engine.problem();
        self.tables.policy.par_iter_mut().enumerate().for_each(|(step, probabilities)| {
            for node in 0..problem.node_count() {
                let own = &mut probabilities[problem.layer(step).rows(node)];
                let cut = T::of(least) * own.iter().copied().fold(T::zero(), T::max);
                own.iter_mut()
                    .filter(|probability| **probability < cut)
                    .for_each(|probability| *probability = T::zero());
                let total = own.iter().fold(T::zero(), |sum, &probability| sum + probability);
                own.iter_mut().for_each(|probability| *probability /= total);
            }
        });
        Ok(())
    }

    fn keep(&mut self) -> Result<()> {
        self.tables.kept.clone_from(&self.tables.policy);
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        self.tables.policy.clone_from(&self.tables.kept);
        Ok(())
    }
}
