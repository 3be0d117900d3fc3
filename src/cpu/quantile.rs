//! The weighted quantile that is the dual solution of TV, the boxes and Wasserstein.

use super::rows::{Rows, for_entries};
use super::vector::{Mask, Vector};

/// The lowest value of each row such that the weight strictly above it is within the budget, and each row's lowest value.
/// Its weights should sum to about 1.
#[inline(always)]
pub(super) fn upper_quantile<V: Vector>(rows: &Rows<V>, budget: V, guess: V) -> (V, V) {
    let ends = rows.extent();
    (upper_quantile_within(rows, ends, rows.zero.constant(1.0), budget, guess), ends.0)
}

/// The same between two of the values, outside which there is no weight. `total` is about the weight of a whole row.
///
/// Each pass tries a threshold and snaps one end of a bracket to the nearest value, so the answer is exact. The
/// first tries `guess` and the second its neighbour, which settles a good guess. Later passes interpolate.
#[inline(always)]
pub(super) fn upper_quantile_within<V: Vector>(
    rows: &Rows<V>,
    ends: (V, V),
    total: V,
    budget: V,
    guess: V,
) -> V {
    let zero = rows.zero;
    let (mut low, mut high) = ends;
    // The weight at or above `low`, and above `high`. They only steer the trials.
    let (mut weight_from_low, mut weight_above_high) = (total, zero);
    let (mut trial, mut pass) = (guess, 0);
    loop {
        let open = low.lt(high);
        if !open.any() {
            return high;
        }
        let just_below_high = high - (high.abs() * zero.constant(V::EPSILON)).max(rows.tiny());
        trial = trial.min(just_below_high).max(low);
        let (mut above, mut next_up, mut next_down) = (zero, high, low);
        for_entries!((value, weight) in rows => {
            let is_above = trial.lt(value);
            above = V::select(is_above, above + weight, above);
            next_up = V::select(is_above, next_up.min(value), next_up);
            next_down = V::select(is_above, next_down, next_down.max(value));
        });
        let above = rows.sum(above);
        let fits = above.le(budget);
        high = V::select(open & fits, rows.max(next_down), high);
        low = V::select(open & !fits, rows.min(next_up), low);
        weight_above_high = V::select(fits, above, weight_above_high);
        weight_from_low = V::select(fits, weight_from_low, above);

        pass += 1;
        trial = if pass == 1 {
            V::select(fits, high, low)
        } else if pass % 4 == 0 {
            // Interpolation can crawl when the weights are skewed.
            (low + high) * zero.constant(0.5)
        } else {
            let share = (weight_from_low - budget) / (weight_from_low - weight_above_high).max(rows.tiny());
            share.clamp(zero, zero.constant(1.0)).mul_add(high - low, low)
        };
    }
}
