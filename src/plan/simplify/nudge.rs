//! The nearest shares that the slopes predict to meet some aims.
//!
//! With `g_j` signal `j`'s slopes over its span, and `d` a cell's visits, the cell's shares `x` become
//!
//! ```text
//! the projection on the simplex of   x + Σ_j pull[j] g_j / d
//! ```
//!
//! The reward's pull is given. Each constraint's predicted value rises with its own pull, so those are found in turn by
//! a root search, which is coordinate ascent on the dual of the projection.

use super::Trial;
use super::cells::{Cells, Slopes};
use crate::backend::UNREACHED;

const MOST_SWEEPS: usize = 20;
const MOST_ROOT_STEPS: usize = 60;
/// In spans: a prediction this near its aim meets it.
const PRECISION: f64 = 1e-13;

/// Where one constraint should end.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub value: f64,
    /// The limits of its pull. With a lowest of 0, it may end above its value.
    pub pulls: [f64; 2],
}

pub(super) struct Nudge<'a> {
    pub cells: &'a Cells,
    /// The cells that may move.
    pub free: &'a [usize],
    pub slopes: &'a Slopes,
    pub spans: &'a [f64],
    pub from: &'a Trial,
}

/// Replaces a point by the nearest whose entries are not negative and sum to 1.
fn project(point: &mut [f64]) {
    let top = point.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    point.iter_mut().for_each(|entry| *entry -= top);
    // Michelot's method: the level rises until the entries above it exceed it by 1 in all.
    let mut level = -1.0;
    loop {
        let above = point.iter().filter(|&&entry| entry > level);
        let higher = (above.clone().sum::<f64>() - 1.0) / above.count() as f64;
        if higher <= level || higher.is_nan() {
            break;
        }
        level = higher;
    }
    point.iter_mut().for_each(|entry| *entry = (*entry - level).max(0.0));
    let total: f64 = point.iter().sum();
    point.iter_mut().for_each(|entry| *entry /= total);
}

impl Nudge<'_> {
    /// The new shares, with their predicted values.
    pub fn towards(&self, reward_pull: f64, aims: &[Aim]) -> Trial {
        let mut pulls = vec![0.0; self.spans.len()];
        pulls[0] = reward_pull;
        let mut trial = self.from.clone();
        self.apply(&pulls, &mut trial);
        for _ in 0..if aims.len() == 1 { 1 } else { MOST_SWEEPS } {
            let before = pulls.clone();
            for (signal, aim) in (1..).zip(aims) {
                self.settle(signal, *aim, &mut pulls, &mut trial);
            }
            if pulls == before {
                break;
            }
        }
        trial
    }

    fn apply(&self, pulls: &[f64], trial: &mut Trial) {
        let weights: Vec<f64> = pulls.iter().zip(self.spans).map(|(pull, span)| pull / span).collect();
        trial.values.clone_from(&self.from.values);
        for &cell in self.free {
            let (options, visits) = (self.cells.options(cell), self.slopes.visits[cell] + UNREACHED);
            for option in options.clone() {
                trial.shares[option] =
                    self.from.shares[option] + self.slopes.priced(option, &weights) / visits;
            }
            project(&mut trial.shares[options.clone()]);
            for option in options {
                let moved = trial.shares[option] - self.from.shares[option];
                trial
                    .values
                    .iter_mut()
                    .zip(self.slopes.of(option))
                    .for_each(|(value, slope)| *value += moved * slope);
            }
        }
    }

    /// Finds one signal's pull, and leaves the trial at it.
    fn settle(&self, signal: usize, aim: Aim, pulls: &mut [f64], trial: &mut Trial) {
        let surplus = |trial: &Trial| (trial.values[signal] - aim.value) / self.spans[signal];
        let mut near = (pulls[signal], surplus(trial));
        let side = -near.1.signum();
        let limit = aim.pulls[usize::from(side > 0.0)];
        if near.1.abs() <= PRECISION || near.0 == limit {
            return;
        }
        let mut stride = near.1.abs().max(0.1 * pulls[0]);
        let mut try_pull = |pull: f64| {
            pulls[signal] = pull;
            self.apply(pulls, trial);
            (pull, surplus(trial))
        };
        let mut far = loop {
            let far = try_pull((near.0 + side * stride).clamp(aim.pulls[0], aim.pulls[1]));
            if side * far.1 >= 0.0 {
                break far;
            }
            if far.0 == limit || far.1.is_nan() {
                return;
            }
            (near, stride) = (far, 8.0 * stride);
        };
        // The Illinois method: an end that stays counts for half as much each time.
        for _ in 0..MOST_ROOT_STEPS {
            if far.1.abs() <= PRECISION {
                break;
            }
            let new = try_pull(far.0 - far.1 * (far.0 - near.0) / (far.1 - near.1));
            near = if new.1 * far.1 < 0.0 { far } else { (near.0, near.1 / 2.0) };
            far = new;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::project;

    #[test]
    fn a_projection_drops_what_is_too_low_and_shifts_the_rest() {
        let mut point = [1.5, 1.0, -0.25];
        project(&mut point);
        assert_eq!(point, [0.75, 0.25, 0.0]);
    }
}
