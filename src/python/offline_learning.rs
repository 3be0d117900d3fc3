//! Learning from a log.

use pyo3::prelude::*;
use serde_json::json;

use super::bridge::{Run, choice};
use super::features::{NativeFeaturePolicy, Source};
use super::log::NativeLog;
use super::model::NativeModel;
use super::policy::NativePolicy;
use super::problem::{StartColumns, constraints, start_from};
use crate::Result;
use crate::offline::{OfflineProblem, OfflineProblemBuilder as Builder};

/// `rcmdp._offline.LogQuestion`: the flags of `rcmdp offline`.
#[derive(FromPyObject)]
pub(super) struct LogQuestion<'py> {
    radius: Vec<f64>,
    horizon: Option<usize>,
    start: Option<StartColumns<'py>>,
    discount: f64,
    at_least: Vec<(String, f64)>,
    at_most: Vec<(String, f64)>,
    worst_value: Vec<(String, f64)>,
    method: String,
    no_subsample: bool,
    seed: u64,
    /// In the order of [`NUMBERS`].
    numbers: [Option<f64>; 6],
}

const NUMBERS: [fn(Builder, f64) -> Builder; 6] = [
    Builder::ridge,
    Builder::bonus,
    Builder::caution,
    Builder::misspecification,
    Builder::epsilon,
    Builder::delta,
];

impl LogQuestion<'_> {
    /// What to do to a builder, which needs nothing more from Python.
    fn settings(self) -> Result<impl FnOnce(Builder) -> Builder + Send + use<>> {
        let (start, method) =
            (self.start.as_ref().map(start_from).transpose()?, choice("method", &self.method)?);
        let constraints = constraints(&self.at_least, &self.at_most);
        let Self { radius, horizon, discount, worst_value, no_subsample, seed, numbers, .. } = self;
        Ok(move |builder: Builder| {
            let builder =
                builder.radii(radius).discount(discount).method(method).subsample(!no_subsample).seed(seed);
            let builder =
                horizon.into_iter().fold(start.into_iter().fold(builder, Builder::start), Builder::horizon);
            let builder = constraints.into_iter().fold(builder, Builder::constraint);
            let builder = worst_value
                .into_iter()
                .fold(builder, |builder, (name, value)| builder.worst_value(name, value));
            numbers
                .into_iter()
                .zip(NUMBERS)
                .fold(builder, |builder, (number, set)| number.into_iter().fold(builder, set))
        })
    }
}

/// The values as JSON, the policy in one of its two forms, and whether Ctrl-C cut the search short.
type Learned = (String, Option<(NativePolicy, NativeModel)>, Option<NativeFeaturePolicy>, bool);

#[pyfunction]
pub(super) fn offline(
    py: Python<'_>,
    log: &NativeLog,
    source: Source<'_>,
    question: LogQuestion<'_>,
    run: Run,
) -> PyResult<Learned> {
    let (recipe, settings) = (source.recipe()?, question.settings()?);
    let (learned, interrupted) = run.stoppable(py, |solver, caller| {
        solver.offline(&settings(OfflineProblem::builder(log.0.clone(), recipe(&log.0, caller)?)).build()?)
    })?;
    let policy = &learned.solution.policy;
    let table = policy.table().map(|table| (NativePolicy(table.clone()), NativeModel(table.model.clone())));
    let function =
        policy.function().map(|function| NativeFeaturePolicy::new(&function.to_json())).transpose()?;
    Ok((json!(learned).to_string(), table, function, interrupted))
}
