//! The search under constraints, against known optima.

use rcmdp::problems::Garnet;
use rcmdp::{BackendKind, Ball, ModelOptions, Problem, ProblemBuilder, Solution, Solver, Start, Status, io};
use serde_json::Value;

use crate::support::{BALLS, Setup, assert_close, ball_of, has_gpu, in_repository, number, read_json};

pub fn cases() -> Vec<Value> {
    read_json("tests/cases/planning/cases.json").as_array().unwrap().clone()
}

fn from_file(name: &str, horizon: usize) -> ProblemBuilder {
    let model = io::read_model(in_repository("tests/cases/planning").join(name), &ModelOptions::new());
    Problem::builder(model.unwrap(), horizon).start(Start::state(0))
}

pub fn unconstrained(case: &Value) -> ProblemBuilder {
    from_file(case["model"].as_str().unwrap(), number(case, "horizon") as usize)
        .ball(ball_of(case))
        .radius(number(case, "radius"))
}

/// Solves, and checks the reported values against the reference's own.
pub fn solve_checked(solver: &Solver, problem: &Problem) -> Solution {
    let solution = solver.solve(problem).unwrap();
    let judged = Setup::REFERENCE.solver().evaluate(problem, &solution.policy).unwrap();
    assert_close(solution.reward, judged.reward, 1e-9, "reward");
    for (reported, judged) in solution.constraints.iter().zip(&judged.constraints) {
        assert_close(reported.value, judged.value, 1e-9, &reported.name);
        assert_eq!(reported.met, judged.met);
    }
    solution
}

fn assert_near_best_known(backend: BackendKind, cases: &[Value]) {
    let shortfall = |case: &Value| {
        let problem = unconstrained(case).at_least("utility", number(case, "threshold")).build().unwrap();
        let solution = solve_checked(&Solver::new().backend(backend), &problem);
        assert_eq!((solution.status, solution.backend), (Status::Solved, backend), "{case}");
        assert_close(solution.constraints[0].attainable, number(case, "highest_utility"), 1e-8, case);
        let best = number(case, "best_known_markov");
        let feasible = case["optimum_with_memory"][0].as_f64().unwrap_or(best);
        assert!(solution.upper_bound.unwrap() >= feasible - 1e-5, "{case}");
        (best - solution.reward) / (number(case, "unconstrained_reward") - number(case, "safest_reward"))
    };
    let shortfalls: Vec<f64> = cases.iter().map(shortfall).collect();
    let (worst, mean) =
        (shortfalls.iter().copied().fold(0.0, f64::max), shortfalls.iter().sum::<f64>() / cases.len() as f64);
    println!(
        "{backend}: short by {:.3}% of the span at worst, {:.3}% on average",
        100.0 * worst,
        100.0 * mean
    );
    assert!(worst <= 0.003 && mean <= 0.001, "{shortfalls:?}");
}

#[test]
fn the_oracle_is_near_the_best_known_on_the_cpu() {
    assert_near_best_known(BackendKind::Cpu, &cases());
}

#[test]
fn the_oracle_is_near_the_best_known_on_the_gpu() {
    if has_gpu() {
        assert_near_best_known(BackendKind::Gpu, &cases()[7..10]);
    }
}

#[test]
#[ignore = "a software adapter takes minutes"]
fn the_oracle_is_near_the_best_known_on_the_gpu_in_every_case() {
    assert_near_best_known(BackendKind::Gpu, &cases());
}

#[test]
fn the_oracle_is_near_the_best_known_on_the_reference() {
    assert_near_best_known(BackendKind::Reference, &cases()[..6]);
}

#[test]
fn value_iteration_finds_the_known_optima() {
    for (setup, case) in
        Setup::all().into_iter().flat_map(|setup| cases().into_iter().map(move |c| (setup, c)))
    {
        let found = setup.solver().solve(&unconstrained(&case).build().unwrap()).unwrap().reward;
        assert_close(found, number(&case, "unconstrained_reward"), setup.tolerance(1.0, 10.0), (setup, case));
    }
}

fn two_constraints(utility: f64, cost: f64) -> ProblemBuilder {
    from_file("two-constraints.csv", 10).at_least("utility", utility).at_most("cost", cost)
}

#[test]
fn a_floor_and_a_cap_together_reach_the_optimum_of_the_linear_program() {
    let case = read_json("tests/cases/planning/two-constraints.json");
    let problem = two_constraints(number(&case, "utility_at_least"), number(&case, "cost_at_most"));
    for setup in Setup::all() {
        // A radius too small to matter hands the problem to the oracle.
        let radii = if setup == Setup::CPU_F64 || setup == Setup::GPU { &[0.0, 1e-9][..] } else { &[0.0] };
        for &radius in radii {
            let problem = problem.clone().radius(radius).build().unwrap();
            let solution = solve_checked(&setup.solver().verify(true), &problem);
            assert_eq!(solution.status, Status::Solved);
            let tolerance = if radius == 0.0 { 1e-6 } else { 0.005 };
            assert_close(solution.reward, number(&case, "optimum"), tolerance, (setup, radius));
        }
    }
}

#[test]
fn thresholds_that_are_attainable_only_apart_are_proved_infeasible() {
    let loose = Solver::new().solve(&two_constraints(0.0, 1e9).build().unwrap()).unwrap().constraints;
    let problem = two_constraints(loose[0].attainable - 0.01, loose[1].attainable + 0.01).build().unwrap();
    let solution = Solver::new().solve(&problem).unwrap();
    assert_eq!((solution.status, solution.upper_bound), (Status::Infeasible, None));
    assert!(solution.warnings.iter().any(|warning| warning.contains("attainable alone")));
}

#[test]
fn an_unattainable_floor_returns_the_safest_policy_and_its_edge_is_solved() {
    for case in &cases()[4..10] {
        let solve = |floor: f64| {
            solve_checked(&Solver::new(), &unconstrained(case).at_least("utility", floor).build().unwrap())
        };
        let beyond = solve(number(case, "highest_utility") + 1e-6);
        assert_eq!(beyond.status, Status::Infeasible);
        assert_close(beyond.constraints[0].value, number(case, "highest_utility"), 1e-8, case);
        assert_eq!(solve(beyond.constraints[0].attainable).status, Status::Solved, "{case}");
    }
}

#[test]
fn a_penalty_buys_a_shortfall_only_while_it_is_cheap() {
    for case in &cases()[4..7] {
        let floor = number(case, "threshold");
        let problem = unconstrained(case).at_least("utility", floor).build().unwrap();
        let [free, cheap, dear] =
            [0.0, 0.05, 1e3].map(|penalty| solve_checked(&Solver::new().penalty(penalty), &problem));
        assert_eq!(
            (free.status, cheap.status, dear.status),
            (Status::Relaxed, Status::Relaxed, Status::Solved)
        );
        assert_close(free.reward, number(case, "unconstrained_reward"), 1e-9, case);
        assert_close(dear.reward, number(case, "best_known_markov"), 0.01, case);
        let objective =
            |found: &Solution| found.reward - 0.05 * (floor - found.constraints[0].value).max(0.0);
        assert!(objective(&cheap) >= objective(&free).max(objective(&dear)) - 1e-9);
    }
}

#[test]
fn the_answer_does_not_depend_on_the_number_of_threads() {
    let model = Garnet::new(300, 4, 200).mixed_lengths(true).build().unwrap();
    let problem = Problem::builder(model, 3).radius(0.1).at_least("utility", 1.9).build().unwrap();
    let [one, three] = [1, 3].map(|threads| Solver::new().threads(threads).solve(&problem).unwrap());
    assert!(one.policy.choices().any(|choice| choice.probability < 1.0), "the constraint must bind");
    assert!(one.reward == three.reward && one.policy.choices().eq(three.policy.choices()));
}

#[test]
fn tiny_chunks_give_the_same_answer_even_when_a_row_is_longer_than_one() {
    if !has_gpu() {
        return;
    }
    let problem = Problem::builder(Garnet::new(200, 2, 200).mixed_lengths(true).build().unwrap(), 3);
    for ball in BALLS {
        let radius = if matches!(ball, Ball::Wasserstein(_)) { 2.0 } else { 0.1 };
        let problem = problem.clone().ball(ball).radius(radius).build().unwrap();
        let expected = Setup::CPU_F64.solver().solve(&problem).unwrap();
        // This holds 42 entries.
        let chunked = Setup::GPU.solver().chunk_bytes(1024);
        assert_close(chunked.solve(&problem).unwrap().reward, expected.reward, 1e-5, ball);
        assert_close(
            chunked.evaluate(&problem, &expected.policy).unwrap().reward,
            expected.reward,
            1e-5,
            ball,
        );
    }
}
