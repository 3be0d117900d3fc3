//! Learning from a table or from a Python function.

use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::bridge::{Caller, Run};
use super::keywords::Keywords;
use super::labels::LabelColumn;
use super::model::NativeModel;
use super::problem::{NativeProblem, Question, Solved, solved};
use crate::{Draw, Label, Learner, Query, Random, Result, Sampled, SignalSpec, Simulator, SimulatorError};

type Signal = (String, String, Option<(f64, f64)>);

/// `rcmdp._simulator.Outline`. Its functions take the positions of a state and of one of that state's actions.
#[derive(FromPyObject)]
pub(super) struct Outline {
    states: Vec<String>,
    actions: Vec<Vec<String>>,
    signals: Vec<Signal>,
    stationary: bool,
    batch_limit: u64,
    draw: Py<PyAny>,
    outcomes: Option<Py<PyAny>>,
}

/// Next states, a row of payoffs for each, whether each terminates, and how often each came up.
type Batch<'py> =
    (LabelColumn<'py>, PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, bool>, PyReadonlyArray1<'py, u64>);

struct Function {
    outline: Arc<Outline>,
    signals: Vec<SignalSpec>,
    states: FxHashMap<Label, usize>,
    caller: Arc<Caller>,
}

impl Function {
    fn new(outline: Outline, caller: &Arc<Caller>) -> Result<Self> {
        let spec = |(name, kind, range): &Signal| {
            let spec =
                SignalSpec::new(name, kind.parse().map_err(|error: crate::Error| error.at("signals"))?);
            Ok(range.iter().fold(spec, |spec, &(low, high)| spec.range(low, high)))
        };
        Ok(Self {
            signals: outline.signals.iter().map(spec).collect::<Result<_>>()?,
            states: outline.states.iter().map(|state| state.as_str().into()).zip(0..).collect(),
            outline: outline.into(),
            caller: caller.clone(),
        })
    }

    /// Draws, given a count and a seed, and otherwise lists the outcomes.
    fn ask(&self, query: &Query, draws: Option<(u64, u64)>) -> Result<Vec<(Draw, u64)>> {
        let action = self.actions(query.step, &query.state).iter().position(|action| *action == query.action);
        let (place, outline) =
            ((query.step, self.states.get(&query.state).copied(), action), self.outline.clone());
        self.caller.ask(move |py| {
            let batch = match (draws, &outline.outcomes) {
                (None, Some(outcomes)) => outcomes.bind(py).call1((place,))?,
                _ => outline.draw.bind(py).call1((place, draws))?,
            };
            let (next_states, payoffs, terminated, counts): Batch = batch.extract()?;
            let (payoffs, terminated, counts) =
                (payoffs.as_array(), terminated.as_array(), counts.as_array());
            let lines = next_states.labels()?.into_iter().zip(payoffs.rows()).zip(terminated).zip(counts);
            let draws = lines.map(|(((next, paid), &ends), &count)| {
                (Draw::new(next, paid.to_vec()).terminated(ends), count)
            });
            Ok(draws.collect())
        })
    }
}

impl Simulator for Function {
    fn states(&self) -> Vec<Label> {
        self.states.keys().cloned().collect()
    }

    fn actions(&self, _: usize, state: &Label) -> Vec<Label> {
        let names = self.states.get(state).and_then(|&state| self.outline.actions.get(state));
        names.into_iter().flatten().map(|action| action.as_str().into()).collect()
    }

    fn signals(&self) -> Vec<SignalSpec> {
        self.signals.clone()
    }

    fn draw(&self, query: &Query, random: &mut Random) -> Result<Draw, SimulatorError> {
        let drawn = self.draw_batch(query, 1, random)?.into_iter().find(|(_, count)| *count > 0);
        Ok(drawn.ok_or("it gave no draw")?.0)
    }

    fn has_batch(&self) -> bool {
        true
    }

    fn batch_limit(&self) -> u64 {
        self.outline.batch_limit
    }

    fn draw_batch(
        &self,
        query: &Query,
        count: u64,
        random: &mut Random,
    ) -> Result<Vec<(Draw, u64)>, SimulatorError> {
        Ok(self.ask(query, Some((count, random.bits())))?)
    }

    fn outcomes(&self, query: &Query) -> Option<Vec<Draw>> {
        self.outline.outcomes.as_ref()?;
        // If this fails, the caller has the exception already, and the first draw ends the job.
        Some(self.ask(query, None).ok()?.into_iter().map(|(draw, _)| draw).collect())
    }

    fn is_stationary(&self) -> bool {
        self.outline.stationary
    }
}

#[pyclass(frozen, name = "Sampled", module = "rcmdp._native")]
pub(super) struct NativeSampled(Sampled);

#[pyfunction]
pub(super) fn sample_table(
    py: Python<'_>,
    truth: &NativeProblem,
    keywords: Keywords<'_>,
    run: Run<'_>,
) -> PyResult<NativeSampled> {
    let learner = Learner(keywords.learn()?);
    run.whole(py, |solver, _| learner.sample_table(&truth.0, &solver)).map(NativeSampled)
}

#[pyfunction]
pub(super) fn sample_simulator(
    py: Python<'_>,
    outline: Outline,
    question: Question<'_>,
    keywords: Keywords<'_>,
    run: Run<'_>,
) -> PyResult<NativeSampled> {
    let learner = Learner(keywords.learn()?);
    let horizon = question.horizon;
    let settings = question.settings()?;
    run.whole(py, |solver, caller| {
        learner.sample_over(&Function::new(outline, caller)?, horizon, settings, &solver)
    })
    .map(NativeSampled)
}

#[pymethods]
impl NativeSampled {
    fn model(&self) -> NativeModel {
        NativeModel(self.0.problem.model().clone())
    }

    /// What was drawn, and what the oracle is given, as JSON.
    fn outline(&self) -> String {
        let Sampled { per_row, total, margin, penalty, .. } = self.0;
        json!({"samples": per_row, "total_samples": total, "margin": margin, "penalty": penalty}).to_string()
    }

    fn solve(&self, py: Python<'_>, run: Run<'_>) -> PyResult<Solved> {
        run.stoppable(py, |solver, _| self.0.solve(&solver)).map(solved)
    }
}
