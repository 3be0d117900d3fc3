//! Kullback-Leibler. The dual solution is the tilt `β = 1/η`, per unit of the row's range.

use super::rows::{Heights, Rows, for_entries, rewrite_entries};
use super::transcendental::{exp_and_expm1, ln};
use super::vector::{Mask, Vector};
use crate::layout::Scalar;

/// Bisection alone narrows any bracket to nothing in half of these.
const MAX_PASSES: usize = 160;
/// After this many Newton steps, every other step bisects.
const TRUSTED_PASSES: usize = 8;

/// The worst-case value and the dual solution. A guess of 0 means none.
#[inline(always)]
pub(super) fn solve<V: Vector>(rows: &mut Rows<V>, radius: V, guess: V) -> (V, V) {
    let heights = rows.normalise();
    let (zero, one, two) = (rows.zero, rows.zero.constant(1.0), rows.zero.constant(2.0));
    let rounding = zero.constant(4.0 * V::EPSILON);
    let log_mass_at_zero = ln(heights.mass_at_zero, heights.mass_at_zero - one);
    let nominal = radius.le(zero.constant(V::EPSILON * V::EPSILON)) | heights.range.eq(zero);
    let saturated = (-log_mass_at_zero).le(radius);
    let cutoff = (log_mass_at_zero + zero.constant(V::EPSILON.ln() - 6.0)).max(lowest_exponent(zero));

    // Hoeffding's lemma gives the lower end. At the upper end the duality gap is mere rounding.
    let low = radius.sqrt() * zero.constant(8f64.sqrt());
    let high = (two * radius / rounding).max(low).max(one);
    let spread = (heights.mean_square - heights.mean * heights.mean).max(rounding * heights.mean_square);
    let cold = (two * radius / spread.max(rows.tiny())).sqrt();
    let start = V::select(zero.lt(guess) & guess.lt(high), guess, cold);
    let search = Search { radius, low, high, cutoff, centre: zero };
    let (worst, mut tilt) = search.run::<false>(rows, start, nominal | saturated);
    let mut value = heights.value_at(worst.clamp(zero, heights.mean));

    if Heights::<V>::COARSE && heights.dwarfs(heights.nominal.abs()).any() {
        // Beside a rare low the tilt is blurred too, so search again with heights measured from their mean.
        let blurred = heights.dwarfs(heights.nominal.abs() + value.abs()) & !(nominal | saturated);
        let centre = heights.mean.only(blurred);
        rewrite_entries!((height, _) in rows => { height - centre });
        // A stronger tilt would give the lowest value more than all the mass. Below it no power overflows.
        let high = (-log_mass_at_zero / worst.max(rounding * rounding)).max(low);
        let (offset, sharp_tilt) = Search { high, centre, ..search }.run::<true>(rows, tilt, !blurred);
        value = V::select(blurred, rows.value_near_mean(&heights, zero, offset), value);
        tilt = V::select(blurred, sharp_tilt, tilt);
    }
    (V::select(nominal, heights.nominal, value), V::select(saturated, rows.huge(), tilt).only(!nominal))
}

/// Newton's method on the square root of the divergence, which is nearly linear in the tilt, inside a bracket.
#[derive(Clone, Copy)]
struct Search<V> {
    radius: V,
    low: V,
    high: V,
    /// Terms with a lower exponent cannot matter, and dropping them keeps slow subnormal numbers out.
    cutoff: V,
    /// What has been taken off every height; 0 unless the search is `CENTRED`.
    centre: V,
}

impl<V: Vector> Search<V> {
    /// The worst height less the centre, and the tilt.
    #[inline(always)]
    fn run<const CENTRED: bool>(self, rows: &Rows<V>, start: V, mut done: V::Mask) -> (V, V) {
        let Self { radius, mut low, mut high, cutoff, centre } = self;
        let zero = rows.zero;
        let one = zero.constant(1.0);
        let two = zero.constant(2.0);
        let rounding = zero.constant(4.0 * V::EPSILON);
        // The compiler folds `powf`, but leaves `cbrt` as a call.
        let close_step = zero.constant(3.0 * V::EPSILON.powf(1.0 / 3.0));
        let root_radius = radius.sqrt();
        let mut tilt = start.clamp(low, high);
        let mut worst = zero;
        for pass in 0..MAX_PASSES {
            if done.all() {
                break;
            }
            let (mut total, mut total_less_one, mut first, mut second) = (zero, zero, zero, zero);
            for_entries!((height, weight) in rows => {
                let exponent = -tilt * height;
                let (power, power_less_one) = exp_and_expm1(exponent.max(cutoff));
                let tilted = weight * power.only(cutoff.lt(exponent));
                let weighted = tilted * height;
                total += tilted;
                total_less_one = weight.mul_add(power_less_one, total_less_one);
                first += weighted;
                second = weighted.mul_add(height, second);
            });
            let total = rows.sum(total);
            let (log_total, inverse_total) = (ln(total, rows.sum(total_less_one)), one / total);
            let mean = rows.sum(first) * inverse_total;
            let variance = (rows.sum(second) * inverse_total - mean * mean).max(rounding * mean * mean);
            let divergence = (-tilt).mul_add(mean, -log_total);
            let excess = divergence - radius;
            let inverse_curvature = one / (tilt * tilt * variance).max(rows.tiny());
            let relative_step = excess * inverse_curvature;

            // Close to the top of the dual, its parabola gives the rest with an error of third order.
            let log_total_from_low = if CENTRED { log_total - tilt * centre } else { log_total };
            let close = (relative_step.abs() * (one - log_total_from_low)).le(close_step);
            let rest = (excess * relative_step * zero.constant(0.5)).only(close);
            worst = V::select(done, worst, (rest - log_total - radius) / tilt);
            let within_rounding = if CENTRED {
                excess.abs().le(rounding * tilt * mean.abs())
            } else {
                excess.le(rounding * tilt * mean) & (-excess).le(rounding * tilt)
            };

            let too_strong = zero.lt(excess);
            (low, high) = (V::select(too_strong, low, tilt), V::select(too_strong, tilt, high));
            let root = divergence.max(zero).sqrt();
            let newton = (two * (root_radius - root) * root * inverse_curvature).mul_add(tilt, tilt);
            let inside = low.lt(newton) & newton.lt(high);
            let next = if pass >= TRUSTED_PASSES && pass % 2 == 0 {
                (low * high).sqrt()
            } else {
                V::select(inside, newton, (low * high).sqrt())
            };
            let settled = close | within_rounding | (high - low).le(rounding * high);
            tilt = V::select(done, tilt, V::select(settled, V::select(close & inside, newton, tilt), next));
            done = done | settled;
        }
        (worst, tilt)
    }
}

#[inline(always)]
fn lowest_exponent<V: Vector>(zero: V) -> V {
    zero.constant(V::Scalar::TINY.ln() - 16.0)
}

/// Replaces the values by `mass` times the worst law.
#[inline(always)]
pub(super) fn law<V: Vector>(rows: &mut Rows<V>, tilt: V, mass: V) {
    let (low, high) = rows.extent();
    let (zero, cutoff) = (rows.zero, lowest_exponent(rows.zero));
    let scale = zero.constant(1.0) / (high - low).max(rows.tiny());
    let mut total = zero;
    rewrite_entries!((value, weight) in rows => {
        let exponent = (low - value) * scale * tilt;
        let tilted = weight * exp_and_expm1(exponent.max(cutoff)).0.only(cutoff.lt(exponent));
        total += tilted;
        tilted
    });
    rows.scale_to(mass, total);
}
