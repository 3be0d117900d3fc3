//! What the user says about a table of transitions.

use super::{Label, PayoffKind, Sense};

/// A model checker's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum ModelFormat {
    /// PRISM's explicit files: a .tra with those that share its stem, or a .pexp
    Prism,
    /// Storm's direct encoding
    Drn,
    /// The unified Markov binary format
    Umb,
    /// The text of bmdp-tool
    Bmdp,
}

/// How to understand a table of transitions, beyond what it says itself.
#[derive(Clone, Debug, Default)]
pub struct ModelOptions {
    pub(crate) terminal: Vec<Label>,
    pub(crate) kinds: Vec<(String, PayoffKind)>,
    pub(crate) step_column: Option<String>,
    pub(crate) format: Option<ModelFormat>,
    pub(crate) counted: Vec<(String, Sense)>,
}

impl ModelOptions {
    /// No extra terminal states, and each signal of the first kind that fits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a state terminal, whatever rows it has. In a model checker's file, a label stands for all its states.
    #[must_use]
    pub fn terminal(mut self, state: impl Into<Label>) -> Self {
        self.terminal.push(state.into());
        self
    }

    /// Takes a column of a file, such as `age`, as the step. Steps are counted from its lowest value.
    #[must_use]
    pub fn step_column(self, name: impl Into<String>) -> Self {
        Self { step_column: Some(name.into()), ..self }
    }

    /// The format of a file whose name does not say.
    #[must_use]
    pub fn format(self, format: ModelFormat) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Says that a column of a file will be maximised or floored, or else minimised or capped. An infinite payoff on its
    /// bad side then forbids an action, as `-inf` in the reward always does.
    #[must_use]
    pub fn counted(mut self, signal: impl Into<String>, sense: Sense) -> Self {
        self.counted.push((signal.into(), sense));
        self
    }

    /// States the kind of a signal. Building fails if its payoffs do not fit that kind.
    #[must_use]
    pub fn payoff(mut self, signal: impl Into<String>, kind: PayoffKind) -> Self {
        self.kinds.push((signal.into(), kind));
        self
    }
}
