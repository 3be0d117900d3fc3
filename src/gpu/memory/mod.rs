//! The games behind policies with memory, in shaders and in f32. `shaders/memory/play.wgsl` has the method.

mod records;

use std::sync::Arc;

use records::{Contest, Footprint, Params, Uploaded};

use super::shader::{Program, Shader, wgsl};
use super::stream::{Dispatch, GROUP, Stream};
use super::{Buffer, Device, Options};
use crate::Result;
use crate::backend::memory::{Adversary, Batch, Games, Nominal, Play};
use crate::model::Kernel;

/// The status flag of a game that wants more rounds.
const UNFINISHED: u32 = 2;
/// Past this, a round moves a running mean by little more than its rounding.
const MOST_ROUNDS: f32 = 4096.0;
/// The passes over a row in the search for its worst law.
const MOST_PASSES: usize = 16;
const MOVES_PER_SOURCE: usize = 4;
/// The loop iterations of one invocation, which old lavapipe cuts at 65,535.
const INVOCATION_STEPS: usize = 60_000;
/// The dispatches between two looks at whether all games are over.
const LONGEST_BURST: usize = 8;

pub(crate) struct MemoryGpu {
    stream: Stream,
    program: Arc<Program>,
    adversary: Adversary,
    /// Uploaded for the first game that needs them.
    costs: Option<Buffer>,
    chunk_words: usize,
}

pub(super) fn shader(kernel: Kernel) -> Shader {
    let ball = match kernel {
        // With nothing to spend, any kernel returns the nominal law.
        Kernel::Nominal | Kernel::TvListed | Kernel::TvAnywhere | Kernel::Boxed | Kernel::BoxedAnywhere => {
            vec![wgsl!("memory/masses.wgsl"), wgsl!("memory/drained.wgsl")]
        }
        Kernel::ChiSquared | Kernel::Kl => {
            vec![wgsl!("memory/masses.wgsl"), wgsl!("memory/tilted.wgsl")]
        }
        Kernel::Wasserstein => vec![wgsl!("memory/transport.wgsl")],
    };
    Shader::new("play", records::declarations().into_iter().chain([wgsl!("memory/play.wgsl")]).chain(ball))
        .constant("KL", kernel == Kernel::Kl)
        .constant("BOX", matches!(kernel, Kernel::Boxed | Kernel::BoxedAnywhere))
        .constant("UNFINISHED", UNFINISHED)
        .constant("MOST_ROUNDS", MOST_ROUNDS)
        .constant("MOST_PASSES", MOST_PASSES)
        .constant("MOVES_PER_SOURCE", MOVES_PER_SOURCE)
}

/// The most loop iterations in one round of a game.
fn round_steps(nominal: &Nominal) -> usize {
    // Leaving a loop counts as an iteration. A binary search among corners takes at most 20.
    let (count, sources, cells) = (nominal.masses.len() + 2, nominal.sources.len(), nominal.cells() + 2);
    let response = match sources {
        0 => (MOST_PASSES + 2) * count,
        _ => (MOVES_PER_SOURCE + 1) * (sources + 1) * (count + sources + 2) + cells + count,
    };
    24 * count + cells + 2 * response
}

impl MemoryGpu {
    pub fn new(adversary: &Adversary, device: &Arc<Device>, options: Options) -> Result<Self> {
        let chunk_bytes =
            options.chunk_bytes.unwrap_or(usize::MAX).min(device.adapter.max_binding_bytes as usize);
        Ok(Self {
            stream: Stream::new(device)?,
            program: device.program(&shader(adversary.set.kernel))?,
            adversary: adversary.clone(),
            costs: None,
            chunk_words: (chunk_bytes / 4).min(u32::MAX as usize),
        })
    }

    /// Whether one thread can play a round on this row within the bound on its work.
    pub fn takes(nominal: &Nominal) -> bool {
        round_steps(nominal) <= INVOCATION_STEPS
    }

    fn upload_costs(&mut self, nodes: usize) -> Result<()> {
        if self.adversary.set.moves_by_distance() && self.costs.is_none() {
            let transport = self.adversary.transport();
            let costs = (0..nodes).flat_map(|node| transport.costs_from(node)).map(|&cost| cost as f32);
            self.costs =
                Some(self.stream.device.upload("the distances between states", &costs.collect::<Vec<_>>())?);
        }
        Ok(())
    }

    /// Plays these games of the batch to their end. They come by falling size.
    fn play_chunk(&mut self, batch: &Batch, uploaded: &Uploaded, chunk: &[usize]) -> Result<Vec<Play>> {
        let (mut contests, mut total) = (Vec::new(), Footprint::default());
        for group in chunk.chunks(GROUP) {
            for (lane, &game) in group.iter().enumerate() {
                let (game, nominal) = (&batch.games[game], batch.nominal(game));
                let turns = INVOCATION_STEPS / round_steps(nominal);
                contests.push(uploaded.contest(game, nominal, turns, total.lane(lane)));
            }
            total = total.and_group(Footprint::of(batch.nominal(group[0])));
        }
        let device = self.stream.device.clone();
        let (games, results) =
            (device.upload("the games", &contests)?, device.zeros("the strategies", total.results)?);
        let scratch = device.zeros("the running means", total.scratch)?;
        let mut buffers = vec![("games", &games), ("scratch", &scratch), ("results", &results)];
        buffers.extend([("corners", &uploaded.corners), ("outcomes", &uploaded.outcomes)]);
        buffers.extend(self.costs.iter().map(|costs| ("costs", costs)));
        for burst in 1.. {
            for left in (0..burst.min(LONGEST_BURST)).rev() {
                self.stream.dispatch(Dispatch {
                    program: &self.program,
                    params: Params { two: 2, games: contests.len() as u32, reports: u32::from(left == 0) },
                    buffers: &buffers,
                    groups: contests.len().div_ceil(GROUP),
                    layers: 1,
                    work: (contests.len() * INVOCATION_STEPS) as f64,
                })?;
            }
            self.stream.read::<f32>(&results, 0..1)?;
            if !self.stream.take_flag(UNFINISHED)? || (batch.should_stop)() {
                break;
            }
        }
        let words: Vec<f32> = self.stream.read(&results, 0..total.results)?;
        Ok(contests.iter().map(|contest| read_play(contest, &words)).collect())
    }
}

fn read_play(contest: &Contest, words: &[f32]) -> Play {
    let mut own = words[contest.results_at as usize..].iter().step_by(GROUP).copied();
    let rounds = own.next().unwrap_or(0.0) as usize;
    let slacks = own.by_ref().take(contest.count as usize).collect();
    let laws = [(); 2].map(|()| own.by_ref().take(contest.cells as usize).map(f64::from).collect());
    // A round of averaging is worth about a quarter of one on the CPU.
    Play { slacks, laws, rounds: rounds.div_ceil(4) }
}

impl Games for MemoryGpu {
    /// Every game must be on a row that it [takes](Self::takes).
    fn play(&mut self, batch: &Batch) -> Result<Vec<Play>> {
        if batch.games.is_empty() {
            return Ok(Vec::new());
        }
        self.upload_costs(batch.nominal(0).masses.len())?;
        let uploaded = Uploaded::new(&self.stream.device, batch)?;
        // The threads of a workgroup wait for its longest game, so games of like size go together.
        let mut order: Vec<usize> = (0..batch.games.len()).collect();
        order.sort_by_key(|&game| std::cmp::Reverse(batch.nominal(game).cells()));
        let mut plays: Vec<(usize, Play)> = Vec::with_capacity(order.len());
        while let Some(&longest) = order.get(plays.len()) {
            let groups = (self.chunk_words / (GROUP * Footprint::of(batch.nominal(longest)).scratch)).max(1);
            let chunk = &order[plays.len()..order.len().min(plays.len() + groups * GROUP)];
            plays.extend(chunk.iter().copied().zip(self.play_chunk(batch, &uploaded, chunk)?));
        }
        plays.sort_by_key(|(game, _)| *game);
        Ok(plays.into_iter().map(|(_, play)| play).collect())
    }
}
