//! Puts the planning shaders together for one problem, and declares what the host and they must agree on.

use crate::backend::{GRACE, LEAST_PROBABILITY, LOWEST_LOGIT, STRAY_SHARE, UNREACHED, UNVISITED};
use crate::gpu::shader::{Part, Shader, params, wgsl};
use crate::layout::{Kernel, LEAF_SITES, MIN_COST, Slack, Slice};
use crate::model::limits::MAX_CONSTRAINTS;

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
        ending_signals: u32,
        // The nodes in one copy, within which the adversary stays.
        copy_size: u32,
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
        slices_at: u32,
        duals_at: u32,
        // A shared radius.
        radii_at: u32,
        row_slots_at: u32,
        spread_slices: u32,
        rule_at: u32,
        // Wasserstein.
        hull_depth: u32,
        round: u32,
        rounds: u32,
        order: f32,
        distance_scale: f32,
        longest_distance: f32,
        unaffordable: f32,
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

/// The status flags of a row that needed more corners than the hulls hold, and of a hull that needed more rounds.
pub(super) const SHALLOW_HULLS: u32 = 2;
pub(super) const UNFINISHED_HULLS: u32 = 4;
/// Room for a blend of each signal, with its centre.
pub(super) const BLEND_WORDS: usize = (MAX_CONSTRAINTS + 1) * (MAX_CONSTRAINTS + 2);
/// The loop iterations of one thread in one round of the hulls: half of what old lavapipe allows, and far too few
/// for any watchdog.
const HULL_STEPS: usize = 1 << 15;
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
    /// Whether the table has several copies of the nodes.
    pub has_copies: bool,
    pub signals: usize,
    /// 0 unless the states have coordinates.
    pub dimensions: usize,
    pub has_underlay: bool,
    /// The threads in a workgroup.
    pub group: usize,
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

    fn shader(&self, entry: &'static str, parts: impl IntoIterator<Item = Part>) -> Shader {
        Shader::new(entry, [Params::WGSL, wgsl!("plan/blend.wgsl")].into_iter().chain(parts))
            .group(self.group)
            .constant("LEAF_SITES", LEAF_SITES)
            .constant("BLEND_VECTORS", BLEND_WORDS / 4)
    }

    fn arrive(&self, entry: &'static str) -> Shader {
        self.shader(entry, [wgsl!("plan/arrive.wgsl")])
            .constant("SPATIAL", self.dimensions > 0)
            .constant("FRESH_VALUES", FRESH_VALUES)
    }

    fn spatial(&self, entry: &'static str, part: Part) -> Shader {
        self.shader(entry, [wgsl!("plan/space.wgsl"), part]).constant("DIMENSIONS", self.dimensions)
    }

    fn hulls(&self) -> Shader {
        // A visit loops over the dimensions once for each site of a leaf, and for five things besides.
        let visits = HULL_STEPS / ((LEAF_SITES + 5) * (self.dimensions + 2));
        self.spatial("extend_hulls", wgsl!("plan/hulls.wgsl"))
            .constant("MIN_COST", MIN_COST)
            .constant("VISITS", visits.max(1))
            .constant("HAS_UNDERLAY", self.has_underlay)
            .constant("RANGE_SLACK", Slack::SINGLE.of_range)
            .constant("DROP_SLACK", Slack::SINGLE.of_drop)
            .constant("VALUE_SLACK", Slack::ROUNDINGS)
            .constant("UNFINISHED_HULLS", UNFINISHED_HULLS)
    }

    fn decide(&self, entry: &'static str) -> Shader {
        self.shader(entry, [wgsl!("plan/decide.wgsl")])
            .constant("BEST_AS_CHOICES", BEST_AS_CHOICES)
            .constant("BEST_AS_PROBABILITIES", BEST_AS_PROBABILITIES)
            .constant("GIVEN_CHOICES", GIVEN_CHOICES)
            .constant("GIVEN_PROBABILITIES", GIVEN_PROBABILITIES)
    }

    fn edits(&self, entry: &'static str) -> Shader {
        self.shader(entry, [wgsl!("plan/edits.wgsl")]).constant("UNVISITED", UNVISITED)
    }

    fn tilt(&self) -> Shader {
        self.shader("tilt_states", [wgsl!("plan/tilt.wgsl")])
            .constant("GRACE", GRACE)
            .constant("STRAY_SHARE", STRAY_SHARE)
            .constant("LOWEST_LOGIT", LOWEST_LOGIT)
            .constant("LEAST_PROBABILITY", LEAST_PROBABILITY)
            .constant("SIGNALS", self.signals)
            .constant("UNREACHED", UNREACHED)
            .constant("APPLY", APPLY)
    }

    fn rows(&self, entry: &'static str, mapping: Mapping) -> Shader {
        let ball = match self.kernel {
            Kernel::Nominal => vec![wgsl!("plan/nominal.wgsl")],
            Kernel::TvListed | Kernel::TvAnywhere => {
                vec![wgsl!("plan/quantile.wgsl"), wgsl!("plan/floor.wgsl"), wgsl!("plan/tv.wgsl")]
            }
            Kernel::Boxed | Kernel::BoxedAnywhere => {
                vec![wgsl!("plan/quantile.wgsl"), wgsl!("plan/floor.wgsl"), wgsl!("plan/boxes.wgsl")]
            }
            Kernel::Wasserstein => vec![wgsl!("plan/quantile.wgsl"), wgsl!("plan/wasserstein.wgsl")],
            Kernel::ChiSquared => vec![wgsl!("plan/heights.wgsl"), wgsl!("plan/chi_squared.wgsl")],
            Kernel::Kl => {
                vec![wgsl!("plan/heights.wgsl"), wgsl!("plan/exponential.wgsl"), wgsl!("plan/kl.wgsl")]
            }
        };
        let team =
            if mapping.spread { wgsl!("plan/row_by_group.wgsl") } else { wgsl!("plan/row_by_thread.wgsl") };
        let solver = if self.points() > 1 { wgsl!("plan/grid.wgsl") } else { wgsl!("plan/exact.wgsl") };
        let passes =
            [wgsl!("plan/rows.wgsl"), team, wgsl!("plan/backup.wgsl"), wgsl!("plan/flow.wgsl"), solver];
        self.reading_rows(entry, passes.into_iter().chain(ball), mapping.capacity)
            .constant("SHALLOW_HULLS", SHALLOW_HULLS)
    }

    fn share(&self) -> Shader {
        let rows = [wgsl!("plan/rows.wgsl"), wgsl!("plan/row_by_thread.wgsl")];
        let own = [wgsl!("plan/exponential.wgsl"), wgsl!("plan/curves.wgsl"), wgsl!("plan/share.wgsl")];
        Self { grid: false, ..*self }
            .reading_rows("share", rows.into_iter().chain(own), 0)
            .constant("KL", self.kernel == Kernel::Kl)
            .constant("SMOOTH", matches!(self.kernel, Kernel::ChiSquared | Kernel::Kl))
            .constant("BEST_AS_PROBABILITIES", BEST_AS_PROBABILITIES)
    }

    fn reading_rows(
        &self,
        entry: &'static str,
        parts: impl IntoIterator<Item = Part>,
        capacity: usize,
    ) -> Shader {
        self.shader(entry, parts)
            .constant("CAPACITY", capacity)
            .constant("POINTS", self.points())
            .constant("ANYWHERE", matches!(self.kernel, Kernel::TvAnywhere | Kernel::BoxedAnywhere))
            .constant("PAYS_BY_ENTRY", self.pays_by_entry)
            .constant("HAS_COPIES", self.has_copies)
    }
}

/// What one launch does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Task {
    PlantLeaves,
    ClimbFurther,
    UnderlayLevel,
    ExtendHulls,
    Share,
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
    pub fn shader(self, variant: &Variant) -> Shader {
        match self {
            Self::PlantLeaves => variant.arrive("plant_leaves"),
            Self::ClimbFurther => variant.arrive("climb_further"),
            Self::UnderlayLevel => variant.spatial("underlay_level", wgsl!("plan/underlay.wgsl")),
            Self::ExtendHulls => variant.hulls(),
            Self::BackUp(mapping) => variant.rows("back_up", mapping),
            Self::Share => variant.share(),
            Self::Decide => variant.decide("decide"),
            Self::WeighStart => variant.decide("weigh_start"),
            Self::Occupy => {
                variant.shader("occupy", [wgsl!("plan/occupy.wgsl")]).constant("FROM_START", FROM_START)
            }
            Self::Flow(mapping) => Variant { grid: false, ..*variant }.rows("flow", mapping),
            Self::Tilt => variant.tilt(),
            Self::Prune => variant.edits("prune"),
            Self::AddToMix => variant.edits("add_to_mix"),
        }
    }
}

/// Every task, with each constant that changes its code both on and off.
#[cfg(test)]
pub(in crate::gpu) fn every_shader(kernel: Kernel) -> Vec<Shader> {
    use Task::*;
    let mut tasks = vec![PlantLeaves, ClimbFurther, UnderlayLevel, ExtendHulls, Decide, WeighStart];
    tasks.extend([Share, Occupy, Tilt, Prune, AddToMix]);
    for spread in [false, true] {
        tasks.extend([0, 8].map(|capacity| BackUp(Mapping { spread, capacity })));
        tasks.push(Flow(Mapping { spread, capacity: 0 }));
    }
    let variants = [(false, false, 1, 32), (false, true, 2, 64), (true, false, 5, 128), (true, true, 3, 64)];
    let variants = variants.map(|(grid, pays_by_entry, dimensions, group)| Variant {
        kernel,
        grid,
        pays_by_entry,
        has_copies: dimensions > 2,
        signals: 3,
        dimensions,
        has_underlay: dimensions <= 3,
        group,
    });
    variants.iter().flat_map(|variant| tasks.iter().map(|task| task.shader(variant))).collect()
}
