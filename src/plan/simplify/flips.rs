//! The search for a deterministic policy: an iterated local search whose moves are flips of one cell's action.
//!
//! By the slopes, choosing flips is a knapsack problem. A proposal takes some flips that gain at the constraints'
//! prices, then the cheapest that repair the floors, then the richest that still fit. Where no proposal is better, a few
//! cells are kicked at random and the descent begins again.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::approach::approach;
use super::cells::Slopes;
use super::{Bench, Trial};
use crate::backend::Scope;
use crate::plan::search::Goal;
use crate::random::pick;
use crate::{Random, Result};

/// Each proposal starts from this many times fewer flips than the last.
const NARROWING: usize = 4;
/// So many of the most promising flips are then tried on their own.
const SINGLES: usize = 12;
const MOST_KICKED: usize = 4;
/// A kick also multiplies each price by up to this factor, or divides it.
const PRICE_JITTER: f64 = 4.0;
/// The search ends after so many kicks in a row that gain nothing.
const MOST_IDLE_KICKS: usize = 200;

#[derive(Clone, Copy)]
struct Flip {
    cell: usize,
    option: usize,
    /// At the prices.
    gain: f64,
}

struct Flipper<'b, 'e, 'a> {
    bench: &'b mut Bench<'e, 'a>,
    weights: Vec<f64>,
    /// The values of the policies that were judged, and whether a descent has passed through each.
    known: FxHashMap<u128, (Vec<f64>, bool)>,
}

fn key(shares: &[f64]) -> u128 {
    xxh3_128(bytemuck::cast_slice(shares))
}

/// `nearest` has the shares of the best policy of any kind.
pub(super) fn search(bench: &mut Bench, nearest: &[f64]) -> Result<Trial> {
    let mut flipper = Flipper { weights: bench.weights.clone(), bench, known: FxHashMap::default() };
    let rounded = flipper.judge(flipper.rounded(nearest))?;
    let near = approach(flipper.bench, rounded)?;
    let mut best = flipper.descend_from(near.shares)?;
    for signal in (0..best.values.len()).rev() {
        let bench = &mut *flipper.bench;
        // The safest policies are tried even when the passes are spent, since they may be all that is feasible.
        if bench.is_ideal(&best) || bench.is_spent() && (signal == 0 || bench.goal.is_met(&best.values)) {
            break;
        }
        let extreme = bench.gauge.safest(signal)?;
        let shares = bench.cells.nearest(&mut bench.gauge, &extreme)?;
        let found = flipper.descend_from(flipper.rounded(&shares))?;
        best = flipper.bench.better(best, found);
    }
    let (mut random, mut idle_kicks) = (Random::new(0, 0), 0);
    let mut last = best.clone();
    while idle_kicks < MOST_IDLE_KICKS && !flipper.bench.is_spent() && !flipper.bench.is_ideal(&best) {
        // Every other kick goes on from where the last ended, and so can wander further.
        let kicked = flipper.kick(if idle_kicks % 2 == 0 { &best } else { &last }, nearest, &mut random);
        last = flipper.descend_from(kicked)?;
        idle_kicks = if flipper.bench.goal.prefers(&last.values, &best.values) { 0 } else { idle_kicks + 1 };
        best = flipper.bench.better(best, last.clone());
    }
    Ok(best)
}

impl Flipper<'_, '_, '_> {
    fn rounded(&self, shares: &[f64]) -> Vec<f64> {
        let (cells, mut rounded) = (&self.bench.cells, shares.to_vec());
        (0..cells.len())
            .for_each(|cell| cells.take(&mut rounded, cell, cells.best(cell, |option| shares[option])));
        rounded
    }

    /// Redraws some cells as the best policy of any kind would, and a few uniformly.
    fn kick(&mut self, from: &Trial, nearest: &[f64], random: &mut Random) -> Vec<f64> {
        let (cells, mut shares) = (&self.bench.cells, from.shares.clone());
        let redrawn = random.uniform().powi(3);
        for cell in 0..cells.len() {
            if random.uniform() < redrawn {
                cells.take(
                    &mut shares,
                    cell,
                    pick(cells.options(cell), |option| nearest[option], random.uniform()),
                );
            }
        }
        let mut below = |count: usize| (random.uniform() * count as f64) as usize;
        for _ in 0..=below(MOST_KICKED) {
            let cell = below(cells.len());
            let options = cells.options(cell);
            cells.take(&mut shares, cell, options.start + below(options.len()));
        }
        for (weight, price) in self.weights.iter_mut().zip(&self.bench.weights).skip(1) {
            *weight = price * PRICE_JITTER.powf(2.0 * random.uniform() - 1.0);
        }
        shares
    }

    fn judge(&mut self, shares: Vec<f64>) -> Result<Trial> {
        if let Some((values, _)) = self.known.get(&key(&shares)) {
            return Ok(Trial { shares, values: values.clone() });
        }
        let trial = self.bench.judge(shares)?;
        self.known.insert(key(&trial.shares), (trial.values.clone(), false));
        Ok(trial)
    }

    fn descend_from(&mut self, shares: Vec<f64>) -> Result<Trial> {
        let mut held = self.judge(shares)?;
        while !self.bench.is_spent() && !self.bench.is_ideal(&held) {
            let is_trodden =
                self.known.get_mut(&key(&held.shares)).is_some_and(|own| std::mem::replace(&mut own.1, true));
            let Some(better) = (if is_trodden { None } else { self.improve(&held)? }) else { break };
            held = better;
        }
        Ok(held)
    }

    fn improve(&mut self, held: &Trial) -> Result<Option<Trial>> {
        let slopes = self.bench.slopes(&held.shares, Scope::AllRows)?;
        let knapsack = Knapsack::new(self.bench, held, &slopes, &self.weights);
        let gainful = knapsack.ranked.partition_point(|flip| flip.gain > 0.0);
        let counts = std::iter::successors(Some(gainful), |&count| (count > 0).then_some(count / NARROWING));
        let batches = counts.map(|count| (&knapsack.ranked[..count], usize::MAX));
        let reached = knapsack.ranked.iter().filter(|flip| slopes.visits[flip.cell] > 0.0);
        let singles = reached.take(SINGLES).map(std::slice::from_ref).chain([&[][..]]);
        let singles = singles.flat_map(|single| [(single, 0), (single, 1), (single, usize::MAX)]);
        for (first, most_others) in batches.chain(singles) {
            let mut unseen = vec![0.0; held.values.len()];
            // A second try allows for what the slopes missed in the first.
            for _ in 0..2 {
                let proposal = knapsack.propose(self.bench, first, most_others, &unseen);
                if !self.bench.goal.prefers(&proposal.values, &held.values) || self.bench.is_spent() {
                    break;
                }
                let trial = self.judge(proposal.shares)?;
                if self.bench.goal.prefers(&trial.values, &held.values) {
                    return Ok(Some(trial));
                }
                for (signal, margin) in unseen.iter_mut().enumerate().skip(1) {
                    *margin = 1.5 * (proposal.values[signal] - trial.values[signal]).max(0.0);
                }
            }
        }
        Ok(None)
    }
}

/// The flips from one policy.
struct Knapsack<'a> {
    held: &'a Trial,
    slopes: &'a Slopes,
    /// From the highest gain down.
    ranked: Vec<Flip>,
    /// Those that raise a constraint, from the one that gives up the least reward for it.
    repairs: Vec<Flip>,
    /// Those that raise the reward, from the one that uses up the least room for it.
    riches: Vec<Flip>,
}

fn violation(goal: &Goal, values: &[f64]) -> f64 {
    (1..values.len()).map(|signal| (goal.aim(signal) - values[signal]).max(0.0) / goal.spans[signal]).sum()
}

impl<'a> Knapsack<'a> {
    fn new(bench: &Bench, held: &'a Trial, slopes: &'a Slopes, weights: &[f64]) -> Self {
        let cells = &bench.cells;
        let options = (0..cells.len()).flat_map(|cell| cells.options(cell).map(move |option| (cell, option)));
        let untaken = options.filter(|&(_, option)| held.shares[option] == 0.0);
        let mut ranked: Vec<Flip> = untaken
            .map(|(cell, option)| Flip { cell, option, gain: slopes.priced(option, weights) })
            .collect();
        ranked.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let sorted = |score: &dyn Fn(&Flip, &[f64]) -> Option<f64>| {
            let reached = ranked.iter().filter(|flip| slopes.visits[flip.cell] > 0.0);
            let mut scored: Vec<(f64, Flip)> =
                reached.filter_map(|flip| Some((score(flip, slopes.of(flip.option))?, *flip))).collect();
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            scored.into_iter().map(|(_, flip)| flip).collect()
        };
        let repairs = sorted(&|flip, slope| {
            let raised: f64 =
                slope.iter().zip(weights).skip(1).map(|(own, weight)| own.max(0.0) * weight).sum();
            (raised > 0.0).then(|| flip.gain / raised)
        });
        let riches = sorted(&|flip, slope| (slope[0] > 0.0).then(|| flip.gain / slope[0]));
        Self { held, slopes, ranked, repairs, riches }
    }

    /// Some flips and up to `most_others` more, with the predicted values. Each signal is kept `unseen` above its floor.
    fn propose(&self, bench: &Bench, first: &[Flip], most_others: usize, unseen: &[f64]) -> Trial {
        let (cells, goal) = (&bench.cells, &bench.goal);
        let mut shares = self.held.shares.clone();
        let mut values: Vec<f64> =
            self.held.values.iter().zip(unseen).map(|(value, unseen)| value - unseen).collect();
        let mut after = values.clone();
        let mut is_flipped = vec![false; cells.len()];
        let mut offer = |flip: &Flip, is_welcome: &dyn Fn(&[f64], &[f64]) -> bool| {
            let changes = values.iter().zip(self.slopes.of(flip.option));
            after.iter_mut().zip(changes).for_each(|(after, (value, slope))| *after = value + slope);
            let is_taken = !is_flipped[flip.cell] && is_welcome(&after, &values);
            if is_taken {
                is_flipped[flip.cell] = true;
                cells.take(&mut shares, flip.cell, flip.option);
                std::mem::swap(&mut values, &mut after);
            }
            is_taken
        };
        first.iter().for_each(|flip| _ = offer(flip, &|_, _| true));
        // The one flip that may follow has to finish the repair.
        let repairs = |after: &[f64], before: &[f64]| {
            let left = violation(goal, after);
            left < violation(goal, before) && goal.prefers(after, before) && (most_others > 1 || left == 0.0)
        };
        let repaired = self.repairs.iter().filter(|flip| offer(flip, &repairs)).take(most_others).count();
        let fits = |after: &[f64], before: &[f64]| goal.prefers(after, before);
        self.riches.iter().filter(|flip| offer(flip, &fits)).take(most_others - repaired).for_each(drop);
        values.iter_mut().zip(unseen).for_each(|(value, unseen)| *value += unseen);
        Trial { shares, values }
    }
}
