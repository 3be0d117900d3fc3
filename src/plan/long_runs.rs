//! Checks the default schedule on problems that it was not tuned on, against long runs at several rates.

use super::ascent::{Ascent, Run};
use super::goal::Goal;
use crate::backend::{Backend, Search};
use crate::cpu::Cpu;
use crate::problems::Garnet;
use crate::progress::Monitor;
use crate::{Ball, Problem, Reach, Solver, Start};

/// How far the default answer falls short of the best long run, as a share of the span.
fn shortfall(seed: usize) -> f64 {
    let (states, actions, branching, horizon) = [(8, 3, 3, 6), (20, 4, 5, 10), (40, 4, 8, 12)][seed % 3];
    let balls =
        [Ball::default(), Ball::Tv(Reach::Listed), Ball::ChiSquared, Ball::Kl, Ball::Wasserstein(1.0)];
    let model = Garnet::new(states, actions, branching).seed(9000 + seed as u64).build().unwrap();
    let base = Problem::builder(model, horizon).start(Start::state(0)).ball(balls[seed % 5]);
    let with_floor =
        |floor: f64| base.clone().radius([0.05, 0.2][seed % 2]).at_least("utility", floor).build().unwrap();
    let monitor = Monitor::default();
    let mut search = Cpu::<f32>::new(&with_floor(0.0), &monitor).unwrap();
    let extremes = [[1.0, 0.0], [0.0, 1.0]].map(|weights| {
        let (_, policy) = search.greedy(&weights).unwrap();
        search.evaluate(&policy).unwrap()
    });
    let floor = extremes[0][1] + [0.3, 0.5, 0.7, 0.9][seed % 4] * (extremes[1][1] - extremes[0][1]);
    let goal = Goal::new(vec![floor], &extremes, None);
    let ascent = Ascent::calibrate(&mut search, &goal, horizon, &monitor).unwrap();
    let runs = [0.3, 1.0, 3.0, 10.0, 30.0].map(|rate| {
        search.restart().unwrap();
        let climbed = ascent.climb(&mut search, Run { rate, iterations: 2000 }).unwrap();
        ascent.repair(&mut search, climbed, &[0.0]).unwrap()
    });
    let best =
        runs.iter().filter(|values| goal.is_met(values)).map(|values| values[0]).reduce(f64::max).unwrap();
    let solution = Solver::new().solve(&with_floor(floor)).unwrap();
    assert!(solution.constraints[0].met, "seed {seed}");
    (best - solution.reward) / goal.spans[0]
}

#[test]
#[ignore = "it takes a minute; run it after changing the oracle"]
fn the_default_schedule_is_near_the_best_long_run_on_fresh_garnets() {
    let shortfalls: Vec<f64> = (0..30).map(shortfall).collect();
    let (worst, mean) =
        (shortfalls.iter().copied().fold(0.0, f64::max), shortfalls.iter().sum::<f64>() / 30.0);
    println!("short by {:.3}% of the span at worst, {:.3}% on average", 100.0 * worst, 100.0 * mean);
    assert!(worst <= 0.01 && mean <= 0.0025, "{shortfalls:?}");
}
