//! Spends a budget of iterations on runs at several rates, since the best rate cannot be known in advance.

use super::ascent::{Ascent, Run};
use super::goal::Goal;
use crate::Result;
use crate::backend::Search;
use crate::progress::Monitor;

/// Transitions swept, over all signals and passes, that a search may take if it can do with fewer iterations.
/// Counting work and not time makes the answer the same on every machine.
const BUDGET: f64 = 2.5e9;
const FEWEST_ITERATIONS: usize = 100;
const MOST_ITERATIONS: usize = 1800;
const MOST_RUNS: usize = 6;
/// As a multiple of the calibrated rate. It was the best single one on both Garnets and ICU-Sepsis.
const FIRST_RATE: f64 = 3.0;
/// The factor between neighbouring rates.
const RUNG: f64 = 3.0;

/// The iterations to spend on a problem where one backward pass of all signals sweeps `work` transitions.
pub(super) fn iterations(work: f64) -> usize {
    ((BUDGET / (2.0 * work)) as usize).clamp(FEWEST_ITERATIONS, MOST_ITERATIONS)
}

/// Leaves `search` holding the best policy found, and returns the means to repair it.
pub(crate) fn run_oracle<'a>(
    search: &mut dyn Search,
    goal: &'a Goal,
    horizon: usize,
    work: f64,
    monitor: &'a Monitor,
) -> Result<Ascent<'a>> {
    let total = iterations(work);
    monitor.begin("searching", total * 2 * goal.spans.len() * horizon);
    let ascent = Ascent::calibrate(search, goal, horizon, monitor)?;
    let mut trials = Trials { ascent: &ascent, goal, monitor, best: None };
    let runs = (total / FEWEST_ITERATIONS).min(MOST_RUNS);
    let (mut tried, mut winner) = (Vec::new(), 0.0);
    for _ in (0..runs).take_while(|&run| run == 0 || !monitor.should_stop()) {
        let rung = next_rung(&tried, winner);
        tried.push(rung);
        search.restart()?;
        if trials.run(search, Run { rate: FIRST_RATE * RUNG.powf(rung), iterations: total / runs })? {
            winner = rung;
        }
    }
    search.restore()?;
    Ok(ascent)
}

/// Rates move outwards while the best is at an end, and then fill in around it.
fn next_rung(tried: &[f64], winner: f64) -> f64 {
    let around = [0.0, 1.0, -1.0, -0.5, 0.5, -1.5, 1.5].map(|offset| winner + offset);
    around.into_iter().find(|rung| !tried.contains(rung)).unwrap_or(winner)
}

struct Trials<'a> {
    ascent: &'a Ascent<'a>,
    goal: &'a Goal,
    monitor: &'a Monitor,
    best: Option<Vec<f64>>,
}

impl Trials<'_> {
    /// Returns whether the run found a new best.
    fn run(&mut self, search: &mut dyn Search, run: Run) -> Result<bool> {
        let climbed = self.ascent.climb(search, run)?;
        let improved = self.consider(search, &climbed)?;
        let repaired = self.ascent.repair(search, climbed, &vec![0.0; self.goal.floors.len()])?;
        Ok(self.consider(search, &repaired)? || improved)
    }

    fn consider(&mut self, search: &mut dyn Search, values: &[f64]) -> Result<bool> {
        let better = self.best.as_ref().is_none_or(|best| self.goal.prefers(values, best));
        if better {
            search.keep()?;
            self.best = Some(values.to_vec());
            if self.goal.is_met(values) {
                self.monitor.remark(|| format!("best reward {}", values[0] as f32));
            }
        }
        Ok(better)
    }
}
