//! The traits that algorithms are written against.
//!
//! A back end offers whole passes over the horizon. It owns its tables, and only a few scalars cross this
//! boundary in an iteration. Signal 0 is the reward and signal `k + 1` belongs to constraint `k`. Every value is
//! a worst case from the start distribution, in the user's units but signed so that more is better.

pub(crate) mod linear;

use std::time::Duration;

pub(crate) mod memory;

use crate::Result;
use crate::model::Policy;

/// Added to occupancies in a [`Step`], so that a state that is never reached still improves.
pub(crate) const UNREACHED: f64 = 1e-15;

/// One multiplicative update of every state's action probabilities.
///
/// With `d` the occupancy and `a` its running average, each plus [`UNREACHED`], an action's probability is
/// multiplied by `exp(Σ_j pull[j] d_j Q_j / Σ_j share[j] a_j)`. It is then raised to at least `floor` times the
/// largest in its state, and the state is normalised. With a floor of 0, an action at 0 stays there.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// For each signal, per unit of that signal.
    pub pull: Vec<f64>,
    /// For each signal; these sum to 1.
    pub share: Vec<f64>,
    pub floor: f64,
}

/// One outcome of a row under its worst law.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Diversion {
    pub node: usize,
    /// The listed entry that it is, unless the adversary chose the node.
    pub entry: Option<usize>,
    pub probability: f64,
}

/// The passes of the policy oracle, over a randomised policy that the back end holds.
///
/// [`Self::restart`] comes first. An iteration is then `backward`, `forward`, any number of `predict`, `advance`.
pub(crate) trait Search: Send {
    /// Makes the held policy uniform, and allocates the tables on first use.
    fn restart(&mut self) -> Result<()>;

    /// The value of each signal under the held policy. Keeps each row's Q value and dual solution.
    fn backward(&mut self) -> Result<Vec<f64>>;

    /// Finds each signal's state occupancy `d`, undiscounted, under that signal's own worst case, and updates its
    /// running average to `inertia * a + (1 - inertia) * d`. A terminal state's occupancy is never used.
    fn forward(&mut self, inertia: f64) -> Result<()>;

    /// The first-order change that a step would make in each signal: the sum over steps, states and actions of
    /// `discount^h d_j Q_j` times the change in probability. Reads no transitions.
    fn predict(&mut self, step: &Step) -> Result<Vec<f64>>;

    /// Applies a step to the held policy.
    fn advance(&mut self, step: &Step) -> Result<()>;

    /// Sets to 0 each probability below `least` times the largest in its state, and normalises.
    fn prune(&mut self, least: f64) -> Result<()>;

    /// Saves a copy of the held policy.
    fn keep(&mut self) -> Result<()>;

    /// Goes back to the saved copy.
    fn restore(&mut self) -> Result<()>;
}

/// A problem, uploaded once to the place where it is computed.
///
/// The passes here need no table that grows with the horizon beyond the policy, and leave the held policy alone.
pub(crate) trait Backend: Search {
    /// Robust value iteration on the one signal `Σ_j weights[j] signal_j`, against one adversary. Weights are not
    /// negative and not all 0. An unlisted move earns that same sum of each signal's unlisted payoff.
    fn optimum(&mut self, weights: &[f64]) -> Result<f64>;

    /// [`Self::optimum`] with a deterministic policy that attains it. Ties go to the first action.
    fn greedy(&mut self, weights: &[f64]) -> Result<(f64, Policy)>;

    /// The value of each signal under a policy, each against its own adversary.
    fn evaluate(&mut self, policy: &Policy) -> Result<Vec<f64>>;

    /// Reads the held policy, normalised in f64.
    fn held_policy(&mut self) -> Result<Policy>;

    /// The time of [`Self::optimum`] by a device's own clock, where there is one.
    fn time_on_device(&mut self, _weights: &[f64]) -> Result<Option<Duration>> {
        Ok(None)
    }
}
