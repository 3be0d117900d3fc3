//! Collects transitions, checking each as it arrives.

use super::{BOUND_NAMES, Columns, Label, Model, ModelOptions, Weights};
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
    interval: Option<[f64; 2]>,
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
        Self {
            state,
            action,
            next_state,
            weight,
            step: None,
            radius: None,
            interval: None,
            terminated: false,
        }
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

    /// Its bounds under [`Ball::Interval`](super::Ball::Interval). Give them for every transition or for none. They
    /// become the model's last two columns, `lower` and `upper`.
    #[must_use]
    pub fn interval(self, lower: f64, upper: f64) -> Self {
        Self { interval: Some([lower, upper]), ..self }
    }

    /// Whether it ends the episode.
    #[must_use]
    pub fn terminated(self, terminated: bool) -> Self {
        Self { terminated, ..self }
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
    bounds: [Vec<f64>; 2],
    options: ModelOptions,
}

impl ModelBuilder {
    /// Starts a model with these signals. The first is the reward.
    pub fn new(signals: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let signals = signals.into_iter().map(|name| (name.into(), Vec::new())).collect();
        Self {
            columns: Columns { signals, ..Columns::default() },
            bounds: Default::default(),
            options: ModelOptions::default(),
        }
    }

    /// Starts a model whose weights are counts, so that each row is divided by its total.
    pub fn counts(signals: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut builder = Self::new(signals);
        builder.columns.weights = Weights::Counts;
        builder
    }

    /// Starts a model that has only [intervals](Transition::interval), and ignores the weights. Each row's nominal law
    /// lies the same share of the way from every lower bound to its upper one.
    pub fn intervals(signals: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut builder = Self::new(signals);
        builder.columns.weights = Weights::Intervals;
        builder
    }

    /// Sets the terminal states and the kinds of signals.
    #[must_use]
    pub fn options(self, options: ModelOptions) -> Self {
        Self { options, ..self }
    }

    /// Whether the first signal is the reward.
    pub(crate) fn with_reward(mut self, has_reward: bool) -> Self {
        self.columns.lacks_reward = !has_reward;
        self
    }

    /// Declares a state that no transition need mention. Without rows it is terminal.
    pub fn add_state(&mut self, state: impl Into<Label>) -> &mut Self {
        self.columns.state_labels.id(state.into());
        self
    }

    /// Adds a transition with one payoff for each signal. A reward of minus infinity forbids its action in its state, as
    /// does an infinite payoff in another signal.
    pub fn add(&mut self, transition: Transition, payoffs: &[f64]) -> Result<&mut Self> {
        let step = self.check(&transition, payoffs).map_err(|error| {
            let Transition { state, action, next_state, .. } = &transition;
            error.at(format_args!("state '{state}', action '{action}', next state '{next_state}'"))
        })?;
        self.bounds
            .iter_mut()
            .zip(transition.interval.into_iter().flatten())
            .for_each(|(side, bound)| side.push(bound));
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
        self.columns.weights.check(transition.weight)?;
        for (index, ((name, _), &payoff)) in signals.iter().zip(payoffs).enumerate() {
            let is_reward = index == 0 && !self.columns.lacks_reward;
            if !payoff.is_infinite() || is_reward && payoff > 0.0 {
                limits::check_payoff(name, payoff)?;
            }
        }
        transition.radius.map(limits::check_radius).transpose()?;
        require!(
            state.is_empty() || transition.step.is_none() == step.is_empty(),
            "give a step for every transition or for none"
        );
        require!(
            state.is_empty() || transition.interval.is_none() == self.bounds[0].is_empty(),
            "give an interval for every transition or for none"
        );
        let mut bounds = BOUND_NAMES.into_iter().zip(transition.interval.into_iter().flatten());
        bounds.try_for_each(|(name, bound)| limits::check_payoff(name, bound))?;
        transition.step.map(|step| limits::check_step(step.try_into().unwrap_or(i64::MAX))).transpose()
    }

    /// Checks the rows and returns the model.
    pub fn build(mut self) -> Result<Model> {
        let bounds = BOUND_NAMES.map(String::from).into_iter().zip(self.bounds);
        self.columns.signals.extend(bounds.filter(|(_, side)| !side.is_empty()));
        self.columns.build(&self.options)
    }
}
