//! Planning in shaders. Tables stay on the device, and a pass ends in one small readback.

mod chunk;
mod hulls;
mod launch;
mod programs;
mod search;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use chunk::Uploaded;
use hulls::Hulls;
use launch::Launcher;
use programs::{BEST_WITH_CHOICES, GIVEN_CHOICES, GIVEN_PROBABILITIES, Params, Variant};
use rayon::prelude::*;
use sweep::Decision;

use super::stream::GROUP;
use super::{Buffer, Device};
use crate::Result;
use crate::backend::Backend;
use crate::layout::{Blend, Layout, Space};
use crate::model::{PayoffKind, Policy, Problem, Rule};
use crate::progress::Monitor;

/// A sum over states is left in at most this many parts, which the host adds in f64.
const MAX_PARTS: usize = 1024;
const CELL_WORDS: usize = 3;

pub(crate) struct Options {
    pub grid: bool,
    pub chunk_bytes: Option<usize>,
}

pub(crate) struct Gpu {
    launcher: Launcher,
    resident: Resident,
    tables: Vec<search::StepTables>,
}

/// What is uploaded once, and the scratch space of a pass.
struct Resident {
    layout: Layout,
    monitor: Monitor,
    params: Params,
    layers: Vec<Uploaded>,
    hulls: Option<Hulls>,
    /// The start's probability on each node that has rows, and the total of that.
    start: Buffer,
    live_start: f64,
    arrival_payoffs: Buffer,
    blends: Buffer,
    values: Buffer,
    arrival: Buffer,
    tree: Buffer,
    q: Buffer,
    ledger: Buffer,
    /// Bound where a shader names a table that this launch never touches.
    unused: Buffer,
}

impl Gpu {
    pub fn new(problem: &Problem, monitor: &Monitor, device: &Arc<Device>, options: Options) -> Result<Self> {
        let (layout, nodes, signals) = (Layout::new(problem), problem.node_count(), problem.signals().len());
        let of_kind = |kind: PayoffKind| -> u32 {
            let kinds = problem.signals().iter().map(|signal| problem.model().columns[signal.column].kind);
            kinds.enumerate().map(|(signal, own)| u32::from(own == kind) << signal).sum()
        };
        let leaves = Space::leaves_for(nodes);
        let params = Params {
            two: 2,
            horizon: problem.horizon() as u32,
            discount: problem.discount() as f32,
            nodes: nodes as u32,
            signals: signals as u32,
            planes: signals as u32,
            arrival_signals: of_kind(PayoffKind::NextState),
            slot_signals: of_kind(PayoffKind::Row) | of_kind(PayoffKind::Transition),
            entry_signals: of_kind(PayoffKind::Transition),
            leaves: leaves as u32,
            ..Params::default()
        };
        let variant = Variant {
            kernel: layout.kernel,
            grid: options.grid,
            pays_by_entry: params.entry_signals != 0,
            signals,
            dimensions: layout.space.as_ref().map_or(0, |space| space.dimensions),
        };
        // The tables over all states come first, since they are what a device may be too small for.
        let values = device.zeros("the values of the states", nodes * signals)?;
        let tree = device.zeros("the tree over the states", 2 * leaves * CELL_WORDS * signals)?;
        let ledger =
            device.zeros("the offsets of the steps", 2 * signals * (problem.horizon() + 1 + parts(nodes)))?;
        let hulls = layout.space.as_ref().map(|space| Hulls::new(device, space, signals)).transpose()?;

        let chunk_bytes =
            options.chunk_bytes.unwrap_or(usize::MAX).min(device.adapter.max_binding_bytes as usize);
        let upload = |layer| Uploaded::new(device, &layout, layer, chunk_bytes);
        let layers: Vec<Uploaded> = problem.layers().iter().map(upload).collect::<Result<_>>()?;
        let most_rows = layers.iter().flat_map(|layer| &layer.chunks).map(|chunk| chunk.rows.len()).max();
        let start = problem.start_mass().iter().enumerate();
        let start =
            start.map(|(node, &mass)| if problem.layer(0).rows(node).is_empty() { 0.0 } else { mass });
        let arrival_payoffs = layout.frame.arrival_payoffs::<f32>(problem).concat();
        let resident = Resident {
            monitor: monitor.clone(),
            params,
            layers,
            hulls,
            live_start: start.clone().sum(),
            start: device.upload("the start", &start.map(|mass| mass as f32).collect::<Vec<_>>())?,
            arrival_payoffs: device.upload("the payoffs of the states", &arrival_payoffs)?,
            blends: device.zeros("the blends", signals * (signals + 1))?,
            values,
            arrival: device.zeros("the values of the states", nodes * signals)?,
            tree,
            q: device.zeros("the Q values", most_rows.unwrap_or(0) * signals)?,
            ledger,
            unused: device.zeros("nothing", 0)?,
            layout,
        };
        Ok(Self { launcher: Launcher::new(device, variant)?, resident, tables: Vec::new() })
    }
}

/// The workgroups that share a sum over this many nodes.
fn parts(nodes: usize) -> usize {
    nodes.div_ceil(GROUP).min(MAX_PARTS)
}

impl Resident {
    fn problem(&self) -> &Problem {
        &self.layout.problem
    }

    fn layer(&self, step: usize) -> &Uploaded {
        &self.layers[self.problem().model().layer_index(step)]
    }

    fn each_signal(&self) -> Vec<Blend> {
        (0..self.problem().signals().len()).map(|signal| self.layout.frame.only(signal)).collect()
    }

    fn params_at(&self, step: usize) -> Params {
        let params = Params { step: step as u32, ..self.params };
        self.hulls.as_ref().map_or(params, |hulls| hulls.params(params))
    }
}

impl Backend for Gpu {
    fn optimum(&mut self, weights: &[f64]) -> Result<f64> {
        let (blend, rule) = (self.resident.layout.frame.blend(weights), self.resident.unused.clone());
        let best = |_: usize, _: usize, _: &chunk::Chunk| Ok(Decision { mode: 0, rule: rule.clone(), at: 0 });
        Ok(self.resident.sweep(&mut self.launcher, &[blend], &[], best)?[0])
    }

    fn greedy(&mut self, weights: &[f64]) -> Result<(f64, Policy)> {
        let (problem, device) = (self.resident.problem().clone(), self.launcher.stream.device.clone());
        Policy::check_room_for_choices(&problem)?;
        let (nodes, horizon) = (problem.node_count(), problem.horizon());
        // The choices of many steps share a page, so that a long horizon takes few readbacks.
        let page_steps = ((1 << 24) / nodes).max(1);
        let page_words = |first: usize| nodes * page_steps.min(horizon - first);
        let firsts = (0..horizon).step_by(page_steps);
        let pages: Vec<Buffer> = firsts
            .clone()
            .map(|first| device.zeros("the policy", page_words(first)))
            .collect::<Result<_>>()?;
        let choose = |step: usize, _: usize, chunk: &chunk::Chunk| {
            let at = step % page_steps * nodes + chunk.nodes.start;
            Ok(Decision { mode: BEST_WITH_CHOICES, rule: pages[step / page_steps].clone(), at })
        };
        let blend = self.resident.layout.frame.blend(weights);
        let value = self.resident.sweep(&mut self.launcher, &[blend], &[], choose)?[0];
        let mut rules = Vec::with_capacity(horizon);
        for (first, page) in firsts.zip(pages) {
            self.launcher.stream.read_with(&page, 0..page_words(first), |choices: &[u32]| {
                rules.par_extend(
                    choices.par_chunks(nodes).map(|choices| Rule::Deterministic(choices.to_vec())),
                );
            })?;
        }
        Ok((value, Policy::new(&problem, rules)))
    }

    fn evaluate(&mut self, policy: &Policy) -> Result<Vec<f64>> {
        let device = self.launcher.stream.device.clone();
        let given = |step: usize, _: usize, chunk: &chunk::Chunk| {
            let (mode, rule) = match policy.rule(step) {
                Rule::Deterministic(choices) => {
                    (GIVEN_CHOICES, device.upload("the policy", &choices[chunk.nodes.clone()])?)
                }
                Rule::Randomised(probabilities) => {
                    let own: Vec<f32> = probabilities[chunk.rows.clone()].iter().map(|&p| p as f32).collect();
                    (GIVEN_PROBABILITIES, device.upload("the policy", &own)?)
                }
            };
            Ok(Decision { mode, rule, at: 0 })
        };
        let blends = self.resident.each_signal();
        self.resident.sweep(&mut self.launcher, &blends, &[], given)
    }

    fn time_on_device(&mut self, weights: &[f64]) -> Result<Option<Duration>> {
        self.launcher.stream.start_timing()?;
        self.optimum(weights)?;
        self.launcher.stream.stop_timing()
    }

    fn held_policy(&mut self) -> Result<Policy> {
        let (problem, mut steps) = (self.resident.problem(), Vec::new());
        for (step, tables) in self.tables.iter().enumerate() {
            let mut weights: Vec<f32> = Vec::new();
            for (chunk, tables) in self.resident.layer(step).chunks.iter().zip(&tables.chunks) {
                self.launcher
                    .stream
                    .read_with(&tables.policy, 0..chunk.rows.len(), |own| weights.extend_from_slice(own))?;
            }
            steps.push(weights);
        }
        let rules = steps.into_par_iter().enumerate().map(|(step, weights)| {
            Rule::normalised(problem.layer(step), weights.into_iter().map(f64::from).collect())
        });
        Ok(Policy::new(problem, rules.collect()))
    }
}
