//! The backward pass of a linear model.

use std::ops::Range;
use std::sync::Arc;

use super::table::{self, Frame};
use super::{BEST, HELD, Launcher, Params, RECTIFIED, segment_length, upload_numbers, upload_sparse};
use crate::Result;
use crate::backend::linear::{Decision, Pass, Sweeper};
use crate::gpu::{Buffer, Device};
use crate::model::linear::{Dynamics, Gains};

/// Steps share a table, and so a transfer, until it has this many words.
const TABLE_WORDS: usize = 1 << 20;
/// Runs of this many values are sorted by counting, and longer ones by merging.
const FIRST_RUN: usize = 64;

pub(crate) struct Linear {
    dynamics: Arc<Dynamics>,
    launcher: Launcher,
    /// For each step: `first_row`, `feature_starts` and `features`.
    nodes: Vec<[Buffer; 3]>,
    /// For each step but the last: `mix_starts`, `mix` and `basis`.
    laws: Vec<[Buffer; 3]>,
    tables: Vec<(Range<usize>, Buffer)>,
    radii: Buffer,
    later: Buffer,
    orders: [Buffer; 2],
    masses: Buffer,
    scanned: Buffer,
}

impl Linear {
    pub fn new(device: &Arc<Device>, dynamics: Arc<Dynamics>, signals: usize) -> Result<Self> {
        let mut nodes: Vec<[Buffer; 3]> = Vec::new();
        for (step, own) in dynamics.nodes.iter().enumerate() {
            if step > 0 && Arc::ptr_eq(own, &dynamics.nodes[step - 1]) {
                nodes.push(nodes[step - 1].clone());
            } else {
                let [starts, entries] = upload_sparse(device, "a step's features", &own.features)?;
                nodes.push([device.upload("a step's states", &own.first_row)?, starts, entries]);
            }
        }
        let laws = dynamics.laws.iter().map(|law| {
            let [starts, entries] = upload_sparse(device, "a step's laws", &law.mix)?;
            Ok([starts, entries, upload_numbers(device, "a step's laws", &law.basis)?])
        });
        let (mut tables, mut first, mut words) = (Vec::new(), 0, 0);
        for step in 0..dynamics.horizon() {
            words += table::words(&dynamics, step, signals);
            if step + 1 == dynamics.horizon()
                || words + table::words(&dynamics, step + 1, signals) > TABLE_WORDS
            {
                tables.push((first..step + 1, device.zeros("a step's values", words)?));
                (first, words) = (step + 1, 0);
            }
        }
        let most = |size: &dyn Fn(usize) -> usize| {
            dynamics.nodes.iter().map(|own| size(own.len())).max().unwrap_or(0)
        };
        let (values, segments) = (most(&|nodes| nodes), most(&|nodes| nodes.div_ceil(segment_length(nodes))));
        let scratch = |words: usize| device.zeros("a step's duals", signals * words);
        Ok(Self {
            launcher: Launcher::new(device)?,
            nodes,
            laws: laws.collect::<Result<_>>()?,
            tables,
            radii: upload_numbers(device, "the radii", &dynamics.radii)?,
            later: scratch(values)?,
            orders: [scratch(2 * values)?, scratch(2 * values)?],
            masses: scratch(segments * dynamics.dimension())?,
            scanned: scratch(5 * segments * dynamics.dimension())?,
            dynamics,
        })
    }

    /// Adds each feature's discounted worst case to its weight.
    fn solve_duals(&mut self, step: usize, params: Params, table: &Buffer) -> Result<()> {
        let (successors, signals) = (self.dynamics.nodes[step + 1].len(), params.signals as usize);
        let ([mut order, mut spare], sorting) =
            (self.orders.each_ref(), [successors, signals, 32 * successors * signals]);
        let with_run = |run: usize| Params { run: run as u32, successors: successors as u32, ..params };
        self.launcher.launch(
            "rank_runs",
            with_run(FIRST_RUN),
            &[("later", &self.later), ("merged", order)],
            sorting,
        )?;
        for run in (0..).map(|doublings| FIRST_RUN << doublings).take_while(|&run| run < successors) {
            self.launcher.launch(
                "merge_runs",
                with_run(run),
                &[("order", order), ("merged", spare)],
                sorting,
            )?;
            std::mem::swap(&mut order, &mut spare);
        }
        let (run, dimension, [starts, mix, basis]) =
            (segment_length(successors), self.dynamics.dimension(), &self.laws[step]);
        let buffers = [
            ("mix_starts", starts),
            ("mix", mix),
            ("basis", basis),
            ("radii", &self.radii),
            ("order", order),
            ("masses", &self.masses),
            ("scanned", &self.scanned),
            ("table", table),
        ];
        let work = (successors + self.dynamics.laws[step].mix.values.len()) * dimension * signals;
        let scanning = [successors.div_ceil(run) * dimension, signals, work];
        if successors > run {
            self.launcher.launch("weigh_segments", with_run(run), &buffers, scanning)?;
        }
        self.launcher.launch("scan_segments", with_run(run), &buffers, scanning)?;
        self.launcher.launch("join_segments", with_run(run), &buffers, [dimension, signals, scanning[0]])
    }

    fn decide(&mut self, step: usize, params: Params, table: &Buffer) -> Result<()> {
        let (nodes, signals, [first_row, starts, features]) =
            (&self.dynamics.nodes[step], params.signals as usize, &self.nodes[step]);
        let buffers = [
            ("first_row", first_row),
            ("feature_starts", starts),
            ("features", features),
            ("table", table),
            ("later", &self.later),
        ];
        self.launcher.launch(
            "evaluate_q",
            params,
            &buffers,
            [nodes.row_count(), signals, nodes.features.values.len() * signals],
        )?;
        self.launcher.launch("decide", params, &buffers, [nodes.len(), 1, 4 * nodes.row_count() * signals])
    }
}

fn decision_params(decision: Decision, frames: &[Frame]) -> Params {
    let last = &frames[frames.len() - 1];
    match decision {
        Decision::Held => Params { decision: HELD, ..Params::default() },
        Decision::Best(signal) => Params { decision: BEST, chooser: signal as u32, ..Params::default() },
        Decision::Rectified { threshold, penalty } => Params {
            decision: RECTIFIED,
            threshold: last.store(0, threshold),
            penalty: (penalty * last.unit / frames[0].unit) as f32,
            ..Params::default()
        },
    }
}

impl Sweeper for Linear {
    fn sweep(&mut self, gains: &[Gains], decision: Decision, pass: &mut Pass) -> Result<()> {
        let (dynamics, horizon) = (self.dynamics.clone(), gains[0].steps.len());
        let frames: Vec<Frame> = gains.iter().map(Frame::new).collect();
        let params = Params {
            dimension: dynamics.dimension() as u32,
            signals: gains.len() as u32,
            centred: gains[0].centred.into(),
            discount: dynamics.discount as f32,
            ..decision_params(decision, &frames)
        };
        let used = self.tables.iter().filter(|(steps, _)| steps.start < horizon);
        let used: Vec<_> =
            used.map(|(steps, table)| (steps.start..steps.end.min(horizon), table.clone())).collect();
        let (mut places, mut lengths) = (Vec::new(), Vec::new());
        for (steps, table) in &used {
            let mut words = Vec::new();
            for step in steps.clone() {
                places.push((table, words.len() as u32));
                words.extend(pass.policy[step].iter().map(|&probability| probability as f32));
                frames.iter().for_each(|frame| frame.fill(&dynamics, step, &mut words));
            }
            self.launcher.stream.write(table, 0, &words)?;
            lengths.push(words.len());
        }
        for (step, &(table, at)) in places.iter().enumerate().rev() {
            let nodes = &dynamics.nodes[step];
            let params = Params { at, nodes: nodes.len() as u32, rows: nodes.row_count() as u32, ..params };
            if step + 1 < horizon {
                self.solve_duals(step, params, table)?;
            }
            self.decide(step, params, table)?;
        }
        for ((steps, table), length) in used.iter().zip(lengths) {
            let words: Vec<f32> = self.launcher.stream.read(table, 0..length)?;
            let mut words = &words[..];
            for step in steps.clone() {
                let chosen = words.split_off(..pass.policy[step].len()).unwrap_or_default();
                if !matches!(decision, Decision::Held) {
                    pass.policy[step].iter_mut().zip(chosen).for_each(|(own, &chosen)| *own = chosen.into());
                }
                frames
                    .iter()
                    .zip(&mut pass.backups[step])
                    .for_each(|(frame, backup)| frame.read(step, &mut words, backup));
            }
        }
        Ok(())
    }
}
