//! The tuned CPU back end: blocks across threads, rows across SIMD lanes, in f32 or f64.

mod chi_squared;
mod gather;
mod hull;
mod kl;
pub(crate) mod linear;
mod memory;
mod policy_step;
mod quantile;
mod rows;
mod search;
mod slices;
mod stage;
mod sweep;
mod transcendental;
mod tv;
mod vector;
mod wasserstein;

pub(crate) use memory::MemoryCpu;
pub(crate) use vector::Real;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use sweep::{Decision, Sweep};
use vector::Vector;

use crate::Result;
use crate::backend::Backend;
use crate::layout::{Block, Layout, Tiling, parts};
use crate::model::{Layer, Policy, Problem, Rule, limits};
use crate::progress::Monitor;

/// Longer rows no longer fit the first-level cache side by side.
const LONGEST_SHARED_ROW: usize = 224;
/// Enough to pay for handing a block to another thread, and for rows of like length to find each other.
const BLOCK_ENTRIES: usize = 24 << 10;

pub(crate) struct Cpu<T> {
    engine: Engine<T>,
    tables: search::Tables<T>,
}

/// The part of the back end that passes only read.
struct Engine<T> {
    layout: Layout,
    arch: Arch,
    monitor: Monitor,
    layers: Vec<Tiled<T>>,
    arrival_payoffs: Vec<Vec<T>>,
}

struct Tiled<T> {
    blocks: Vec<Block<T>>,
    /// For each node, whether an episode that enters it goes on.
    live: Vec<bool>,
}

impl<T> Tiled<T> {
    fn slot_count(&self) -> usize {
        self.blocks.iter().map(|block| block.slot_row.len()).sum()
    }
}

struct LaneCount<T>(std::marker::PhantomData<T>);

impl<T: Real> WithSimd for LaneCount<T> {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        T::Vector::<S>::LANES
    }
}

/// The vector instructions that were chosen for this processor.
pub(crate) fn instructions() -> String {
    let lanes = Arch::new().dispatch(LaneCount::<f32>(std::marker::PhantomData));
    if lanes > 1 { format!("{}-bit SIMD", 32 * lanes) } else { "no SIMD".to_owned() }
}

impl<T: Real> Cpu<T> {
    pub fn new(problem: &Problem, monitor: &Monitor) -> Result<Self> {
        Self::with_instructions(problem, monitor, Arch::new())
    }

    pub fn with_instructions(problem: &Problem, monitor: &Monitor, arch: Arch) -> Result<Self> {
        let bytes = problem.model().transition_count() * (size_of::<u32>() + size_of::<T>());
        limits::fits_in_memory("laying out the model", bytes as f64)?;
        let layout = Layout::new(problem);
        let lanes = arch.dispatch(LaneCount::<T>(std::marker::PhantomData));
        let tiling = Tiling { lanes, longest_shared: LONGEST_SHARED_ROW, block_entries: BLOCK_ENTRIES };
        let tile = |layer: &Layer| Tiled {
            blocks: tiling
                .cut(layer)
                .into_par_iter()
                .map(|nodes| Block::new(&layout, layer, nodes, &tiling))
                .collect(),
            live: layout.live_nodes(layer),
        };
        let layers = problem.layers().par_iter().map(tile).collect();
        let arrival_payoffs = layout.frame.arrival_payoffs(problem);
        let engine = Engine { layout, arch, monitor: monitor.clone(), layers, arrival_payoffs };
        Ok(Self { engine, tables: search::Tables::default() })
    }
}

impl<T> Engine<T> {
    fn problem(&self) -> &Problem {
        &self.layout.problem
    }

    fn tiled(&self, step: usize) -> &Tiled<T> {
        &self.layers[self.problem().model().layer_index(step)]
    }

    /// The fewest items to give a thread, when each takes about `work` simple operations.
    fn grain(work: f64) -> usize {
        (20_000.0 / work.max(1.0)).ceil() as usize
    }

    fn signal_grain(&self) -> usize {
        Self::grain(4.0 * self.problem().over_steps(Layer::entry_count))
    }
}

impl<T: Real> Backend for Cpu<T> {
    fn optimum(&mut self, weights: &[f64]) -> Result<f64> {
        let mut sweep = Sweep::new(&self.engine, self.engine.layout.frame.blend(weights));
        (0..self.engine.problem().horizon())
            .rev()
            .try_for_each(|step| sweep.back_up(step, Decision::Best(&mut []), None))?;
        Ok(sweep.start_value())
    }

    fn greedy(&mut self, weights: &[f64]) -> Result<(f64, Policy)> {
        let problem = self.engine.problem();
        Policy::check_room_for_choices(problem)?;
        let mut sweep = Sweep::new(&self.engine, self.engine.layout.frame.blend(weights));
        let mut rules = Vec::with_capacity(problem.horizon());
        for step in (0..problem.horizon()).rev() {
            let mut choices = vec![0; problem.node_count()];
            sweep.back_up(step, Decision::Best(&mut choices), None)?;
            rules.push(Rule::Deterministic(choices));
        }
        rules.reverse();
        Ok((sweep.start_value(), Policy::new(problem, rules)))
    }

    fn evaluate(&mut self, policy: &Policy) -> Result<Vec<f64>> {
        let engine = &self.engine;
        let value = |signal: usize| {
            let mut sweep = Sweep::new(engine, engine.layout.frame.only(signal));
            for step in (0..engine.problem().horizon()).rev() {
                sweep.back_up(step, Decision::Given(policy.rule(step)), None)?;
            }
            Ok(sweep.start_value())
        };
        (0..engine.problem().signals().len())
            .into_par_iter()
            .with_min_len(engine.signal_grain())
            .map(value)
            .collect()
    }

    fn held_policy(&mut self) -> Result<Policy> {
        let problem = self.engine.problem();
        let rules = self.tables.policy.par_iter().enumerate().map(|(step, probabilities)| {
            Rule::normalised(problem.layer(step), probabilities.iter().map(|p| p.wide()).collect())
        });
        Ok(Policy::new(problem, rules.collect()))
    }
}
