//! The oracle's tables and passes.

use super::chunk::Chunk;
use super::programs::{APPLY, GIVEN_PROBABILITIES, Params, Task, Variant};
use super::sweep::Decision;
use super::{Gpu, Resident, parts};
use crate::Result;
use crate::backend::{Search, Step};
use crate::gpu::{Buffer, Device};
use crate::layout::Kernel;
use crate::model::limits;

/// What the host and the driver keep for one buffer, however small.
const BUFFER_OVERHEAD: usize = 2048;

pub(super) struct StepTables {
    pub arrival: Buffer,
    occupancy: Buffer,
    pub chunks: Vec<ChunkTables>,
}

pub(super) struct ChunkTables {
    pub q: Buffer,
    pub duals: Buffer,
    pub policy: Buffer,
    kept: Buffer,
}

impl StepTables {
    fn new(device: &Device, resident: &Resident, step: usize) -> Result<Self> {
        let (nodes, signals) = (resident.problem().node_count(), resident.problem().signals().len());
        let zeros = |words: usize| device.zeros("the search tables", words);
        let tables = |chunk: &Chunk| {
            Ok(ChunkTables {
                q: zeros(signals * chunk.rows.len())?,
                duals: zeros(signals * chunk.slot_count)?,
                policy: zeros(chunk.rows.len())?,
                kept: zeros(chunk.rows.len())?,
            })
        };
        Ok(Self {
            arrival: zeros(signals * nodes)?,
            occupancy: zeros(2 * signals * nodes)?,
            chunks: resident.layer(step).chunks.iter().map(tables).collect::<Result<_>>()?,
        })
    }
}

/// Every chunk at every step, with its tables.
fn places<'a>(
    resident: &'a Resident,
    tables: &'a [StepTables],
) -> impl Iterator<Item = (usize, &'a Chunk, &'a ChunkTables)> {
    tables.iter().enumerate().flat_map(|(step, tables)| {
        resident.layer(step).chunks.iter().zip(&tables.chunks).map(move |(chunk, own)| (step, chunk, own))
    })
}

impl Gpu {
    /// Returns the buffer in which the predicted changes add up.
    fn take_step(&mut self, step: &Step, mode: u32) -> Result<Buffer> {
        let Self { launcher, resident, tables } = self;
        let (problem, device) = (resident.problem(), launcher.stream.device.clone());
        let pulls = step.pull.iter().zip(&step.share).zip(&resident.layout.frame.scales);
        let pulls: Vec<[f32; 2]> =
            pulls.map(|((pull, &share), scale)| [(pull * scale.unit) as f32, share as f32]).collect();
        let changes = device.zeros("the predictions", pulls.len() * parts(problem.node_count()))?;
        let pulls = device.upload("the step", &pulls)?;
        for (time, chunk, own) in places(resident, tables) {
            let discount = problem.discount().powi(time as i32) as f32;
            let params = Params { mode, planes: 1, discount, least: step.floor as f32, ..resident.params };
            let buffers = [
                ("first_row", &chunk.first_row),
                ("q", &own.q),
                ("occupancy", &tables[time].occupancy),
                ("pulls", &pulls),
                ("policy", &own.policy),
                ("changes", &changes),
            ];
            let groups = parts(chunk.nodes.len());
            launcher.launch(Task::TakeStep, chunk.params(params), &buffers, groups, chunk.rows.len())?;
        }
        Ok(changes)
    }
}

impl Search for Gpu {
    fn restart(&mut self) -> Result<()> {
        let (problem, stream) = (self.resident.problem(), &mut self.launcher.stream);
        if self.tables.is_empty() {
            // A software adapter's memory is the host's, and it does not report running out.
            let (signals, shared) = (problem.signals().len(), usize::from(stream.device.adapter.software));
            let bytes = problem.over_steps(|layer| {
                let numbers = (2 + 2 * signals) * layer.row_count() + 3 * signals * layer.first_row.len();
                6 * BUFFER_OVERHEAD + 4 * shared * numbers
            });
            limits::fits_in_memory("the search tables", bytes)?;
            let allocate = |step: usize| StepTables::new(&stream.device, &self.resident, step);
            self.tables = (0..problem.horizon()).map(allocate).collect::<Result<_>>()?;
        }
        places(&self.resident, &self.tables).for_each(|(.., own)| stream.clear(&own.policy));
        self.prune(0.0)
    }

    fn backward(&mut self) -> Result<Vec<f64>> {
        let held = |step: usize, index: usize, _: &Chunk| {
            let rule = self.tables[step].chunks[index].policy.clone();
            Ok(Decision { mode: GIVEN_PROBABILITIES, rule, at: 0 })
        };
        let blends = self.resident.each_signal();
        self.resident.sweep(&mut self.launcher, &blends, &self.tables, held)
    }

    fn forward(&mut self, inertia: f64) -> Result<()> {
        let Self { launcher, resident, tables } = self;
        let (nodes, signals) = (resident.problem().node_count(), resident.problem().signals().len());
        resident.set_blends(launcher, &resident.each_signal())?;
        let arriving = launcher.stream.device.zeros("the mass on the states", 2 * signals * nodes)?;
        for (step, StepTables { arrival, occupancy, chunks }) in tables.iter().enumerate() {
            let (layer, params) = (resident.layer(step), resident.params_at(step));
            let masses = [("arriving", &arriving), ("occupancy", occupancy)];
            let buffers = [masses, [("start", &resident.start), ("live", &layer.live)]].concat();
            launcher.over_items(
                Task::Occupy,
                Params { inertia: inertia as f32, ..params },
                &buffers,
                nodes,
            )?;
            resident.monitor.advance(signals)?;
            if step + 1 == tables.len() {
                break;
            }
            if matches!(resident.layout.kernel, Kernel::TvAnywhere | Kernel::Wasserstein) {
                resident.stage(launcher, params, arrival)?;
            }
            for (chunk, own) in layer.chunks.iter().zip(chunks) {
                let buffers = [("arrival", arrival), ("duals", &own.duals), ("policy", &own.policy)];
                let (buffers, params) = ([&buffers[..], &masses].concat(), chunk.params(params));
                for (mapping, slices) in chunk.runs(Variant::flow_mapping) {
                    launcher.over_slices(Task::Flow(mapping), (resident, chunk), params, &buffers, slices)?;
                }
            }
        }
        Ok(())
    }

    fn predict(&mut self, step: &Step) -> Result<Vec<f64>> {
        let changes = self.take_step(step, 0)?;
        let scales = &self.resident.layout.frame.scales;
        let words = scales.len() * parts(self.resident.problem().node_count());
        let sums: Vec<f32> = self.launcher.stream.read(&changes, 0..words)?;
        let total = |signal: usize| -> f64 {
            sums[signal..].iter().step_by(scales.len()).map(|&sum| f64::from(sum)).sum()
        };
        Ok(scales.iter().enumerate().map(|(signal, scale)| scale.unit * total(signal)).collect())
    }

    fn advance(&mut self, step: &Step) -> Result<()> {
        self.take_step(step, APPLY).map(drop)
    }

    fn prune(&mut self, least: f64) -> Result<()> {
        places(&self.resident, &self.tables).try_for_each(|(_, chunk, own)| {
            let params = chunk.params(Params { planes: 1, least: least as f32, ..self.resident.params });
            let buffers = [("first_row", &chunk.first_row), ("policy", &own.policy)];
            self.launcher.over_items(Task::Prune, params, &buffers, chunk.nodes.len())
        })
    }

    fn keep(&mut self) -> Result<()> {
        for (_, chunk, own) in places(&self.resident, &self.tables) {
            self.launcher.stream.copy(&own.policy, 0..chunk.rows.len(), &own.kept, 0);
        }
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        for (_, chunk, own) in places(&self.resident, &self.tables) {
            self.launcher.stream.copy(&own.kept, 0..chunk.rows.len(), &own.policy, 0);
        }
        Ok(())
    }
}
