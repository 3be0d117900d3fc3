//! Markov policies, to and from columns.

use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::bridge::detached;
use super::labels::{LabelColumn, array, owned};
use super::model::NativeModel;
use super::problem::NativeProblem;
use crate::error::{invalid, require};
use crate::io;
use crate::model::{Policy, PolicyBuilder, Rule, limits};

#[pyclass(frozen, name = "Policy", module = "rcmdp._native")]
pub(super) struct NativePolicy(pub Policy);

/// One step: which of its actions each state takes, or a probability for each state and available action.
#[derive(FromPyObject)]
enum SavedRule<'py> {
    Deterministic(PyReadonlyArray1<'py, u32>),
    Randomised(PyReadonlyArray1<'py, f64>),
}

impl NativePolicy {
    /// The action's position and the probability of each choice in one place.
    fn choices(&self, step: usize, node: usize) -> impl Iterator<Item = (u32, f64)> + '_ {
        let (layer, rule) = (self.0.model.layer(step), self.0.rule(step));
        let all = layer.rows(node).map(move |row| (layer.action[row], rule.probability(layer, node, row)));
        all.filter(|(_, probability)| *probability > 0.0)
    }
}

#[pymethods]
impl NativePolicy {
    #[new]
    fn new(
        py: Python<'_>,
        problem: &NativeProblem,
        steps: Option<PyReadonlyArray1<'_, i64>>,
        states: LabelColumn<'_>,
        actions: LabelColumn<'_>,
        probabilities: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Self> {
        let lines = states.labels()?.into_iter().zip(actions.labels()?).zip(owned(&probabilities));
        let mut steps = steps.as_ref().map(owned).unwrap_or_default().into_iter();
        let build = || {
            let mut builder = PolicyBuilder::new(&problem.0);
            for ((state, action), probability) in lines {
                let step = steps.next().map(limits::check_step).transpose()?;
                builder.add(step.map(|step| step as usize), state, action, probability)?;
            }
            builder.build()
        };
        detached(py, || build().map_err(|error| error.at("policy"))).map(Self)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, problem: &NativeProblem) -> PyResult<Self> {
        detached(py, || io::read_policy(path, &problem.0)).map(Self)
    }

    /// The inverse of `rules`.
    #[staticmethod]
    fn restore(model: &NativeModel, rules: Vec<SavedRule<'_>>, stationary: bool) -> PyResult<Self> {
        let model = model.0.clone();
        let restore = |(step, saved): (usize, &SavedRule)| {
            let misfit = || invalid!("step {step} of the saved policy does not fit its model");
            let layer = model.layers.get(model.layer_index(step)).ok_or_else(misfit)?;
            let (fits, rule) = match saved {
                SavedRule::Deterministic(choices) => {
                    let mut choices = owned(choices);
                    let is_row = |(node, &own): (usize, &u32)| (own as usize) < layer.rows(node).len().max(1);
                    let fits = choices.len() == model.states.len() && choices.iter().enumerate().all(is_row);
                    choices.resize(model.node_count(), 0);
                    (fits, Rule::Deterministic(choices))
                }
                SavedRule::Randomised(weights) => {
                    (weights.as_array().len() == layer.row_count(), Rule::Randomised(owned(weights)))
                }
            };
            require!(fits, "{}", misfit());
            Ok(rule)
        };
        let rules = rules.iter().enumerate().map(restore).collect::<crate::Result<_>>()?;
        Ok(Self(Policy { model, rules, stationary }))
    }

    fn rules<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        let saved = |(step, rule): (usize, &Rule)| match rule {
            Rule::Deterministic(choices) => {
                let live = |node: usize| u32::from(!self.0.model.layer(step).rows(node).is_empty());
                array(py, (0..self.0.model.states.len()).map(|node| live(node) * choices[node]))
            }
            Rule::Randomised(probabilities) => array(py, probabilities.iter().copied()),
        };
        self.0.rules.iter().enumerate().map(saved).collect()
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || io::write_policy(path, &self.0))
    }

    fn steps(&self) -> Option<usize> {
        self.0.steps()
    }

    fn is_deterministic(&self) -> bool {
        let certain = |rule: &Rule| match rule {
            Rule::Deterministic(_) => true,
            Rule::Randomised(probabilities) => probabilities.iter().all(|&p| p == 0.0 || p == 1.0),
        };
        self.0.rules.iter().all(certain)
    }

    fn distribution(&self, step: usize, state: usize) -> Option<Vec<(u32, f64)>> {
        let covered = self.0.steps().is_none_or(|steps| step < steps) && state < self.0.model.states.len();
        covered.then(|| self.choices(step, state).collect())
    }

    /// The step, state, action and probability of every choice.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<[Bound<'py, PyAny>; 4]> {
        let states = self.0.model.states.len();
        let places = || (0..self.0.rules.len()).flat_map(|step| (0..states).map(move |node| (step, node)));
        let lines = || {
            places().flat_map(|(step, node)| self.choices(step, node).map(move |(a, p)| (step, node, a, p)))
        };
        limits::fits_in_memory("the policy's lines", 40.0 * lines().count() as f64)?;
        Ok([
            array(py, lines().map(|line| line.0 as i32)),
            array(py, lines().map(|line| line.1 as i32)),
            array(py, lines().map(|line| line.2 as i32)),
            array(py, lines().map(|line| line.3)),
        ])
    }
}
