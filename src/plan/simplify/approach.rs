//! Leads a rounded policy to the floors without giving its reward away.
//!
//! An adversary answers a flip by sending more episodes there, which the slopes do not see, so a search that insists on
//! the floors at once repairs far too much. This one climbs a *merit*: the reward, with shortfalls charged above their
//! prices and room credited below them. It tries flips in batches that grow while they succeed, and blames each loss that
//! the slopes missed on the flips of that batch.

use rustc_hash::FxHashMap;

use super::cells::Slopes;
use super::{Bench, Trial};
use crate::Result;
use crate::backend::Scope;

const FIRST_BATCH: usize = 32;
/// After so many failed batches in a row, the merit comes nearer to the hard constraints.
const PATIENCE: usize = 10;
const FIRST_STIFFNESS: f64 = 1.2;
/// The factor by which the stiffness has grown when the passes run out, so that the search ends within the floors.
const STIFFENING: f64 = 20.0;
const STIFFEST: f64 = 1e3;
/// A flip may be innocent, so it takes only this part of its share of a batch's loss.
const BLAME: f64 = 0.5;
/// The share of the passes that is left to the search that follows.
const SPARED: f64 = 0.15;

struct Approach<'b, 'e, 'a> {
    bench: &'b mut Bench<'e, 'a>,
    /// A shortfall costs its price times this, and room is worth its price over this.
    stiffness: f64,
    batch: usize,
    /// By option: what to add to its slopes.
    blame: FxHashMap<usize, Vec<f64>>,
}

/// The best policy that it meets.
pub(super) fn approach(bench: &mut Bench, start: Trial) -> Result<Trial> {
    let passes = bench.passes_left;
    let spared = (SPARED * passes as f64) as usize;
    let (mut held, mut best) = (start.clone(), start);
    let mut own =
        Approach { bench, stiffness: FIRST_STIFFNESS, batch: FIRST_BATCH, blame: FxHashMap::default() };
    let mut stuck = 0.0;
    while own.stiffness < STIFFEST
        && own.bench.passes_left > spared
        && !own.bench.is_spent()
        && !own.bench.is_ideal(&best)
    {
        let used = 1.0 - own.bench.passes_left as f64 / passes as f64;
        own.stiffness = FIRST_STIFFNESS * STIFFENING.powf(used * used) * 2f64.powf(stuck);
        let slopes = own.bench.slopes(&held.shares, Scope::AllRows)?;
        match own.step(&held, &slopes, &mut best)? {
            Some(better) => held = better,
            None => stuck += 1.0,
        }
    }
    Ok(best)
}

impl Approach<'_, '_, '_> {
    fn merit(&self, values: &[f64]) -> f64 {
        let worth = |signal: usize| {
            let room = values[signal] - self.bench.goal.aim(signal);
            self.bench.weights[signal]
                * if room < 0.0 { room * self.stiffness } else { room / self.stiffness }
        };
        values[0] + (1..values.len()).map(worth).sum::<f64>()
    }

    fn after(&self, values: &[f64], slopes: &Slopes, option: usize) -> Vec<f64> {
        let blame = self.blame.get(&option);
        let moved = |(signal, value): (usize, &f64)| {
            value + slopes.of(option)[signal] + blame.map_or(0.0, |own| own[signal])
        };
        values.iter().enumerate().map(moved).collect()
    }

    /// Some cells with their new options, and the predicted values.
    fn propose(&self, held: &Trial, slopes: &Slopes) -> (Vec<(usize, usize)>, Vec<f64>) {
        let (cells, before) = (&self.bench.cells, self.merit(&held.values));
        let best_of = |cell: usize| {
            let untaken = cells.options(cell).filter(|&option| held.shares[option] == 0.0);
            let gains = untaken
                .map(|option| (self.merit(&self.after(&held.values, slopes, option)) - before, cell, option));
            gains.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(gain, ..)| *gain > 0.0)
        };
        let mut ranked: Vec<_> =
            (0..cells.len()).filter(|&cell| slopes.visits[cell] > 0.0).filter_map(best_of).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut flips, mut values) = (Vec::new(), held.values.clone());
        for (_, cell, option) in ranked {
            let after = self.after(&values, slopes, option);
            if flips.len() < self.batch && self.merit(&after) > self.merit(&values) {
                flips.push((cell, option));
                values = after;
            }
        }
        (flips, values)
    }

    fn step(&mut self, held: &Trial, slopes: &Slopes, best: &mut Trial) -> Result<Option<Trial>> {
        for _ in 0..PATIENCE {
            let (flips, predicted) = self.propose(held, slopes);
            if flips.is_empty() || self.bench.is_spent() {
                break;
            }
            let mut shares = held.shares.clone();
            flips.iter().for_each(|&(cell, option)| self.bench.cells.take(&mut shares, cell, option));
            let trial = self.bench.judge(shares)?;
            if self.bench.goal.prefers(&trial.values, &best.values) {
                best.clone_from(&trial);
            }
            if self.merit(&trial.values) > self.merit(&held.values) {
                self.batch = self.batch.max(2 * flips.len());
                return Ok(Some(trial));
            }
            for &(_, option) in &flips {
                let blame = self.blame.entry(option).or_insert_with(|| vec![0.0; predicted.len()]);
                for (own, (found, predicted)) in blame.iter_mut().zip(trial.values.iter().zip(&predicted)) {
                    *own += BLAME * (found - predicted).min(0.0) / flips.len() as f64;
                }
            }
            self.batch = flips.len().div_ceil(2);
        }
        Ok(None)
    }
}
