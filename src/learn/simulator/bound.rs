//! The draws per row that Ghosh's Theorems 1 to 4 ask for, in logarithms because KL's overflows any float.

use std::f64::consts::LN_10;
use std::fmt;

use serde::Serialize;

use crate::Result;
use crate::error::{invalid, require};
use crate::model::UncertaintySet;
use crate::model::{Ball, limits};

/// A count that may be far too large for a float.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[non_exhaustive]
pub struct Magnitude {
    /// Its logarithm to base 10.
    pub log10: f64,
    /// The count itself, if a float can hold it.
    pub count: Option<f64>,
}

impl Magnitude {
    /// The whole number, from 1 up, at or above `exp(ln)`.
    pub(crate) fn from_ln(ln: f64) -> Self {
        let count = Some(ln.exp().ceil().max(1.0)).filter(|count| count.is_finite());
        Self { log10: count.map_or(ln / LN_10, f64::log10), count }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        let count = self.count.map(|count| count * factor).filter(|count| count.is_finite());
        Self { log10: self.log10 + factor.log10(), count }
    }
}

impl fmt::Display for Magnitude {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            Some(count) if count < 1e12 => write!(f, "{count}"),
            Some(count) => write!(f, "{count:.3e}"),
            None if self.log10 < 1e9 => {
                write!(f, "{:.3}e{}", 10f64.powf(self.log10.fract()), self.log10.trunc())
            }
            None => write!(f, "10^({:.3e})", self.log10),
        }
    }
}

/// How many draws make a learned policy's sub-optimality and violation at most epsilon, with probability
/// `1 - 3 delta`, given an exact oracle.
///
/// ```
/// let bound = rcmdp::SampleBound::new(10, 20, 4, 0.1, 0.05);
/// assert_eq!(bound.per_row(rcmdp::Ball::default(), 0.1)?.count, Some(368_267_406.0));
/// # Ok::<(), rcmdp::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SampleBound {
    horizon: f64,
    pairs: f64,
    epsilon: f64,
    delta: f64,
    payoff_range: f64,
    pub(super) zeta: Option<f64>,
    pub(super) diameter: Option<f64>,
}

impl SampleBound {
    /// For payoffs from 0 to 1.
    pub fn new(horizon: usize, states: usize, actions: usize, epsilon: f64, delta: f64) -> Self {
        let (horizon, pairs) = (horizon as f64, states as f64 * actions as f64);
        Self { horizon, pairs, epsilon, delta, payoff_range: 1.0, zeta: None, diameter: None }
    }

    /// The highest payoff less the lowest, in the units of epsilon.
    pub fn payoff_range(self, payoff_range: f64) -> Self {
        Self { payoff_range, ..self }
    }

    /// The problem's own constant in the theorem for KL.
    pub fn zeta(self, zeta: f64) -> Self {
        Self { zeta: Some(zeta), ..self }
    }

    /// The largest distance between two states, for Wasserstein.
    pub fn diameter(self, diameter: f64) -> Self {
        Self { diameter: Some(diameter), ..self }
    }

    /// The draws for each step, state and action. At radius 0 every ball is the same, and TV's bound applies.
    pub fn per_row(&self, ball: Ball, radius: f64) -> Result<Magnitude> {
        self.check(ball, radius)?;
        let (h, pairs, delta) = (self.horizon.ln(), self.pairs.ln(), self.delta.ln());
        let epsilon = self.epsilon.ln() - self.payoff_range.ln();
        // Each bound is `factor H⁴ / ε²` times `log(inside)`. These are the logarithms of the two.
        let (factor, inside) = match ball {
            Ball::ChiSquared if radius > 0.0 => {
                let c = radius.ln_1p() / 2.0;
                let c_less_one = radius.ln() - ln_of_sum(c, 0.0);
                let cover = ln_of_sum(0.0, 12f64.ln() + c + 2.0 * h - epsilon - c_less_one);
                (288f64.ln() + 4.0 * c - 2.0 * c_less_one, 2f64.ln() + h + pairs + cover - delta)
            }
            Ball::Kl if radius > 0.0 => {
                let zeta = needed(self.zeta, "KL needs the problem's constant zeta (--zeta)", "zeta")?;
                let factor = 4.5f64.ln() + 3.0 * self.horizon / zeta - 2.0 * radius.ln();
                (factor, 8f64.ln() + h + pairs - zeta.ln() - delta)
            }
            Ball::Wasserstein(order) if radius > 0.0 => {
                let missing = "Wasserstein needs the largest distance between states (--diameter)";
                let (widest, budget) =
                    (order * needed(self.diameter, missing, "the diameter")?.ln(), order * radius.ln());
                let cover = 2f64.ln() + ln_of_sum(h + widest, h.max(budget)) - budget - epsilon;
                let factor = 18f64.ln() + 2.0 * (ln_of_sum(widest, budget) - budget);
                (factor, 24f64.ln() + 2.0 * h + pairs + cover - delta)
            }
            _ if ball == Ball::Interval || UncertaintySet::of(ball).is_box() && radius > 0.0 => {
                return Err(invalid!(
                    "no theorem bounds the samples for {ball}; give their number with --samples"
                ));
            }
            // At radius 0 all balls are alike.
            _ => (18f64.ln(), 48f64.ln() + 3.0 * h + pairs - epsilon - delta),
        };
        require!(inside > 0.0 && factor.is_finite(), "zeta is outside the range in which the theorem holds");
        Ok(Magnitude::from_ln(factor + 4.0 * h - 2.0 * epsilon + inside.ln()))
    }

    /// The draws over all steps, states and actions.
    pub fn total(&self, ball: Ball, radius: f64) -> Result<Magnitude> {
        Ok(self.per_row(ball, radius)?.times(self.horizon * self.pairs))
    }

    fn check(&self, ball: Ball, radius: f64) -> Result<()> {
        let Self { horizon, pairs, epsilon, delta, payoff_range, .. } = *self;
        require!(horizon * pairs >= 1.0, "the horizon, the states and the actions must each be at least 1");
        needed(Some(payoff_range), "", "the range of the payoffs")?;
        check_epsilon(epsilon, horizon * payoff_range)?;
        check_delta(delta)?;
        limits::check_ball(ball)?;
        limits::check_radius(radius)
    }
}

pub(super) fn check_epsilon(epsilon: f64, value_range: f64) -> Result<()> {
    require!(
        epsilon > 0.0 && epsilon <= value_range,
        "epsilon is {epsilon}, but must be above 0 and at most {value_range}, the range of the values"
    );
    Ok(())
}

pub(super) fn check_delta(delta: f64) -> Result<()> {
    require!(delta > 0.0 && delta < 1.0, "delta is {delta}, but must be above 0 and below 1");
    Ok(())
}

fn needed(number: Option<f64>, missing: &str, name: &str) -> Result<f64> {
    let number = number.ok_or_else(|| invalid!("the bound for {missing}"))?;
    require!(number > 0.0 && number.is_finite(), "{name} is {number}, but must be a number above 0");
    Ok(number)
}

/// `ln(exp(a) + exp(b))`.
fn ln_of_sum(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}
