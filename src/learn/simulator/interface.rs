//! What a user implements to be learned from.

use std::fmt;

use crate::Random;
use crate::model::{Label, PayoffKind};

/// Any fault of a simulator's own. It is reported with the query that met it.
pub type SimulatorError = Box<dyn std::error::Error + Send + Sync>;

/// A row to draw from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// From 0.
    pub step: usize,
    /// One of the simulator's states.
    pub state: Label,
    /// One of that state's actions.
    pub action: Label,
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}, state '{}', action '{}'", self.step, self.state, self.action)
    }
}

/// One outcome of a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Draw {
    /// One of the simulator's states.
    pub next_state: Label,
    /// One for each signal.
    pub payoffs: Vec<f64>,
    /// Whether the episode ends here.
    pub terminated: bool,
}

impl Draw {
    /// An outcome after which the episode goes on, unless the next state has no actions.
    pub fn new(next_state: impl Into<Label>, payoffs: impl Into<Vec<f64>>) -> Self {
        Self { next_state: next_state.into(), payoffs: payoffs.into(), terminated: false }
    }

    /// Whether it ends the episode.
    #[must_use]
    pub fn terminated(self, terminated: bool) -> Self {
        Self { terminated, ..self }
    }
}

/// A signal that a simulator pays.
#[derive(Clone, Debug, PartialEq)]
pub struct SignalSpec {
    pub(super) name: String,
    pub(super) kind: PayoffKind,
    pub(super) range: Option<(f64, f64)>,
}

impl SignalSpec {
    /// The kind is stated because a sample cannot show it. Noise is averaged over each row for the kind row, and
    /// over each next state for next-state. For transition, every distinct payoff is an outcome of its own.
    pub fn new(name: impl Into<String>, kind: PayoffKind) -> Self {
        Self { name: name.into(), kind, range: None }
    }

    /// The lowest and highest payoff, which an epsilon needs. Include 0 if an episode can end early.
    #[must_use]
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }
}

/// A process that can be started from any step, state and action. Rows are drawn from in parallel.
pub trait Simulator: Sync {
    /// Every state that a draw may return.
    fn states(&self) -> Vec<Label>;

    /// The actions that a state offers at a step. With none it is terminal.
    fn actions(&self, step: usize, state: &Label) -> Vec<Label>;

    /// The reward, then any other signals.
    fn signals(&self) -> Vec<SignalSpec>;

    /// One outcome. A seed repeats a run if all randomness comes from `random`.
    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError>;

    /// Whether [`Self::draw_batch`] has a faster way than its default, and so should get a whole row at once.
    fn has_batch(&self) -> bool {
        false
    }

    /// The most draws to ask of a batch method at once, where its memory grows with them.
    fn batch_limit(&self) -> u64 {
        u64::MAX
    }

    /// Outcomes with how often each came up, `count` times in all. An outcome may be repeated.
    fn draw_batch(
        &self,
        query: &Query,
        count: u64,
        random: &mut Random,
    ) -> Result<Vec<(Draw, u64)>, SimulatorError> {
        (0..count).map(|_| Ok((self.draw(query, random)?, 1))).collect()
    }

    /// Every possible outcome of a row, if that is known. They stay within the adversary's reach even when they
    /// are never drawn.
    fn outcomes(&self, _query: &Query) -> Option<Vec<Draw>> {
        None
    }

    /// The radius of a row that has its own.
    fn radius(&self, _query: &Query) -> Option<f64> {
        None
    }

    /// Whether every step is alike, which allows [`Learner::pool`](crate::Learner::pool).
    fn is_stationary(&self) -> bool {
        false
    }
}
