//! The units of the ascent: what a constraint costs, how large a change matters, and how fast to move.
//!
//! None is absolute. A multiplier is a multiple of its constraint's price, the rate comes from the close calls
//! between actions, and margins are shares of a scale.

use super::goal::Goal;
use super::planner::Climber;
use crate::Result;
use crate::backend::{Scope, Tilt};
use crate::plan::Survey;

/// The search aims this share of a constraint's scale above its floor, to cover rounding in f32.
pub(super) const MARGIN: f64 = 2e-6;
/// A price is taken as at least this share of the ratio of the scales, so that a multiple of it can grow.
const LEAST_PRICE: f64 = 0.1;
/// Where no mix was feasible, the constraints start with this many times the reward's say.
const UNPRICED_SAY: f64 = 3.0;
/// The rates that calibration tries, as the lowest in the reward's scale, a factor and a count.
const RATE_LADDER: (f64, f64, i32) = (0.3, 4.0, 11);
/// Where occupancies are estimated, a state may count for the values and yet get only a stray share of the pull. Its
/// gaps then show a thousand times too late and too tall. So calibration ignores a second bump, if all that is left to
/// gain there is less than this share of the reward's scale.
const ECHO: f64 = 1e-2;
/// If the constraints cost less than this share of the reward's scale, that scale came from a dreadful action.
const INFLATED: f64 = 3e-3;

pub(super) struct Pace<'a> {
    pub goal: &'a Goal,
    /// For each signal, the reward that a unit of it is worth at the multiplier 1.
    pub prices: Vec<f64>,
    /// For each constraint, the multiplier that pricing found.
    pub levels: Vec<f64>,
    /// For each signal, the size of a change that matters.
    pub scales: Vec<f64>,
    /// Logits per unit of reward at which a close call moves by about 1.
    pub rate: f64,
}

impl<'a> Pace<'a> {
    /// `weights` are those of a mix, and may leave the reward out.
    pub fn new(goal: &'a Goal, scales: &[f64], weights: &[f64]) -> Self {
        let usual = |signal: usize| scales[0] / scales[signal];
        let signals = 0..scales.len();
        let steepest = signals.clone().map(|signal| weights[signal] / usual(signal)).fold(0.0, f64::max);
        let factor = if weights[0] > 0.0 { 1.0 } else { UNPRICED_SAY / steepest };
        let price = |signal: usize| (factor * weights[signal]).max(LEAST_PRICE * usual(signal));
        let prices: Vec<f64> = [1.0].into_iter().chain(signals.clone().skip(1).map(price)).collect();
        Self {
            goal,
            levels: signals.clone().skip(1).map(|signal| factor * weights[signal] / prices[signal]).collect(),
            scales: signals.map(|signal| scales[signal].min(scales[0] / prices[signal])).collect(),
            prices,
            rate: 1.0 / scales[0],
        }
    }

    /// Sets the rate to the inverse of the typical gap between a state's best actions under the held policy, and
    /// returns that policy's values.
    ///
    /// A softmax at the rate `r` loses `L(r)` against the greedy choice. A gap `g` adds a bump of one fixed shape
    /// to `r L(r)`, centred near `r = 1/g`. So the centre of the sum is the geometric mean over the gaps, by
    /// occupancy, and exact ties and dreadful actions add nothing to it.
    pub fn calibrate(&mut self, climber: &mut dyn Climber) -> Result<Vec<f64>> {
        let (lowest, factor, count) = RATE_LADDER;
        let rates: Vec<f64> = (0..count).map(|rung| lowest * factor.powi(rung) / self.scales[0]).collect();
        let tilts: Vec<Tilt> =
            rates.iter().map(|&rate| Tilt { afresh: true, ..self.tilt(rate, &self.levels) }).collect();
        let reading = climber.survey(Survey::exact(Scope::AllRows), &tilts)?;
        let gains: Vec<f64> = reading.changes.iter().map(|changes| self.priced(changes)).collect();
        let greedy = gains[gains.len() - 1];
        let loss = |rung: usize| (greedy - gains[rung]).max(0.0);
        let bump = |rung: usize| rates[rung] * loss(rung);
        let is_echo = |rung: usize| {
            let ends_a_dip = bump(rung - 2) >= bump(rung - 1) && bump(rung) > bump(rung - 1);
            climber.estimates_occupancies() && ends_a_dip && loss(rung - 1) < ECHO * self.scales[0]
        };
        let end = (2..rates.len()).find(|&rung| is_echo(rung)).unwrap_or(rates.len());
        let bumps = || (0..end).map(|rung| (rates[rung].ln(), bump(rung)));
        let total: f64 = bumps().map(|(_, bump)| bump).sum();
        if total > 0.0 {
            self.rate = (bumps().map(|(place, bump)| place * bump).sum::<f64>() / total).exp();
        }
        Ok(reading.values)
    }

    /// Where no mix was feasible, only the first feasible `reward` shows what the constraints cost. Returns whether
    /// the scale was far off, and has been corrected.
    pub fn deflate(&mut self, reward: f64) -> bool {
        let factor = (self.goal.best[0] - reward) / self.scales[0];
        let is_inflated = 0.0 < factor && factor < INFLATED;
        if is_inflated {
            self.scales[0] *= factor;
            self.rate /= factor;
            self.prices[1..].iter_mut().for_each(|price| *price *= factor);
            self.levels.fill(1.0);
        }
        is_inflated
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
    pub fn tilt(&self, rate: f64, levels: &[f64]) -> Tilt {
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
}
