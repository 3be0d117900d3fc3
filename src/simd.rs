//! Compiles a plain loop for each width of vector, and runs the widest that the processor has.

use pulp::Arch;

/// The closure, and all that it calls, must be marked `#[inline(always)]`.
///
/// Given straight to [`Arch::dispatch`], a closure that could be called twice goes through a shim that is not inlined, and
/// so gets only the oldest instructions. The bound here rules that shim out.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(work)
}
