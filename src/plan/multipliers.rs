//! Finds the smallest multipliers for which a step meets the constraints to first order.

use crate::Result;

const MAX_TRIALS: usize = 12;

/// One multiplier for each constraint, warm-started from the last step's.
pub(super) struct Multipliers {
    /// Each is `μ / (1 + μ)`, in which the prediction is closer to linear than in `μ`.
    levels: Vec<f64>,
    caps: Vec<f64>,
    /// The last known rise in a constraint's surplus per unit of its level.
    slopes: Vec<f64>,
}

fn multipliers(levels: &[f64]) -> Vec<f64> {
    levels.iter().map(|level| level / (1.0 - level)).collect()
}

impl Multipliers {
    pub fn new(caps: impl Iterator<Item = f64>) -> Self {
        let caps: Vec<f64> = caps.map(|cap| cap / (1.0 + cap)).collect();
        Self { levels: vec![0.0; caps.len()], slopes: vec![1.0; caps.len()], caps }
    }

    /// `surplus` predicts, in spans, how far above its aim each constraint would end. Each multiplier in turn is
    /// moved until its own surplus is within `tolerance` of 0, or it is at a limit.
    pub fn settle(
        &mut self,
        tolerance: f64,
        rounds: usize,
        mut surplus: impl FnMut(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let mut predicted = surplus(&multipliers(&self.levels))?;
        let rounds = if self.levels.len() == 1 { 1 } else { rounds };
        for k in (0..self.levels.len()).cycle().take(rounds * self.levels.len()) {
            let (mut short, mut ample, mut stride) = (None, None, 1.0);
            for _ in 0..MAX_TRIALS {
                let (level, gap) = (self.levels[k], predicted[k]);
                if gap.abs() <= tolerance || level == if gap > 0.0 { 0.0 } else { self.caps[k] } {
                    break;
                }
                *if gap < 0.0 { &mut short } else { &mut ample } = Some(level);
                let secant = level - stride * gap / self.slopes[k];
                self.levels[k] = match (short, ample) {
                    (Some(low), Some(high)) if !(low < secant && secant < high) => (low + high) / 2.0,
                    _ => secant.clamp(0.0, self.caps[k]),
                };
                predicted = surplus(&multipliers(&self.levels))?;
                let slope = (predicted[k] - gap) / (self.levels[k] - level);
                if slope > 0.0 && slope.is_finite() {
                    (self.slopes[k], stride) = (slope, 1.0);
                } else {
                    stride *= 8.0;
                }
            }
        }
        Ok(multipliers(&self.levels))
    }
}
