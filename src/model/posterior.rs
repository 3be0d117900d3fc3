//! What counts say about the true model: a Dirichlet law on each row's listed successors, and radii around its mean.

use super::{Ball, Coupling, Layer, Model, Problem, ProblemBuilder};
use crate::Result;
use crate::error::require;

pub(crate) const DEFAULT_PRIOR: f64 = 1.0;
/// Beyond this, a row's weights could overflow.
const LARGEST_PRIOR: f64 = 1e100;

/// Each row's law is its posterior mean, and its `draws` are the sum of its Dirichlet weights.
fn mean_model(counted: &Model, prior: f64) -> Result<Model> {
    require!(
        counted.layers.iter().all(|layer| layer.draws.is_some()),
        "a posterior needs a model with 'count' for 'probability'"
    );
    let mut mean = counted.clone();
    for Layer { first_entry, probability, draws, radius, .. } in &mut mean.layers {
        *radius = None;
        for (entries, total) in first_entry.windows(2).zip(draws.iter_mut().flatten()) {
            let (law, seen) = (&mut probability[entries[0]..entries[1]], *total);
            *total += prior * law.len() as f64;
            law.iter_mut().for_each(|share| *share = (*share * seen + prior) / *total);
        }
    }
    Ok(mean)
}

impl ProblemBuilder {
    /// The count that a posterior adds to every listed transition. The default is 1.
    pub fn prior(self, prior: f64) -> Self {
        Self { prior, ..self }
    }

    /// Centres each row on its posterior mean, and gives a row of `n` counts the radius `scale / n`. The ball becomes
    /// KL, unless another has been chosen. [`Solver::calibrate`](crate::Solver::calibrate) finds a scale.
    pub fn radius_scale(self, scale: f64) -> Self {
        let ball = if self.ball == Ball::default() { Ball::Kl } else { self.ball };
        Self { radius_scale: Some(scale), ball, ..self }
    }

    /// Puts the posterior mean and its radii in place of the counts, if there is a scale.
    pub(super) fn scale_radii(&mut self) -> Result<()> {
        let Self { prior, ball, .. } = *self;
        require!(
            (0.0..=LARGEST_PRIOR).contains(&prior),
            "the prior is {prior}, but must be a count from 0 up, such as 1 or 0.5"
        );
        let Some(scale) = self.radius_scale else { return Ok(()) };
        require!(
            (0.0..f64::INFINITY).contains(&scale),
            "the radius scale is {scale}, but must be a finite number from 0 up"
        );
        require!(
            matches!(ball, Ball::Kl | Ball::ChiSquared) && self.coupling == Coupling::Row,
            "radii from a posterior are for a KL or chi-squared ball around each row on its own"
        );
        let counted = self.counted.get_or_insert_with(|| self.model.clone());
        require!(
            self.radius == 0.0 && self.confidence.is_none() && counted.layers[0].radius.is_none(),
            "the posterior sets the radii, so give no radius and no confidence beside it"
        );
        let mut centred = mean_model(counted, prior).map_err(|error| error.at("radius scale"))?;
        for (layer, given) in centred.layers.iter_mut().zip(&counted.layers) {
            layer.radius = given.draws.as_ref().map(|seen| seen.iter().map(|seen| scale / seen).collect());
            layer.draws = None;
        }
        self.model = centred.into();
        Ok(())
    }
}

impl Problem {
    /// The count that a posterior adds to every listed transition.
    pub fn prior(&self) -> f64 {
        self.settings.prior
    }

    /// The scale that set the radii, if one did.
    pub fn radius_scale(&self) -> Option<f64> {
        self.settings.radius_scale
    }

    pub(crate) fn has_counts(&self) -> bool {
        self.given_model().layers.iter().all(|layer| layer.draws.is_some())
    }

    /// The problems in which a given policy must have an action wherever it can get: this one, and before it the posterior
    /// mean if models are drawn, since a prior makes every listed transition possible.
    pub(crate) fn worlds(&self, draws: bool) -> Result<Vec<Self>> {
        let mean = draws.then(|| self.posterior_mean()).transpose()?;
        Ok(mean.into_iter().chain([self.clone()]).collect())
    }

    /// The same question with no adversary, on the posterior mean, whose `draws` give the weight of each row.
    pub(crate) fn posterior_mean(&self) -> Result<Self> {
        let mean = mean_model(self.given_model(), self.prior())?;
        // Without the intervals that a confidence added, no column is a bound.
        let ball = if self.confidence().is_some() { Ball::default() } else { self.ball() };
        self.to_builder().ball(ball).on_model(mean).without_adversary().build()
    }
}
