//! Mirror ascent on the reward, with multipliers that hold the constraints at every iteration.
//!
//! Nothing here has an absolute scale. A multiplier is a multiple of its constraint's price, the rate comes from the
//! close calls between actions, and margins are shares of what a constraint costs.

use super::goal::Goal;
use super::knob;
use super::multipliers::{Limits, Multipliers};
use super::planner::Climber;
use crate::Result;
use crate::backend::{Scope, Tilt};
use crate::plan::Survey;
use crate::progress::Monitor;

/// A close call keeps this much probability, so that it can come back.
const FLOOR: f64 = 6e-6;
/// Towards the end, actions with less than this share of their state's largest probability are dropped.
const NEGLIGIBLE: f64 = 1e-3;
const INERTIA: f64 = 0.7;
/// The forward pass leaves out rows with less probability. That blurs the direction a little, and never the values.
const FAINT: f64 = 1e-3;
/// A constraint keeps this much say even while it is slack, so that its dreadful actions stay out. At the other end
/// the reward has no say left.
const LEVELS: Limits = Limits { least: 1e-4, most: 1e5, offset: 0.05 };
/// A price is taken as at least this share of the ratio of the scales, so that a multiple of it can grow.
const LEAST_PRICE: f64 = 0.1;
/// The search aims this share of a constraint's scale above its floor, to cover rounding in f32.
const MARGIN: f64 = 2e-6;
/// Under a penalty, a shortfall above this share of the scale was bought on purpose.
const DELIBERATE: f64 = 1e-2;
const LANDING_ROUNDS: i32 = 8;
const LANDING_PREDICTIONS: usize = 12;
/// The rates that calibration tries, as the lowest in the reward's scale, a factor and a count.
const RATE_LADDER: (f64, f64, i32) = (0.3, 4.0, 11);

/// One run, whose rate falls to 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    /// The first rate, as a multiple of the calibrated one.
    pub boldness: f64,
    /// Without this the run starts from the base policy. With it, from a softmax of that policy's priced Q values
    /// at this multiple of the calibrated rate.
    pub sharpness: Option<f64>,
    /// Iterations in which any action can come back, and then those on the actions that are left.
    pub open: usize,
    pub closing: usize,
}

pub(super) struct Ascent<'a> {
    goal: &'a Goal,
    monitor: &'a Monitor,
    /// For each signal, the reward that a unit of it is worth at the multiplier 1.
    prices: Vec<f64>,
    /// For each constraint, the multiplier that pricing found.
    levels: Vec<f64>,
    /// For each signal, the size of a change that matters.
    pub scales: Vec<f64>,
    /// Logits per unit of reward at which a close call moves by about 1.
    rate: f64,
    /// Whether the last survey was of the base policy, which is still held.
    at_base: bool,
}

impl<'a> Ascent<'a> {
    /// `weights` are those of a mix, and may leave the reward out.
    pub fn new(goal: &'a Goal, scales: &[f64], weights: &[f64], monitor: &'a Monitor) -> Self {
        let usual = |signal: usize| scales[0] / scales[signal];
        let signals = 0..scales.len();
        // Where no mix was feasible, the constraints start with a few times the reward's say.
        let steepest = signals.clone().map(|signal| weights[signal] / usual(signal)).fold(0.0, f64::max);
        let factor = if weights[0] > 0.0 { 1.0 } else { 3.0 / steepest };
        let price =
            |signal: usize| (factor * weights[signal]).max(knob("LEASTP", LEAST_PRICE) * usual(signal));
        let prices: Vec<f64> = [1.0].into_iter().chain(signals.clone().skip(1).map(price)).collect();
        Self {
            goal,
            monitor,
            levels: signals.clone().skip(1).map(|signal| factor * weights[signal] / prices[signal]).collect(),
            scales: signals.map(|signal| scales[signal].min(scales[0] / prices[signal])).collect(),
            prices,
            rate: 1.0 / scales[0],
            at_base: false,
        }
    }

    /// Sets the rate to the inverse of the typical gap between a state's best actions, and returns the values of the
    /// base policy.
    ///
    /// A softmax at the rate `r` loses `L(r)` against the greedy choice. A gap `g` adds a bump of one fixed shape
    /// to `r L(r)`, centred near `r = 1/g`. So the centre of the sum is the geometric mean over the gaps, by
    /// occupancy, and exact ties and dreadful actions add nothing to it.
    pub fn calibrate(&mut self, climber: &mut dyn Climber) -> Result<Vec<f64>> {
        let (lowest, factor, count) = RATE_LADDER;
        let rates: Vec<f64> = (0..count).map(|rung| lowest * factor.powi(rung) / self.scales[0]).collect();
        let tilts: Vec<Tilt> =
            rates.iter().map(|&rate| Tilt { afresh: true, ..self.tilt(rate, &self.levels) }).collect();
        climber.hold_base()?;
        let reading = climber.survey(Survey::exact(Scope::AllRows), &tilts)?;
        let gains: Vec<f64> = reading.changes.iter().map(|changes| self.priced(changes)).collect();
        let greedy = gains[gains.len() - 1];
        let bumps =
            || rates.iter().zip(&gains).map(|(rate, gain)| (rate.ln(), rate * (greedy - gain).max(0.0)));
        let total: f64 = bumps().map(|(_, bump)| bump).sum();
        if total > 0.0 {
            self.rate = (bumps().map(|(place, bump)| place * bump).sum::<f64>() / total).exp();
        }
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "scales {:?} prices {:?} levels {:?} rate {} bumps {:.2?} base {:?}",
                self.scales,
                self.prices,
                self.levels,
                self.rate,
                bumps().map(|b| b.1).collect::<Vec<_>>(),
                reading.values
            );
        }
        self.at_base = true;
        Ok(reading.values)
    }

    /// The reward that a policy would have on the floors, if the prices held.
    pub fn promise(&self, values: &[f64]) -> f64 {
        let surplus = |signal: usize| values[signal] - if signal == 0 { 0.0 } else { self.goal.aim(signal) };
        self.priced(&(0..values.len()).map(surplus).collect::<Vec<_>>())
    }

    fn priced(&self, amounts: &[f64]) -> f64 {
        let levels = [1.0].iter().chain(&self.levels);
        levels.zip(&self.prices).zip(amounts).map(|((level, price), amount)| level * price * amount).sum()
    }

    /// The total pull is the same at all multipliers, so a large one quiets the reward and makes no wild step.
    fn tilt(&self, rate: f64, levels: &[f64]) -> Tilt {
        let total = 1.0 + levels.iter().sum::<f64>();
        let strength = rate * (1.0 + self.levels.iter().sum::<f64>());
        let share: Vec<f64> = [1.0].iter().chain(levels).map(|level| level / total).collect();
        let pull = share.iter().zip(&self.prices).map(|(share, price)| strength * share * price).collect();
        Tilt::plain(pull, share)
    }

    /// For each constraint, where the search should end.
    pub fn aims(&self) -> Vec<f64> {
        let aim = |signal: usize| {
            (self.goal.aim(signal) + MARGIN * self.scales[signal]).min(self.goal.best[signal])
        };
        (1..self.scales.len()).map(aim).collect()
    }

    /// Makes one run, and leaves its last policy held.
    pub fn climb(&mut self, climber: &mut dyn Climber, run: Run) -> Result<()> {
        self.start(climber, run)?;
        let limits = |price: &f64| {
            let most = self.goal.penalty.map_or(LEVELS.most, |penalty| (penalty / price).min(LEVELS.most));
            Limits { most, least: LEVELS.least.min(most), offset: knob("OFFSET", LEVELS.offset) }
        };
        let starts = self.levels.iter().copied().zip(self.prices[1..].iter().map(limits));
        let mut multipliers = Multipliers::new(starts, knob("STRIDE", 0.7));
        let aims = self.aims();
        let iterations = run.open + run.closing;
        for iteration in 0..iterations {
            let is_stopping = self.monitor.ends_search();
            if iteration == run.open || is_stopping {
                climber.prune(knob("NEGL", NEGLIGIBLE))?;
            }
            if is_stopping {
                break;
            }
            let is_open = iteration < run.open;
            let decay = (1.0 - iteration as f64 / iterations as f64).powf(knob("DECAY", 2.0));
            let tilt = |levels: &Vec<f64>| Tilt {
                floor: if is_open { knob("FLOOR", FLOOR) } else { 0.0 },
                boost: 1.0 / decay,
                ..self.tilt(self.rate * run.boldness * decay, levels)
            };
            let survey = Survey {
                scope: if is_open { Scope::AllRows } else { Scope::TakenRows },
                inertia: if iteration == 0 { 0.0 } else { knob("INERTIA", INERTIA) },
                faint: if is_open { knob("FAINT", FAINT) } else { 0.0 },
            };
            let tilts: Vec<Tilt> = multipliers.trials().iter().map(tilt).collect();
            let reading = climber.survey(survey, &tilts)?;
            multipliers.update(&surpluses(&reading.values, &reading.changes, &aims));
            if knob("TRACE", 0.0) > 1.0 {
                eprintln!(
                    "{iteration} {:.5?} promise {:.5} levels {:.4?}",
                    reading.values,
                    self.promise(&reading.values),
                    multipliers.levels()
                );
            }
            climber.advance(&tilt(&multipliers.levels()))?;
        }
        Ok(())
    }

    fn start(&mut self, climber: &mut dyn Climber, run: Run) -> Result<()> {
        if !std::mem::take(&mut self.at_base) {
            climber.hold_base()?;
            if run.sharpness.is_some() {
                climber.survey(Survey::exact(Scope::AllRows), &[])?;
            }
        }
        match run.sharpness {
            Some(sharpness) => {
                climber.advance(&Tilt { afresh: true, ..self.tilt(self.rate * sharpness, &self.levels) })
            }
            None => Ok(()),
        }
    }

    /// Moves the held policy along the constraints' Q values until each has its aim, and returns its values.
    pub fn land(&self, climber: &mut dyn Climber, aims: &[f64]) -> Result<Vec<f64>> {
        let scales = &self.scales[1..];
        for round in 0..LANDING_ROUNDS {
            // If the actions that are left will not do, bring the others back.
            let revives = round >= LANDING_ROUNDS / 2;
            let scope = if revives { Scope::AllRows } else { Scope::TakenRows };
            let values = climber.survey(Survey::exact(scope), &[])?.values;
            let gap = |constraint: usize| (aims[constraint] - values[constraint + 1]) / scales[constraint];
            let is_bought = |constraint: usize| self.goal.penalty.is_some() && gap(constraint) > DELIBERATE;
            let wanted = (0..aims.len()).filter(|&constraint| !is_bought(constraint));
            let widest = wanted.map(gap).fold(0.0, f64::max);
            if knob("TRACE", 0.0) > 1.0 {
                eprintln!("land {values:?} {widest}");
            }
            // Half the margin is enough, and the search has aimed at all of it.
            if widest <= MARGIN / 2.0 {
                return Ok(values);
            }
            // Kinks make the prediction too hopeful, so each round overshoots more.
            let overshoot = 0.05 * 2f64.powi(round) * widest;
            let aim = |constraint: usize| match is_bought(constraint) {
                true => f64::MIN,
                false => aims[constraint] + overshoot * scales[constraint],
            };
            let raised: Vec<f64> = (0..aims.len()).map(aim).collect();
            let tilt = self.landing_tilt(climber, &values, &raised, overshoot, revives)?;
            climber.advance(&tilt)?;
        }
        climber.evaluate()
    }

    /// The gentlest pull on the constraints alone that is predicted to bring them to their aims.
    fn landing_tilt(
        &self,
        climber: &mut dyn Climber,
        values: &[f64],
        aims: &[f64],
        tolerance: f64,
        revives: bool,
    ) -> Result<Tilt> {
        let share = self.tilt(1.0, &vec![1.0; aims.len()]).share;
        let tilt = |levels: &Vec<f64>| {
            let pull =
                [0.0].iter().chain(levels).zip(&self.prices).map(|(level, price)| self.rate * level * price);
            // The floor must sink for a constraint's dreadful actions, however gentle the pull.
            let boost = 1.0 / levels.iter().copied().fold(tolerance, f64::max).min(1.0);
            Tilt {
                floor: if revives { FLOOR } else { 0.0 },
                boost,
                ..Tilt::plain(pull.collect(), share.clone())
            }
        };
        let limits = Limits { least: 0.0, most: knob("LANDMOST", 30.0), offset: 20.0 * tolerance };
        let mut multipliers = Multipliers::new(aims.iter().map(|_| (0.0, limits)), 1.5);
        for _ in 0..LANDING_PREDICTIONS {
            let tilts: Vec<Tilt> = multipliers.trials().iter().map(tilt).collect();
            let surpluses = surpluses(values, &climber.predict(&tilts)?, aims);
            let levels = multipliers.levels();
            let is_settled = |(constraint, (&surplus, &level)): (usize, (&f64, &f64))| {
                let allowed = tolerance * self.scales[constraint + 1];
                if surplus < 0.0 {
                    -surplus <= allowed || level == limits.most
                } else {
                    surplus <= allowed || level == 0.0
                }
            };
            let settled = surpluses[0].iter().zip(&levels).enumerate().all(is_settled);
            multipliers.update(&surpluses);
            if settled {
                break;
            }
        }
        Ok(tilt(&multipliers.levels()))
    }
}

/// By tilt and constraint, how far above its aim it would end.
fn surpluses(values: &[f64], changes: &[Vec<f64>], aims: &[f64]) -> Vec<Vec<f64>> {
    let surplus =
        |changes: &Vec<f64>| (1..values.len()).map(|j| values[j] - aims[j - 1] + changes[j]).collect();
    changes.iter().map(surplus).collect()
}
