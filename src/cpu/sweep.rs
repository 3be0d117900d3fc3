//! The backward pass of one signal or blend, a step at a time.

use rayon::prelude::*;

use super::slices::Backup;
use super::stage::Stage;
use super::wasserstein::FIRST_DEPTH;
use super::{Engine, Real, Tiled, parts};
use crate::Result;
use crate::layout::{Blend, Block};
use crate::model::{Layer, Rule, nearest_zero};

const NODES_PER_TASK: usize = 1 << 14;

/// How a node's value follows from the Q values of its rows.
pub(super) enum Decision<'a, T> {
    /// The highest. Which row that is goes into the slice, unless it is empty.
    Best(&'a mut [u32]),
    Given(&'a Rule),
    Held(&'a [T]),
}

/// What the oracle keeps of one signal at one step.
#[derive(Clone)]
pub(super) struct Record<T> {
    pub arrival: Vec<T>,
    pub duals: Vec<T>,
    pub q: Vec<T>,
}

pub(super) struct Sweep<'a, T> {
    engine: &'a Engine<T>,
    blend: Blend,
    /// A node's value, in units of the blend, is `offset` plus its entry here.
    values: Vec<T>,
    offset: f64,
    /// Stands in when the caller keeps no record. Its duals carry over as guesses for the step before.
    own: Record<T>,
    hull_depth: usize,
}

impl<'a, T: Real> Sweep<'a, T> {
    pub fn new(engine: &'a Engine<T>, blend: Blend) -> Self {
        let values = vec![T::zero(); engine.problem().node_count()];
        let own = Record { arrival: Vec::new(), duals: Vec::new(), q: Vec::new() };
        Self { engine, blend, values, offset: 0.0, own, hull_depth: FIRST_DEPTH }
    }

    /// Replaces the values of the step after by those of `step`.
    pub fn back_up(
        &mut self,
        step: usize,
        decision: Decision<T>,
        record: Option<&mut Record<T>>,
    ) -> Result<()> {
        let (engine, blocks) = (self.engine, &self.engine.tiled(step).blocks);
        let record = record.unwrap_or(&mut self.own);
        record.arrival.resize(self.values.len(), T::zero());
        record.duals.resize(Tiled::slot_count(engine.tiled(step)), T::zero());
        let carried = engine.problem().discount() * self.offset;
        let (low, high) = arrive(engine, step, &self.blend, &self.values, carried, &mut record.arrival);
        // Keep values small by moving what they share into the offset. A range that holds 0 stays as it is.
        let shared = carried + self.blend.centre;
        let base = T::of(nearest_zero(low + shared, high + shared) - shared);
        self.offset = shared + base.wide();

        let stage = Stage::new(&engine.layout, step, &self.blend, &record.arrival, self.hull_depth);
        let (choices, given, held) = match decision {
            Decision::Best(choices) => (choices, None, None),
            Decision::Given(rule) => (&mut [][..], Some(rule), None),
            Decision::Held(probabilities) => (&mut [][..], None, Some(probabilities)),
        };
        let by_node = || blocks.iter().map(|block| block.nodes.len());
        let duals = parts(&mut record.duals, blocks.iter().map(|block| block.slot_row.len()));
        let kept_q = parts(&mut record.q, blocks.iter().map(|block| block.rows.len()));
        let tasks = (blocks, duals, kept_q, parts(&mut self.values, by_node()), parts(choices, by_node()));
        tasks.into_par_iter().for_each_init(Vec::new, |own_q, (block, duals, kept_q, values, choices)| {
            own_q.resize(block.rows.len() - kept_q.len(), T::zero());
            let q = if kept_q.is_empty() { own_q } else { kept_q };
            engine.arch.dispatch(Backup { stage: &stage, block, duals, q });
            let decision =
                given.map(Decision::Given).or(held.map(Decision::Held)).unwrap_or(Decision::Best(choices));
            decide(stage.layer, block, decision, q, values);
            values.iter_mut().for_each(|value| *value -= base);
        });
        self.hull_depth = stage.hulls.as_ref().map_or(FIRST_DEPTH, |hulls| hulls.next_depth());
        engine.monitor.advance(1)
    }

    /// The value from the start distribution, once step 0 is backed up.
    pub fn start_value(&self) -> f64 {
        let (problem, layer) = (self.engine.problem(), self.engine.problem().layer(0));
        let live = problem
            .start_mass()
            .iter()
            .enumerate()
            .filter(|&(node, &mass)| mass > 0.0 && !layer.rows(node).is_empty());
        self.blend.unit
            * live.map(|(node, mass)| mass * (self.offset + self.values[node].wide())).sum::<f64>()
    }
}

/// Fills in each node's arrival value less `carried`, and returns the lowest and highest.
fn arrive<T: Real>(
    engine: &Engine<T>,
    step: usize,
    blend: &Blend,
    later: &[T],
    carried: f64,
    arrival: &mut [T],
) -> (f64, f64) {
    let live = (step + 1 < engine.problem().horizon()).then(|| &engine.tiled(step + 1).live);
    let (discount, ended) = (T::of(engine.problem().discount()), T::of(-carried));
    let widen = |a: (T, T), b: (T, T)| (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 });
    let none = (T::infinity(), T::neg_infinity());
    let ranges = arrival.par_chunks_mut(NODES_PER_TASK).enumerate().map(|(index, arrival)| {
        let first = index * NODES_PER_TASK;
        match live {
            None => arrival.fill(ended),
            Some(live) => {
                for ((value, &later), &live) in arrival.iter_mut().zip(&later[first..]).zip(&live[first..]) {
                    // Values that decay without end would become subnormal, and those are slow.
                    let later = if later.abs() < T::of(T::TINY) { T::zero() } else { discount * later };
                    *value = if live { later } else { ended };
                }
            }
        }
        for &(signal, factor) in &blend.terms {
            let payoffs = engine.arrival_payoffs[signal].get(first..).unwrap_or_default();
            arrival.iter_mut().zip(payoffs).for_each(|(value, &payoff)| *value += T::of(factor) * payoff);
        }
        arrival.iter().fold(none, |range, &value| widen(range, (value, value)))
    });
    let (low, high) = ranges.reduce(|| none, widen);
    (low.wide(), high.wide())
}

fn decide<T: Real>(layer: &Layer, block: &Block<T>, decision: Decision<T>, q: &[T], values: &mut [T]) {
    let first = block.rows.start;
    let bounds = layer.first_row[block.nodes.start..=block.nodes.end].windows(2);
    let nodes = bounds.map(|rows| rows[0] as usize - first..rows[1] as usize - first).zip(values).enumerate();
    let nodes = nodes.filter(|(_, (rows, _))| !rows.is_empty());
    match decision {
        Decision::Best(choices) => {
            for (index, (rows, value)) in nodes {
                let (mut choice, mut best) = (0, q[rows.start]);
                for (action, &q) in (0..).zip(&q[rows]) {
                    choice = std::hint::select_unpredictable(q > best, action, choice);
                    best = if q > best { q } else { best };
                }
                *value = best;
                choices.get_mut(index).into_iter().for_each(|slot| *slot = choice);
            }
        }
        Decision::Given(Rule::Deterministic(choices)) => {
            nodes.for_each(|(index, (rows, value))| {
                *value = q[rows.start + choices[block.nodes.start + index] as usize]
            });
        }
        Decision::Given(Rule::Randomised(probabilities)) => {
            nodes.for_each(|(_, (rows, value))| {
                *value = mean(&probabilities[first..][rows.clone()], &q[rows])
            });
        }
        Decision::Held(probabilities) => {
            nodes.for_each(|(_, (rows, value))| {
                *value = mean(&probabilities[first..][rows.clone()], &q[rows])
            });
        }
    }
}

fn mean<P: Real, T: Real>(probabilities: &[P], q: &[T]) -> T {
    probabilities.iter().zip(q).fold(T::zero(), |sum, (probability, &q)| sum + T::of(probability.wide()) * q)
}
