//! The adversary's model, and episodes.

use pyo3::prelude::*;
use serde_json::json;

use super::bridge::{Run, detached};
use super::labels::array;
use super::log::NativeLog;
use super::memory::EitherPolicy;
use super::model::NativeModel;
use super::policy::NativePolicy;
use super::problem::{NativeProblem, exactly};
use crate::{Episodes, Exposure, Rollouts};

/// The totals as JSON, the worst-case model, the policy on it, and its values and then the columns of each state's exposure.
#[pyfunction]
pub(super) fn adversary<'py>(
    py: Python<'py>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    signal: &str,
    run: Run<'_>,
) -> PyResult<(String, NativeModel, NativePolicy, [Bound<'py, PyAny>; 5])> {
    let found = run.without_back_end(py, |solver| solver.adversary(&problem.0, policy.get(), signal))?;
    let model = problem.0.model();
    let mut totals = json!(found);
    totals["nominal"] = exactly(found.nominal);
    totals["about_states"] = json!(found.problem.about_states());
    let column = |cell: fn(&Exposure) -> f64| array(py, found.states.iter().map(cell));
    let arrays = [
        array(py, found.values.iter().flatten().copied()),
        array(py, found.states.iter().filter_map(|own| model.states.index_of(&own.state))),
        column(|own| own.harm),
        column(|own| own.nominal_visits),
        column(|own| own.worst_case_visits),
    ];
    Ok((totals.to_string(), NativeModel(found.problem.model().clone()), NativePolicy(found.policy), arrays))
}

#[pyfunction]
pub(super) fn chain(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    signal: &str,
    run: Run<'_>,
) -> PyResult<NativeModel> {
    Ok(NativeModel(run.without_back_end(py, |solver| solver.chain(&problem.0, policy.get(), signal))?.into()))
}

#[pyclass(frozen, name = "Episodes", module = "rcmdp._native")]
pub(super) struct NativeEpisodes(Episodes);

#[pyfunction]
pub(super) fn simulate(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    rollouts: (usize, u64, bool, Option<usize>),
    run: Run<'_>,
) -> PyResult<NativeEpisodes> {
    let (episodes, seed, record, max_steps) = rollouts;
    let rollouts = Rollouts::new(episodes).seed(seed).record(record);
    let rollouts = max_steps.into_iter().fold(rollouts, Rollouts::max_steps);
    run.without_back_end(py, |solver| solver.simulate(&problem.0, policy.get(), rollouts)).map(NativeEpisodes)
}

#[pymethods]
impl NativeEpisodes {
    /// The lengths, then each signal's totals.
    fn totals<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        let totals = self.0.totals.iter().map(|totals| array(py, totals.iter().copied()));
        [array(py, self.0.lengths.iter().map(|&length| length as i64))].into_iter().chain(totals).collect()
    }

    fn names(&self) -> Vec<&str> {
        self.0.names().collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    fn log(&self, py: Python<'_>) -> PyResult<NativeLog> {
        Ok(NativeLog(detached(py, || self.0.log())?.into()))
    }
}
