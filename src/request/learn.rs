//! How much to draw from a simulator.

use super::{Mention, ProblemOptions, Refusal, Spelling, count};
use crate::model::Ball;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(crate) struct LearnOptions {
    /// Draws for each step, state and action
    #[arg(long, value_name = "N", value_parser = count::<u64>)]
    pub samples: Option<u64>,
    /// The sub-optimality and violation to allow, in the signals' units
    #[arg(long, value_name = "E")]
    pub epsilon: Option<f64>,
    /// In place of --samples: draw as often as the theorems ask for E to hold with probability 1 - 3D
    #[arg(long, value_name = "D")]
    pub delta: Option<f64>,
    /// The problem's own constant in the theorem for KL
    #[arg(long, value_name = "Z")]
    pub zeta: Option<f64>,
    /// Tighten each threshold by E, so that the true one is met
    #[arg(long)]
    pub strict: bool,
    /// Put the draws of all steps into one table
    #[arg(long)]
    pub pool: bool,
    /// Which draws
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
}

impl LearnOptions {
    pub fn check(&self) -> Result<(), Refusal> {
        let options = vec![Mention::Any("samples"), Mention::Any("delta")];
        Refusal::NotExactlyOne { options }.unless(self.samples.is_some() != self.delta.is_some())?;
        let dependents = [
            (Mention::Any("delta"), self.delta.is_some(), "the theorems take both"),
            (Mention::On("strict"), self.strict, "it tightens each threshold by that much"),
        ];
        dependents.into_iter().try_for_each(|(option, is_given, reason)| {
            let any_of = vec![Mention::Any("epsilon")];
            Refusal::Needs { option, any_of, reason }.unless(self.epsilon.is_some() || !is_given)
        })
    }

    /// [`Self::check`], for a front end that states the problem in the same call.
    pub fn check_beside(&self, problem: &ProblemOptions, has_horizon: bool) -> Result<(), Refusal> {
        for (name, is_given) in [("delta", self.delta.is_some()), ("epsilon", self.epsilon.is_some())] {
            let any_of = vec![Mention::Any("horizon")];
            let reason = "the bounds on the samples are theorems about a finite horizon";
            Refusal::Needs { option: Mention::Any(name), any_of, reason }.unless(has_horizon || !is_given)?;
        }
        let advice = "give it to solve, with the model that was drawn";
        for (name, given) in [
            ("confidence", problem.confidence),
            ("radius_scale", problem.radius_scale),
            ("prior", problem.prior),
        ] {
            Refusal::NotFor { option: Mention::Any(name), job: "learn", advice }.unless(given.is_none())?;
        }
        self.check()
    }

    pub fn unused(&self, ball: Ball, spelling: Spelling) -> Vec<String> {
        let takes_zeta = self.delta.is_some() && ball == Ball::Kl;
        let zeta = Mention::Any("zeta").when(self.zeta.is_some() && !takes_zeta);
        spelling.unused([zeta], "the number of draws does not come from the theorem for KL")
    }
}
