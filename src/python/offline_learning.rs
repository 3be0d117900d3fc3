//! Learning from a log.

use pyo3::prelude::*;
use serde_json::json;

use super::bridge::Run;
use super::features::{NativeFeaturePolicy, Source};
use super::keywords::Keywords;
use super::log::NativeLog;
use super::model::NativeModel;
use super::policy::NativePolicy;
use super::problem::{StartColumns, start_from};
use crate::offline::{OfflineProblem, OfflineProblemBuilder};

/// The values as JSON, the policy in one of its two forms, and whether Ctrl-C cut the search short.
type Learned = (String, Option<(NativePolicy, NativeModel)>, Option<NativeFeaturePolicy>, bool);

#[pyfunction]
pub(super) fn offline(
    py: Python<'_>,
    log: &NativeLog,
    source: Source<'_>,
    start: Option<StartColumns<'_>>,
    keywords: Keywords<'_>,
    run: Run<'_>,
) -> PyResult<Learned> {
    let options = keywords.offline()?;
    options.check()?;
    let recipe = source.recipe()?;
    let start = start.as_ref().map(start_from).transpose()?;
    let (learned, interrupted) = run.stoppable(py, |solver, caller| {
        let builder = OfflineProblem::builder(log.0.clone(), recipe(&log.0, caller)?).options(&options);
        solver.offline(&start.into_iter().fold(builder, OfflineProblemBuilder::start).build()?)
    })?;
    let policy = &learned.solution.policy;
    let table = policy.table().map(|table| (NativePolicy(table.clone()), NativeModel(table.model.clone())));
    let function =
        policy.function().map(|function| NativeFeaturePolicy::new(&function.to_json())).transpose()?;
    Ok((json!(learned).to_string(), table, function, interrupted))
}
