//! Collects transitions, checking each as it arrives.

use super::{Columns, Label, Model, PayoffKind, Weights};
use crate::Result;
use crate::error::require;
use crate::model::limits;

/// One line of a model: a state, an action, a next state and what goes with them.
#[derive(Clone, Debug)]
pub struct Transition {
    state: Label,
    action: Label,
    next_state: Label,
    weight: f64,
    step: Option<usize>,
    radius: Option<f64>,
    terminated: bool,
}

impl Transition {
    /// A transition with a probability, or with a count after [`ModelBuilder::counts`].
    pub fn new(
        state: impl Into<Label>,
        action: impl Into<Label>,
        next_state: impl Into<Label>,
        weight: f64,
    ) -> Self {
        let (state, action, next_state) = (state.into(), action.into(), next_state.into());
        Self { state, action, next_state, weight, step: None, radius: None, terminated: false }
    }

    /// The step, from 0, at which it applies. Give it for every transition or for none.
    #[must_use]
    pub fn step(self, step: usize) -> Self {
        Self { step: Some(step), ..self }
    }

    /// The radius of its row, in place of the problem's.
    #[must_use]
    pub fn radius(self, radius: f64) -> Self {
        Self { radius: Some(radius), ..self }
    }

    /// Whether it ends the episode.
    #[must_use]
    pub fn terminated(self, terminated: bool) -> Self {
        Self { terminated, ..self }
    }
}

/// How to understand a table of transitions, beyond what it says itself.
#[derive(Clone, Debug, Default)]
pub struct ModelOptions {
    pub(super) terminal: Vec<Label>,
    pub(super) kinds: Vec<(String, PayoffKind)>,
}

impl ModelOptions {
    /// No extra terminal states, and each signal of the first kind that fits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a state terminal, whatever rows it has.
    #[must_use]
    pub fn terminal(mut self, state: impl Into<Label>) -> Self {
        self.terminal.push(state.into());
        self
    }

    /// States the kind of a signal. Building fails if its payoffs do not fit that kind.
    #[must_use]
    pub fn payoff(mut self, signal: impl Into<String>, kind: PayoffKind) -> Self {
        self.kinds.push((signal.into(), kind));
        self
    }
}

/// Builds a [`Model`] from transitions, given in any order.
///
/// ```
/// use rcmdp::{ModelBuilder, Transition};
///
/// let mut builder = ModelBuilder::new(["reward", "cost"]);
/// builder.add(Transition::new("ill", "treat", "well", 0.8), &[1.0, 2.0])?;
/// builder.add(Transition::new("ill", "treat", "ill", 0.2), &[0.0, 2.0])?;
/// builder.add(Transition::new("ill", "wait", "ill", 1.0), &[0.0, 0.0])?;
/// let model = builder.build()?;
/// assert_eq!(model.states().len(), 2);
/// # Ok::<(), rcmdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModelBuilder {
    columns: Columns,
    options: ModelOptions,
}

impl ModelBuilder {
    /// Starts a model with these signals. The first is the reward.
    pub fn new(signals: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let signals = signals.into_iter().map(|name| (name.into(), Vec::new())).collect();
        Self { columns: Columns { signals, ..Columns::default() }, options: ModelOptions::default() }
    }

    /// Starts a model whose weights are counts, so that each row is divided by its total.
    pub fn counts(signals: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut builder = Self::new(signals);
        builder.columns.weights = Weights::Counts;
        builder
    }

    /// Sets the terminal states and the kinds of signals.
    #[must_use]
    pub fn options(self, options: ModelOptions) -> Self {
        Self { options, ..self }
    }

    /// Declares a state that no transition need mention. Without rows it is terminal.
    pub fn add_state(&mut self, state: impl Into<Label>) -> &mut Self {
        self.columns.state_labels.id(state.into());
        self
    }

    /// Adds a transition with one payoff for each signal.
    pub fn add(&mut self, transition: Transition, payoffs: &[f64]) -> Result<&mut Self> {
        let step = self.check(&transition, payoffs).map_err(|error| {
            let Transition { state, action, next_state, .. } = &transition;
            error.at(format_args!("state '{state}', action '{action}', next state '{next_state}'"))
        })?;
        let columns = &mut self.columns;
        if transition.radius.is_some() || !columns.radius.is_empty() {
            columns.radius.resize(columns.state.len(), f64::NAN);
            columns.radius.push(transition.radius.unwrap_or(f64::NAN));
        }
        columns.state.push(columns.state_labels.id(transition.state));
        columns.action.push(columns.action_labels.id(transition.action));
        columns.next.push(columns.state_labels.id(transition.next_state));
        columns.weight.push(transition.weight);
        columns.step.extend(step);
        columns.terminated.push(transition.terminated);
        columns.signals.iter_mut().zip(payoffs).for_each(|((_, column), &payoff)| column.push(payoff));
        Ok(self)
    }

    fn check(&self, transition: &Transition, payoffs: &[f64]) -> Result<Option<u32>> {
        let Columns { signals, state, step, .. } = &self.columns;
        require!(payoffs.len() == signals.len(), "{} payoffs for {} signals", payoffs.len(), signals.len());
        self.columns.check_weight(transition.weight)?;
        signals
            .iter()
            .zip(payoffs)
            .try_for_each(|((name, _), &payoff)| limits::check_payoff(name, payoff))?;
        transition.radius.map(limits::check_radius).transpose()?;
        require!(
            state.is_empty() || transition.step.is_none() == step.is_empty(),
            "give a step for every transition or for none"
        );
        transition.step.map(|step| limits::check_step(step.try_into().unwrap_or(i64::MAX))).transpose()
    }

    /// Checks the rows and returns the model.
    pub fn build(self) -> Result<Model> {
        self.columns.build(&self.options)
    }
}
