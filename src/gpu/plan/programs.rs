//! Puts the planning shaders together for one problem, and declares what the host and they must agree on.

use std::sync::Arc;

use crate::Result;
use crate::backend::{GRACE, LEAST_PROBABILITY, LOWEST_LOGIT, STRAY_SHARE, UNREACHED, UNVISITED};
use crate::gpu::Device;
use crate::gpu::shader::{Part, Program, Shader, params, wgsl};
use crate::layout::{Kernel, LEAF_SITES, MIN_COST, Slice};

params! {
    /// Each launch fills in what its shader reads.
    Params {
        // Always 2, for `check_loops`.
        two: u32,
        mode: u32,
        // The ledger's entry for what follows this step, and whether an episode goes on after it.
        ledger_at: u32,
        continues: u32,
        discount: f32,
        nodes: u32,
        signals: u32,
        planes: u32,
        // The workgroups that share a sum over all nodes.
        parts: u32,
        // A bit for each signal that has payoffs in the table of that name.
        arrival_signals: u32,
        slot_signals: u32,
        entry_signals: u32,
        // The tree.
        leaves: u32,
        level_cells: u32,
        // The chunk. A negative budget means that each slot has its own.
        first_node: u32,
        chunk_nodes: u32,
        rows: u32,
        slots: u32,
        entries: u32,
        budget: f32,
        first_slice: u32,
        end_slice: u32,
        rule_at: u32,
        // Wasserstein.
        hull_depth: u32,
        first_corner: u32,
        end_corner: u32,
        order: f32,
        distance_scale: f32,
        longest_distance: f32,
        // The search.
        inertia: f32,
        weight: f32,
        least: f32,
    }
}

/// The values of [`Params::mode`]. At 0 a shader does the least: it keeps old values, or only finds the best.
pub(super) const FRESH_VALUES: u32 = 1;
pub(super) const FROM_START: u32 = 1;
pub(super) const BEST: u32 = 0;
pub(super) const BEST_AS_CHOICES: u32 = 1;
pub(super) const BEST_AS_PROBABILITIES: u32 = 4;
pub(super) const GIVEN_CHOICES: u32 = 2;
pub(super) const GIVEN_PROBABILITIES: u32 = 3;
pub(super) const APPLY: u32 = 1;

/// The status flag of a row that needed more corners than the hulls hold.
pub(super) const SHALLOW_HULLS: u32 = 2;
const GRID_POINTS: usize = 16;
/// Each takes a shader of its own.
const CAPACITIES: [usize; 4] = [4, 8, 16, 32];

/// How threads are laid over a slice; `rows.wgsl` explains it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Mapping {
    pub spread: bool,
    /// The entries that a thread holds; with 0 it gathers them again on every pass.
    capacity: usize,
}

/// Everything that the shaders of a problem are specialised on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    pub kernel: Kernel,
    pub grid: bool,
    pub pays_by_entry: bool,
    pub signals: usize,
    /// 0 unless the states have coordinates.
    pub dimensions: usize,
}

fn shader(parts: impl IntoIterator<Item = Part>) -> Shader {
    Shader::new([Params::WGSL, wgsl!("plan/blend.wgsl")].into_iter().chain(parts))
        .constant("LEAF_SITES", LEAF_SITES)
}

impl Variant {
    pub fn backup_mapping(&self, slice: &Slice) -> Mapping {
        // Wasserstein reads hulls rather than values, and a plain mean reads each value once.
        let holds = !matches!(self.kernel, Kernel::Wasserstein | Kernel::Nominal);
        let entries = if slice.spread { slice.depth * self.points() } else { slice.depth };
        let capacity = CAPACITIES.into_iter().find(|&capacity| holds && entries <= capacity);
        Mapping { spread: slice.spread, capacity: capacity.unwrap_or(0) }
    }

    pub fn flow_mapping(slice: &Slice) -> Mapping {
        Mapping { spread: slice.spread, capacity: 0 }
    }

    /// The threads that work on one row's dual at different points.
    pub fn points(&self) -> usize {
        if self.grid && self.kernel != Kernel::Nominal { GRID_POINTS } else { 1 }
    }

    pub fn arrive(&self) -> Shader {
        shader([wgsl!("plan/arrive.wgsl")])
            .constant("SPATIAL", self.dimensions > 0)
            .constant("FRESH_VALUES", FRESH_VALUES)
    }

    pub fn hulls(&self) -> Shader {
        shader([wgsl!("plan/hulls.wgsl")])
            .constant("DIMENSIONS", self.dimensions)
            .constant("MIN_COST", MIN_COST)
    }

    pub fn decide() -> Shader {
        shader([wgsl!("plan/decide.wgsl")])
            .constant("BEST_AS_CHOICES", BEST_AS_CHOICES)
            .constant("BEST_AS_PROBABILITIES", BEST_AS_PROBABILITIES)
            .constant("GIVEN_CHOICES", GIVEN_CHOICES)
            .constant("GIVEN_PROBABILITIES", GIVEN_PROBABILITIES)
    }

    pub fn occupy() -> Shader {
        shader([wgsl!("plan/occupy.wgsl")]).constant("FROM_START", FROM_START)
    }

    pub fn edits() -> Shader {
        shader([wgsl!("plan/edits.wgsl")]).constant("UNVISITED", UNVISITED)
    }

    pub fn tilt(&self) -> Shader {
        shader([wgsl!("plan/tilt.wgsl")])
            .constant("GRACE", GRACE)
            .constant("STRAY_SHARE", STRAY_SHARE)
            .constant("LOWEST_LOGIT", LOWEST_LOGIT)
            .constant("LEAST_PROBABILITY", LEAST_PROBABILITY)
            .constant("SIGNALS", self.signals)
            .constant("UNREACHED", UNREACHED)
            .constant("APPLY", APPLY)
    }

    /// Has the entry points `back_up` and, without the grid, `flow`.
    pub fn rows(&self, mapping: Mapping) -> Shader {
        let ball = match self.kernel {
            Kernel::Nominal => vec![wgsl!("plan/nominal.wgsl")],
            Kernel::TvListed | Kernel::TvAnywhere => vec![wgsl!("plan/quantile.wgsl"), wgsl!("plan/tv.wgsl")],
            Kernel::Wasserstein => vec![wgsl!("plan/quantile.wgsl"), wgsl!("plan/wasserstein.wgsl")],
            Kernel::ChiSquared => vec![wgsl!("plan/heights.wgsl"), wgsl!("plan/chi_squared.wgsl")],
            Kernel::Kl => vec![wgsl!("plan/heights.wgsl"), wgsl!("plan/kl.wgsl")],
        };
        let solver = if self.points() > 1 { wgsl!("plan/grid.wgsl") } else { wgsl!("plan/exact.wgsl") };
        let passes = [wgsl!("plan/rows.wgsl"), wgsl!("plan/backup.wgsl"), wgsl!("plan/flow.wgsl"), solver];
        shader(passes.into_iter().chain(ball))
            .constant("SPREAD", mapping.spread)
            .constant("CAPACITY", mapping.capacity)
            .constant("POINTS", self.points())
            .constant("ANYWHERE", self.kernel == Kernel::TvAnywhere)
            .constant("PAYS_BY_ENTRY", self.pays_by_entry)
            .constant("SHALLOW_HULLS", SHALLOW_HULLS)
    }
}

/// An entry point of one of the shaders above.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Task {
    PlantLeaves,
    ClimbFurther,
    ExtendHulls,
    BackUp(Mapping),
    Decide,
    WeighStart,
    Occupy,
    Flow(Mapping),
    Tilt,
    Prune,
    AddToMix,
}

impl Task {
    pub fn compile(self, device: &Device, variant: &Variant) -> Result<Arc<Program>> {
        let (shader, entry) = self.source(variant);
        device.program(&shader, entry)
    }

    fn source(self, variant: &Variant) -> (Shader, &'static str) {
        match self {
            Self::PlantLeaves => (variant.arrive(), "plant_leaves"),
            Self::ClimbFurther => (variant.arrive(), "climb_further"),
            Self::ExtendHulls => (variant.hulls(), "extend_hulls"),
            Self::BackUp(mapping) => (variant.rows(mapping), "back_up"),
            Self::Decide => (Variant::decide(), "decide"),
            Self::WeighStart => (Variant::decide(), "weigh_start"),
            Self::Occupy => (Variant::occupy(), "occupy"),
            Self::Flow(mapping) => (Variant { grid: false, ..*variant }.rows(mapping), "flow"),
            Self::Tilt => (variant.tilt(), "tilt_states"),
            Self::Prune => (Variant::edits(), "prune"),
            Self::AddToMix => (Variant::edits(), "add_to_mix"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shader_is_valid_without_a_gpu() {
        use Kernel::{ChiSquared, Kl, Nominal, TvAnywhere, TvListed, Wasserstein};
        use Task::{BackUp, Decide, ExtendHulls, Occupy, PlantLeaves, Prune, Tilt};
        let rows = [(false, 8), (false, 0), (true, 8)]
            .map(|(spread, capacity)| BackUp(Mapping { spread, capacity }));
        for kernel in [Nominal, TvListed, TvAnywhere, ChiSquared, Kl, Wasserstein] {
            for (grid, pays_by_entry) in [(false, true), (true, false)] {
                let variant = Variant { kernel, grid, pays_by_entry, signals: 3, dimensions: 2 };
                for task in rows.into_iter().chain([PlantLeaves, ExtendHulls, Decide, Occupy, Prune, Tilt]) {
                    let (shader, entry) = task.source(&variant);
                    let (module, _) = shader.validate().unwrap_or_else(|error| panic!("{error}"));
                    assert!(module.entry_points.iter().any(|point| point.name == entry));
                }
            }
        }
    }
}
