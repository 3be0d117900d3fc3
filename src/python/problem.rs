//! Problems, and solving them.

use std::path::PathBuf;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::json;

use super::bridge::Run;
use super::keywords::Keywords;
use super::labels::{LabelColumn, owned};
use super::memory::{EitherPolicy, NativeMemoryPolicy};
use super::model::NativeModel;
use super::policy::NativePolicy;
use crate::model::{Ball, Coordinates, Coupling, Problem, ProblemBuilder, Start, ball_from_name};
use crate::request::{ProblemSettings, Thresholds};
use crate::{Result, Solution, io};

#[pyclass(frozen, name = "Problem", module = "rcmdp._native")]
pub(super) struct NativeProblem(pub Problem);

pub(super) type StartColumns<'py> = (LabelColumn<'py>, PyReadonlyArray1<'py, f64>);

/// `rcmdp._problem.Question`: all of a problem but its model.
#[derive(FromPyObject)]
pub(super) struct Question<'py> {
    pub horizon: Option<usize>,
    start: Option<StartColumns<'py>>,
    discount: f64,
    ball: String,
    is_coupled: bool,
    radius: f64,
    confidence: Option<f64>,
    radius_scale: Option<f64>,
    prior: Option<f64>,
    coordinates: Option<(LabelColumn<'py>, PyReadonlyArray2<'py, f64>)>,
    at_least: Vec<(String, f64)>,
    at_most: Vec<(String, f64)>,
    asked: Keywords<'py>,
}

pub(super) fn start_from((states, probabilities): &StartColumns<'_>) -> Result<Start> {
    let states: Vec<_> = states.labels()?.into_iter().zip(owned(probabilities)).collect();
    Ok(match &states[..] {
        [(state, 1.0)] => Start::state(state),
        _ => Start::Distribution(states),
    })
}

impl Question<'_> {
    /// What to do to a builder, which needs nothing more from Python.
    pub fn settings(&self) -> PyResult<impl FnOnce(ProblemBuilder) -> ProblemBuilder + Send + use<>> {
        let start = self.start.as_ref().map(start_from).transpose()?.unwrap_or_default();
        let place = |(states, points): &(LabelColumn, PyReadonlyArray2<f64>)| {
            let mut coordinates = Coordinates::new();
            for (state, point) in states.labels()?.into_iter().zip(points.as_array().rows()) {
                coordinates.add(state, &point.to_vec())?;
            }
            Ok(coordinates)
        };
        let coordinates = self.coordinates.as_ref().map(place).transpose();
        let coordinates = coordinates.map_err(|error: crate::Error| error.at("coordinates"))?;
        let settings = ProblemSettings {
            ball: ball_from_name(&self.ball, Ball::default())?,
            coupling: if self.is_coupled { Coupling::State } else { Coupling::Row },
            radius: self.radius,
            confidence: self.confidence,
            radius_scale: self.radius_scale,
            prior: self.prior,
            thresholds: Thresholds { at_least: self.at_least.clone(), at_most: self.at_most.clone() },
        };
        let (discount, asked, end_values) = (self.discount, self.asked.question()?, self.asked.end_values()?);
        Ok(move |builder: ProblemBuilder| {
            let builder = asked.apply(builder.discount(discount)).end_values(end_values);
            coordinates.into_iter().fold(settings.apply(builder).start(start), ProblemBuilder::coordinates)
        })
    }
}

#[pymethods]
impl NativeProblem {
    #[new]
    fn new(py: Python<'_>, model: &NativeModel, question: Question<'_>) -> PyResult<Self> {
        let builder = question.settings()?(Problem::over(model.0.clone(), question.horizon));
        Ok(Self(super::bridge::detached(py, || builder.build())?))
    }

    fn objective(&self) -> &str {
        self.0.objective()
    }

    /// The columns that are the bounds of its intervals, and so no signals.
    fn bounds(&self) -> Vec<&str> {
        let names = self.0.model().signals().enumerate();
        names.filter(|(column, _)| self.0.is_bound(*column)).map(|(_, (name, _))| name).collect()
    }

    /// The model as it is solved, with any radii from its counts.
    fn model(&self) -> NativeModel {
        NativeModel(self.0.model().clone())
    }

    /// The question on the posterior mean, if there are counts.
    fn posterior_mean(&self, py: Python<'_>) -> PyResult<Option<Self>> {
        super::bridge::detached(py, || {
            self.0.has_counts().then(|| self.0.posterior_mean().map(Self)).transpose()
        })
    }

    /// Whether a certificate can be had for its kind of question.
    fn is_plain(&self) -> bool {
        self.0.require_memory_support("").is_ok()
    }
}

#[pyfunction]
pub(super) fn read_start(path: PathBuf) -> PyResult<Vec<(String, f64)>> {
    let Start::Distribution(states) = io::read_start(path)? else { return Ok(Vec::new()) };
    Ok(states.into_iter().map(|(state, probability)| (state.to_string(), probability)).collect())
}

#[pyfunction]
pub(super) fn read_coordinates(path: PathBuf) -> PyResult<Vec<(String, Vec<f64>)>> {
    Ok(io::read_coordinates(path)?
        .points()
        .map(|(state, point)| (state.to_string(), point.to_vec()))
        .collect())
}

/// The state, the signal and the value of each line.
#[pyfunction]
pub(super) fn read_end_values(path: PathBuf) -> PyResult<Vec<(String, String, f64)>> {
    let lines = io::read_end_values(path)?.lines.into_iter();
    Ok(lines.map(|(state, signal, value)| (state.to_string(), signal, value)).collect())
}

/// A number as JSON. That has none for infinity, so it goes as text, which Python's `float` reads.
pub(super) fn exactly(number: f64) -> serde_json::Value {
    if number.is_finite() { json!(number) } else { json!(number.to_string()) }
}

fn values<P>(solution: &Solution<P>) -> String {
    let mut values = json!(solution);
    values["reward"] = exactly(solution.reward);
    solution.error.into_iter().for_each(|error| values["error"] = exactly(error));
    solution
        .restriction
        .iter()
        .for_each(|own| values["restriction"]["unrestricted"] = exactly(own.unrestricted));
    for (index, constraint) in solution.constraints.iter().enumerate() {
        let own = &mut values["constraints"][index];
        (own["value"], own["attainable"]) = (exactly(constraint.value), exactly(constraint.attainable));
        constraint.error.into_iter().for_each(|error| own["error"] = exactly(error));
    }
    values.to_string()
}

/// The values as JSON, the policy, and whether Ctrl-C cut the search short.
pub(super) type Solved<P = NativePolicy> = (String, P, bool);

pub(super) fn solved((solution, interrupted): (Solution, bool)) -> Solved {
    (values(&solution), NativePolicy(solution.policy), interrupted)
}

fn save_frontier<P>(path: Option<PathBuf>, problem: &Problem, solution: Solution<P>) -> Result<Solution<P>> {
    let wanted = path.zip(solution.certificate.as_ref());
    wanted
        .map(|(path, certificate)| io::write_frontier_of(&path, &certificate.frontier, problem.minimizes()))
        .transpose()?;
    Ok(solution)
}

#[pyfunction]
pub(super) fn solve(
    py: Python<'_>,
    problem: &NativeProblem,
    frontier_out: Option<PathBuf>,
    run: Run<'_>,
) -> PyResult<Solved> {
    run.stoppable(py, |solver, _| save_frontier(frontier_out, &problem.0, solver.solve(&problem.0)?))
        .map(solved)
}

#[pyfunction]
pub(super) fn solve_with_memory(
    py: Python<'_>,
    problem: &NativeProblem,
    frontier_out: Option<PathBuf>,
    run: Run<'_>,
) -> PyResult<Solved<NativeMemoryPolicy>> {
    let (solution, interrupted) = run.stoppable(py, |solver, _| {
        save_frontier(frontier_out, &problem.0, solver.solve_with_memory(&problem.0)?)
    })?;
    Ok((values(&solution), NativeMemoryPolicy(solution.policy), interrupted))
}

#[pyfunction]
pub(super) fn evaluate(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    run: Run<'_>,
) -> PyResult<String> {
    let judged = run.whole(py, |solver, _| solver.evaluate_any(&problem.0, policy.get()))?;
    Ok(values(&judged))
}
