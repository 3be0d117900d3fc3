//! Spends a budget of work on runs of the ascent, since no one start and rate suits every model.

use super::Kept;
use super::ascent::{FLOOR, Run, climb};
use super::landing::land;
use super::pace::Pace;
use super::planner::Climber;
use crate::Result;
use crate::backend::{Scope, Tilt};
use crate::plan::Survey;

/// The transitions, over all signals, that the backward passes of a search may sweep if they can do with fewer
/// iterations. Counting work and not time makes the answer the same on every machine.
const BUDGET: f64 = 5e8;
const FEWEST_ITERATIONS: usize = 18;
const MOST_ITERATIONS: usize = 840;
/// A later run is not worth starting with fewer iterations.
const SHORTEST_RUN: usize = 30;
/// The search ends when the bound leaves at most this share of what the constraints cost.
const CLOSE_ENOUGH: f64 = 1e-3;
/// A model too large for a second run also ends at this share of the reward's scale, which one run seldom betters.
const CLOSE_ENOUGH_IF_LARGE: f64 = 3e-3;
/// In the reward's scale: runs that end this near each other have found the same optimum.
const SAME_OPTIMUM: f64 = 2e-4;
/// Progress has ended when so many later runs have ended at the best optimum so far.
const CONFIRMATIONS: usize = 3;

/// The policy that a run starts from.
#[derive(Clone, Copy, Debug)]
enum Origin {
    /// The mix of priced policies, which knows the route through a model with cliffs.
    Base,
    /// A wide softmax of its priced Q values: nearly uniform over all but the dreadful actions.
    Cold,
    /// The best so far.
    Kept,
}

const fn run(iterations: usize, boldness: f64, first_floor: f64, stiffness: f64, detour: f64) -> Run {
    Run { iterations, boldness, first_floor, stiffness, detour }
}

/// All that a large model gets.
const FIRST: Run = run(FEWEST_ITERATIONS, 3.0, 0.05, 0.8, 0.0);
/// The rate of a cold start's softmax, as a multiple of the calibrated one.
const COLD_SHARPNESS: f64 = 0.3;

/// Iterations, boldness, first floor, stiffness and detour. They were chosen on models with structure and on Garnets,
/// so that each finds optima that those before it miss.
const LATER: [(Origin, Run); 8] = [
    (Origin::Base, run(50, 0.3, 0.003, 0.1, 0.0)),
    (Origin::Cold, run(120, 0.7, FLOOR, 0.1, 0.0)),
    (Origin::Kept, run(100, 1.0, 0.03, 0.1, -0.1)),
    (Origin::Cold, run(110, 3.0, FLOOR, 0.1, -0.4)),
    (Origin::Cold, run(120, 10.0, FLOOR, 0.03, 0.0)),
    (Origin::Kept, run(100, 3.0, 0.03, 0.03, -0.1)),
    (Origin::Kept, run(100, 10.0, 0.1, 0.03, 0.0)),
    (Origin::Kept, run(120, 0.5, 0.01, 0.1, 0.0)),
];

/// Where most later runs end further than this from the best, in the reward's scale, optima are many and narrow. A model
/// that is small enough for the budget then gets these runs too.
const RUGGED: f64 = 3e-3;
const OVERTIME: [Run; 3] =
    [run(800, 1.0, 0.03, 0.1, -0.1), run(800, 3.0, 0.03, 0.03, -0.1), run(400, 0.5, 0.01, 0.1, 0.0)];

/// The iterations to spend where one backward pass of all signals sweeps `work` transitions.
pub(crate) fn iterations(work: f64) -> usize {
    ((BUDGET / work) as usize).clamp(FEWEST_ITERATIONS, MOST_ITERATIONS)
}

/// The rounds to spend on lowering the price bound.
pub(super) fn bound_rounds(work: f64, constraints: usize) -> usize {
    (iterations(work) / 12).min(6 + 6 * constraints)
}

/// Leaves the best policy in `kept`. An `effort` above 1 makes each run that many times as long.
pub(super) fn search<'a>(
    climber: &mut dyn Climber,
    pace: &mut Pace<'a>,
    bound: Option<f64>,
    effort: usize,
    kept: &mut Kept<'a>,
) -> Result<()> {
    let signals = pace.scales.len();
    let budget = iterations(climber.pass_work() * signals as f64);
    kept.monitor.begin("searching", effort * budget * 2 * signals * climber.pass_units());
    let is_large = budget < FIRST.iterations + SHORTEST_RUN;
    let mut runs = Runs { climber, pace, kept, bound, is_large, is_deflated: false };
    runs.first(effort * if is_large { budget } else { FIRST.iterations })?;
    let mut left = budget - FIRST.iterations;
    let mut confirmations = 0;
    let mut rewards = Vec::new();
    for (origin, run) in LATER {
        let before = runs.kept.feasible_reward();
        // The budget gives way while nothing feasible is known.
        let is_stranded = before.is_none() && runs.pace.goal.penalty.is_none();
        let iterations = run.iterations.min(left).max(if is_stranded { SHORTEST_RUN } else { 0 });
        if iterations < SHORTEST_RUN || confirmations == effort * CONFIRMATIONS || runs.are_over() {
            break;
        }
        left = left.saturating_sub(iterations);
        runs.hold(origin)?;
        let reached = runs.finish(Run { iterations: effort * iterations, ..run })?;
        rewards.push(reached);
        match before.zip(reached).map(|(before, reached)| (reached - before) / runs.pace.scales[0]) {
            Some(gain) if gain > SAME_OPTIMUM => confirmations = 0,
            Some(gain) if gain >= -SAME_OPTIMUM => confirmations += 1,
            _ => {}
        }
    }
    let affordable = BUDGET / (runs.climber.pass_work() * signals as f64);
    let needed = MOST_ITERATIONS + OVERTIME.iter().map(|run| run.iterations).sum::<usize>();
    if rewards.len() == LATER.len() && affordable >= needed as f64 && runs.is_rugged(&rewards) {
        for run in OVERTIME {
            if !runs.are_over() {
                runs.hold(Origin::Kept)?;
                runs.finish(Run { iterations: effort * run.iterations, ..run })?;
            }
        }
    }
    Ok(())
}

struct Runs<'r, 'a> {
    climber: &'r mut dyn Climber,
    pace: &'r mut Pace<'a>,
    kept: &'r mut Kept<'a>,
    bound: Option<f64>,
    is_large: bool,
    /// Whether the mix was made at a scale that has proved wrong, so that the kept policy takes its place.
    is_deflated: bool,
}

impl Runs<'_, '_> {
    /// A mix that meets the bound needs only to be landed.
    fn first(&mut self, iterations: usize) -> Result<()> {
        if self.kept.is_hurried() {
            return Ok(());
        }
        self.climber.hold_base()?;
        let mixed = self.pace.calibrate(self.climber)?;
        if self.meets_bound(self.pace.promise(&mixed)) {
            self.land()?;
            self.climber.hold_base()?;
        }
        if !self.are_over() {
            self.finish(Run { iterations, ..FIRST })?;
        }
        Ok(())
    }

    /// From the rewards at which runs ended, if they ended feasible.
    fn is_rugged(&self, rewards: &[Option<f64>]) -> bool {
        let Some(best) = self.kept.feasible_reward() else { return false };
        let near = rewards.iter().flatten().filter(|&&reward| best - reward <= RUGGED * self.pace.scales[0]);
        2 * near.count() <= rewards.len()
    }

    fn meets_bound(&self, reward: f64) -> bool {
        let Pace { goal, scales, .. } = &*self.pace;
        let coarse = if self.is_large { CLOSE_ENOUGH_IF_LARGE * scales[0] } else { 0.0 };
        self.bound.is_some_and(|bound| bound - reward <= coarse.max(CLOSE_ENOUGH * (goal.best[0] - reward)))
    }

    fn are_over(&self) -> bool {
        let is_hard = self.pace.goal.penalty.is_none();
        let is_best = is_hard && self.kept.feasible_reward().is_some_and(|reward| self.meets_bound(reward));
        is_best || self.kept.monitor.ends_search()
    }

    fn hold(&mut self, origin: Origin) -> Result<()> {
        match origin {
            Origin::Base | Origin::Cold if !self.is_deflated => self.climber.hold_base()?,
            _ => self.climber.restore()?,
        }
        if let Origin::Cold = origin {
            self.climber.survey(Survey::exact(Scope::AllRows), &[])?;
            let softmax = self.pace.tilt(COLD_SHARPNESS * self.pace.rate, &self.pace.levels);
            self.climber.advance(&Tilt { afresh: true, ..softmax })?;
        }
        Ok(())
    }

    /// Makes a run from the held policy, and again whenever it corrects the scale. Returns its reward, if it ends
    /// feasible.
    fn finish(&mut self, run: Run) -> Result<Option<f64>> {
        loop {
            climb(self.climber, self.pace, run, self.kept)?;
            let reached = self.land()?;
            if self.are_over() || !self.kept.feasible_reward().is_some_and(|reward| self.pace.deflate(reward))
            {
                return Ok(reached);
            }
            self.is_deflated = true;
            self.climber.restore()?;
            self.pace.calibrate(self.climber)?;
        }
    }

    fn land(&mut self) -> Result<Option<f64>> {
        let to_beat = self.kept.feasible_reward().map(|reward| reward - SAME_OPTIMUM * self.pace.scales[0]);
        let values = land(self.climber, self.pace, &self.pace.aims(), to_beat)?;
        self.kept.consider(self.climber, &values)?;
        Ok(self.pace.goal.is_met(&values).then_some(values[0]))
    }
}
