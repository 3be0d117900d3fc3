//! The passes over a linear model. Signal 0 is the reward, and every signal is signed so that more is better.
//!
//! Besides [`Sweeper`], each back end has a function `fit`, from each step's
//! [`Samples`](crate::model::linear::Samples) to its [`Fit`](crate::model::linear::Fit).

use crate::Result;
use crate::model::linear::{Dynamics, Gains};

/// How a backward pass chooses among a node's rows. Ties go to the first.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Decision {
    /// By the probabilities that the pass already holds.
    Held,
    /// The highest Q value of one signal, before clipping.
    Best(usize),
    /// The highest `Q_0 - penalty (threshold - Q_last)₊`, after clipping.
    Rectified { threshold: f64, penalty: f64 },
}

/// One signal at one step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Backup {
    /// For each feature, `θ + discount ν`.
    pub weights: Vec<f64>,
    /// For each feature, the lowest `α` that attains `ν`, or infinity where `ν` is at its ceiling. Not set at the
    /// last step.
    pub levels: Vec<f64>,
    /// For each row, `φ · weights`, not clipped.
    pub q: Vec<f64>,
    /// For each node, the policy's mean of the clipped Q values.
    pub values: Vec<f64>,
}

/// The tables of a backward pass, allocated once and used again.
#[derive(Clone, Debug)]
pub(crate) struct Pass {
    /// By step, then row.
    pub policy: Vec<Vec<f64>>,
    /// By step, then signal.
    pub backups: Vec<Vec<Backup>>,
}

impl Pass {
    pub fn new(dynamics: &Dynamics, signals: usize) -> Self {
        let by_feature = vec![0.0; dynamics.dimension()];
        let backups = dynamics.nodes.iter().map(|nodes| {
            let blank = |_| Backup {
                weights: by_feature.clone(),
                levels: by_feature.clone(),
                q: vec![0.0; nodes.row_count()],
                values: vec![0.0; nodes.len()],
            };
            (0..signals).map(blank).collect()
        });
        let policy = dynamics.nodes.iter().map(|nodes| vec![0.0; nodes.row_count()]).collect();
        Self { policy, backups: backups.collect() }
    }
}

/// A linear model, uploaded once to the place where it is computed.
pub(crate) trait Sweeper: Send {
    /// Backs up the first `gains.len()` signals of the pass, from the last step of the gains to the first. Unless
    /// the decision is [`Decision::Held`], it also sets the policy.
    ///
    /// With `V` the next step's values and `m` the lowest of them and of [`Gains::worst`], feature `i` has
    /// `ν = max over α ≥ m of Σ_t μ_i(t) min(V(t), α) - radius_i (α - m)`. Where the gains are centred, `m` is
    /// taken from `V` and `α` before the sum, and added after it.
    ///
    /// A centred `ν` is also at most `m + (1 - radius_i) Σ_t μ_i(t) (V(t) - m)`. Every true law obeys that, whereas the
    /// maximum alone would skip the negative masses of an estimated one, and flatter it even at radius 0.
    fn sweep(&mut self, gains: &[Gains], decision: Decision, pass: &mut Pass) -> Result<()>;
}
