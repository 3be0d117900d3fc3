//! Models drawn from counts, and radii that are calibrated to them.

use rand::rngs::ChaCha8Rng;
use rand::seq::index;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rcmdp::{
    BackendKind, Ball, Draws, EndValues, Model, ModelBuilder, Policy, Problem, ProblemBuilder, Random,
    Solver, Start, Status, Transition,
};

use crate::support::{Setup, assert_close};

/// A random model whose rows are drawn from the prior of 1, and counts of its rows.
fn truth_and_counts(seed: u64, draws: u64) -> [Model; 2] {
    const STATES: usize = 8;
    let (mut random, mut counter) = (ChaCha8Rng::seed_from_u64(seed), Random::new(seed, 1));
    let (mut truth, mut counts) =
        (ModelBuilder::new(["reward", "cost"]), ModelBuilder::counts(["reward", "cost"]));
    for (state, action) in (0..STATES).flat_map(|state| (0..3).map(move |action| (state, action))) {
        let weights: [f64; 4] = [(); 4].map(|()| random.sample(Exp1));
        let paid = [random.random(), random.random()];
        let outcomes = index::sample(&mut random, STATES, 4)
            .into_iter()
            .zip(weights)
            .zip(counter.multinomial(draws, &weights));
        for ((next, weight), count) in outcomes {
            truth
                .add(Transition::new(state, action, next, weight / weights.iter().sum::<f64>()), &paid)
                .unwrap();
            counts.add(Transition::new(state, action, next, count as f64), &paid).unwrap();
        }
    }
    [truth, counts].map(|model| model.build().unwrap())
}

/// One toss of a coin that was seen to win once in four times.
fn coin() -> ProblemBuilder {
    let mut model = ModelBuilder::counts(["reward", "fee"]);
    model.add(Transition::new("ready", "toss", "won", 1.0), &[1.0, 2.0]).unwrap();
    model.add(Transition::new("ready", "toss", "lost", 3.0), &[0.0, 2.0]).unwrap();
    Problem::builder(model.build().unwrap(), 1)
}

#[test]
fn the_draws_of_a_coin_follow_its_beta_law() {
    // The chance that Beta(2, 4), and Beta(1, 3), is at least a half.
    for (prior, mean, chance) in [(1.0, 2.0 / 6.0, 6.0 / 32.0), (0.0, 0.25, 0.125)] {
        let problem = coin().prior(prior).at_least("reward", 0.5).at_most("fee", 2.0).build().unwrap();
        for setup in [Setup::REFERENCE, Setup::CPU_F64] {
            let found =
                setup.solver().posterior(&problem, &Policy::uniform(&problem), Draws::new(20_000)).unwrap();
            assert_close(found.signals[0].mean, mean, 0.005, prior);
            assert_close(found.constraints[0].chance, chance, 0.008, prior);
            assert_eq!((found.constraints[1].chance, found.all_hold), (1.0, found.constraints[0].chance));
        }
    }
    let problem = coin().prior(0.0).build().unwrap();
    let found = Solver::new().posterior(&problem, &Policy::uniform(&problem), Draws::new(20_000)).unwrap();
    for quantile in &found.signals[0].quantiles {
        assert_close(quantile.value, 1.0 - (1.0 - quantile.level).cbrt(), 0.012, quantile);
    }
}

#[test]
fn every_back_end_and_number_of_threads_sees_the_same_models() {
    for seed in 0..6 {
        let mut ends = EndValues::new();
        ends.add(2, "cost", 7.0).unwrap();
        let builder =
            Problem::builder(truth_and_counts(seed, 5)[1].clone(), 6).discount(0.9).discount_of("cost", 0.5);
        let builder = builder.end_values(ends).at_most("ever:3", 0.8).radius(0.1);
        let problem =
            if seed % 2 == 0 { builder.until("5") } else { builder.start(Start::state(3)) }.build().unwrap();
        let policy =
            if seed < 3 { Policy::uniform(&problem) } else { Solver::new().solve(&problem).unwrap().policy };
        let drawn = |solver: Solver| solver.posterior(&problem, &policy, Draws::new(139).seed(seed)).unwrap();
        let expected = drawn(Setup::REFERENCE.solver());
        assert!(
            expected.signals[0].highest > expected.signals[0].lowest + 0.01 && expected.totals.len() == 3
        );
        for setup in Setup::all() {
            let found = drawn(setup.solver());
            assert_eq!(found.backend, setup.backend);
            for (found, expected) in found.totals.concat().into_iter().zip(expected.totals.concat()) {
                assert_close(
                    found,
                    expected,
                    if setup.backend == BackendKind::Gpu { 1e-5 } else { 1e-12 },
                    (seed, setup),
                );
            }
        }
        assert_eq!(drawn(Solver::new().threads(1)), drawn(Solver::new().threads(3)));
    }
}

#[test]
fn no_horizon_and_memory_meet_the_same_models_as_a_long_horizon() {
    let [_, counts] = truth_and_counts(1, 20);
    let totals = |builder: ProblemBuilder| {
        let problem = builder.build().unwrap();
        Solver::new().posterior(&problem, &Policy::uniform(&problem), Draws::new(12)).unwrap().totals.concat()
    };
    let over = |horizon: usize| totals(Problem::builder(counts.clone(), horizon));
    let endless = || Problem::without_horizon(counts.clone());
    let gains = over(301).into_iter().zip(over(300)).map(|(longer, shorter)| longer - shorter).collect();
    for (found, expected) in [
        (totals(endless().discount(0.8)), totals(Problem::builder(counts.clone(), 200).discount(0.8))),
        (totals(endless().until("3")), totals(Problem::builder(counts.clone(), 3000).until("3"))),
        (totals(endless().average(true)), gains),
    ] {
        found
            .into_iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_close(found, expected, 2e-6 * expected, ""));
    }

    let problem = Problem::builder(counts, 4).build().unwrap();
    let (markov, memory) =
        (Solver::new().solve(&problem).unwrap(), Solver::new().solve_with_memory(&problem).unwrap());
    let expected = Solver::new().posterior(&problem, &markov.policy, Draws::new(9)).unwrap();
    let found = Solver::new().posterior(&problem, &memory.policy, Draws::new(9)).unwrap();
    assert_close(found.signals[1].mean, expected.signals[1].mean, 1e-12, "memory");
}

#[test]
fn a_calibrated_coin_reports_the_quantile_of_its_posterior() {
    let found = Solver::new().calibrate(&coin().prior(0.0).build().unwrap(), 0.9, 0).unwrap();
    let calibration = found.solution.calibration.unwrap();
    assert_close(found.solution.reward, 1.0 - 0.91f64.cbrt(), 0.01, calibration);
    assert_close(calibration.coverage, (1.0 - found.solution.reward).powi(3), 0.02, calibration);
    assert_eq!(found.problem.radius_of(0, "ready", "toss"), Some(calibration.radius_scale / 4.0));
    assert_eq!(found.problem.ball(), Ball::Kl);

    let certain = Solver::new().calibrate(&coin().maximize("fee").build().unwrap(), 0.9, 0).unwrap().solution;
    let calibration = certain.calibration.unwrap();
    assert_eq!((calibration.radius_scale, calibration.coverage), (0.0, 1.0));
}

#[test]
fn calibration_serves_every_criterion() {
    let endless = || Problem::without_horizon(truth_and_counts(2, 50)[1].clone()).ball(Ball::ChiSquared);
    for builder in [endless().discount(0.9), endless().average(true), endless().minimize("cost").until("3")] {
        let solution = Solver::new().calibrate(&builder.build().unwrap(), 0.8, 0).unwrap().solution;
        assert_close(solution.calibration.unwrap().coverage, 0.81, 0.045, &solution);
    }
}

/// `RCMDP_CALIBRATION_CASES` sets the number of models.
#[test]
fn calibrated_policies_meet_the_true_constraint_at_a_small_loss() {
    let cases = std::env::var("RCMDP_CALIBRATION_CASES").map_or(12, |count| count.parse().unwrap());
    let (solver, mut broken, mut lost, mut solves, mut coverage) = (Solver::new(), [0, 0], 0.0, 0, 0.0);
    for seed in 0..cases {
        let [truth, counts] = truth_and_counts(seed, 100);
        let asked = |model: &Model, cap: f64| {
            Problem::builder(model.clone(), 8).start(Start::state(0)).at_most("cost", cap).build().unwrap()
        };
        let richest = solver.solve(&asked(&truth, 1e3)).unwrap();
        let (most, least) = (richest.constraints[0].value, richest.constraints[0].attainable);
        let span = richest.reward - solver.solve(&asked(&truth, least + 1e-9)).unwrap().reward;
        let (real, counted) = (asked(&truth, (most + least) / 2.0), asked(&counts, (most + least) / 2.0));
        let found = solver.calibrate(&counted, 0.95, seed).unwrap().solution;
        let judged = [&found, &solver.solve(&counted).unwrap()]
            .map(|own| solver.evaluate(&real, &own.policy).unwrap());
        broken = [0, 1].map(|at| broken[at] + u64::from(judged[at].status != Status::Solved));
        lost += (solver.solve(&real).unwrap().reward - judged[0].reward) / span / cases as f64;
        solves = solves.max(found.calibration.unwrap().solves);
        coverage += found.calibration.unwrap().coverage / cases as f64;
    }
    println!(
        "of {cases}, broken {broken:?} (calibrated, nominal); lost {lost}; coverage {coverage}; at most {solves} solves"
    );
    assert!(broken[0] <= (cases * 8).div_ceil(100) && broken[1] > cases / 5 && solves <= 10);
    assert!((0.94..0.97).contains(&coverage) && lost <= 0.05 + 0.2 / cases as f64);
}

#[test]
fn a_confidence_that_swamps_the_answer_names_the_remedy() {
    let warnings = |draws: u64| {
        let problem =
            Problem::builder(truth_and_counts(0, draws)[1].clone(), 30).maximize("ever:3").until("5");
        Solver::new().solve(&problem.confidence(0.95).build().unwrap()).unwrap().warnings.concat()
    };
    assert!(
        warnings(1000).contains("swamps") && warnings(1000).contains("calibrate(0.95)"),
        "{}",
        warnings(1000)
    );
    assert!(!warnings(100_000_000).contains("swamps"));
}
