//! CROP-VI as printed.

use ndarray::Array3;
use rcmdp::offline::{
    FeatureTable, Features, Log, LogBuilder, Method, OfflineProblem, OfflineProblemBuilder, OfflineSolution,
};
use rcmdp::problems::RandomLinear;
use rcmdp::{BackendKind, Solver, Status};
use serde_json::{Value, from_value};

use crate::support::{Desk, Setup, assert_close, has_gpu, number, read_json};

/// Each back end with its own values showing, and the GPU checked in f64, each with its tolerance.
pub fn linear_setups() -> Vec<(Setup, f64)> {
    let mut setups = vec![(Setup::REFERENCE, 1e-9), (Setup::CPU_F64, 1e-9)];
    if has_gpu() {
        setups.extend([(Setup::GPU, 1e-4), (Setup { verify: true, ..Setup::GPU }, 1e-9)]);
    }
    setups
}

pub fn learn(problem: OfflineProblemBuilder) -> OfflineSolution {
    Solver::new().offline(&problem.build().unwrap()).unwrap()
}

pub fn warns(learned: &OfflineSolution, phrase: &str) -> bool {
    learned.solution.warnings.iter().any(|warning| warning.contains(phrase))
}

fn inputs_of(case: &Value) -> (Log, FeatureTable) {
    let features: Vec<Vec<Vec<f64>>> = from_value(case["features"].clone()).unwrap();
    let shape = (features.len(), features[0].len(), features[0][0].len());
    let features = Array3::from_shape_fn(shape, |(state, action, feature)| features[state][action][feature]);
    let episodes: Vec<Vec<[f64; 5]>> = from_value(case["trajectories"].clone()).unwrap();
    let column = |index: usize| episodes.iter().flatten().map(move |row| row[index]);
    let ids = |index: usize| column(index).map(|id| id as usize);
    let log = LogBuilder::new()
        .steps(episodes.iter().flat_map(|rows| 0..rows.len()))
        .states(ids(0), ids(4))
        .actions(ids(1));
    (
        log.signal("reward", column(2)).signal("utility", column(3)).build().unwrap(),
        FeatureTable::from_array(features.view()).unwrap(),
    )
}

fn as_printed(case: &Value, log: Log, features: impl Into<Features>) -> OfflineProblem {
    let problem = OfflineProblem::builder(log, features).method(Method::Paper).subsample(false);
    let problem = problem.radius(number(case, "rho")).at_least("utility", number(case, "threshold"));
    problem.ridge(number(case, "ridge")).bonus(number(case, "gamma0")).build().unwrap()
}

#[test]
fn every_case_is_matched_on_every_back_end() {
    for index in 1..=6 {
        let case = read_json(&format!("tests/cases/cropvi/cropvi-{index}.json"));
        let expected = |name: &str| from_value::<Vec<Vec<f64>>>(case["expected"][name].clone()).unwrap();
        let (log, table) = inputs_of(&case);
        let listed = as_printed(&case, log.clone(), table.clone());
        let mapped = as_printed(&case, log, Features::map(std::sync::Arc::new(table)));
        for (setup, tolerance) in linear_setups() {
            let solver = setup.solver().penalty(number(&case, "beta"));
            let [learned, function] = [&listed, &mapped].map(|problem| solver.offline(problem).unwrap());
            assert!(!warns(&learned, "f64"), "case {index} left {setup:?}");
            assert_close(function.solution.reward, learned.solution.reward, tolerance, (index, setup));
            for (step, estimate) in learned.estimates.iter().enumerate() {
                for (name, found) in [
                    ("w_reward", &estimate.weights[0]),
                    ("w_utility", &estimate.weights[1]),
                    ("bonus_scale", &estimate.bonus_scale),
                    ("value_reward", &estimate.values[0]),
                    ("value_utility", &estimate.values[1]),
                ] {
                    assert_eq!(found.len(), expected(name)[step].len());
                    for (&found, &expected) in found.iter().zip(&expected(name)[step]) {
                        assert_close(found, expected, tolerance, (index, setup, step, name));
                    }
                }
                for (state, &action) in expected("action")[step].iter().enumerate() {
                    let action = vec![((action as usize).into(), 1.0)];
                    let from_table =
                        learned.solution.policy.table().unwrap().distribution(step, state).unwrap();
                    let from_function = function
                        .solution
                        .policy
                        .function()
                        .unwrap()
                        .distribution(step, &[state as f64])
                        .unwrap();
                    assert_eq!(
                        [from_table, from_function],
                        [action.clone(), action],
                        "{index} {setup:?} {step} {state}"
                    );
                }
            }
        }
    }
}

/// Every episode starts at home. One in twenty goes on to a rare state.
fn forked(episodes: usize) -> OfflineProblemBuilder {
    let second = |episode: usize| if episode.is_multiple_of(20) { "rare" } else { "common" };
    let log = LogBuilder::new()
        .steps((0..episodes).flat_map(|_| [0, 1]))
        .states::<&str>(
            Vec::from_iter((0..episodes).flat_map(|at| ["home", second(at)])),
            Vec::from_iter((0..episodes).flat_map(|at| [second(at), "home"])),
        )
        .actions(vec!["go"; 2 * episodes])
        .signal("reward", (0..2 * episodes).map(|at| f64::from(at % 3 == 0)));
    let log = log.build().unwrap();
    let features = FeatureTable::one_hot(&log).unwrap();
    OfflineProblem::builder(log, features).method(Method::Paper)
}

#[test]
fn subsampling_keeps_what_equation_15_allows() {
    let trimmed = |auxiliary: f64| auxiliary - 10.0 * (auxiliary * (20_000.0 * 2.0 / 0.05f64).ln()).sqrt();
    let [learned, again, other] = [0, 0, 1].map(|seed| learn(forked(20_000).seed(seed)));
    assert_eq!(learned.coverage[0].samples, trimmed(10_000.0) as usize);
    assert_close(learned.coverage[1].samples as f64, trimmed(9500.0), 60.0, "the common state");
    // The rare state's 500 visits allow nothing, so only the ridge is left on its feature.
    assert_eq!(learned.estimates[1].bonus_scale[2], 1.0);
    assert_close(learned.estimates[1].weights[0][0], 1.0 / 3.0, 0.03, "the kept samples are a fair draw");
    assert!(!warns(&learned, "kept nothing"));
    assert!(learned.estimates == again.estimates && learned.estimates != other.estimates);
    assert_eq!(learn(forked(20_000).subsample(false)).coverage[1].samples, 20_000);
}

#[test]
fn the_printed_constants_flatten_a_small_log_and_say_so() {
    let truth = RandomLinear::default().build().unwrap();
    let problem =
        OfflineProblem::builder(truth.log(1000, 0).unwrap(), truth.features().clone()).method(Method::Paper);
    let problem = problem.at_least("utility", 9.0);
    for (setup, _) in linear_setups() {
        let learned =
            setup.solver().offline(&problem.clone().misspecification(0.5).build().unwrap()).unwrap();
        assert!(
            warns(&learned, "kept nothing at 8 of 8 steps") && warns(&learned, "flattens Q"),
            "{learned:?}"
        );
        let gamma0 = 6.0 * 8.0 * (6.0 * (9.0 * 8.0 * 1000.0 / 0.05f64).ln()).sqrt() + 6f64.sqrt() * 0.5 * 8.0;
        assert_close(learned.estimates[0].bonus[0], gamma0, 1e-9, setup);
        assert_eq!((learned.solution.status, learned.solution.reward), (Status::Relaxed, 0.0));
        assert_ne!(learned.solution.backend, BackendKind::Auto);
    }
    let quiet = learn(problem.subsample(false).bonus(0.1));
    assert!(!warns(&quiet, "kept nothing") && !warns(&quiet, "flattens"));
}

#[test]
fn the_corollaries_match_values_found_by_bisection_on_the_printed_bounds() {
    let (desk, flags) = (Desk::new(), "samples --horizon 8 --features 6 --epsilon 0.1 --delta 0.05");
    let found = desk.json(&format!("{flags} --concentrability 2 --kappa 0.02 --misspecification 0.001"), 0);
    for (index, expected) in
        [29_491_200.0, 122_880_000.0, 862_729_160_564_900.0, 3_865_416_571_564_099.0].into_iter().enumerate()
    {
        let corollary = &found["corollaries"][index];
        assert_close(number(&corollary["episodes"], "count") / expected, 1.0, 1e-7, corollary);
        assert_eq!(corollary["order_of_growth"], index < 2);
    }
    assert!(
        desk.json(&format!("{flags} --misspecification 0.01"), 0)["corollaries"][2]["episodes"].is_null()
    );
    desk.assert_refused(&format!("{flags} --kappa 0.5"), 1, &["kappa", "at most 1/d"]);
}
