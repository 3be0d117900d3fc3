//! The search's passes on a linear model. The policy stays on the device, and an iteration reads back a few numbers.

use std::sync::Arc;

use super::flow::Flow;
use super::sweep::Linear;
use super::table::Frame;
use super::{Params, TILT_HEAD, upload_numbers};
use crate::Result;
use crate::backend::linear::{Ascent, Grouping, Held};
use crate::backend::{MAX_PREDICTIONS, Reading, Tilt};
use crate::gpu::stream::GROUP;
use crate::gpu::{Buffer, Device};
use crate::linear::{Dynamics, Gains};
use crate::progress::Monitor;

/// A prediction is left in at most this many parts, which the host adds in f64.
const MAX_PARTS: usize = 256;
/// Stands for the logarithm of 0.
const NEVER: f64 = -1e30;

/// A stored value of the first step is `centre + unit * stored`.
struct Scale {
    unit: f64,
    centre: f64,
}

pub(crate) struct LinearAscent {
    linear: Linear,
    flow: Flow,
    params: Params,
    /// For each signal.
    scales: Vec<Scale>,
    /// For each step: the held policy, its copy, and their length.
    policies: Vec<(Buffer, Buffer, usize)>,
    start: Buffer,
    start_values: Buffer,
    tilts: Buffer,
    changes: Buffer,
    monitor: Monitor,
}

impl LinearAscent {
    pub fn new(
        device: &Arc<Device>,
        dynamics: Arc<Dynamics>,
        gains: &[Gains],
        groupings: &[Grouping],
        monitor: &Monitor,
    ) -> Result<Self> {
        let signals = gains.len();
        let mut linear = Linear::new(device, dynamics.clone(), signals)?;
        let frames: Vec<Frame> = gains.iter().map(Frame::new).collect();
        linear.load(&frames, dynamics.horizon(), None)?;
        let zeros = |words: usize| device.zeros("the search tables", words);
        let policies = dynamics.nodes.iter().enumerate().map(|(step, nodes)| {
            let words =
                nodes.row_count() + groupings.get(step).map_or(0, |own| own.count * dynamics.dimension());
            Ok((zeros(words)?, zeros(words)?, words))
        });
        let parts = dynamics.nodes.iter().map(|nodes| nodes.len().div_ceil(GROUP)).fold(1, usize::max);
        let parts = parts.min(MAX_PARTS);
        Ok(Self {
            flow: Flow::new(&mut linear, groupings, signals)?,
            params: Params {
                parts: parts as u32,
                is_function: (!groupings.is_empty()).into(),
                ..linear.params(gains)
            },
            scales: frames.iter().map(|frame| Scale { unit: frame.unit, centre: frame.centre(0) }).collect(),
            policies: policies.collect::<Result<_>>()?,
            start: upload_numbers(device, "the start", &dynamics.start)?,
            start_values: zeros(signals)?,
            tilts: zeros(MAX_PREDICTIONS * (TILT_HEAD + 2 * signals))?,
            changes: zeros(MAX_PREDICTIONS * parts * signals)?,
            linear,
            monitor: monitor.clone(),
        })
    }

    fn is_function(&self) -> bool {
        self.params.is_function == 1
    }

    /// Launches a function of `tilt.wgsl` at every step, on the number of items that `items` gives there.
    fn each_step(
        &mut self,
        entry: &'static str,
        params: Params,
        layers: usize,
        items: fn(&Params) -> u32,
    ) -> Result<()> {
        let mut weight = 1.0;
        for (step, own) in self.flow.steps.iter().enumerate() {
            let params = Params { cells: own.cells as u32, weight: weight as f32, ..params };
            let (table, params) = self.linear.at_step(step, params);
            let [first_row, starts, features] = &self.linear.nodes[step];
            let buffers = [
                ("table", &table),
                ("first_row", first_row),
                ("feature_starts", starts),
                ("features", features),
                ("node_cell", &own.node_cell),
                ("visits", &own.visits),
                ("held", &self.policies[step].0),
                ("tilts", &self.tilts),
                ("changes", &self.changes),
            ];
            let work = 16 * layers * self.scales.len() * params.rows as usize;
            self.linear.launcher.launch(entry, params, &buffers, [items(&params) as usize, layers, work])?;
            weight *= self.linear.dynamics.discount;
        }
        Ok(())
    }

    fn tabulate(&mut self, least_logit: f64) -> Result<()> {
        self.each_step("tabulate", Params { least: least_logit as f32, ..self.params }, 1, |step| step.nodes)
    }

    fn write_tilts(&mut self, tilts: &[Tilt]) -> Result<()> {
        let numbers = tilts.iter().flat_map(|tilt| {
            let log_floor = if self.is_function() { NEVER } else { tilt.floor.ln().max(NEVER) };
            let head: [f64; TILT_HEAD] = [log_floor, tilt.boost, tilt.kept_share(self.is_function())];
            let pulls = tilt.pull.iter().zip(&self.scales).map(|(pull, scale)| (pull * scale.unit).min(1e15));
            head.into_iter().chain(pulls).chain(tilt.share.iter().copied()).map(|number| number as f32)
        });
        let numbers: Vec<f32> = numbers.collect();
        self.linear.launcher.stream.write(&self.tilts, 0, &numbers)
    }

    fn tilt_nodes(&mut self, tilts: usize, applies: bool) -> Result<()> {
        let params = Params { applies: applies.into(), ..self.params };
        self.each_step("tilt_nodes", params, tilts, |step| step.nodes.min(step.parts * GROUP as u32))
    }

    fn record_backward(&mut self) -> Result<()> {
        self.linear.back_up(self.params, &self.monitor)?;
        let (table, params) = self.linear.at_step(0, self.params);
        let buffers = [("table", &table), ("start", &self.start), ("start_values", &self.start_values)];
        self.linear.launcher.launch_sums("weigh_start", params, &buffers, [1, params.nodes as usize])
    }

    /// Waits once, for the values of the last backward pass and the predictions of some tilts.
    fn read(&mut self, tilts: &[Tilt]) -> Result<Reading> {
        if !tilts.is_empty() {
            self.write_tilts(tilts)?;
            self.linear.launcher.stream.clear(&self.changes);
            self.tilt_nodes(tilts.len(), false)?;
        }
        let signals = self.scales.len();
        let tilt_words = self.params.parts as usize * signals;
        let wanted = [(&self.start_values, signals), (&self.changes, tilts.len() * tilt_words)];
        let words = self.linear.launcher.stream.read_report(&wanted)?;
        let (values, sums) = words.split_at(signals);
        let start: f64 = self.linear.dynamics.start.iter().sum();
        let value = |(scale, &stored): (&Scale, &f32)| start * scale.centre + scale.unit * f64::from(stored);
        let changes = |sums: &[f32]| {
            let total = |signal: usize| {
                sums[signal..].iter().step_by(signals).map(|&sum| f64::from(sum)).sum::<f64>()
            };
            self.scales.iter().enumerate().map(|(signal, scale)| scale.unit * total(signal)).collect()
        };
        Ok(Reading {
            values: self.scales.iter().zip(values).map(value).collect(),
            changes: sums.chunks(tilt_words).map(changes).collect(),
        })
    }
}

impl Ascent for LinearAscent {
    fn hold(&mut self, weights: &[Vec<Vec<f64>>]) -> Result<()> {
        let Linear { launcher, dynamics, .. } = &mut self.linear;
        self.policies.iter().for_each(|(held, ..)| launcher.stream.clear(held));
        for ((by_cell, (held, ..)), nodes) in weights.iter().zip(&self.policies).zip(&dynamics.nodes) {
            let numbers: Vec<f32> = by_cell.iter().flatten().map(|&weight| weight as f32).collect();
            launcher.stream.write(held, nodes.row_count(), &numbers)?;
        }
        self.tabulate(NEVER)
    }

    fn evaluate(&mut self) -> Result<Vec<f64>> {
        self.record_backward()?;
        Ok(self.read(&[])?.values)
    }

    fn survey(&mut self, inertia: f64, tilts: &[Tilt]) -> Result<Reading> {
        self.record_backward()?;
        self.flow.record(&mut self.linear, Params { inertia: inertia as f32, ..self.params })?;
        self.read(tilts)
    }

    fn predict(&mut self, tilts: &[Tilt]) -> Result<Vec<Vec<f64>>> {
        Ok(self.read(tilts)?.changes)
    }

    fn advance(&mut self, tilt: &Tilt) -> Result<()> {
        self.write_tilts(std::slice::from_ref(tilt))?;
        if !self.is_function() {
            self.tilt_nodes(1, true)?;
            return self.tabulate(NEVER);
        }
        for step in 0..self.policies.len() {
            let (table, params) = self.linear.at_step(step, self.params);
            let sums = [1, params.dimension as usize];
            self.linear.launcher.launch_sums("average_weights", params, &[("table", &table)], sums)?;
        }
        self.each_step("tilt_weight", self.params, 1, |step| step.cells * step.dimension)?;
        self.tabulate(NEVER)
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        if self.is_function() { Ok(()) } else { self.tabulate(least.ln()) }
    }

    fn keep(&mut self) -> Result<()> {
        let stream = &mut self.linear.launcher.stream;
        self.policies.iter().for_each(|(held, kept, words)| stream.copy(held, 0..*words, kept, 0));
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        let stream = &mut self.linear.launcher.stream;
        self.policies.iter().for_each(|(held, kept, words)| stream.copy(kept, 0..*words, held, 0));
        self.tabulate(NEVER)
    }

    fn held(&mut self) -> Result<Held> {
        let pieces: Vec<_> = self.policies.iter().map(|(held, _, words)| (held, *words)).collect();
        let mut steps: Vec<Vec<f64>> = Vec::new();
        let take = |words: &[f32]| steps.push(words.iter().map(|&word| word.into()).collect());
        self.linear.launcher.stream.read_each(&pieces, take)?;
        let dynamics = &self.linear.dynamics;
        let steps = steps.into_iter().zip(&dynamics.nodes);
        Ok(if self.is_function() {
            let by_cell = |words: &[f64]| words.chunks(dynamics.dimension()).map(<[f64]>::to_vec).collect();
            Held::Weights(steps.map(|(words, nodes)| by_cell(&words[nodes.row_count()..])).collect())
        } else {
            Held::Table(steps.map(|(logits, nodes)| nodes.softmax(logits)).collect())
        })
    }
}
