//! The policy oracle: mirror ascent on the reward, with multipliers that hold the constraints at every step.

use super::goal::Goal;
use super::multipliers::Multipliers;
use crate::Result;
use crate::backend::{Search, Step};
use crate::progress::Monitor;

/// Logits stay within 12 of their state's largest, so that an action can come back.
const FLOOR: f64 = 6e-6;
/// At the end, actions with less than this share of their state's largest probability are dropped.
const NEGLIGIBLE: f64 = 2e-4;
const INERTIA: f64 = 0.9;
/// A hard constraint's multiplier stops here, where the reward no longer has a say.
const HARD_CAP: f64 = 1e5;
/// A repair aims this share of the span above the floor, to cover rounding in f32.
const MARGIN: f64 = 2e-6;
/// A run aims at least this share of the span below what is attainable, which [`FLOOR`] keeps out of reach.
const EDGE: f64 = 2e-4;
/// Under a penalty, a shortfall above this share of the span was bought on purpose.
const DELIBERATE: f64 = 1e-2;
const REPAIR_ROUNDS: i32 = 10;

/// One run: a rate, as a multiple of the calibrated one, that falls to 0 over some iterations.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub rate: f64,
    pub iterations: usize,
}

pub(crate) struct Ascent<'a> {
    goal: &'a Goal,
    monitor: &'a Monitor,
    /// For each signal, the logits per unit of Q at which it moves the policy at a natural pace.
    rates: Vec<f64>,
}

impl<'a> Ascent<'a> {
    /// Measures each signal's advantages: its rate is the one at which a step from the uniform policy would make
    /// half of what a greedy step makes.
    pub fn calibrate(
        search: &mut dyn Search,
        goal: &'a Goal,
        horizon: usize,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        search.restart()?;
        search.backward()?;
        search.forward(0.0)?;
        let mut rates = Vec::new();
        for (signal, span) in goal.spans.iter().enumerate() {
            let share = super::only(signal, goal.spans.len());
            let mut gain = |rate: f64| {
                let pull = share.iter().map(|share| share * rate).collect();
                search
                    .predict(&Step { pull, share: share.clone(), floor: 0.0 })
                    .map(|changes| changes[signal])
            };
            // The uniform policy misleads where it meets catastrophes, or never finds the reward. Spans do not.
            let (mut low, mut high) = (1.0 / span, 30.0 * horizon as f64 / span);
            let half = gain(100.0 * high)? / 2.0;
            while high > 1.15 * low {
                let middle = low * (high / low).sqrt();
                *if gain(middle)? < half { &mut low } else { &mut high } = middle;
            }
            rates.push(high);
        }
        Ok(Self { goal, monitor, rates })
    }

    /// Climbs from the held policy, and returns the values of the policy that is then held.
    pub(super) fn climb(&self, search: &mut dyn Search, run: Run) -> Result<Vec<f64>> {
        let Goal { floors, attainable, spans, penalty } = self.goal;
        let aims: Vec<f64> =
            (0..floors.len()).map(|k| floors[k].min(attainable[k] - EDGE * spans[k + 1])).collect();
        let cap =
            |rate: &f64| penalty.map_or(HARD_CAP, |penalty| (penalty * self.rates[0] / rate).min(HARD_CAP));
        let mut multipliers = Multipliers::new(self.rates[1..].iter().map(cap));
        let pruned_from = run.iterations - run.iterations / 8;
        for iteration in (0..run.iterations).take_while(|_| !self.monitor.should_stop()) {
            if iteration == pruned_from {
                search.prune(NEGLIGIBLE)?;
            }
            let values = search.backward()?;
            search.forward(if iteration == 0 { 0.0 } else { INERTIA })?;
            let decay = (1.0 - iteration as f64 / run.iterations as f64).powi(2);
            let step = |multipliers: &[f64]| {
                let total = 1.0 + multipliers.iter().sum::<f64>();
                let share: Vec<f64> = [1.0].iter().chain(multipliers).map(|weight| weight / total).collect();
                let pull = share.iter().zip(&self.rates).map(|(share, rate)| run.rate * decay * share * rate);
                Step { pull: pull.collect(), share, floor: if iteration < pruned_from { FLOOR } else { 0.0 } }
            };
            let surplus = |trial: &[f64]| Ok(self.surplus(&values, &search.predict(&step(trial))?, &aims));
            let settled = multipliers.settle(1e-3 * decay + MARGIN, 4, surplus)?;
            search.advance(&step(&settled))?;
        }
        search.backward()
    }

    /// Moves the held policy along the constraints' Q values until each is `lift` above its floor. `values` are
    /// those of the last backward pass, and the new ones are returned.
    pub fn repair(&self, search: &mut dyn Search, mut values: Vec<f64>, lift: &[f64]) -> Result<Vec<f64>> {
        let Goal { floors, attainable, spans, penalty } = self.goal;
        let wanted = |k: usize| match (floors[k] - values[k + 1]) / spans[k + 1] {
            shortfall if penalty.is_some() && shortfall > DELIBERATE => f64::MIN,
            _ => (floors[k] + lift[k] + MARGIN * spans[k + 1]).min(attainable[k]),
        };
        let wanted: Vec<f64> = (0..floors.len()).map(wanted).collect();
        for round in 0..REPAIR_ROUNDS {
            let gaps = || (0..floors.len()).map(|k| (wanted[k] - values[k + 1]) / spans[k + 1]);
            let widest = gaps().fold(0.0, f64::max);
            if widest <= 0.0 {
                break;
            }
            // Kinks make the prediction too hopeful, so each round overshoots more.
            let overshoot = 0.05 * 2f64.powi(round) * widest + MARGIN;
            let aims: Vec<f64> =
                wanted.iter().zip(&spans[1..]).map(|(wanted, span)| wanted + overshoot * span).collect();
            let step = |strengths: &[f64]| {
                let total: f64 = strengths.iter().sum();
                let share = |strength: &f64| {
                    if total > 0.0 { strength / total } else { 1.0 / strengths.len() as f64 }
                };
                Step {
                    pull: [0.0]
                        .iter()
                        .chain(strengths)
                        .zip(&self.rates)
                        .map(|(strength, rate)| strength * rate)
                        .collect(),
                    share: [0.0].into_iter().chain(strengths.iter().map(share)).collect(),
                    // If the actions that are left will not do, bring the others back.
                    floor: if round == REPAIR_ROUNDS / 2 { FLOOR } else { 0.0 },
                }
            };
            search.forward(0.0)?;
            let surplus = |trial: &[f64]| Ok(self.surplus(&values, &search.predict(&step(trial))?, &aims));
            let strengths =
                Multipliers::new(floors.iter().map(|_| 30.0)).settle(overshoot / 2.0, 20, surplus)?;
            search.advance(&step(&strengths))?;
            if round > REPAIR_ROUNDS / 2 {
                search.prune(FLOOR)?;
            }
            values = search.backward()?;
        }
        Ok(values)
    }

    fn surplus(&self, values: &[f64], changes: &[f64], aims: &[f64]) -> Vec<f64> {
        let spans = &self.goal.spans;
        (1..values.len()).map(|j| (values[j] + changes[j] - aims[j - 1]) / spans[j]).collect()
    }
}
