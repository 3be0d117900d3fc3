//! Collects transitions, checking each as it arrives.

use super::limits::MAX_PAYOFF;
use super::rounding::check_probability;
use super::{Faults, Interner, Label, Model, PayoffKind, assemble, column_key};
use crate::Result;
use crate::error::require;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Weights {
    #[default]
    Probabilities,
    Counts,
}

/// Transitions as parallel columns, in any order. An optional column is empty or as long as the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    pub state_labels: Interner,
    pub action_labels: Interner,
    pub state: Vec<u32>,
    pub action: Vec<u32>,
    pub next: Vec<u32>,
    pub weights: Weights,
    pub weight: Vec<f64>,
    /// The reward first.
    pub signals: Vec<(String, Vec<f64>)>,
    pub step: Vec<u32>,
    /// NaN where it is not given.
    pub radius: Vec<f64>,
    pub terminated: Vec<bool>,
    /// Which of several sampled models the transition belongs to.
    pub sample: Vec<u32>,
    /// Where in a text file it stands.
    pub line: Vec<u32>,
    pub unusable: Vec<(String, String)>,
}

impl Columns {
    /// Refuses a model that could not be read and sorted in the memory that there is.
    pub fn check_room(transitions: f64, signals: usize) -> Result<()> {
        super::limits::fits_in_memory("the model", transitions * (48 + 16 * signals) as f64)
    }

    pub fn check_weight(&self, weight: f64) -> Result<()> {
        if self.weights == Weights::Probabilities {
            return check_probability(weight);
        }
        require!(
            (0.0..=MAX_PAYOFF).contains(&weight),
            "the count is {weight}, but must be a number from 0 up"
        );
        Ok(())
    }

    pub fn check_payoff(name: &str, payoff: f64) -> Result<()> {
        require!(
            payoff.abs() <= MAX_PAYOFF,
            "{name} is {payoff:e}, but must be a number within ±{MAX_PAYOFF:e}"
        );
        Ok(())
    }

    pub fn check_radius(radius: f64) -> Result<()> {
        require!(
            radius.is_finite() && radius >= 0.0,
            "the radius is {radius}, but must be a number from 0 up"
        );
        Ok(())
    }

    pub fn check_step(step: i64) -> Result<u32> {
        let limit = super::limits::MAX_HORIZON;
        require!(
            (0..limit as i64).contains(&step),
            "the step is {step}, but must be from 0 and below {limit}"
        );
        Ok(step as u32)
    }

    pub fn build(self, options: &ModelOptions) -> Result<Model> {
        self.build_noting(options, &mut Faults::default())
    }

    /// The model means nothing if any fault was noted. A weight of NaN stands for one that was noted before.
    pub fn build_noting(self, options: &ModelOptions, faults: &mut Faults) -> Result<Model> {
        require!(!self.signals.is_empty(), "a model needs at least one signal, its reward");
        for (index, (name, _)) in self.signals.iter().enumerate() {
            let repeated =
                self.signals[..index].iter().any(|(other, _)| column_key(other) == column_key(name));
            require!(!repeated, "two signals are called '{name}'");
        }
        assemble::assemble(self, options, faults)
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
            .try_for_each(|((name, _), &payoff)| Columns::check_payoff(name, payoff))?;
        transition.radius.map(Columns::check_radius).transpose()?;
        require!(
            state.is_empty() || transition.step.is_none() == step.is_empty(),
            "give a step for every transition or for none"
        );
        transition.step.map(|step| Columns::check_step(step.try_into().unwrap_or(i64::MAX))).transpose()
    }

    /// Checks the rows and returns the model.
    pub fn build(self) -> Result<Model> {
        self.columns.build(&self.options)
    }
}
