//! Moves a policy that just misses its floors along the constraints' Q values, until it meets them.

use super::ascent::FLOOR;
use super::multipliers::{Limits, Multipliers, surpluses};
use super::pace::{MARGIN, Pace};
use super::planner::Climber;
use crate::Result;
use crate::backend::{Scope, Tilt};
use crate::plan::Survey;

/// Under a penalty, a shortfall above this share of the scale was bought on purpose.
const DELIBERATE: f64 = 1e-2;
const ROUNDS: i32 = 8;
/// A step is expected to deliver at least this share of what it was predicted to.
const LEAST_DELIVERED: f64 = 0.25;
/// In each round, the most batches of predictions.
const PREDICTIONS: usize = 12;
/// As a multiple of the calibrated rate.
const HARDEST_PULL: f64 = 30.0;
const LONGEST_STRIDE: f64 = 1.5;

/// Lands the held policy on an aim for each constraint, as far as it can, and returns its values. Landing costs reward,
/// so it is given up once that is below `to_beat`.
pub(super) fn land(
    climber: &mut dyn Climber,
    pace: &Pace,
    aims: &[f64],
    to_beat: Option<f64>,
) -> Result<Vec<f64>> {
    let scales = &pace.scales[1..];
    // The last round's widest gap, and the step that it aimed for.
    let mut last = None;
    for round in 0..ROUNDS {
        // If the actions that are left will not do, bring the others back.
        let revives = round >= ROUNDS / 2;
        let scope = if revives { Scope::AllRows } else { Scope::TakenRows };
        let values = climber.survey(Survey::exact(scope), &[])?.values;
        let gap = |constraint: usize| (aims[constraint] - values[constraint + 1]) / scales[constraint];
        let is_bought = |constraint: usize| pace.goal.penalty.is_some() && gap(constraint) > DELIBERATE;
        let wanted = (0..aims.len()).filter(|&constraint| !is_bought(constraint));
        let widest = wanted.map(gap).fold(0.0, f64::max);
        // Half the margin is enough, and the search has aimed at all of it.
        if widest <= MARGIN / 2.0 || to_beat.is_some_and(|reward| values[0] < reward) {
            return Ok(values);
        }
        // Kinks make the prediction too hopeful, so a round allows for what the last one missed, and for ever more.
        let delivered = last.map_or(1.0, |(gap, step): (f64, f64)| (gap - widest) / step);
        let step = widest * (1.0 + 0.05 * 2f64.powi(round)) / delivered.clamp(LEAST_DELIVERED, 1.0);
        last = Some((widest, step));
        let overshoot = step - widest;
        let aim = |constraint: usize| match is_bought(constraint) {
            true => f64::MIN,
            false => aims[constraint] + overshoot * scales[constraint],
        };
        let raised: Vec<f64> = (0..aims.len()).map(aim).collect();
        let tilt = gentlest_tilt(climber, pace, &values, &raised, overshoot, revives)?;
        climber.advance(&tilt)?;
    }
    climber.evaluate()
}

/// The gentlest pull on the constraints alone that is predicted to bring them to their aims.
fn gentlest_tilt(
    climber: &mut dyn Climber,
    pace: &Pace,
    values: &[f64],
    aims: &[f64],
    tolerance: f64,
    revives: bool,
) -> Result<Tilt> {
    let share = pace.tilt(1.0, &vec![1.0; aims.len()]).share;
    let tilt = |levels: &Vec<f64>| {
        let pull =
            [0.0].iter().chain(levels).zip(&pace.prices).map(|(level, price)| pace.rate * level * price);
        // The floor must sink for a constraint's dreadful actions, however gentle the pull.
        let boost = 1.0 / levels.iter().copied().fold(tolerance, f64::max).min(1.0);
        Tilt { floor: if revives { FLOOR } else { 0.0 }, boost, ..Tilt::plain(pull.collect(), share.clone()) }
    };
    let limits = Limits { least: 0.0, most: HARDEST_PULL, knees: [20.0 * tolerance, f64::INFINITY] };
    let mut multipliers = Multipliers::new(aims.iter().map(|_| (0.0, limits)), LONGEST_STRIDE);
    for _ in 0..PREDICTIONS {
        let tilts: Vec<Tilt> = multipliers.trials().iter().map(tilt).collect();
        let surpluses = surpluses(values, &climber.predict(&tilts)?, aims);
        let allowances = pace.scales[1..].iter().map(|scale| tolerance * scale);
        let are_settled = multipliers.are_settled(&surpluses[0], allowances);
        multipliers.update(&surpluses);
        if are_settled {
            break;
        }
    }
    Ok(tilt(&multipliers.levels()))
}
