//! Total variation. The dual solution is the level `α` at which values are clipped: their upper quantile.

use super::rows::{Rows, for_entries, rewrite_entries};
use super::vector::Vector;

/// `floor` is the lowest value within the adversary's reach.
#[inline(always)]
pub(super) fn value<V: Vector>(rows: &Rows<V>, radius: V, level: V, floor: V) -> V {
    let mut clipped = rows.zero;
    for_entries!((value, weight) in rows => { clipped = weight.mul_add(value.min(level), clipped); });
    rows.sum(clipped) - radius * (level - floor)
}

/// Replaces the values by `mass` times the worst law, and returns the mass that goes to an unlisted node instead.
/// Entries that tie, at the level or at the floor, share alike.
#[inline(always)]
pub(super) fn law<V: Vector>(rows: &mut Rows<V>, radius: V, level: V, floor: V, mass: V) -> V {
    let (zero, one) = (rows.zero, rows.zero.constant(1.0));
    let (mut above, mut tied, mut at_floor) = (zero, zero, zero);
    for_entries!((value, weight) in rows => {
        above += weight.only(level.lt(value));
        tied += weight.only(value.eq(level));
        at_floor += one.only(value.le(floor));
    });
    let (above, tied, at_floor) = (rows.sum(above), rows.sum(tied), rows.sum(at_floor));
    let taken = (radius - above).clamp(zero, tied).only(floor.lt(level));
    let (moved, tie_keeps) = (mass * (above + taken), mass * (one - taken / tied.max(rows.tiny())));
    let each_gains = moved / at_floor.max(one);
    rewrite_entries!((value, weight) in rows => {
        let keeps = V::select(value.lt(level), mass, tie_keeps.only(value.eq(level)));
        weight.mul_add(keeps, each_gains.only(value.le(floor)))
    });
    moved.only(at_floor.eq(zero))
}
