//! The random reads that every sweep is made of.

use super::vector::Vector;

/// Sets `values[i] = table[next[i]]`.
#[inline(always)]
pub(super) fn gather<V: Vector>(
    table: &[V::Scalar],
    next: &[u32],
    _probability: &[V::Scalar],
    values: &mut [V::Scalar],
) {
    for (value, &node) in values.iter_mut().zip(next) {
        *value = table[node as usize];
    }
}
