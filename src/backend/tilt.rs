//! One multiplicative update of every state's action probabilities.
//!
//! With `d_j` signal `j`'s occupancy of a state and `a_j` its running average, each plus [`UNREACHED`], an action has
//!
//! ```text
//! logit  = Σ_j pull[j] (d_j / Σ_i share[i] a_i + STRAY_SHARE) Q_j,   less the largest in its state
//! weight = max(probability exp(logit),  floor exp(min(0, boost logit + GRACE)))
//! ```
//!
//! and the weights are normalised. So the floor keeps a close call in play, whereas a dreadful action has
//! probability 0 until its advantage turns. With a floor of 0, actions at probability 0 take no part.

/// Added to occupancies, so that a state that is never reached still improves.
pub(crate) const UNREACHED: f64 = 1e-15;
/// A signal keeps this much say where its own adversary does not go, since a dreadful action would draw it there.
pub(crate) const STRAY_SHARE: f64 = 1e-3;
/// How far an action's logit at the full rate may lie below the best before its floor sinks.
pub(crate) const GRACE: f64 = 3.0;
/// `exp` of less counts as 0.
pub(crate) const LOWEST_LOGIT: f64 = -35.0;
/// A lower probability becomes 0. With [`LOWEST_LOGIT`], this keeps slow subnormal numbers out of f32.
pub(crate) const LEAST_PROBABILITY: f64 = 1e-20;
/// A function forgets this times the fourth root of the floor. On generated linear problems and the put, this
/// earned most of the rates and roots that were tried.
const FORGETTING: f64 = 0.3;

#[derive(Clone, Debug)]
pub(crate) struct Tilt {
    /// For each signal, per unit of that signal.
    pub pull: Vec<f64>,
    /// For each signal; these sum to 1.
    pub share: Vec<f64>,
    pub floor: f64,
    /// The full rate over this tilt's.
    pub boost: f64,
    /// Whether to tilt the uniform policy in place of the held one.
    pub afresh: bool,
}

impl Tilt {
    /// A tilt of the held policy that brings back no action.
    pub fn plain(pull: Vec<f64>, share: Vec<f64>) -> Self {
        Self { pull, share, floor: 0.0, boost: 1.0, afresh: false }
    }

    /// The share of the held logits that the tilt builds on.
    ///
    /// A function's logits must stay linear in the features, so it cannot have a floor. It forgets a little in its
    /// place, which likewise lets an action that was dropped early come back.
    pub fn kept_share(&self, is_function: bool) -> f64 {
        match (self.afresh, is_function) {
            (true, _) => 0.0,
            (false, true) => 1.0 - FORGETTING * self.floor.sqrt().sqrt(),
            (false, false) => 1.0,
        }
    }

    /// Whether actions at probability 0 take part, so that every row's Q value is needed.
    pub fn revives(&self) -> bool {
        self.afresh || self.floor > 0.0
    }
}
