//! Ends the command with an error, and not an abort, if memory runs out past all the checks before large tables.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::model::limits::IS_ASKING;

const REFUSAL: &str =
    "error: the job would need more memory, over the limit of the memory that this process can get\n";

/// Inside another program, such as Python, that program decides what happens.
static IS_COMMAND: AtomicBool = AtomicBool::new(false);

/// The system's allocator, for a program that runs the command.
pub struct Allocator;

pub(super) fn take_charge() {
    IS_COMMAND.store(true, Ordering::Relaxed);
    share_one_arena_under_a_cap();
}

/// glibc reserves 64 MiB of addresses for each thread. Where a cap denies that, it maps a page for every allocation.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn share_one_arena_under_a_cap() {
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        // SAFETY: this only sets a number that the allocator reads under its own lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn share_one_arena_under_a_cap() {}

#[inline]
fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_COMMAND.load(Ordering::Relaxed) && !IS_ASKING.get() {
        // Another thread that fails waits at this lock.
        let mut errors = std::io::stderr().lock();
        _ = errors.write_all(REFUSAL.as_bytes());
        exit_at_once();
    }
    memory
}

/// Without the handlers of a usual exit, which may allocate.
fn exit_at_once() -> ! {
    // SAFETY: it takes a plain number, and nothing runs after it.
    unsafe { libc::_exit(1) }
}

// SAFETY: every call goes to the system's allocator unchanged, and its answer is returned or the process ends.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract, and the memory came from the system's allocator.
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(memory, layout) }
    }
}
