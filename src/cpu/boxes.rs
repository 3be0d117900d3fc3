//! Boxes. Each outcome gets its lower bound, and the free mass fills the lowest values first, each up to its width.
//!
//! The weights of the rows are those widths. The dual solution is minus the *level*: the value at which the free mass
//! runs out. Filling from below leaves a rare disaster all its digits.

use super::gather::fetch_ahead;
use super::quantile::upper_quantile_within;
use super::rows::{Rows, for_entries};
use super::vector::Vector;
use crate::model::TRACE;

struct Survey<V> {
    /// By the lower bounds.
    earned: V,
    widths: V,
    /// The lowest and the highest loss among the entries that have a width.
    ends: (V, V),
}

/// Turns the values into losses.
#[inline(always)]
fn survey<V: Vector>(rows: &mut Rows<V>, lower: &[V::Scalar]) -> Survey<V> {
    let zero = rows.zero;
    let (mut earned, mut widths, mut low, mut high) = (zero, zero, rows.huge(), -rows.huge());
    let bounds = lower.chunks_exact(V::LANES).zip(rows.weights.chunks_exact(V::LANES));
    for (slot, (lower, width)) in rows.values.chunks_exact_mut(V::LANES).zip(bounds) {
        fetch_ahead(lower);
        let (value, width) = (zero.load(slot), zero.load(width));
        earned = zero.load(lower).mul_add(value, earned);
        widths += width;
        low = V::select(zero.lt(width), low.min(-value), low);
        high = V::select(zero.lt(width), high.max(-value), high);
        (-value).store(slot);
    }
    Survey { earned: rows.sum(earned), widths: rows.sum(widths), ends: (rows.min(low), rows.max(high)) }
}

/// The worst-case value and the dual solution.
#[inline(always)]
pub(super) fn solve<V: Vector>(rows: &mut Rows<V>, lower: &[V::Scalar], free: V, guess: V) -> (V, V) {
    let Survey { earned, widths, ends: (low, high) } = survey(rows, lower);
    // Where all values have moved on since the guess, the level of an even spread is a better start.
    let even = (free / widths.max(rows.tiny())).min(rows.zero.constant(1.0)).mul_add(low - high, high);
    let guess = V::select(low.le(guess) & guess.le(high), guess, even);
    let dual = upper_quantile_within(rows, (low, high), widths, free, guess);
    let (mut filled, mut tied, mut lost) = (rows.zero, rows.zero, rows.zero);
    for_entries!((loss, width) in rows => {
        let full = width.only(dual.lt(loss));
        filled += full;
        tied += width.only(loss.eq(dual));
        lost = full.mul_add(loss, lost);
    });
    let left = (free - rows.sum(filled)).min(rows.sum(tied));
    (earned - left.mul_add(dual, rows.sum(lost)), dual)
}

/// The same where all the free mass fits on `floor`, the lowest value within reach.
#[inline(always)]
pub(super) fn solve_at_floor<V: Vector>(
    rows: &mut Rows<V>,
    lower: &[V::Scalar],
    free: V,
    floor: V,
) -> (V, V) {
    (free.mul_add(floor, survey(rows, lower).earned), -floor)
}

/// Replaces the values by `mass` times the worst law, and returns the mass for which no listed entry is at the level.
/// Entries that tie there share by their widths.
#[inline(always)]
pub(super) fn law<V: Vector>(rows: &mut Rows<V>, lower: &[V::Scalar], free: V, dual: V, mass: V) -> V {
    let (zero, one, level) = (rows.zero, rows.zero.constant(1.0), -dual);
    let (mut filled, mut tied) = (zero, zero);
    for_entries!((value, width) in rows => {
        filled += width.only(value.lt(level));
        tied += width.only(value.eq(level));
    });
    let (filled, tied) = (rows.sum(filled), rows.sum(tied));
    let left = (free - filled).only(filled.eq(zero) | zero.constant(TRACE).lt(free - filled));
    let tie_share = (left / tied.max(rows.tiny())).min(one);
    let bounds = lower.chunks_exact(V::LANES).zip(rows.weights.chunks_exact(V::LANES));
    for (slot, (lower, width)) in rows.values.chunks_exact_mut(V::LANES).zip(bounds) {
        let value = zero.load(slot);
        let share = V::select(value.lt(level), one, tie_share.only(value.eq(level)));
        (mass * zero.load(width).mul_add(share, zero.load(lower))).store(slot);
    }
    (mass * left).only(tied.eq(zero))
}
