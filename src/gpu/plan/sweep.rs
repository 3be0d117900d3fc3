//! The backward pass of several signals or blends at once.

use super::chunk::Chunk;
use super::launch::Launcher;
use super::programs::{FRESH_VALUES, Params, SHALLOW_HULLS, Task};
use super::search::StepTables;
use super::{Resident, parts};
use crate::Result;
use crate::gpu::Buffer;
use crate::gpu::stream::GROUP;
use crate::layout::Blend;

/// A launch finds about this many corners, or one for every state. Each may take a search of all states.
const CORNERS_AT_ONCE: usize = 4096;

/// How the nodes of one chunk get their values from its Q values.
pub(super) struct Decision {
    pub mode: u32,
    pub rule: Buffer,
    pub at: usize,
}

impl Resident {
    /// The value of each blend from the start. `decision` takes a step, and a chunk with its index. Q values and
    /// dual solutions go into `records`, unless that is empty.
    pub fn sweep(
        &mut self,
        launcher: &mut Launcher,
        blends: &[Blend],
        records: &[StepTables],
        decision: impl Fn(usize, usize, &Chunk) -> Result<Decision>,
    ) -> Result<Vec<f64>> {
        self.set_blends(launcher, blends)?;
        loop {
            launcher.stream.clear(&self.ledger);
            for step in (0..self.problem().horizon()).rev() {
                let params = Params { planes: blends.len() as u32, ..self.params_at(step) };
                self.back_up(launcher, params, records.get(step), &decision)?;
                self.monitor.advance(blends.len())?;
            }
            let values = self.start_values(launcher, blends)?;
            match &mut self.hulls {
                Some(hulls) if launcher.stream.take_flag(SHALLOW_HULLS)? => {
                    hulls.deepen(&launcher.stream.device)?
                }
                _ => return Ok(values),
            }
        }
    }

    pub fn set_blends(&self, launcher: &mut Launcher, blends: &[Blend]) -> Result<()> {
        let signals = self.problem().signals().len();
        let mut table = vec![0.0; blends.len() * (signals + 1)];
        for (factors, blend) in table.chunks_mut(signals + 1).zip(blends) {
            blend.terms.iter().for_each(|&(signal, factor)| factors[signal] = factor as f32);
            factors[signals] = blend.centre as f32;
        }
        launcher.stream.write(&self.blends, 0, &table)
    }

    fn back_up(
        &self,
        launcher: &mut Launcher,
        params: Params,
        record: Option<&StepTables>,
        decision: &impl Fn(usize, usize, &Chunk) -> Result<Decision>,
    ) -> Result<()> {
        let (step, arrival) = (params.step as usize, record.map_or(&self.arrival, |record| &record.arrival));
        self.stage(launcher, Params { mode: FRESH_VALUES, ..params }, arrival)?;
        for (index, chunk) in self.layer(step).chunks.iter().enumerate() {
            let kept = record.map(|record| &record.chunks[index]);
            let (q, duals) = kept.map_or((&self.q, &chunk.duals), |kept| (&kept.q, &kept.duals));
            let (params, variant) = (chunk.params(params), launcher.variant);
            for (mapping, slices) in chunk.runs(|slice| variant.backup_mapping(slice)) {
                let buffers = [("arrival", arrival), ("q", q), ("duals", duals)];
                launcher.over_slices(Task::BackUp(mapping), (self, chunk), params, &buffers, slices)?;
            }
            let Decision { mode, rule, at } = decision(step, index, chunk)?;
            let buffers = [
                ("blends", &self.blends),
                ("first_row", &chunk.first_row),
                ("q", q),
                ("tree", &self.tree),
                ("rule", &rule),
                ("values", &self.values),
                ("ledger", &self.ledger),
            ];
            let params = Params { mode, rule_at: at as u32, ..params };
            launcher.over_items(Task::Decide, params, &buffers, chunk.nodes.len())?;
        }
        Ok(())
    }

    /// Builds what all rows of a step share: the arrival values if the mode asks, their tree, and the hulls.
    pub fn stage(&self, launcher: &mut Launcher, params: Params, arrival: &Buffer) -> Result<()> {
        let (nodes, next_step) = (self.problem().node_count(), (params.step + 1).min(params.horizon - 1));
        let mut buffers = vec![
            ("blends", &self.blends),
            ("values", &self.values),
            ("ledger", &self.ledger),
            ("live", &self.layer(next_step as usize).live),
            ("site_node", self.hulls.as_ref().map_or(&self.unused, |hulls| &hulls.site_node)),
            ("arrival_payoffs", &self.arrival_payoffs),
            ("arrival", arrival),
            ("tree", &self.tree),
        ];
        let (mut task, mut level_cells) = (Task::PlantLeaves, params.leaves);
        while task == Task::PlantLeaves || level_cells > 1 {
            launcher.over_items(task, Params { level_cells, ..params }, &buffers, level_cells as usize)?;
            (task, level_cells) = (Task::ClimbFurther, level_cells / GROUP as u32);
        }
        let Some(hulls) = &self.hulls else { return Ok(()) };
        buffers.extend([("points", &hulls.points), ("boxes", &hulls.boxes), ("hulls", &hulls.corners)]);
        let corners = (CORNERS_AT_ONCE / nodes).clamp(1, hulls.depth);
        for first in (0..hulls.depth).step_by(corners) {
            let end_corner = (first + corners).min(hulls.depth) as u32;
            let params = Params { first_corner: first as u32, end_corner, ..params };
            launcher.launch(
                Task::ExtendHulls,
                params,
                &buffers,
                nodes.div_ceil(GROUP),
                32 * nodes * corners,
            )?;
        }
        Ok(())
    }

    fn start_values(&self, launcher: &mut Launcher, blends: &[Blend]) -> Result<Vec<f64>> {
        let (problem, planes) = (self.problem(), blends.len());
        let (horizon, groups) = (problem.horizon(), parts(problem.node_count()));
        let buffers = [("start", &self.start), ("values", &self.values), ("ledger", &self.ledger)];
        let params = Params { planes: planes as u32, ..self.params };
        launcher.launch(Task::WeighStart, params, &buffers, groups, problem.node_count())?;
        let ledger: Vec<[f32; 2]> =
            launcher.stream.read(&self.ledger, 0..2 * planes * (horizon + 1 + groups))?;
        let value = |(plane, blend): (usize, &Blend)| {
            let bases = (0..horizon).rev().map(|step| f64::from(ledger[step * planes + plane][1]));
            let offset = bases.fold(0.0, |later, base| problem.discount() * later + blend.centre + base);
            let sums = (0..groups).map(|group| f64::from(ledger[(horizon + 1 + group) * planes + plane][0]));
            blend.unit * (self.live_start * offset + sums.sum::<f64>())
        };
        Ok(blends.iter().enumerate().map(value).collect())
    }
}
