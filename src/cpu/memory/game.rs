//! The double oracle method: each side in turn adds its best answer to the other's mix, and a small linear program
//! mixes them again. It needs only each ball's worst law, and takes tens of rounds where averaging takes thousands.
//!
//! A row's games differ only in their weight, so each begins from the best mixes of the one before. It does not keep
//! that game's program, whose size would cost more than it saves.

use super::master::Master;
use super::{Opponent, add_scaled, dot};
use crate::backend::memory::{Adversary, Batch, Game, Nominal, Pair, Play, Row, blend};

/// Added to both masses, so that an outcome that neither adversary wants still gets a sensible pick.
const UNWANTED: f64 = 1e-30;
const MOST_ROUNDS: usize = 300;
/// Asking whether to stop reads a clock.
const STOP_CHECK_ROUNDS: usize = 8;
/// Rounds in a row that narrow nothing mean that rounding has the last word.
const MOST_FRUITLESS_ROUNDS: usize = 25;
/// Each mix leans this far on the best so far. That damps its swings.
const INERTIA: f64 = 0.6;
/// After so many picks a row begins afresh, since a mix has a share for every law that is kept.
const MOST_KEPT_PICKS: usize = 300;

/// One thread's storage, which its games use in turn. A strategy has a number for each signal and then outcome.
#[derive(Default)]
pub(super) struct Scratch {
    /// The corner last picked for each outcome.
    corners: Vec<usize>,
    /// The values of every pick so far.
    picks: Vec<f64>,
    /// The masses of every law so far. The two signals take turns.
    laws: Vec<f64>,
    /// Under Wasserstein, the law, cell and mass of each move in those laws' transport plans.
    moves: Vec<(usize, usize, f64)>,
    /// The mix to answer, and the best mix so far.
    values: [Vec<f64>; 2],
    masses: [Vec<f64>; 2],
    /// The share of each law in `masses`.
    shares: [Vec<f64>; 2],
    opponents: [Opponent; 2],
    /// What the first pick secures. The program measures its means from there.
    origin: Pair,
    /// What the best mix of picks secures.
    secured: Pair,
}

/// Walks from a corner to the one that is best for the prices.
#[inline]
fn best_corner(corners: &[Pair], mut at: usize, prices: Pair) -> usize {
    let gain = |from: Pair, to: Pair| prices[0] * (to[0] - from[0]) + prices[1] * (to[1] - from[1]);
    while at + 1 < corners.len() && gain(corners[at], corners[at + 1]) > 0.0 {
        at += 1;
    }
    while at > 0 && gain(corners[at], corners[at - 1]) > 0.0 {
        at -= 1;
    }
    at
}

/// Starts the next mix as a share of the best.
fn lean_on_best([mix, best]: &mut [Vec<f64>; 2], share: f64) {
    mix.clear();
    mix.extend(best.iter().map(|best| share * best));
}

fn keep_as_best([mix, best]: &mut [Vec<f64>; 2]) {
    best.clone_from(mix);
}

impl Scratch {
    /// `follows` says whether the last game was on the same row.
    pub fn play(&mut self, adversary: &Adversary, batch: &Batch, game: &Game, follows: bool) -> Play {
        let (row, weight) = (&batch.rows[game.row], game.weight);
        let count = row.sets.len();
        let is_warm = follows && self.picks.len() < 2 * count * MOST_KEPT_PICKS;
        if is_warm {
            lean_on_best(&mut self.masses, 1.0);
            lean_on_best(&mut self.shares, 1.0);
        } else {
            self.begin(adversary, batch, row, weight);
        }
        let (mut master, origin) = (None, self.origin);
        let (mut upper, mut rounds, mut fruitless) = (f64::INFINITY, 1, 0);
        let open = |upper: f64, lower: Pair| upper - blend(weight, lower).max(game.floor) > game.tolerance;
        loop {
            let width = upper - blend(weight, self.secured);
            let (pick, granted) = (self.picks.len() / (2 * count), self.answer_masses(batch, row, weight));
            if granted < upper {
                upper = granted;
                [&mut self.masses, &mut self.shares].into_iter().for_each(keep_as_best);
            }
            if !open(upper, self.secured)
                || rounds >= MOST_ROUNDS
                || fruitless >= MOST_FRUITLESS_ROUNDS
                || rounds % STOP_CHECK_ROUNDS == 0 && (batch.should_stop)()
            {
                self.picks.truncate(2 * count * pick);
                break;
            }
            let master = master.get_or_insert_with(|| Master::new(weight));
            master.add_pick(pick, |law| self.mean(pick, law) - origin[law % 2]);
            self.mix_picks(master);
            let (first_law, secured) = (self.laws.len() / count, self.answer_values(adversary, &row.nominal));
            if blend(weight, secured) > blend(weight, self.secured) {
                self.secured = secured;
                keep_as_best(&mut self.values);
            }
            if !open(upper, self.secured) {
                break;
            }
            for (signal, law) in [first_law, first_law + 1].into_iter().enumerate() {
                master.add_law(signal, law, |pick| self.mean(pick, law) - origin[signal]);
            }
            master.restore();
            self.mix_laws(master);
            rounds += 1;
            fruitless = if upper - blend(weight, self.secured) < width { 0 } else { fruitless + 1 };
        }
        let slack = |outcome: usize| {
            let corners = batch.sets[row.sets[outcome]];
            (row.payoffs[outcome][1] + corners[corners.len() - 1][1] - self.values[1][count + outcome]) as f32
        };
        let laws = [0, 1].map(|signal| self.best_law(&row.nominal, signal));
        Play { slacks: (0..count).map(slack).collect(), laws, rounds }
    }

    /// Makes the first pick, as an answer to the nominal law, and the first laws as answers to that.
    fn begin(&mut self, adversary: &Adversary, batch: &Batch, row: &Row, weight: f64) {
        self.corners.clear();
        self.corners.extend(row.sets.iter().map(|&set| batch.sets[set].len() / 2));
        [&mut self.picks, &mut self.laws, &mut self.masses[0]].into_iter().for_each(Vec::clear);
        self.moves.clear();
        self.opponents.iter_mut().for_each(Opponent::reset);
        (0..2).for_each(|_| self.masses[0].extend(&row.nominal.masses));
        self.answer_masses(batch, row, weight);
        self.values[0].clone_from(&self.picks);
        self.origin = self.answer_values(adversary, &row.nominal);
        self.secured = self.origin;
        self.masses[0].copy_from_slice(&self.laws);
        self.shares[0].clear();
        self.shares[0].resize(2, 1.0);
        [&mut self.values, &mut self.masses, &mut self.shares].into_iter().for_each(keep_as_best);
    }

    /// Adds the policy's best pick against the mix of laws, and returns its blend.
    fn answer_masses(&mut self, batch: &Batch, row: &Row, weight: f64) -> f64 {
        let (count, first) = (row.sets.len(), self.picks.len());
        self.picks.resize(first + 2 * count, 0.0);
        let ((rewards, levels), (on_reward, on_level)) =
            (self.picks[first..].split_at_mut(count), self.masses[0].split_at(count));
        for (outcome, (at, (&set, paid))) in
            self.corners.iter_mut().zip(row.sets.iter().zip(&row.payoffs)).enumerate()
        {
            let prices =
                [(1.0 - weight) * (on_reward[outcome] + UNWANTED), weight * (on_level[outcome] + UNWANTED)];
            *at = best_corner(batch.sets[set], *at, prices);
            let corner = batch.sets[set][*at];
            (rewards[outcome], levels[outcome]) = (paid[0] + corner[0], paid[1] + corner[1]);
        }
        blend(weight, [dot(on_reward, rewards), dot(on_level, levels)])
    }

    /// Adds each adversary's worst law against the mix of picks, and returns their means.
    fn answer_values(&mut self, adversary: &Adversary, nominal: &Nominal) -> Pair {
        let count = nominal.masses.len();
        [0, 1].map(|signal| {
            let (opponent, first) = (&mut self.opponents[signal], self.laws.len());
            let mean = opponent.respond(adversary, nominal, &self.values[0][signal * count..][..count]);
            self.laws.resize(first + count, 0.0);
            Nominal::arrivals(&opponent.law, &mut self.laws[first..]);
            if !nominal.sources.is_empty() {
                let moved = opponent.law.iter().enumerate().filter(|(_, mass)| **mass > 0.0);
                self.moves.extend(moved.map(|(cell, &mass)| (first / count, cell, mass)));
            }
            mean
        })
    }

    fn mean(&self, pick: usize, law: usize) -> f64 {
        let count = self.corners.len();
        dot(&self.picks[(2 * pick + law % 2) * count..][..count], &self.laws[law * count..][..count])
    }

    fn mix_picks(&mut self, master: &Master) {
        let (size, total) = (2 * self.corners.len(), master.picks().map(|(_, share)| share).sum::<f64>());
        lean_on_best(&mut self.values, if total > 0.0 { INERTIA } else { 1.0 });
        for (pick, share) in master.picks() {
            add_scaled(
                &mut self.values[0],
                (1.0 - INERTIA) * share / total,
                &self.picks[pick * size..][..size],
            );
        }
    }

    fn mix_laws(&mut self, master: &Master) {
        let (count, mut totals) = (self.corners.len(), [0.0; 2]);
        master.laws().for_each(|(law, share)| totals[law % 2] += share);
        let inertia = if totals.iter().all(|total| total.is_normal()) { INERTIA } else { 1.0 };
        [&mut self.masses, &mut self.shares].into_iter().for_each(|mixes| lean_on_best(mixes, inertia));
        self.shares[0].resize(self.laws.len() / count, 0.0);
        for (law, share) in master.laws().filter(|_| inertia < 1.0) {
            let share = (1.0 - inertia) * share / totals[law % 2];
            self.shares[0][law] += share;
            add_scaled(&mut self.masses[0][law % 2 * count..], share, &self.laws[law * count..][..count]);
        }
    }

    fn best_law(&self, nominal: &Nominal, signal: usize) -> Vec<f64> {
        let count = self.corners.len();
        if nominal.sources.is_empty() {
            return self.masses[1][signal * count..][..count].to_vec();
        }
        let mut plan = vec![0.0; nominal.cells()];
        for &(law, cell, mass) in self.moves.iter().filter(|(law, ..)| law % 2 == signal) {
            plan[cell] += self.shares[1].get(law).unwrap_or(&0.0) * mass;
        }
        plan
    }
}
