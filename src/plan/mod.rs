//! Planning on a known model: value iteration, evaluation, and the search under constraints.

mod answer;
mod ascent;
mod constrained;
mod goal;
mod incumbent;
#[cfg(test)]
mod long_runs;
mod master;
pub(crate) mod memory;
mod mixing;
mod multipliers;
mod pricing;
mod schedule;

pub(crate) use answer::Answer;
pub(crate) use ascent::Ascent;
pub(crate) use goal::{Goal, shortfall};
pub(crate) use schedule::run_oracle;

use crate::backend::Backend;
use crate::engine::{Engine, Work};
use crate::model::{Layer, Policy, Problem};
use crate::{Result, Status};

/// The weights that pick out one signal.
fn only(signal: usize, signals: usize) -> Vec<f64> {
    (0..signals).map(|other| f64::from(other == signal)).collect()
}

/// For each constraint, the highest value of any policy.
fn attainable(judge: &mut dyn Backend, signals: usize) -> Result<Vec<f64>> {
    (1..signals).map(|signal| judge.optimum(&only(signal, signals))).collect()
}

/// The transitions in one backward pass of every signal.
fn pass_work(problem: &Problem) -> f64 {
    problem.over_steps(Layer::entry_count) * problem.signals().len() as f64
}

/// A verified pass is repeated on the CPU, so a GPU would save nothing.
pub(crate) fn evaluation_work(problem: &Problem, verify: bool) -> Work {
    let per_step = pass_work(problem) / problem.horizon() as f64;
    Work { per_step, total: if verify { 0.0 } else { pass_work(problem) } }
}

pub(crate) fn solve_work(problem: &Problem, verify: bool) -> Work {
    let (single, pass) = (evaluation_work(problem, verify), pass_work(problem));
    let search = if problem.is_robust() { 2.0 * pass * schedule::iterations(pass) as f64 } else { 0.0 };
    if problem.constraints().is_empty() { single } else { Work { total: single.total + search, ..single } }
}

pub(crate) fn solve(engine: &mut Engine, penalty: Option<f64>) -> Result<Answer<Policy>> {
    if !engine.problem.constraints().is_empty() {
        return constrained::solve(engine, penalty);
    }
    let passes = if engine.judge_suffices() { 1 } else { 3 };
    engine.monitor().begin("solving", passes * engine.problem.horizon());
    let (values, optimum, policy) = if engine.judge_suffices() {
        let (optimum, policy) = engine.judge()?.greedy(&[1.0])?;
        (vec![optimum], optimum, policy)
    } else {
        let (_, policy) = engine.fast()?.greedy(&[1.0])?;
        let (values, optimum) =
            engine.verify(|judge| Ok((judge.evaluate(&policy)?, judge.optimum(&[1.0])?)))?;
        (values, optimum, policy)
    };
    Ok(Answer {
        policy,
        values,
        attainable: Vec::new(),
        upper_bound: Some(optimum),
        if_unmet: Status::Solved,
    })
}

pub(crate) fn evaluate(engine: &mut Engine, policy: &Policy) -> Result<Answer<()>> {
    let signals = engine.problem.signals().len();
    let passes = if engine.judge_suffices() { 2 * signals - 1 } else { 3 * signals - 1 };
    engine.monitor().begin("evaluating", passes * engine.problem.horizon());
    if !engine.judge_suffices() {
        // The GPU was insisted on, so its faults must show, though the values are the judge's.
        engine.fast()?.evaluate(policy)?;
    }
    let (values, attainable) =
        engine.verify(|judge| Ok((judge.evaluate(policy)?, attainable(judge, signals)?)))?;
    Ok(Answer { policy: (), values, attainable, upper_bound: None, if_unmet: Status::Relaxed })
}
