//! The search for one randomised rule for all steps: projected gradient ascent, from several starts.

use super::nudge::{Aim, Nudge};
use super::{Bench, Trial, flips};
use crate::backend::Scope;
use crate::{Random, Result};

/// The reward's pull grows by the first factor after a gain, and shrinks by the second after a failure.
const PULL_FACTORS: [f64; 2] = [2.5, 5.0];
const FIRST_PULL: f64 = 3.0;
const PULLS: [f64; 2] = [1e-5, 1e7];
/// A constraint pulls at most this many times as hard as the reward.
const MOST_SAY: f64 = 1e3;
/// In spans: how far above a floor a step aims, and a gain so small that a few in a row end a climb.
const MARGIN: f64 = 1e-9;
const STALL: f64 = 1e-7;
const MOST_STALLS: usize = 3;
/// A step that misses a floor, by what the slopes do not see, is aimed higher by that much so many times.
const CORRECTIONS: usize = 3;
const RANDOM_STARTS: usize = 6;

pub(super) fn search(bench: &mut Bench, nearest: Vec<f64>) -> Result<Trial> {
    // Each of the two searches that follow has as many passes as this one.
    let passes = bench.passes_left / 2;
    bench.passes_left = passes;
    let first = bench.judge(nearest.clone())?;
    let mut best = climb(bench, first)?;
    if bench.is_ideal(&best) {
        return Ok(best);
    }
    bench.passes_left = passes;
    let mut start = flips::search(bench, &nearest)?;
    bench.passes_left = passes;
    let mut random = Random::new(0, 1);
    for _ in 0..=RANDOM_STARTS {
        let found = climb(bench, start)?;
        best = bench.better(best, found);
        if bench.is_spent() || bench.is_ideal(&best) {
            break;
        }
        let mut shares: Vec<f64> =
            nearest.iter().map(|_| -(1.0 - random.uniform()).ln() + f64::EPSILON).collect();
        for options in (0..bench.cells.len()).map(|cell| bench.cells.options(cell)) {
            let total: f64 = shares[options.clone()].iter().sum();
            shares[options].iter_mut().for_each(|share| *share /= total);
        }
        start = bench.judge(shares)?;
    }
    Ok(best)
}

fn climb(bench: &mut Bench, mut held: Trial) -> Result<Trial> {
    let free: Vec<usize> = (0..bench.cells.len()).collect();
    let (mut pull, mut stalls) = (FIRST_PULL, 0);
    while stalls < MOST_STALLS && !bench.is_spent() {
        let slopes = bench.slopes(&held.shares, Scope::AllRows)?;
        let better = 'pulls: loop {
            let mut aims = aims(bench, pull);
            for _ in 0..=CORRECTIONS {
                let nudge = Nudge {
                    cells: &bench.cells,
                    free: &free,
                    slopes: &slopes,
                    spans: &bench.goal.spans,
                    from: &held,
                };
                let Trial { shares, values: predicted } = nudge.towards(pull, &aims);
                let trial = bench.judge(shares)?;
                if bench.goal.prefers(&trial.values, &held.values) {
                    break 'pulls trial;
                }
                if bench.goal.is_met(&trial.values) || bench.is_spent() {
                    break;
                }
                for (signal, aim) in (1..).zip(&mut aims) {
                    let unseen = (predicted[signal] - trial.values[signal]).max(0.0);
                    aim.value = bench.goal.aim(signal) + MARGIN * bench.goal.spans[signal] + 1.1 * unseen;
                }
            }
            pull /= PULL_FACTORS[1];
            if pull < PULLS[0] || bench.is_spent() {
                return Ok(held);
            }
        };
        let mut changes = better.values.iter().zip(&held.values).zip(&bench.goal.spans);
        stalls =
            if changes.all(|((new, old), span)| (new - old).abs() <= STALL * span) { stalls + 1 } else { 0 };
        held = better;
        pull = (pull * PULL_FACTORS[0]).min(PULLS[1]);
    }
    Ok(held)
}

fn aims(bench: &Bench, pull: f64) -> Vec<Aim> {
    let goal = &bench.goal;
    let aim = |signal: usize| {
        let say = goal.penalty.map_or(MOST_SAY, |penalty| penalty * goal.spans[signal] / goal.spans[0]);
        Aim { value: goal.aim(signal) + MARGIN * goal.spans[signal], pulls: [0.0, say * pull] }
    };
    (1..goal.spans.len()).map(aim).collect()
}
