//! Plays a policy on a model, and totals each signal.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::player::{AnyPolicy, Player};
use crate::error::require;
use crate::model::{Fitted, Model, Problem, Signal, limits};
use crate::offline::{Log, LogBuilder};
use crate::progress::Monitor;
use crate::random::pick;
use crate::{Random, Result, Solver};

/// This many episodes share a random stream, so that threads do not change the result.
const BATCH: usize = 256;

/// How many episodes to play, and what to keep of them.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rollouts {
    episodes: usize,
    seed: u64,
    record: bool,
}

impl Rollouts {
    /// From seed 0, keeping only each episode's totals.
    pub fn new(episodes: usize) -> Self {
        Self { episodes, seed: 0, record: false }
    }

    /// The same seed gives the same episodes on any number of threads.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether to keep every move, for [`Episodes::log`].
    pub fn record(self, record: bool) -> Self {
        Self { record, ..self }
    }
}

/// One recorded transition, as places in its step's layer.
#[derive(Clone, Copy, Debug)]
struct Move {
    episode: usize,
    step: usize,
    row: usize,
    entry: usize,
}

/// Episodes that were played.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Episodes {
    /// For each signal of the model, the discounted total of each episode.
    pub totals: Vec<Vec<f64>>,
    /// The number of moves in each episode.
    pub lengths: Vec<usize>,
    /// The solver's settings that had no effect.
    pub warnings: Vec<String>,
    model: Arc<Model>,
    /// Empty unless they were asked for.
    moves: Vec<Move>,
}

/// How one signal's total varies between episodes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// The signal.
    pub name: String,
    /// The mean total.
    pub mean: f64,
    /// The standard error of that mean; `None` from one episode.
    pub standard_error: Option<f64>,
    /// The lowest total.
    pub lowest: f64,
    /// The highest total.
    pub highest: f64,
}

impl Episodes {
    fn empty(model: &Arc<Model>) -> Self {
        let totals = vec![Vec::new(); model.columns.len()];
        Self { totals, lengths: Vec::new(), warnings: Vec::new(), model: model.clone(), moves: Vec::new() }
    }

    /// The moves, if they were [recorded](Rollouts::record), as a log to save or to learn from.
    pub fn log(&self) -> Result<Log> {
        let (model, moves) = (&self.model, || self.moves.iter());
        require!(self.moves.len() == self.lengths.iter().sum::<usize>(), "the moves were not recorded");
        let layer = |at: &Move| model.layer(at.step);
        let next = |at: &Move| layer(at).next[at.entry] as usize;
        let log = LogBuilder::new()
            .episodes(moves().map(|at| at.episode))
            .steps(moves().map(|at| at.step))
            .states(
                moves().map(|at| model.states.at(layer(at).node_of(at.row))),
                moves().map(|at| model.states.at(model.state_of(next(at)))),
            )
            .actions(moves().map(|at| model.actions.at(layer(at).action[at.row] as usize)))
            .terminals(moves().map(|at| model.ends_after(at.step, next(at))));
        let paid = |column: usize| {
            moves().map(move |at| Signal { column, sign: 1.0 }.listed(layer(at), at.row, at.entry))
        };
        model
            .signals()
            .enumerate()
            .fold(log, |log, (column, (name, _))| log.signal(name, paid(column)))
            .build()
    }

    /// One for each signal of the model, the reward first.
    pub fn spreads(&self) -> Vec<Spread> {
        let spread = |((name, _), totals): ((&str, _), &Vec<f64>)| {
            let count = totals.len() as f64;
            let mean = totals.iter().sum::<f64>() / count;
            let squares: f64 = totals.iter().map(|total| (total - mean).powi(2)).sum();
            Spread {
                name: name.to_owned(),
                mean,
                standard_error: (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt()),
                lowest: totals.iter().copied().fold(f64::INFINITY, f64::min),
                highest: totals.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            }
        };
        self.model.signals().zip(&self.totals).map(spread).collect()
    }
}

impl Solver {
    /// Plays a policy on the problem's model as it stands, with no adversary. For the worst case, play an
    /// [`Adversary`](crate::Adversary)'s policy on its problem. The policy may come from another model with its labels.
    ///
    /// ```
    /// use rcmdp::{Problem, Rollouts, Solver};
    ///
    /// let problem = Problem::builder(rcmdp::problems::river_swim(5)?, 10).radius(0.05).build()?;
    /// let solution = Solver::new().solve(&problem)?;
    /// let episodes = Solver::new().simulate(&problem, &solution.policy, Rollouts::new(10_000))?;
    /// assert!(episodes.spreads()[0].mean > solution.reward);
    /// # Ok::<(), rcmdp::Error>(())
    /// ```
    pub fn simulate<'a>(
        &self,
        problem: &Problem,
        policy: impl Into<AnyPolicy<'a>>,
        rollouts: Rollouts,
    ) -> Result<Episodes> {
        match policy.into() {
            AnyPolicy::Markov(policy) => self.play_all(problem, &*policy.fitted_to(problem)?, rollouts),
            AnyPolicy::Memory(policy) => self.play_all(problem, &Fitted::new(problem, policy)?, rollouts),
        }
    }

    fn play_all(&self, problem: &Problem, policy: &impl Player, rollouts: Rollouts) -> Result<Episodes> {
        let Rollouts { episodes, seed, record } = rollouts;
        require!(episodes > 0, "the number of episodes must be at least 1");
        let moves = if record {
            problem.horizon() * (size_of::<Move>() + 4 * problem.model().columns.len() + 12)
        } else {
            0
        };
        let each = 8 * (1 + problem.model().columns.len()) + moves;
        limits::fits_in_memory("the episodes", 2.0 * episodes as f64 * each as f64)?;
        let monitor = Monitor::new(self.settings.progress.clone());
        let mut starts = problem.start_mass().to_vec();
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let play_batch = |batch: usize| {
            let (mut played, mut random) =
                (Episodes::empty(problem.model()), Random::new(seed, batch as u64));
            for episode in batch * BATCH..episodes.min((batch + 1) * BATCH) {
                let chance = random.uniform() * starts[starts.len() - 1];
                let start = starts.partition_point(|&reached| reached <= chance);
                play(problem, policy, start, record.then_some(episode), &mut random, &mut played);
            }
            monitor.advance(played.lengths.len()).map(|()| played)
        };
        monitor.begin("simulating", episodes);
        let batches = (0..episodes.div_ceil(BATCH)).into_par_iter().map(play_batch);
        let mut all = Episodes::empty(problem.model());
        for batch in self.settings.on_threads(|| batches.collect::<Result<Vec<_>>>())? {
            all.totals.iter_mut().zip(batch.totals).for_each(|(all, some)| all.extend(some));
            all.lengths.extend(batch.lengths);
            all.moves.extend(batch.moves);
        }
        all.warnings = self.compute_options().unused_without_back_end(self.spelling);
        Ok(all)
    }
}

/// Adds one episode to `played`, and records its moves if it is given a number.
fn play(
    problem: &Problem,
    policy: &impl Player,
    mut node: usize,
    episode: Option<usize>,
    random: &mut Random,
    played: &mut Episodes,
) {
    played.totals.iter_mut().for_each(|totals| totals.push(0.0));
    let (place, mut step, mut weight) = (played.lengths.len(), 0, 1.0);
    let (mut live, mut carried) = (!problem.layer(0).rows(node).is_empty(), None);
    while live {
        let (layer, (row, left)) =
            (problem.layer(step), policy.choose(problem, (step, node), carried, random));
        let entry = pick(layer.entries(row), |entry| layer.probability[entry], random.uniform());
        for (column, totals) in played.totals.iter_mut().enumerate() {
            totals[place] += weight * Signal { column, sign: 1.0 }.listed(layer, row, entry);
        }
        played.moves.extend(episode.map(|episode| Move { episode, step, row, entry }));
        (node, carried) = (layer.next[entry] as usize, Some(left));
        (live, step, weight) = (problem.continues(step, node), step + 1, weight * problem.discount());
    }
    played.lengths.push(step);
}
