//! Launches the planning shaders, each compiled when a problem first needs it.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Resident;
use super::chunk::Chunk;
use super::programs::{BEST_AS_PROBABILITIES, GIVEN_PROBABILITIES, Params, Task, Variant};
use crate::Result;
use crate::gpu::shader::Program;
use crate::gpu::stream::{Dispatch, Stream};
use crate::gpu::{Buffer, Device};

/// Roughly the simple operations that a dual solve takes for each entry, or any other launch for each thread.
const WORK_PER_ITEM: f64 = 30.0;

pub(super) struct Launcher {
    pub stream: Stream,
    pub variant: Variant,
    programs: FxHashMap<Task, Arc<Program>>,
}

impl Launcher {
    pub fn new(device: &Arc<Device>, variant: Variant) -> Result<Self> {
        Ok(Self { stream: Stream::new(device)?, variant, programs: FxHashMap::default() })
    }

    /// One thread for each item, on each of `params.planes` planes.
    pub fn over_items(
        &mut self,
        task: Task,
        params: Params,
        buffers: &[(&str, &Buffer)],
        items: usize,
    ) -> Result<()> {
        self.launch(task, params, buffers, items.div_ceil(self.variant.group), items)
    }

    /// Finds the Q value of every row of a chunk. `buffers` has `arrival`, `q` and `strategies`.
    pub fn back_up_rows(
        &mut self,
        place: (&Resident, &Chunk),
        params: Params,
        buffers: &[(&str, &Buffer)],
    ) -> Result<()> {
        let variant = self.variant;
        let mut runs = place.1.runs(|slice| variant.backup_mapping(slice)).into_iter();
        runs.try_for_each(|(mapping, slices)| {
            self.over_slices(Task::BackUp(mapping), place, params, buffers, slices)
        })
    }

    /// Shares out each state's radius against the policy in `strategies`, or first writes the best one there.
    pub fn share_radii(
        &mut self,
        (resident, chunk): (&Resident, &Chunk),
        params: Params,
        buffers: &[(&str, &Buffer)],
        chooses: bool,
    ) -> Result<()> {
        if resident.problem().set().jumps_anywhere()
            && (self.variant.pays_by_entry || self.variant.has_copies)
        {
            // Only a backup searches the gaps of a row for its lowest value.
            self.back_up_rows((resident, chunk), Params { budget: 1.0, radii_at: 0, ..params }, buffers)?;
        }
        let shared =
            [("blends", &resident.blends), ("tree", &resident.tree), ("first_row", &chunk.first_row)];
        let params =
            Params { mode: if chooses { BEST_AS_PROBABILITIES } else { GIVEN_PROBABILITIES }, ..params };
        let (buffers, groups) =
            ([buffers, &chunk.buffers(), &shared].concat(), chunk.nodes.len().div_ceil(self.variant.group));
        self.launch(Task::Share, params, &buffers, groups, chunk.entry_count)
    }

    /// Runs a task of the row shader over some slices of a chunk.
    pub fn over_slices(
        &mut self,
        task: Task,
        (resident, chunk): (&Resident, &Chunk),
        params: Params,
        buffers: &[(&str, &Buffer)],
        slices: Range<usize>,
    ) -> Result<()> {
        let hulls = resident.hulls.as_ref().map_or(&resident.unused, |hulls| &hulls.corners);
        let shared = [("blends", &resident.blends), ("tree", &resident.tree), ("hulls", hulls)];
        let buffers = [buffers, &chunk.buffers(), &shared].concat();
        let params = Params { first_slice: slices.start as u32, end_slice: slices.end as u32, ..params };
        let (groups_each, passes) = match task {
            Task::BackUp(mapping) if mapping.spread => (1, self.variant.points()),
            Task::BackUp(_) => (self.variant.points(), self.variant.points()),
            _ => (1, 1),
        };
        let entries = chunk.entry_count * slices.len() * self.variant.group / chunk.slot_count;
        // The planes of a row lie side by side, and not in layers.
        let planes = params.planes as usize;
        self.dispatch(
            task,
            params,
            &buffers,
            [slices.len() * groups_each * planes, 1],
            entries * passes * planes,
        )
    }

    /// So many workgroups on each of `params.planes` planes.
    pub fn launch(
        &mut self,
        task: Task,
        params: Params,
        buffers: &[(&str, &Buffer)],
        groups: usize,
        items: usize,
    ) -> Result<()> {
        let planes = params.planes as usize;
        self.dispatch(task, params, buffers, [groups, planes], items * planes)
    }

    fn dispatch(
        &mut self,
        task: Task,
        params: Params,
        buffers: &[(&str, &Buffer)],
        [groups, layers]: [usize; 2],
        items: usize,
    ) -> Result<()> {
        let program = match self.programs.entry(task) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.stream.device.program(&task.shader(&self.variant))?),
        };
        let work = WORK_PER_ITEM * items as f64;
        self.stream.dispatch(Dispatch { program, params, buffers, groups, layers, work })
    }
}
