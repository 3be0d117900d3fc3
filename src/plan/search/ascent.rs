//! One run of mirror ascent on the reward, with multipliers that hold the constraints along the way.

use super::Kept;
use super::multipliers::{Limits, Multipliers, surpluses};
use super::pace::Pace;
use super::planner::Climber;
use crate::Result;
use crate::backend::{Scope, Tilt};
use crate::plan::Survey;

/// A close call keeps this much probability, so that it can come back.
pub(super) const FLOOR: f64 = 6e-6;
/// The share of a run in which its first floor sinks to [`FLOOR`], and its detour ends.
const OPENING: f64 = 0.3;
/// The share of a run after which no action comes back, so that passes need only the rows that are taken.
const CLOSING: f64 = 0.7;
/// From then on, actions with less than this share of their state's largest probability are dropped.
const NEGLIGIBLE: f64 = 1e-3;
const INERTIA: f64 = 0.7;
/// The forward pass leaves out rows with less probability. That blurs the direction a little, and never the values.
const FAINT: f64 = 3e-3;
/// A constraint keeps this much say even while it is slack, so that its dreadful actions stay out. At the other end
/// the reward has no say left.
const LEVELS: Limits = Limits { least: 1e-4, most: 1e5, knees: [0.05, 20.0] };
const LONGEST_STRIDE: f64 = 0.7;
/// The weight of earlier iterations in the mean error of the predictions.
const ERROR_INERTIA: f64 = 0.5;

/// A run's rate falls to 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub iterations: usize,
    /// The first rate, as a multiple of the calibrated one.
    pub boldness: f64,
    /// The probability that a close call is given at once.
    pub first_floor: f64,
    /// The shortfall, in scales, for which a multiplier grows by a factor of e in the first iteration. Without it
    /// the multipliers chase predictions that the adversary then undoes.
    pub stiffness: f64,
    /// In scales, how far above the floors the run aims at first. That leads it to other local optima.
    pub detour: f64,
}

/// Climbs from the held policy, and leaves the last one held. Each on the way is offered to `kept`.
pub(super) fn climb(climber: &mut dyn Climber, pace: &Pace, run: Run, kept: &mut Kept) -> Result<()> {
    let limits = |price: &f64| {
        let most = pace.goal.penalty.map_or(LEVELS.most, |penalty| (penalty / price).min(LEVELS.most));
        Limits { most, least: LEVELS.least.min(most), ..LEVELS }
    };
    let starts = pace.levels.iter().copied().zip(pace.prices[1..].iter().map(limits));
    let mut multipliers = Multipliers::new(starts, LONGEST_STRIDE);
    let mut aims = Aims::new(pace);
    let closing = (CLOSING * run.iterations as f64).ceil() as usize;
    for iteration in 0..run.iterations {
        let is_stopping = kept.monitor.ends_search();
        if iteration == closing || is_stopping {
            climber.prune(NEGLIGIBLE)?;
        }
        if is_stopping {
            break;
        }
        let is_open = iteration < closing;
        let done = iteration as f64 / run.iterations as f64;
        let decay = (1.0 - done).powi(2);
        let opening = (1.0 - done / OPENING).max(0.0);
        let tilt = |levels: &Vec<f64>| Tilt {
            floor: if is_open { FLOOR * (run.first_floor / FLOOR).powf(opening) } else { 0.0 },
            boost: 1.0 / decay,
            ..pace.tilt(pace.rate * run.boldness * decay, levels)
        };
        let survey = Survey {
            scope: if is_open { Scope::AllRows } else { Scope::TakenRows },
            inertia: if iteration == 0 { 0.0 } else { INERTIA },
            faint: if is_open { FAINT } else { 0.0 },
        };
        let tilts: Vec<Tilt> = multipliers.trials().iter().map(tilt).collect();
        let reading = climber.survey(survey, &tilts)?;
        kept.consider(climber, &reading.values)?;

        let raised = aims.next(&reading.values, decay, run.detour * opening);
        multipliers.anchor(pace.scales[1..].iter().map(|scale| run.stiffness * decay * scale));
        let expected = multipliers.update(&surpluses(&reading.values, &reading.changes, &raised));
        aims.expect(expected.iter().zip(&raised).map(|(surplus, aim)| aim + surplus).collect(), decay);
        climber.advance(&tilt(&multipliers.levels()))?;
    }
    Ok(())
}

/// A prediction holds the adversary still, so a step falls short of it in proportion to the rate. Each step aims
/// higher by what the last ones missed.
struct Aims<'a> {
    pace: &'a Pace<'a>,
    /// For each constraint, the mean miss at the full rate.
    errors: Vec<f64>,
    /// For each constraint, what the last step should have reached; and that step's share of the full rate.
    expected: Option<(Vec<f64>, f64)>,
}

impl<'a> Aims<'a> {
    fn new(pace: &'a Pace) -> Self {
        Self { pace, errors: vec![0.0; pace.levels.len()], expected: None }
    }

    fn expect(&mut self, values: Vec<f64>, decay: f64) {
        self.expected = Some((values, decay));
    }

    fn next(&mut self, values: &[f64], decay: f64, detour: f64) -> Vec<f64> {
        if let Some((expected, last_decay)) = self.expected.take() {
            for ((error, expected), value) in self.errors.iter_mut().zip(expected).zip(&values[1..]) {
                *error = ERROR_INERTIA * *error + (1.0 - ERROR_INERTIA) * (expected - value) / last_decay;
            }
        }
        let Pace { goal, scales, .. } = self.pace;
        let raise = |(constraint, aim): (usize, f64)| {
            let raised = aim + decay * self.errors[constraint].max(0.0) + detour * scales[constraint + 1];
            raised.min(goal.best[constraint + 1])
        };
        self.pace.aims().into_iter().enumerate().map(raise).collect()
    }
}
