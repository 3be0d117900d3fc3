//! Markov policies: a distribution over actions for each step and state.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Label, Layer, Model, PolicyBuilder, Problem, limits};
use crate::Result;

/// What a policy does at one step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rule {
    /// For each node, which of its rows is taken, counted from its first. Anything at a terminal node.
    Deterministic(Vec<u32>),
    /// For each row, the probability that it is taken.
    Randomised(Vec<f64>),
}

impl Rule {
    /// Scales each node's weights to sum to 1.
    pub fn normalised(layer: &Layer, mut weights: Vec<f64>) -> Self {
        for node in 0..layer.first_row.len() - 1 {
            let own = &mut weights[layer.rows(node)];
            let total: f64 = own.iter().sum();
            own.iter_mut().for_each(|weight| *weight /= total);
        }
        Self::Randomised(weights)
    }

    /// The probability that `node` takes `row`, which is one of its rows.
    #[inline]
    pub fn probability(&self, layer: &Layer, node: usize, row: usize) -> f64 {
        match self {
            Self::Deterministic(choice) => f64::from(row == (layer.first_row[node] + choice[node]) as usize),
            Self::Randomised(probability) => probability[row],
        }
    }

    /// The probability of every row.
    pub fn probabilities<'a>(&'a self, layer: &'a Layer) -> impl Iterator<Item = f64> + 'a {
        let nodes = 0..layer.first_row.len() - 1;
        nodes.flat_map(move |node| layer.rows(node).map(move |row| self.probability(layer, node, row)))
    }
}

/// One line of a policy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The step, from 0; `None` in a stationary policy.
    pub step: Option<usize>,
    /// The state.
    pub state: Label,
    /// The action.
    pub action: Label,
    /// The probability of taking it, above 0.
    pub probability: f64,
}

/// A distribution over the available actions for each step and state.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) model: Arc<Model>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) stationary: bool,
}

impl Policy {
    /// Refuses a deterministic policy for each step that would not fit in memory.
    pub(crate) fn check_room_for_choices(problem: &Problem) -> Result<()> {
        limits::fits_in_memory("the policy", problem.over_steps(|layer| 4 * layer.first_row.len() + 64))
    }

    /// The same for a randomised one.
    pub(crate) fn check_room_for_probabilities(problem: &Problem) -> Result<()> {
        limits::fits_in_memory("the policy", problem.over_steps(|layer| 8 * layer.row_count() + 64))
    }

    /// From a rule for each step of the problem.
    pub(crate) fn new(problem: &Problem, rules: Vec<Rule>) -> Self {
        Self { model: problem.model().clone(), rules, stationary: false }
    }

    /// From one rule for all steps of a stationary model.
    pub(crate) fn stationary(problem: &Problem, rule: Rule) -> Self {
        Self { model: problem.model().clone(), rules: vec![rule], stationary: true }
    }

    /// The policy that takes every available action equally often.
    pub fn uniform(problem: &Problem) -> Self {
        let rule = |layer: &Layer| Rule::normalised(layer, vec![1.0; layer.row_count()]);
        if problem.model().stationary {
            Self::stationary(problem, rule(problem.layer(0)))
        } else {
            Self::new(problem, problem.layers().iter().map(rule).collect())
        }
    }

    /// The number of steps that it covers; `None` if it is the same at every step.
    pub fn steps(&self) -> Option<usize> {
        (!self.stationary).then_some(self.rules.len())
    }

    /// The actions that it may take, with their probabilities. Empty in a terminal state; `None` for a step or
    /// state that it does not cover.
    pub fn distribution(&self, step: usize, state: impl Into<Label>) -> Option<Vec<(Label, f64)>> {
        let node = self.model.states.index_of(&state.into())?;
        self.steps().is_none_or(|steps| step < steps).then(|| self.actions_at(step, node).collect())
    }

    /// Every line with a probability above 0, by step, state and action.
    pub fn choices(&self) -> impl Iterator<Item = Choice> + '_ {
        let places =
            (0..self.rules.len()).flat_map(|step| (0..self.model.states.len()).map(move |node| (step, node)));
        places.flat_map(move |(step, node)| {
            self.actions_at(step, node).map(move |(action, probability)| Choice {
                step: self.steps().map(|_| step),
                state: self.model.states.at(node),
                action,
                probability,
            })
        })
    }

    fn actions_at(&self, step: usize, node: usize) -> impl Iterator<Item = (Label, f64)> + '_ {
        let (layer, rule) = (self.model.layer(step), self.rule(step));
        let taken = layer.rows(node).map(move |row| (row, rule.probability(layer, node, row)));
        taken.filter(|(_, p)| *p > 0.0).map(|(row, p)| (self.model.actions.at(layer.action[row] as usize), p))
    }

    pub(crate) fn rule(&self, step: usize) -> &Rule {
        &self.rules[if self.stationary { 0 } else { step }]
    }

    /// Whether its rules index the rows of `problem` as they are.
    fn fits(&self, problem: &Problem) -> bool {
        Arc::ptr_eq(&self.model, problem.model())
            && self.steps().is_none_or(|steps| steps == problem.horizon())
    }

    /// Itself if it fits the problem, and otherwise a copy that does.
    pub(crate) fn fitted_to(&self, problem: &Problem) -> Result<Cow<'_, Self>> {
        if self.fits(problem) { Ok(Cow::Borrowed(self)) } else { self.transfer(problem).map(Cow::Owned) }
    }

    /// The same choices, matched by label to the rows of another problem.
    fn transfer(&self, problem: &Problem) -> Result<Self> {
        let mut builder = PolicyBuilder::new(problem);
        for Choice { step, state, action, probability } in self.choices() {
            builder.add(step, state, action, probability)?;
        }
        builder.build()
    }
}
