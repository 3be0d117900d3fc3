//! What the search needs from a model. It sees whole passes and a few numbers, and never a step or a table.

use crate::Result;
use crate::backend::{Reading, Tilt};
use crate::plan::Survey;

/// A policy with the values that would be reported for it.
pub(crate) struct Judged<P> {
    pub policy: P,
    pub values: Vec<f64>,
}

/// Passes over a randomised policy that is held where it is computed.
pub(crate) trait Climber {
    /// Holds the policy that runs begin from: the mix of [`Pricer`] if there is one, and otherwise the uniform.
    fn hold_base(&mut self) -> Result<()>;

    /// The value of each signal.
    fn evaluate(&mut self) -> Result<Vec<f64>>;

    /// The value of each signal, and the first-order change that each tilt would make in it.
    fn survey(&mut self, survey: Survey, tilts: &[Tilt]) -> Result<Reading>;

    /// More predictions from the last survey.
    fn predict(&mut self, tilts: &[Tilt]) -> Result<Vec<Vec<f64>>>;

    /// Applies a tilt, with the Q values and occupancies of the last survey.
    fn advance(&mut self, tilt: &Tilt) -> Result<()>;

    /// Drops each action with less than this share of the largest probability in its state.
    fn prune(&mut self, least: f64) -> Result<()>;

    /// Saves a copy of the held policy.
    fn keep(&mut self) -> Result<()>;

    /// Goes back to the saved copy.
    fn restore(&mut self) -> Result<()>;

    /// The transitions that one signal's backward pass sweeps, or work that takes as long.
    fn pass_work(&self) -> f64;

    /// The units of progress in such a pass.
    fn pass_units(&self) -> usize;

    /// Whether the occupancies that share out a tilt are smoothed estimates, and not the values' own derivatives.
    fn estimates_occupancies(&self) -> bool {
        false
    }
}

/// Value iteration on a weighted sum of the signals, where that is exact and so bounds every policy.
pub(crate) trait Pricer: Climber {
    /// Whether all signals see the same dynamics, so that a mix of policies has that mix of their values.
    fn is_linear(&self) -> bool;

    /// The relative rounding error of the values that the search's passes give.
    fn noise(&self) -> f64;

    fn optimum(&mut self, weights: &[f64]) -> Result<f64>;

    /// The same, and holds a policy that attains it.
    fn hold_greedy(&mut self, weights: &[f64]) -> Result<f64>;

    /// The same as it would be reported, with its rounding error. A device gets on with `work` meanwhile.
    fn judge_optimum_during(
        &mut self,
        weights: &[f64],
        work: &mut dyn FnMut(&mut dyn Pricer) -> Result<()>,
    ) -> Result<(f64, f64)>;

    /// Makes the base policy, and holds it: the greedy policies of some weights, mixed by occupancy in some shares.
    fn mix(&mut self, parts: &[(f64, &[f64])]) -> Result<()>;
}

pub(crate) trait Planner: Climber {
    type Policy;

    fn pricer(&mut self) -> Option<&mut dyn Pricer>;

    /// The held policy, in the form and with the values that would be reported.
    fn judge_held(&mut self) -> Result<Judged<Self::Policy>>;

    /// Whether [`Self::sharpen`] can be called.
    fn can_sharpen(&self) -> bool {
        false
    }

    /// Moves all passes to f64. Nothing that was held carries over.
    fn sharpen(&mut self) {}
}
