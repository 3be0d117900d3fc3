//! The stated limits, and the check that a request fits in memory before it is allocated.

use crate::{Error, Result};

pub const MAX_HORIZON: usize = 10_000_000;
/// States, and the state-action pairs of one step, are numbered in 32 bits.
pub const MAX_INDEX: usize = 2_000_000_000;
pub const MAX_CONSTRAINTS: usize = 31;
/// Sums of payoffs, and their squares, stay finite below this.
pub const MAX_PAYOFF: f64 = 1e100;
pub const MAX_ORDER: f64 = 16.0;

pub fn at_most(what: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::Limit(format!("{what} is {count}, over the limit of {limit}")));
    }
    Ok(())
}

/// Refuses `what` unless the allocator would grant `bytes`. The pages are never touched, so asking is instant.
pub fn fits_in_memory(what: &str, bytes: f64) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let granted = trial.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(&trial);
    if !granted {
        let gibibytes = bytes / f64::from(1 << 30);
        return Err(Error::Limit(format!(
            "{what} would need {gibibytes:.1} GiB, over the limit of the memory that this process can get"
        )));
    }
    Ok(())
}
