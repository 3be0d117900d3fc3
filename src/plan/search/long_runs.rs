//! Checks the schedule on problems that it was not tuned on, against runs that are many times as long.

#[path = "../../../tests/suite/families.rs"]
mod families;

use families::Structured;
use rayon::prelude::*;

use crate::{BackendKind, Ball, ConstraintValue, Coupling, Problem, Reach, Solver, Status};

const EFFORT: usize = 10;

/// How far the default answer falls short of the long one, as a share of the span.
fn shortfall(backend: BackendKind, problem: &Problem, span: f64) -> f64 {
    let mut patient = Solver::new();
    patient.settings.effort = EFFORT;
    let [found, long] =
        [Solver::new().backend(backend), patient].map(|solver| solver.solve(problem).unwrap());
    assert_eq!(found.status, Status::Solved, "{found:?}");
    (long.reward - found.reward).max(0.0) / span
}

fn on_fresh_models(backend: BackendKind, seeds: std::ops::Range<u64>) {
    let drawn = seeds.map(Structured::new).filter(|drawn| drawn.span > 1e-6);
    assert_near_long_runs(
        backend,
        drawn.map(|drawn| shortfall(backend, &drawn.problem(), drawn.span)).collect(),
    );
}

/// A model with structure under another set, with a cap halfway between the richest policy's cost and the lowest; and its span.
fn under(seed: u64, ball: Ball, coupling: Coupling) -> Option<(Problem, f64)> {
    let drawn = Structured::new(seed).problem();
    let builder = drawn.to_builder().ball(ball).coupling(coupling).radius([0.02, 0.1][seed as usize % 2]);
    let mut free = match ball {
        Ball::Interval => builder.radius(0.0).on_model(drawn.model().with_relative_intervals(0.2)),
        _ => builder,
    };
    free.constraints.clear();
    let capped = |cap: f64| free.clone().at_most("cost", cap).build().unwrap();
    let richest = Solver::new().solve(&capped(1e90)).unwrap();
    let ConstraintValue { value, attainable, .. } = richest.constraints[0];
    let span = richest.reward - Solver::new().solve(&capped(attainable)).unwrap().reward;
    (span > 1e-6).then(|| (capped((value + attainable) / 2.0), span))
}

fn assert_near_long_runs(name: impl std::fmt::Debug, shortfalls: Vec<f64>) {
    let worst = shortfalls.iter().copied().fold(0.0, f64::max);
    let mean = shortfalls.iter().sum::<f64>() / shortfalls.len() as f64;
    let count = shortfalls.len();
    println!(
        "{name:?}, {count} problems: short by {:.3}% at worst, {:.3}% on average",
        100.0 * worst,
        100.0 * mean
    );
    assert!(worst <= 0.005 && mean <= 0.001, "{shortfalls:?}");
}

#[test]
#[ignore = "it takes a minute; run it after changing the search"]
fn the_schedule_is_near_long_runs_on_fresh_models_with_structure() {
    on_fresh_models(BackendKind::Cpu, 1000..1140);
}

#[test]
#[ignore = "a software adapter takes minutes"]
fn the_schedule_is_near_long_runs_on_the_gpu() {
    on_fresh_models(BackendKind::Gpu, 2000..2021);
}

#[test]
#[ignore = "it takes minutes; run it after changing the search"]
fn the_schedule_is_near_long_runs_under_boxes_and_a_shared_radius() {
    let boxes = [
        Ball::Interval,
        Ball::Linf,
        Ball::Cvar,
        Ball::Contamination(Reach::Listed),
        Ball::Contamination(Reach::Anywhere),
    ];
    let shared = [Ball::Tv(Reach::Listed), Ball::Tv(Reach::Anywhere), Ball::ChiSquared, Ball::Kl];
    let sets =
        [&boxes.map(|ball| (ball, Coupling::Row))[..], &shared.map(|ball| (ball, Coupling::State))].concat();
    sets.into_par_iter().for_each(|(ball, coupling)| {
        let problems = (3000..3021).filter_map(|seed| under(seed, ball, coupling));
        let shortfalls = problems.map(|(problem, span)| shortfall(BackendKind::Cpu, &problem, span));
        assert_near_long_runs((ball, coupling), shortfalls.collect());
    });
}
