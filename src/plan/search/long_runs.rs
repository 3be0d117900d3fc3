//! Checks the schedule on problems that it was not tuned on, against runs that are many times as long.

#[path = "../../../tests/suite/families.rs"]
mod families;

use families::Structured;

use crate::{BackendKind, Solver, Status};

const EFFORT: usize = 10;

/// How far the default answer falls short of the long one, as a share of the span.
fn shortfall(backend: BackendKind, seed: u64) -> Option<f64> {
    let drawn = Some(Structured::new(seed)).filter(|drawn| drawn.span > 1e-6)?;
    let mut patient = Solver::new();
    patient.settings.effort = EFFORT;
    let [found, long] =
        [Solver::new().backend(backend), patient].map(|solver| solver.solve(&drawn.problem()).unwrap());
    assert_eq!(found.status, Status::Solved, "seed {seed}");
    Some((long.reward - found.reward).max(0.0) / drawn.span)
}

fn assert_near_long_runs(backend: BackendKind, seeds: std::ops::Range<u64>) {
    let shortfalls: Vec<f64> = seeds.filter_map(|seed| shortfall(backend, seed)).collect();
    let worst = shortfalls.iter().copied().fold(0.0, f64::max);
    let mean = shortfalls.iter().sum::<f64>() / shortfalls.len() as f64;
    let count = shortfalls.len();
    println!(
        "{backend}, {count} problems: short by {:.3}% at worst, {:.3}% on average",
        100.0 * worst,
        100.0 * mean
    );
    assert!(worst <= 0.005 && mean <= 0.001, "{shortfalls:?}");
}

#[test]
#[ignore = "it takes a minute; run it after changing the search"]
fn the_schedule_is_near_long_runs_on_fresh_models_with_structure() {
    assert_near_long_runs(BackendKind::Cpu, 1000..1140);
}

#[test]
#[ignore = "a software adapter takes minutes"]
fn the_schedule_is_near_long_runs_on_the_gpu() {
    assert_near_long_runs(BackendKind::Gpu, 2000..2021);
}
