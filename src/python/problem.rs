//! Problems, and solving them.

use std::path::PathBuf;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::json;

use super::bridge::Run;
use super::labels::{LabelColumn, owned};
use super::memory::{EitherPolicy, NativeMemoryPolicy};
use super::model::NativeModel;
use super::policy::NativePolicy;
use crate::model::{Ball, Coordinates, Problem, ProblemBuilder, Start, ball_from_name};
use crate::request::{ProblemSettings, Thresholds};
use crate::{AnyPolicy, Result, Solution, io};

#[pyclass(frozen, name = "Problem", module = "rcmdp._native")]
pub(super) struct NativeProblem(pub Problem);

pub(super) type StartColumns<'py> = (LabelColumn<'py>, PyReadonlyArray1<'py, f64>);

/// `rcmdp._problem.Question`: all of a problem but its model.
#[derive(FromPyObject)]
pub(super) struct Question<'py> {
    pub horizon: usize,
    start: Option<StartColumns<'py>>,
    discount: f64,
    ball: String,
    radius: f64,
    confidence: Option<f64>,
    coordinates: Option<(LabelColumn<'py>, PyReadonlyArray2<'py, f64>)>,
    at_least: Vec<(String, f64)>,
    at_most: Vec<(String, f64)>,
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
    pub fn settings(&self) -> Result<impl FnOnce(ProblemBuilder) -> ProblemBuilder + Send + use<>> {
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
            discount: self.discount,
            ball: ball_from_name(&self.ball, Ball::default())?,
            radius: self.radius,
            confidence: self.confidence,
            thresholds: Thresholds { at_least: self.at_least.clone(), at_most: self.at_most.clone() },
        };
        Ok(move |builder: ProblemBuilder| {
            coordinates.into_iter().fold(settings.apply(builder).start(start), ProblemBuilder::coordinates)
        })
    }
}

#[pymethods]
impl NativeProblem {
    #[new]
    fn new(py: Python<'_>, model: &NativeModel, question: Question<'_>) -> PyResult<Self> {
        let builder = question.settings()?(Problem::builder(model.0.clone(), question.horizon));
        Ok(Self(super::bridge::detached(py, || builder.build())?))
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

/// The values as JSON, the policy, and whether Ctrl-C cut the search short.
pub(super) type Solved<P = NativePolicy> = (String, P, bool);

pub(super) fn solved((solution, interrupted): (Solution, bool)) -> Solved {
    (json!(solution).to_string(), NativePolicy(solution.policy), interrupted)
}

fn save_frontier<P>(path: Option<PathBuf>, solution: Solution<P>) -> Result<Solution<P>> {
    let wanted = path.zip(solution.certificate.as_ref());
    wanted.map(|(path, certificate)| io::write_frontier(path, &certificate.frontier)).transpose()?;
    Ok(solution)
}

#[pyfunction]
pub(super) fn solve(
    py: Python<'_>,
    problem: &NativeProblem,
    frontier_out: Option<PathBuf>,
    run: Run<'_>,
) -> PyResult<Solved> {
    run.stoppable(py, |solver, _| save_frontier(frontier_out, solver.solve(&problem.0)?)).map(solved)
}

#[pyfunction]
pub(super) fn solve_with_memory(
    py: Python<'_>,
    problem: &NativeProblem,
    frontier_out: Option<PathBuf>,
    run: Run<'_>,
) -> PyResult<Solved<NativeMemoryPolicy>> {
    let (solution, interrupted) =
        run.stoppable(py, |solver, _| save_frontier(frontier_out, solver.solve_with_memory(&problem.0)?))?;
    Ok((json!(solution).to_string(), NativeMemoryPolicy(solution.policy), interrupted))
}

#[pyfunction]
pub(super) fn evaluate(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    run: Run<'_>,
) -> PyResult<String> {
    let judged = run.whole(py, |solver, _| match policy.get() {
        AnyPolicy::Markov(policy) => solver.evaluate(&problem.0, policy),
        AnyPolicy::Memory(policy) => solver.evaluate_with_memory(&problem.0, policy),
    })?;
    Ok(json!(judged).to_string())
}
