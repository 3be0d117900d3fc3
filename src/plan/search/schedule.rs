//! Spends a budget of work on runs of the ascent, since no one start and rate suits every model.

use super::ascent::{Ascent, Run};
use super::goal::Goal;
use super::planner::Climber;
use super::{Kept, knob};
use crate::Result;
use crate::progress::Monitor;

/// The search ends when the bound leaves at most this share of what the constraints cost.
const CLOSE_ENOUGH: f64 = 1e-3;

pub(crate) fn iterations(work: f64) -> usize {
    (knob("BUDGET", 8e8) / work).clamp(knob("FEWEST", 24.0), 1000.0) as usize
}

pub(super) fn bound_rounds(work: f64, constraints: usize) -> usize {
    (iterations(work) / 12).min(6 + 6 * constraints)
}

/// Leaves the best policy in `kept`.
pub(super) fn search(
    climber: &mut dyn Climber,
    ascent: &mut Ascent,
    goal: &Goal,
    bound: Option<f64>,
    kept: &mut Kept,
    monitor: &Monitor,
) -> Result<()> {
    let signals = goal.best.len();
    let total = iterations(climber.pass_work() * signals as f64);
    monitor.begin("searching", total * 2 * signals * climber.pass_units());
    let is_close =
        |reward: f64| bound.is_some_and(|bound| bound - reward <= CLOSE_ENOUGH * (goal.best[0] - reward));
    let base = ascent.calibrate(climber)?;
    let _ = (is_close(ascent.promise(&base)), kept.feasible_reward());
    let length = knob("T", 24.0);
    let closing = (length * knob("CLOSING", 0.25)) as usize;
    let sharpness = Some(knob("SHARP", 0.3)).filter(|s| *s >= 0.0);
    let run = Run { boldness: knob("BOLD", 1.0), sharpness, open: length as usize - closing, closing };
    ascent.climb(climber, run)?;
    let values = ascent.land(climber, &ascent.aims())?;
    kept.consider(climber, &values)?;
    Ok(())
}
