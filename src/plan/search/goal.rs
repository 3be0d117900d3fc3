//! What a search is after, and which of two policies is nearer to it.

use crate::plan::Bound;

/// A value this close to a threshold, relative to it, differs from it only by f64 rounding.
pub(crate) const THRESHOLD_ROUNDING: f64 = 1e-12;

/// How far a signed value is below a floor; 0 if it meets it.
pub(crate) fn shortfall(value: f64, floor: f64) -> f64 {
    if floor - value <= THRESHOLD_ROUNDING * floor.abs() { 0.0 } else { floor - value }
}

/// In `values`, entry 0 is the reward and entry `k + 1` belongs to constraint `k`. More is always better.
#[derive(Clone, Debug)]
pub(crate) struct Goal {
    pub floors: Vec<f64>,
    /// For each signal, the highest value of any policy, and how far that may be from the truth.
    pub best: Vec<f64>,
    errors: Vec<f64>,
    /// For each signal, a positive size of the differences between the signals' own best policies.
    pub spans: Vec<f64>,
    /// The price of a unit of shortfall, if the constraints are soft.
    pub penalty: Option<f64>,
}

impl Goal {
    /// `extremes[j]` holds the values of the policy that is best for signal `j` alone.
    pub fn new(floors: Vec<f64>, extremes: &[&[f64]], errors: Vec<f64>, penalty: Option<f64>) -> Self {
        let span = |signal: usize| {
            let best = extremes[signal][signal];
            let span = extremes.iter().map(|values| best - values[signal]).fold(0.0, f64::max);
            let floor_gap = signal.checked_sub(1).map_or(0.0, |constraint| (best - floors[constraint]).abs());
            [span, floor_gap, best.abs()]
                .into_iter()
                .find(|&size| size > THRESHOLD_ROUNDING * best.abs())
                .unwrap_or(1.0)
        };
        Self {
            errors,
            best: (0..extremes.len()).map(|signal| extremes[signal][signal]).collect(),
            spans: (0..extremes.len()).map(span).collect(),
            floors,
            penalty,
        }
    }

    /// For a search that follows another, which found the best values and the spans.
    pub fn known(floors: Vec<f64>, best: Vec<f64>, spans: Vec<f64>, penalty: Option<f64>) -> Self {
        Self { errors: vec![0.0; best.len()], floors, best, spans, penalty }
    }

    pub fn shortfalls<'a>(&'a self, values: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        values[1..].iter().zip(&self.floors).map(|(&value, &floor)| shortfall(value, floor))
    }

    pub fn is_met(&self, values: &[f64]) -> bool {
        self.shortfalls(values).all(|shortfall| shortfall == 0.0)
    }

    /// Whether some floor is missed even by the policy that is best for it.
    pub fn is_unattainable(&self) -> bool {
        !self.is_met(&self.best)
    }

    /// Whether that is proved, whatever the errors.
    pub fn is_out_of_reach(&self) -> bool {
        let highest: Vec<f64> =
            self.best.iter().zip(&self.errors).map(|(best, error)| best + error).collect();
        !self.is_met(&highest)
    }

    /// A signal's floor, as far as it can be met.
    pub fn aim(&self, signal: usize) -> f64 {
        let floor = self.floors[signal - 1];
        if shortfall(self.best[signal], floor) > 0.0 { self.best[signal] } else { floor }
    }

    pub fn unconstrained_bound(&self) -> Bound {
        Bound { value: self.best[0], rounding: self.errors[0] + THRESHOLD_ROUNDING * self.best[0].abs() }
    }

    /// Under a penalty, the higher objective wins. Otherwise the lower violation does, and then the higher reward.
    pub fn prefers(&self, challenger: &[f64], holder: &[f64]) -> bool {
        if let Some(penalty) = self.penalty {
            let objective = |values: &[f64]| values[0] - penalty * self.shortfalls(values).sum::<f64>();
            return objective(challenger) > objective(holder);
        }
        // The part of a shortfall that no policy avoids could swamp the part in which they differ.
        let violation = |values: &[f64]| -> f64 {
            (1..values.len())
                .map(|signal| shortfall(values[signal], self.aim(signal)) / self.spans[signal])
                .sum()
        };
        let (new, old) = (violation(challenger), violation(holder));
        if (new - old).abs() <= THRESHOLD_ROUNDING * old { challenger[0] > holder[0] } else { new < old }
    }
}
