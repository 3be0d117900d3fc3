//! The stated limits and ranges, and the check that a request fits in memory before it is allocated.

use std::cell::Cell;

use super::{Ball, UncertaintySet};
use crate::error::require;
use crate::{Error, Result};

pub const MAX_HORIZON: usize = 10_000_000;
/// States, and the state-action pairs of one step, are numbered in 32 bits.
pub const MAX_INDEX: usize = 2_000_000_000;
pub const MAX_CONSTRAINTS: usize = 31;
/// Sums of payoffs, and their squares, stay finite below this.
pub const MAX_PAYOFF: f64 = 1e100;
const MAX_ORDER: f64 = 16.0;

thread_local! {
    /// Whether this thread only asks for memory, and can do without.
    pub static IS_ASKING: Cell<bool> = const { Cell::new(false) };
}

pub fn at_most(what: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::Limit(format!("{what} is {count}, over the limit of {limit}")));
    }
    Ok(())
}

/// Refuses `what` unless the allocator would grant `bytes`. The pages are never touched, so asking is instant.
pub fn fits_in_memory(what: &str, bytes: f64) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    IS_ASKING.set(true);
    let granted = trial.try_reserve_exact(bytes as usize).is_ok();
    IS_ASKING.set(false);
    std::hint::black_box(&trial);
    if !granted {
        let gibibytes = bytes / f64::from(1 << 30);
        return Err(Error::Limit(format!(
            "{what} would need {gibibytes:.1} GiB, over the limit of the memory that this process can get"
        )));
    }
    Ok(())
}

#[inline]
pub fn check_payoff(name: &str, payoff: f64) -> Result<()> {
    require!(payoff.abs() <= MAX_PAYOFF, "{name} is {payoff:e}, but must be a number within ±{MAX_PAYOFF:e}");
    Ok(())
}

pub fn check_radius(radius: f64) -> Result<()> {
    require!(radius.is_finite() && radius >= 0.0, "the radius is {radius}, but must be a number from 0 up");
    Ok(())
}

pub fn check_step(step: i64) -> Result<u32> {
    let limit = MAX_HORIZON;
    require!((0..limit as i64).contains(&step), "the step is {step}, but must be from 0 and below {limit}");
    Ok(step as u32)
}

pub fn check_discount(discount: f64) -> Result<()> {
    require!((0.0..=1.0).contains(&discount), "the discount is {discount}, but must be from 0 to 1");
    Ok(())
}

pub fn check_ball(ball: Ball) -> Result<()> {
    if let Some(order) = UncertaintySet::of(ball).distance_order() {
        require!(
            (1.0..=MAX_ORDER).contains(&order),
            "the order is {order}, but must be from 1 to {MAX_ORDER}"
        );
    }
    Ok(())
}
