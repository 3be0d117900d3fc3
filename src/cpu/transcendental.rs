//! Vector `exp` and `ln` that keep their relative accuracy near `exp(0) = 1`.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::vector::Vector;

/// `ln 2` in two parts, of which the first has so few bits that its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693359375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut table, mut n) = ([1.0; 14], 1);
    while n < table.len() {
        table[n] = table[n - 1] / n as f64;
        n += 1;
    }
    table
};

/// `exp(x)` and `exp(x) - 1`, where the result is a normal float.
#[inline(always)]
pub(super) fn exp_and_expm1<V: Vector>(x: V) -> (V, V) {
    let rounder = x.constant(1.5 / V::EPSILON);
    let twos = x.mul_add(x.constant(LOG2_E), rounder) - rounder;
    let rest = twos.mul_add(x.constant(-LN_2_LOW), twos.mul_add(x.constant(-LN_2_HIGH), x));
    let degree = if V::EPSILON > 1e-10 { 6 } else { 13 };
    let mut series = x.constant(INVERSE_FACTORIALS[degree]);
    for power in (1..degree).rev() {
        series = series.mul_add(rest, x.constant(INVERSE_FACTORIALS[power]));
    }
    let (series, scale) = (series * rest, twos.exp2_whole());
    (series.mul_add(scale, scale), series.mul_add(scale, scale - x.constant(1.0)))
}

/// The logarithm of a positive normal `x`, given `x - 1` too, which is used near 1.
#[inline(always)]
pub(super) fn ln<V: Vector>(x: V, x_less_one: V) -> V {
    let one = x.constant(1.0);
    let twos = (x * x.constant(SQRT_2)).log2_floor();
    let rest = V::select(twos.eq(x.constant(0.0)), x_less_one, x * (-twos).exp2_whole() - one);
    // ln(1 + r) = 2 atanh(r / (2 + r))
    let ratio = rest / (rest + x.constant(2.0));
    let terms = if V::EPSILON > 1e-10 { 5 } else { 11 };
    let mut series = x.constant(0.0);
    for term in (0..terms).rev() {
        series = series.mul_add(ratio * ratio, x.constant(2.0 / f64::from(2 * term + 1)));
    }
    twos.mul_add(x.constant(LN_2), series * ratio)
}
