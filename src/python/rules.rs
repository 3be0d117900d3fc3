//! The request's rules and words, for the package to use before or after a job.

use pyo3::prelude::*;

use super::keywords::Keywords;
use crate::model::{Coupling, ball_name};
use crate::request::{self, Spelling};

/// The ball's name, the radius, and whether the rows of a state share that.
#[pyfunction]
pub(super) fn settle_problem(
    keywords: Keywords<'_>,
    has_horizon: bool,
    has_coordinates: bool,
    varied: Vec<String>,
) -> PyResult<(String, f64, bool)> {
    keywords.question()?.check(has_horizon, !keywords.end_values()?.lines.is_empty())?;
    let settings = keywords.problem()?.settle(has_coordinates, &varied)?;
    Ok((ball_name(settings.ball), settings.radius, settings.coupling == Coupling::State))
}

#[pyfunction]
pub(super) fn sets_in_full(keywords: Keywords<'_>, values: Vec<String>) -> PyResult<Vec<String>> {
    Ok(keywords.problem()?.in_full(&values))
}

#[pyfunction]
pub(super) fn check_learning(keywords: Keywords<'_>, has_horizon: bool) -> PyResult<()> {
    Ok(keywords.learn()?.check_beside(&keywords.problem()?, has_horizon)?)
}

#[pyfunction]
pub(super) fn check_decision(
    keywords: Keywords<'_>,
    has_report: bool,
    has_baseline: bool,
    renormalises: bool,
) -> PyResult<()> {
    keywords.decision()?.check(&keywords.problem()?, &keywords.search()?, has_report, has_baseline)?;
    Ok(request::check_renormalising(renormalises, has_baseline)?)
}

#[pyfunction]
pub(super) fn check_draws(keywords: Keywords<'_>) -> PyResult<()> {
    Ok(keywords.posterior()?.draws(&keywords.problem()?).map(drop)?)
}

#[pyfunction]
pub(super) fn check_sweep(keywords: Keywords<'_>, has_baseline: bool, renormalises: bool) -> PyResult<()> {
    keywords.problem()?.check_prior(&[], false)?;
    Ok(request::check_renormalising(renormalises, has_baseline)?)
}

#[pyfunction]
pub(super) fn check_feature_sources(given: usize) -> PyResult<()> {
    Ok(request::check_feature_sources(given)?)
}

#[pyfunction]
pub(super) fn check_simulated_signal(has_signal: bool, under_worst_case: bool) -> PyResult<()> {
    Ok(request::check_simulated_signal(has_signal, under_worst_case)?)
}

#[pyfunction]
pub(super) fn describe_gap_share(share: f64, can_certify: bool) -> String {
    request::describe_gap_share(share, can_certify, Spelling::Python)
}
