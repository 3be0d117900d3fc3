//! A batch of games as the shader reads it. Values are centred in f64 first, so that f32 keeps their differences.

use crate::Result;
use crate::backend::memory::{Batch, Game, Nominal, Pair, Row, blend};
use crate::gpu::shader::{Part, params};
use crate::gpu::stream::GROUP;
use crate::gpu::{Buffer, Device};

params! {
    Params {
        // Always 2, for `check_loops`.
        two: u32,
        games: u32,
        // 1 if a game that is not over raises the flag.
        reports: u32,
    }
}

params! {
    Outcome {
        first_corner: u32,
        last_corner: u32,
        mass: f32,
        // In a box: the lower bound, and how much of the free mass fits above it.
        lower: f32,
        width: f32,
        // The payoffs plus the safest corner, less the row's nominal mean of that.
        reward: f32,
        level: f32,
        // The row's k-th outcome holds the node of its k-th source.
        source: u32,
    }
}

params! {
    /// One game.
    Contest {
        first_outcome: u32,
        count: u32,
        cells: u32,
        budget: f32,
        on_reward: f32,
        on_level: f32,
        floor: f32,
        tolerance: f32,
        // The rounds in one dispatch.
        turns: u32,
        scratch_at: u32,
        results_at: u32,
    }
}

pub(super) fn declarations() -> [Part; 3] {
    [Params::WGSL, Outcome::WGSL, Contest::WGSL]
}

/// Words of the two buffers that games write.
#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub scratch: usize,
    pub results: usize,
}

impl Footprint {
    /// That of one game.
    pub fn of(nominal: &Nominal) -> Self {
        let (count, cells, sources) = (nominal.masses.len(), nominal.cells(), nominal.sources.len());
        let of_ball = if sources == 0 { 2 } else { 2 * cells + 3 * sources };
        Self { scratch: 2 + 6 * count + of_ball, results: 1 + count + 2 * cells }
    }

    /// With a workgroup of games of this size added.
    pub fn and_group(self, each: Self) -> Self {
        Self { scratch: self.scratch + GROUP * each.scratch, results: self.results + GROUP * each.results }
    }

    /// Where a lane of the next workgroup begins.
    pub fn lane(self, lane: usize) -> Self {
        Self { scratch: self.scratch + lane, results: self.results + lane }
    }
}

/// Products of two such numbers stay finite.
fn narrow(number: f64) -> f32 {
    number.clamp(-1e12, 1e12) as f32
}

/// The sets and rows of a batch.
pub(super) struct Uploaded {
    pub corners: Buffer,
    pub outcomes: Buffer,
    /// For each row, its first outcome and what its values are measured from.
    rows: Vec<(usize, Pair)>,
}

impl Uploaded {
    pub fn new(device: &Device, batch: &Batch) -> Result<Self> {
        let (mut corners, mut firsts) = (Vec::<[f32; 2]>::new(), vec![0]);
        let safest = |set: usize| batch.sets[set][batch.sets[set].len() - 1];
        for (set, own) in batch.sets.iter().enumerate() {
            corners.extend(
                own.iter().map(|corner| [0, 1].map(|signal| narrow(corner[signal] - safest(set)[signal]))),
            );
            firsts.push(corners.len() as u32);
        }
        let (mut outcomes, mut rows) = (Vec::new(), Vec::new());
        for Row { nominal, sets, payoffs } in batch.rows {
            let value =
                |outcome: usize, signal: usize| payoffs[outcome][signal] + safest(sets[outcome])[signal];
            let mean = |signal| {
                nominal.masses.iter().enumerate().map(|(outcome, mass)| mass * value(outcome, signal)).sum()
            };
            let centre: Pair = [0, 1].map(mean);
            rows.push((outcomes.len(), centre));
            outcomes.extend(sets.iter().enumerate().map(|(outcome, &set)| {
                Outcome {
                    first_corner: firsts[set],
                    last_corner: firsts[set + 1] - 1,
                    mass: nominal.masses[outcome] as f32,
                    lower: nominal.bounds.get(outcome).map_or(0.0, |[lower, _]| *lower as f32),
                    width: nominal
                        .bounds
                        .get(outcome)
                        .map_or(0.0, |[lower, upper]| nominal.budget.min(upper - lower) as f32),
                    reward: narrow(value(outcome, 0) - centre[0]),
                    level: narrow(value(outcome, 1) - centre[1]),
                    source: nominal.sources.get(outcome).map_or(0, |&node| node as u32),
                }
            }));
        }
        let corners = device.upload("the corners of the sets", &corners)?;
        Ok(Self { corners, outcomes: device.upload("the outcomes of the rows", &outcomes)?, rows })
    }

    pub fn contest(&self, game: &Game, nominal: &Nominal, turns: usize, at: Footprint) -> Contest {
        let (first_outcome, centre) = self.rows[game.row];
        Contest {
            first_outcome: first_outcome as u32,
            count: nominal.masses.len() as u32,
            cells: nominal.cells() as u32,
            budget: narrow(nominal.budget),
            on_reward: (1.0 - game.weight) as f32,
            on_level: game.weight as f32,
            floor: narrow(game.floor - blend(game.weight, centre)),
            tolerance: narrow(game.tolerance),
            turns: turns as u32,
            scratch_at: at.scratch as u32,
            results_at: at.results as u32,
        }
    }
}
