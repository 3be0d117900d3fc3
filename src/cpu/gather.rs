//! The random reads that every sweep is made of.

use super::vector::Vector;

/// How far ahead of the reads the transitions are fetched, in bytes. A kernel pauses the streams while it solves
/// a slice, which makes the processor's own prefetcher lose them.
const AHEAD: usize = 4096;

/// Asks for the memory some way past `at`, which need not exist.
#[inline(always)]
pub(super) fn fetch_ahead<T>(at: &[T]) {
    fetch(at.as_ptr().wrapping_byte_add(AHEAD));
}

/// The same for a table that is read a vector to a slice.
#[inline(always)]
pub(super) fn fetch_soon<T>(at: &[T]) {
    fetch(at.as_ptr().wrapping_byte_add(AHEAD / 16));
}

#[inline(always)]
pub(super) fn fetch<T>(at: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads nothing and never faults, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(at.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = at;
}

/// Sets `values[i] = table[next[i]]`, and has the probabilities that go with later entries fetched.
#[inline(always)]
pub(super) fn gather<V: Vector>(
    table: &[V::Scalar],
    next: &[u32],
    probability: &[V::Scalar],
    values: &mut [V::Scalar],
) {
    let sources = next.chunks_exact(V::LANES).zip(probability.chunks_exact(V::LANES));
    for (values, (next, probability)) in values.chunks_exact_mut(V::LANES).zip(sources) {
        fetch_ahead(next);
        fetch_ahead(probability);
        for (value, &node) in values.iter_mut().zip(next) {
            *value = table[node as usize];
        }
    }
}
