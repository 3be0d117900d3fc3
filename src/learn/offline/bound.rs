//! The episodes that CROP-VI's Corollaries 1 to 4 ask for.

use serde::Serialize;

use crate::error::require;
use crate::{Magnitude, Result};

/// What one corollary asks for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Episodes {
    /// From 1 to 4.
    pub corollary: u8,
    /// `None` if the misspecification alone costs epsilon or more, so that no log is enough.
    pub episodes: Option<Magnitude>,
    /// Whether the paper leaves out the constant and the logarithms, so that this is only an order of growth.
    pub order_of_growth: bool,
}

/// How many episodes make CROP-VI's sub-optimality at most epsilon, for payoffs from 0 to 1.
///
/// Each corollary also asks for a least number of episodes whose constant the paper does not state.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct EpisodeBound {
    horizon: f64,
    dimension: f64,
    epsilon: f64,
    delta: f64,
    psi: f64,
}

impl EpisodeBound {
    /// For an exactly linear model with `dimension` features.
    pub fn new(horizon: usize, dimension: usize, epsilon: f64, delta: f64) -> Self {
        Self { horizon: horizon as f64, dimension: dimension as f64, epsilon, delta, psi: 0.0 }
    }

    /// How far, in L1, the true rows may be from linear ones. Only Corollaries 3 and 4 allow for it.
    pub fn misspecification(self, psi: f64) -> Self {
        Self { psi, ..self }
    }

    /// Corollaries 1 and 3, for a log that covers the best policy with this clipped concentrability.
    pub fn partial_coverage(&self, concentrability: f64) -> Result<[Episodes; 2]> {
        require!(
            concentrability >= 1.0 && concentrability.is_finite(),
            "the concentrability is {concentrability}, but must be a number from 1 up"
        );
        self.pair(1, concentrability.ln() + 2.0 * self.dimension.ln())
    }

    /// Corollaries 2 and 4, for a log in which the smallest eigenvalue of `E[φ φᵀ]` is `kappa`.
    pub fn full_coverage(&self, kappa: f64) -> Result<[Episodes; 2]> {
        let most = 1.0 / self.dimension;
        require!(
            kappa > 0.0 && kappa <= most,
            "kappa is {kappa}, but must be above 0 and at most 1/d, which is {most}"
        );
        self.pair(2, self.dimension.ln() - kappa.ln())
    }

    /// Both bounds grow as `H⁴ / ε²` times a factor, whose logarithm is given.
    fn pair(&self, corollary: u8, factor: f64) -> Result<[Episodes; 2]> {
        let Self { horizon, dimension, epsilon, delta, psi } = *self;
        require!(horizon * dimension >= 1.0, "the horizon and the features must each be at least 1");
        require!(
            epsilon > 0.0 && epsilon <= horizon,
            "epsilon is {epsilon}, but must be above 0 and at most the horizon"
        );
        let most = 1.0 / f64::from(corollary + 3);
        require!(
            delta > 0.0 && delta < most,
            "delta is {delta}, but Corollary {} needs it above 0 and below {most}",
            corollary + 2
        );
        require!((0.0..=2.0).contains(&psi), "the misspecification is {psi}, but must be from 0 to 2");
        let growth = |epsilon: f64| factor + 4.0 * horizon.ln() - 2.0 * epsilon.ln();
        let left = epsilon - horizon * (horizon - 1.0) * psi / 2.0;
        // K is also inside the logarithm. This iteration on ln K shrinks its error several times over each round.
        let refine = |ln: f64, _| {
            growth(left) + 2.0 * (16.0 * (6.0 * ((3.0 * horizon).ln() + ln - delta.ln()) + psi)).ln()
        };
        let stated = (left > 0.0).then(|| Magnitude::from_ln((0..60).fold(0.0, refine)));
        Ok([
            Episodes {
                corollary,
                episodes: Some(Magnitude::from_ln(growth(epsilon))),
                order_of_growth: true,
            },
            Episodes { corollary: corollary + 2, episodes: stated, order_of_growth: false },
        ])
    }
}
