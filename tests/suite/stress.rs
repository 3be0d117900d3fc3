//! Compares the back ends on random problems. `RCMDP_STRESS=0..10000` picks the seeds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use rcmdp::{Constraint, Coupling, Evaluation, Policy, Problem, Sense, Status};

use crate::random_problem::{self, Drawn, SIGNALS};
use crate::support::{Setup, assert_close, boxes_and_shared};

/// A search on a software adapter takes seconds, so only one seed in this many has one.
const GPU_SEARCH_EVERY: u64 = 200;
/// In transitions. The reference is slow on a shared radius.
const MOST_SHARED_WORK: usize = 2000;

fn values<P>(solution: &rcmdp::Solution<P>) -> Vec<f64> {
    [solution.reward].into_iter().chain(solution.constraints.iter().map(|found| found.value)).collect()
}

fn judge(problem: &Problem, policy: &Policy) -> Evaluation {
    Setup::REFERENCE.solver().evaluate(problem, policy).unwrap()
}

fn constrained(problem: &Problem, senses: &[Sense], thresholds: &[f64]) -> Problem {
    let constraints =
        SIGNALS[1..].iter().zip(senses).zip(thresholds).map(|((name, sense), &at)| match sense {
            Sense::AtLeast => Constraint::at_least(*name, at),
            Sense::AtMost => Constraint::at_most(*name, at),
        });
    constraints
        .fold(problem.to_builder(), |builder, constraint| builder.constraint(constraint))
        .build()
        .unwrap()
}

/// Every other seed is also tried with a box or a shared radius, if its radii suit that.
fn check(seed: u64, setups: &[Setup]) {
    check_drawn(seed, random_problem::draw(seed), setups);
    let drawn = random_problem::draw(seed);
    let (ball, coupling) = boxes_and_shared().nth((seed / 2 % 8) as usize).unwrap();
    let work = drawn.problem.model().transition_count() * drawn.problem.horizon();
    let is_tried = seed.is_multiple_of(2) && (coupling == Coupling::Row || work <= MOST_SHARED_WORK);
    if is_tried && let Ok(problem) = drawn.problem.to_builder().ball(ball).coupling(coupling).build() {
        check_drawn(seed, Drawn { problem, ..drawn }, setups);
    }
}

fn check_drawn(seed: u64, Drawn { problem, ranges, mut random }: Drawn, setups: &[Setup]) {
    // One backup's tolerance, for values that have added up over the whole horizon.
    let steps = problem.horizon() as f64;
    let tolerance = |setup: Setup, signal: usize| {
        let (low, high) = ranges[signal];
        setup.tolerance(steps * (high - low), steps * high.max(-low))
    };
    let agree = |setup: Setup, found: &[f64], expected: &[f64], what: &str| {
        for (signal, (&found, &expected)) in found.iter().zip(expected).enumerate() {
            assert_close(
                found,
                expected,
                tolerance(setup, signal),
                (seed, problem.ball(), problem.coupling(), problem.radius(), setup, what, signal),
            );
        }
    };
    let senses: Vec<Sense> = (0..random.random_range(1..3))
        .map(|_| *[Sense::AtLeast, Sense::AtMost].choose(&mut random).unwrap())
        .collect();
    // No value comes near these thresholds, so none is rounded onto one.
    let watched = constrained(&problem, &senses, &[1e90, 1e90]);
    let (greedy, leaning) =
        (Setup::REFERENCE.solver().solve(&problem).unwrap(), random_problem::policy(&problem, &mut random));
    let expected = values(&judge(&watched, &leaning));
    for &setup in setups {
        agree(setup, &[setup.solver().solve(&problem).unwrap().reward], &[greedy.reward], "optimum");
        agree(setup, &values(&setup.solver().evaluate(&watched, &leaning).unwrap()), &expected, "evaluation");
    }

    let threshold = |found: &rcmdp::ConstraintValue| {
        let share =
            *[0.2, 0.5, 0.5, 0.8, 0.999, 1.0 - 1e-9, 1.0, 1.0 + 1e-9, 1.1].choose(&mut random).unwrap();
        found.attainable + (1.0 - share) * (found.value - found.attainable)
    };
    let thresholds: Vec<f64> = judge(&watched, &greedy.policy).constraints.iter().map(threshold).collect();
    let problem = constrained(&problem, &senses, &thresholds);
    let searches =
        |setup: &&Setup| **setup == Setup::CPU_F64 || **setup == Setup::GPU && seed % GPU_SEARCH_EVERY == 1;
    let slack = |signal: usize| tolerance(Setup::REFERENCE, signal);
    // How far the reference finds a policy above each threshold, in tolerances.
    let margins = |judged: &Evaluation| -> Vec<f64> {
        let margin = |(k, found): (usize, &rcmdp::ConstraintValue)| {
            let sign = if found.sense == Sense::AtLeast { 1.0 } else { -1.0 };
            sign * (found.value - found.threshold) / slack(k + 1).max(1e-300)
        };
        judged.constraints.iter().enumerate().map(margin).collect()
    };
    for &setup in setups.iter().filter(searches) {
        let solution = setup.solver().verify(true).solve(&problem).unwrap();
        let judged = judge(&problem, &solution.policy);
        agree(Setup::REFERENCE, &values(&solution), &values(&judged), "solution");
        assert_eq!(solution.status == Status::Solved, solution.constraints.iter().all(|found| found.met));
        assert!(
            senses.len() > 1 || solution.status != Status::NoFeasiblePolicyFound,
            "seed {seed}: undecided"
        );
        for rival in [judged, judge(&problem, &leaning), judge(&problem, &greedy.policy)] {
            if margins(&rival).iter().all(|&margin| margin > 1e-3) {
                let bound = solution.upper_bound.unwrap_or_else(|| panic!("seed {seed} is feasible"));
                assert!(bound >= rival.reward - slack(0), "seed {seed}: {} beats {bound}", rival.reward);
            }
        }
    }
}

#[test]
fn rare_kinds_of_problem() {
    // χ² at a radius of billions; a very long row in a step-dependent model; states that nearly coincide.
    [5571, 6573, 3884, 4261, 5216].into_iter().for_each(|seed| check(seed, &Setup::all()));
}

#[test]
fn back_ends_agree_on_random_problems() {
    let wanted = std::env::var("RCMDP_STRESS").unwrap_or_else(|_| "0..80".to_owned());
    let (first, end) = wanted.split_once("..").expect("RCMDP_STRESS is a range such as 0..10000");
    let (seeds, setups) = (first.parse::<u64>().unwrap()..end.parse().unwrap(), Setup::all());
    let fails = |seed: &u64| catch_unwind(AssertUnwindSafe(|| check(*seed, &setups))).is_err();
    let failed: Vec<u64> = seeds.into_par_iter().filter(fails).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}
