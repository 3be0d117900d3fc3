//! Thresholds that are met exactly, which rounding must not turn into a proof of the opposite.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rcmdp::{ModelBuilder, Policy, Problem, Solver, Status, Transition};

use crate::support::{Desk, Setup, assert_close, number};

const HEADER: &str = "state,action,next_state,probability,reward,stock\n";

#[test]
fn a_sum_that_only_rounding_keeps_from_its_threshold_meets_it() {
    let desk = Desk::new();
    desk.write("cancel.csv", format!("{HEADER}0,0,1,1,1,0.3\n1,0,2,1,1,-0.2\n2,0,2,1,1,-0.1\n"));
    desk.write("tenths.csv", format!("{HEADER}0,0,0,1,1,0.1\n"));
    for (question, more) in [
        (
            "cancel.csv --horizon 3 --start 0 --at-least stock=0",
            &["", "--certify", "--memory", "--no-verify"][..],
        ),
        ("tenths.csv --horizon 1000 --at-most stock=100", &["--certify", "--memory", "--no-verify"]),
        ("tenths.csv --horizon 100000 --at-most stock=10000", &["", "--backend reference"]),
    ] {
        for flags in more {
            assert_eq!(
                desk.json(&format!("solve {question} {flags}"), 0)["status"],
                "solved",
                "{question} {flags}"
            );
        }
    }
}

#[test]
fn a_forbidden_actions_size_does_not_excuse_a_real_miss() {
    let desk = Desk::new();
    desk.write("model.csv", format!("{HEADER}0,0,0,1,1,0.1\n0,1,0,1,1,-1e12\n"));
    let result = desk.json("solve model.csv --horizon 10 --at-least stock=1.000001", 3);
    assert_eq!(result["status"], "infeasible");
    assert_close(number(&result["constraints"][0], "value"), 1.0, 1e-12, "stock");
}

/// A random model with some costs, and their values under the uniform policy.
fn with_costs(seed: u64, states: usize, costs: usize) -> (Problem, Vec<(String, f64)>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let names: Vec<String> = (0..costs).map(|cost| format!("cost{cost}")).collect();
    let mut model = ModelBuilder::new(["reward".to_owned()].into_iter().chain(names.clone()));
    for row in 0..3 * states {
        let payoffs: Vec<f64> = (0..=costs).map(|_| random.random()).collect();
        for chance in [0.2, 0.3, 0.5] {
            model
                .add(Transition::new(row / 3, row % 3, random.random_range(0..states), chance), &payoffs)
                .unwrap();
        }
    }
    let free = Problem::builder(model.build().unwrap(), 6).build().unwrap();
    let loose =
        names.iter().fold(free.to_builder(), |problem, name| problem.at_most(name, 1e3)).build().unwrap();
    let values = Solver::new().evaluate(&loose, &Policy::uniform(&loose)).unwrap().constraints;
    (free, values.into_iter().map(|constraint| (constraint.name, constraint.value)).collect())
}

#[test]
fn a_floor_equal_to_a_cap_is_met_at_radius_0() {
    for (seed, setup) in (0..12).zip(Setup::all().into_iter().cycle()) {
        let (free, values) = with_costs(seed, 12, 1);
        let (name, value) = &values[0];
        let problem = free.to_builder().at_least(name, *value).at_most(name, *value).build().unwrap();
        assert_eq!(
            setup.solver().verify(true).solve(&problem).unwrap().status,
            Status::Solved,
            "{seed} {setup:?}"
        );
    }
}

#[test]
fn thirty_caps_at_radius_0_reach_their_bound() {
    let (free, values) = with_costs(1, 60, 30);
    let problem =
        values.iter().fold(free.to_builder(), |problem, (name, value)| problem.at_most(name, *value));
    let solution = Solver::new().solve(&problem.build().unwrap()).unwrap();
    assert_eq!(solution.status, Status::Solved);
    assert_close(solution.reward, solution.upper_bound.unwrap(), 1e-6, "the optimum");
}
