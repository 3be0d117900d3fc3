//! The search on models with structure: known cases, and changes to a problem that must cost nothing.

use std::time::Duration;

use rcmdp::problems::queue;
use rcmdp::{BackendKind, Ball, ModelOptions, Problem, Reach, Solver, Start, Status, io};
use serde_json::Value;

use crate::families::{Row, Structured};
use crate::planning::solve_checked;
use crate::support::{Desk, assert_close, ball_of, has_gpu, in_repository, number, read_json};

/// The share of the span that a change may cost.
const ALLOWED: f64 = 0.005;

fn cases() -> Vec<Value> {
    read_json("tests/cases/structured/cases.json").as_array().unwrap().clone()
}

fn problem_of(case: &Value) -> Problem {
    let path = in_repository("tests/cases/structured").join(case["model"].as_str().unwrap());
    let problem = Problem::builder(
        io::read_model(path, &ModelOptions::new()).unwrap(),
        number(case, "horizon") as usize,
    );
    let problem = problem.start(Start::state(0)).ball(ball_of(case)).radius(number(case, "radius"));
    let caps = case["at_most"].as_object().unwrap();
    caps.iter()
        .fold(problem, |problem, (name, cap)| problem.at_most(name, cap.as_f64().unwrap()))
        .build()
        .unwrap()
}

fn assert_near_best_known(backend: BackendKind, cases: &[Value]) {
    let shortfall = |case: &Value| {
        let solution = solve_checked(&Solver::new().backend(backend), &problem_of(case));
        assert_eq!((solution.status, solution.backend), (Status::Solved, backend), "{case}");
        let best = number(case, "best_known_markov");
        assert!(solution.upper_bound.unwrap() >= best - 1e-6, "{case}");
        (best - solution.reward).max(0.0) / number(case, "span")
    };
    let shortfalls: Vec<f64> = cases.iter().map(shortfall).collect();
    let worst = shortfalls.iter().copied().fold(0.0, f64::max);
    let mean = shortfalls.iter().sum::<f64>() / cases.len() as f64;
    println!(
        "{backend}: short by {:.3}% of the span at worst, {:.3}% on average",
        100.0 * worst,
        100.0 * mean
    );
    assert!(worst <= ALLOWED && mean <= 0.001, "{shortfalls:?}");
}

#[test]
fn the_cpu_is_near_the_best_known() {
    assert_near_best_known(BackendKind::Cpu, &cases());
}

#[test]
fn the_other_back_ends_are_near_the_best_known_beside_rare_falls_and_forbidden_actions() {
    let some = [3, 17, 19].map(|index| cases().swap_remove(index));
    assert_near_best_known(BackendKind::Reference, &some);
    if has_gpu() {
        assert_near_best_known(BackendKind::Gpu, &some);
    }
}

#[test]
#[ignore = "a software adapter takes minutes"]
fn the_gpu_is_near_the_best_known_in_every_case() {
    assert_near_best_known(BackendKind::Gpu, &cases());
}

fn reward(drawn: &Structured, context: impl std::fmt::Debug) -> f64 {
    let solution = Solver::new().solve(&drawn.problem()).unwrap();
    assert_eq!(solution.status, Status::Solved, "{context:?}");
    assert!(solution.upper_bound.is_some(), "{context:?}: {:?}", solution.warnings);
    solution.reward
}

/// `change` returns the factor and the offset that it has put on the total reward.
fn assert_costs_nothing(change: impl Fn(&mut Structured) -> (f64, f64)) {
    let seeds = std::env::var("RCMDP_SEEDS").map_or(14, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut drawn = Structured::new(seed);
        let before = reward(&drawn, seed);
        let (factor, offset) = change(&mut drawn);
        let after = (reward(&drawn, (seed, "changed")) - offset) / factor;
        assert!(
            before - after <= ALLOWED * drawn.span + 1e-6,
            "seed {seed}: from {before} to {after} of {}",
            drawn.span
        );
    }
}

/// Gives each state a copy of its first action with other payoffs.
fn add_action(drawn: &mut Structured, extra: [f64; 4]) -> (f64, f64) {
    let firsts = drawn.rows.iter().filter(|row| row.action == 0);
    let copy = |row: &Row| Row {
        action: 99,
        payoffs: std::array::from_fn(|j| row.payoffs[j] + extra[j]),
        ..row.clone()
    };
    let copies: Vec<Row> = firsts.map(copy).collect();
    drawn.rows.extend(copies);
    (1.0, 0.0)
}

#[test]
fn an_action_with_a_dreadful_reward_costs_nothing() {
    assert_costs_nothing(|drawn| add_action(drawn, [-1e4, 0.0, 0.0, 0.0]));
    assert_costs_nothing(|drawn| add_action(drawn, [-1e9, 0.0, 0.0, 0.0]));
}

#[test]
fn an_action_with_dreadful_costs_costs_nothing() {
    assert_costs_nothing(|drawn| add_action(drawn, [0.0, 1e4, 1e4, 1e4]));
}

#[test]
fn a_looser_cap_costs_nothing() {
    assert_costs_nothing(|drawn| {
        drawn.caps[0] *= 1.02;
        (1.0, 0.0)
    });
}

#[test]
fn a_smaller_radius_costs_nothing() {
    assert_costs_nothing(|drawn| {
        drawn.radius *= 0.9;
        (1.0, 0.0)
    });
}

#[test]
fn other_units_cost_nothing() {
    for (factor, offset) in [(1e6, 0.0), (1e-6, 0.0), (1.0, 1e3)] {
        assert_costs_nothing(|drawn| {
            let total = offset * drawn.horizon as f64;
            for row in &mut drawn.rows {
                row.payoffs[0] = factor * row.payoffs[0] + offset;
                row.payoffs[1..].iter_mut().for_each(|cost| *cost = *cost / factor - offset);
            }
            drawn.caps.iter_mut().for_each(|cap| *cap = *cap / factor - total);
            (factor, total)
        });
    }
}

#[test]
fn a_useless_action_leaves_the_machines_reward_as_it_was() {
    let desk = Desk::new();
    desk.copy("examples/machine.csv", "plain.csv");
    desk.write("useless.csv", desk.read("plain.csv") + "new,useless,new,1,-1e4,0\n");
    for model in ["plain.csv", "useless.csv"] {
        let flags = "--horizon 20 --start new --radius 0.02 --reach listed --at-most risk=1";
        assert_close(number(&desk.json(&format!("solve {model} {flags}"), 0), "reward"), 131.70, 0.03, model);
    }
}

#[test]
fn states_out_of_reach_change_no_value_and_still_get_a_rule() {
    let solve = |capacity: usize| {
        let problem = Problem::builder(queue(capacity).unwrap(), 12).start(Start::state(0));
        let problem = problem.ball(Ball::Tv(Reach::Listed)).radius(0.05).at_most("waiting", 12.0);
        solve_checked(&Solver::new(), &problem.build().unwrap())
    };
    let (short, long) = (solve(13), solve(3000));
    assert_eq!(long.status, Status::Solved);
    assert_close(long.reward, short.reward, 0.01, "reward");
    assert!(long.policy.choices().count() >= 12 * 3001);
}

#[test]
fn a_time_limit_returns_a_feasible_policy_and_says_so() {
    let solution = solve_checked(&Solver::new().time_limit(Duration::ZERO), &problem_of(&cases()[0]));
    assert_eq!(solution.status, Status::Solved);
    assert!(
        solution.warnings.iter().any(|warning| warning.contains("time limit")),
        "{:?}",
        solution.warnings
    );
    assert!(solution.gap_share.unwrap() > 0.1);
}
